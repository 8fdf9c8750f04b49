/**
 * Returns common queue settings as presets for renderKeyValueField.
 * @param {string} prefix `x-` for arguments, or '' for policy keys
 */
export function buildQueuePresets(prefix) {
  return {
    'Dead-letter exchange': `${prefix}dead-letter-exchange = ""`,
    'Dead-letter key': `${prefix}dead-letter-routing-key = dead`,
    'Delivery limit': `${prefix}delivery-limit = 5`,
    'Retry delay': `${prefix}delayed-retry-type = all\n${prefix}delayed-retry-min = 1000`,
    'Message TTL': `${prefix}message-ttl = 60000`,
    'Length limit': `${prefix}overflow = reject-publish\n${prefix}max-length = 100000`,
  };
}
