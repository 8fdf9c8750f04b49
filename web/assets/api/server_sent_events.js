import { ApiError } from './client.js';

/** @param {string} event */
const parseEventData = (event) => JSON.parse(event.slice(event.indexOf('{')));

/**
 * Parses the server-sent events in response, and yields one batch per chunk: the data of each message event, and the
 * total that gap events report as missed. EventSource is not used because it cannot set an Authorization header.
 * @param {Response} response
 */
export async function* readEventBatches(response) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let buffer = '';
  for (;;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw new ApiError(0, 'the stream was cut');
    buffer += value;
    if (!value.includes('\n')) continue;
    const events = buffer.split('\n\n');
    buffer = events.pop() ?? '';
    yield {
      messages: events.filter((event) => event.startsWith('data: ')).map((event) => event.slice('data: '.length)),
      missedCount: events
        .filter((event) => event.startsWith('event: gap'))
        .reduce((sum, event) => sum + parseEventData(event).missed, 0),
    };

    const endEvent = events.find((event) => event.startsWith('event: end'));
    if (endEvent) {
      const problem = parseEventData(endEvent);
      throw new ApiError(problem.status, problem.detail);
    }
  }
}
