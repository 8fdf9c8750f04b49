import { requestRender } from '../app/event_bus.js';
import { formatTime } from '../text/format.js';
import { h } from './dom.js';

/** @typedef {[time: number, value: number]} Point */
/** @typedef {{label: string, points: Point[], current: number}} Series points are sorted by ascending time */

const minTimeRangeMs = 60_000;

/**
 * The pointer's x position, from 0 to 1. It is shared, so that all charts show the cursor together.
 * @type {number | undefined}
 */
let pointerPosition;

/**
 * @param {string} title
 * @param {Series[]} seriesList
 * @param {{format: (n: number) => string, formatAxis?: (n: number) => string, base?: number, note?: string}} options
 */
export function renderChart(title, seriesList, { format, formatAxis = format, base = 1000, note }) {
  const points = seriesList.flatMap((series) => series.points);
  const endTime = Math.max(0, ...points.map(([time]) => time)) || Date.now();
  const startTime = Math.min(endTime - minTimeRangeMs, ...points.map(([time]) => time));
  const axisMax = computeAxisMax(Math.max(1, ...points.map(([, value]) => value)), base);
  const scaleX = (/** @type {number} */ time) => (100 * (time - startTime)) / (endTime - startTime);
  const cursorTime =
    pointerPosition === undefined
      ? undefined
      : findNearestPoint(points, startTime + pointerPosition * (endTime - startTime))?.[0];

  /**
   * @param {Series} series
   * @param {number} i
   */
  function renderSeries(series, i) {
    if (series.points.length < 2) return undefined;
    const pathData = `M${series.points.map(([time, value]) => `${scaleX(time).toFixed(2)} ${(100 - (100 * value) / axisMax).toFixed(2)}`).join('L')}`;
    return [
      h('path.area', { class: `series-${i}`, d: `${pathData}V100H${scaleX(series.points[0][0])}Z` }),
      h('path.line', { class: `series-${i}`, d: pathData }),
    ];
  }

  return h(
    'figure.chart.panel',
    {},
    h(
      'figcaption',
      {},
      h('h2', {}, title, note && h('small', {}, note)),
      h(
        'ul.legend',
        {},
        seriesList.map((series, i) =>
          h(
            'li',
            { class: `series-${i}` },
            `${series.label} `,
            h('b', {}, format(cursorTime ? (findNearestPoint(series.points, cursorTime)?.[1] ?? 0) : series.current)),
          ),
        ),
      ),
    ),
    h(
      'div.y-axis',
      { 'aria-hidden': 'true' },
      [axisMax, axisMax / 2, 0].map((value) => h('span', {}, formatAxis(value))),
    ),
    h(
      'div.plot',
      { onpointermove: trackPointer, onpointerleave: trackPointer, 'aria-hidden': 'true' },
      h('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' }, seriesList.map(renderSeries)),
      cursorTime && h('i', { style: `left: ${scaleX(cursorTime)}%` }),
    ),
    h(
      'div.x-axis',
      { 'aria-hidden': 'true' },
      h('span', {}, formatTime(startTime)),
      h('b', {}, cursorTime && formatTime(cursorTime)),
      h('span', {}, formatTime(endTime)),
    ),
  );
}

/** @param {PointerEvent} event */
function trackPointer(event) {
  const bounds = /** @type {Element} */ (event.currentTarget).getBoundingClientRect();
  pointerPosition = event.type === 'pointerleave' ? undefined : (event.clientX - bounds.left) / bounds.width;
  requestRender();
}

/**
 * @param {Point[]} points
 * @param {number} time
 * @returns {Point | undefined}
 */
function findNearestPoint(points, time) {
  return points.toSorted((a, b) => Math.abs(a[0] - time) - Math.abs(b[0] - time))[0];
}

/**
 * Rounds value up to a multiple of a power of base (1000 or 1024), such that half of the result is also a round axis
 * label.
 * @param {number} value
 * @param {number} base
 */
function computeAxisMax(value, base) {
  const unit = base ** Math.floor(Math.log(value) / Math.log(base));
  const steps = [2, 4, 6, 8, 10, 20, 30, 40, 60, 80, 100, 150, 200, 300, 400, 600, 800, base];
  return unit * (steps.find((step) => step * unit >= value) ?? base);
}
