// Requests the broker's metric samples, and converts them to chart series.

/** @import { Series } from '../ui/chart.js' */
/** @import { MetricDetails } from './types.js' */

/**
 * Returns the query parameters that request ageSeconds of samples, intervalSeconds apart.
 * @param {number} ageSeconds
 * @param {number} intervalSeconds
 */
export const buildSampleParams = (ageSeconds, intervalSeconds) =>
  Object.fromEntries(
    ['lengths', 'msg_rates', 'data_rates', 'node_stats'].flatMap((kind) => [
      [`${kind}_age`, ageSeconds],
      [`${kind}_incr`, intervalSeconds],
    ]),
  );

/** Query parameters that request all samples that the broker retains. */
export const allSamplesParams = buildSampleParams(300, 5);

/**
 * Returns the value sampled the given number of seconds before the newest sample, or undefined if no sample is that
 * old.
 * @param {MetricDetails} details
 * @param {number} seconds
 */
export function findEarlierSample({ samples = [] }, seconds) {
  const jitterMs = 500; // the broker may take a sample this much early
  return samples.find(({ timestamp }) => samples[0].timestamp - timestamp >= seconds * 1000 - jitterMs)?.sample;
}

/**
 * @param {string} label
 * @param {number} current
 * @param {MetricDetails} details
 * @returns {Series}
 */
export function buildGaugeSeries(label, current, { samples = [] }) {
  return { label, current, points: samples.toReversed().map(({ timestamp, sample }) => [timestamp, sample]) };
}

/**
 * @param {string} label
 * @param {MetricDetails} details the samples of a counter
 * @returns {Series}
 */
export function buildRateSeries(label, details) {
  const totals = buildGaugeSeries(label, 0, details).points;
  return {
    label,
    current: details.rate,
    points: totals
      .slice(1)
      .map(([time, total], i) => [time, Math.max(0, ((total - totals[i][1]) * 1000) / (time - totals[i][0]))]),
  };
}
