// Derives the health of a queue from its metrics.

import { buildSampleParams, findEarlierSample } from '../api/samples.js';
import { formatCount, formatDuration, formatPlural, formatRate } from '../text/format.js';

/** @import { Queue } from '../api/types.js' */
/** @import { Severity } from '../ui/components.js' */

/**
 * @typedef {object} Diagnosis
 * @property {Severity} severity
 * @property {string} label
 * @property {string} [advice]
 * @property {string} [tab] the ID of the queue view's tab that has the relevant details
 */

/** The oldest_message_age from which a queue with consumers can be reported as behind or stalled. */
const overdueAgeSeconds = 10;
/**
 * The period without a settlement after which a queue is stalled, and the oldest_message_age from which it is behind
 * even if it is not growing.
 */
const stallWindowSeconds = 60;

/** Query parameters that request the samples that diagnoseQueue needs. */
export const diagnosisSampleParams = buildSampleParams(stallWindowSeconds + 15, stallWindowSeconds);

/**
 * @param {Queue} queue
 * @returns {Diagnosis}
 */
export function diagnoseQueue(queue) {
  const { messages_ready: readyCount, messages_unacknowledged: unackedCount, message_stats: messageStats } = queue;
  const [publishRate, deliverRate, ackRate, redeliverRate, deadLetterRate] = [
    messageStats.publish_details,
    messageStats.deliver_get_details,
    messageStats.ack_details,
    messageStats.redeliver_details,
    messageStats.dead_letter_details,
  ].map(({ rate }) => rate);
  const backlogSummary = `${formatPlural(readyCount, 'message is', 'messages are')} ready, the oldest for ${formatDuration(queue.oldest_message_age * 1000)}`;
  const overdue = readyCount > 0 && queue.oldest_message_age >= overdueAgeSeconds;

  if (redeliverRate > 0 && ackRate + deadLetterRate === 0) {
    const advice = `Messages come back at ${formatRate(redeliverRate)} and none is acknowledged. A delivery limit would dead-letter them.`;
    return { severity: 'error', label: 'Redelivering', advice };
  }
  if (queue.consumers > 0 && isStalled(queue)) {
    const advice =
      `${readyCount > 0 ? `${backlogSummary}. ` : ''}Its consumers hold ${formatCount(unackedCount)} and have finished none for a minute. ` +
      'Closing the connection of one that hangs puts its messages back.';
    return { severity: 'error', label: 'Stalled', advice, tab: 'consumers' };
  }
  if (isFull(queue)) {
    const advice = `It is at its limit, so each new message is refused or pushes out the oldest. ${backlogSummary}.`;
    return { severity: 'error', label: 'Full', advice, tab: 'settings' };
  }
  if (readyCount > 0 && queue.consumers === 0 && deliverRate === 0) {
    return { severity: 'warning', label: 'No consumers', advice: `${backlogSummary}, and nothing is taking them.` };
  }
  if (overdue && deliverRate + ackRate === 0) {
    const advice = `${backlogSummary}. Its consumers hold ${formatCount(unackedCount)} and have finished none in the last few seconds.`;
    return { severity: 'warning', label: 'Behind', advice, tab: 'consumers' };
  }
  if (
    overdue &&
    (queue.oldest_message_age >= stallWindowSeconds || queue.messages_ready_details.rate > publishRate / 10)
  ) {
    const advice = `Messages arrive at ${formatRate(publishRate)} and are delivered at ${formatRate(deliverRate)}. ${backlogSummary}.`;
    return { severity: 'warning', label: 'Behind', advice, tab: 'consumers' };
  }
  return publishRate + deliverRate + ackRate > 0
    ? { severity: 'success', label: 'Flowing' }
    : { severity: 'neutral', label: 'Idle' };
}

/**
 * Reports whether messages are waiting, either ready or prefetched, and none was settled in the last
 * stallWindowSeconds.
 * @param {Queue} queue
 */
function isStalled(queue) {
  const { messages_unacknowledged: unackedCount, message_stats: messageStats } = queue;
  const earlierUnackedCount = findEarlierSample(queue.messages_unacknowledged_details, stallWindowSeconds);
  const earlierDeliveredCount = findEarlierSample(messageStats.deliver_get_details, stallWindowSeconds);
  if (earlierUnackedCount === undefined || earlierDeliveredCount === undefined) return false;
  // Delivered minus unacked counts every kind of settlement: ack, reject and auto-ack delivery.
  if (messageStats.deliver_get - unackedCount !== earlierDeliveredCount - earlierUnackedCount) return false;
  if (earlierUnackedCount === 0) return queue.oldest_message_age >= stallWindowSeconds && unackedCount === 0;
  return queue.oldest_message_age >= overdueAgeSeconds || unackedCount > queue.consumers;
}

/**
 * Reports whether one more message of average size would exceed max-length or max-length-bytes.
 * @param {Queue} queue
 */
function isFull(queue) {
  const { messages_ready: readyCount, message_bytes_ready: readyBytes } = queue;
  /**
   * If both a queue argument and a policy set key, the lower limit applies.
   * @param {string} key
   * @param {number} amount
   */
  const exceedsLimit = (key, amount) =>
    [queue.arguments[`x-${key}`], queue.effective_policy_definition[key]].some(
      (limit) => typeof limit === 'number' && amount > limit,
    );
  return (
    readyCount > 0 &&
    (exceedsLimit('max-length', readyCount + 1) ||
      exceedsLimit('max-length-bytes', readyBytes + readyBytes / readyCount))
  );
}
