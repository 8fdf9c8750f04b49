import { h } from './dom.js';

const iconPaths = {
  overview: 'M2 8.5h3l2-5.5 2.5 10 1.5-4.5h3',
  queues: 'M2.5 3.5h11M2.5 8h11M2.5 12.5h7',
  exchanges: 'M8 1.8 14.2 8 8 14.2 1.8 8z',
  routing: 'M1.5 8H5c3 0 2-4.5 5-4.5h4M5 8c3 0 2 4.5 5 4.5h4M12 1.5l2 2-2 2M12 10.5l2 2-2 2',
  connections: 'M6 1.5v3M10 1.5v3M3.5 4.5h9V7a4.5 4.5 0 0 1-9 0zM8 11.5v3',
  cluster: 'M6 1.8h4v4H6zM1.5 10.2h4v4h-4zM10.5 10.2h4v4h-4zM6.8 5.8l-2.6 4.4M9.2 5.8l2.6 4.4M5.5 12.2h5',
  policies: 'M2 5h6M12 5h2M2 11h2M8 11h6M10 3v4M6 9v4',
  users: 'M8 7.5a2.7 2.7 0 1 0 0-5.4 2.7 2.7 0 0 0 0 5.4M2.5 14c.5-5 10.5-5 11 0',
  tokens: 'M5 14a3 3 0 1 0 0-6 3 3 0 0 0 0 6M7.2 8.8 13.5 2.5M11 5l2.3 2.3',
  vhosts: 'M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3',
  definitions: 'M3.5 1.8h6l3 3v9.4h-9zM6 8h4M6 11h4',
  docs: 'M5.5 4.5 2 8l3.5 3.5M10.5 4.5 14 8l-3.5 3.5',
  alert: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.01',
  search: 'M7 11.5a4.5 4.5 0 1 0 0-9 4.5 4.5 0 0 0 0 9M10.3 10.3 14 14',
  chevron: 'M6 3.5 10.5 8 6 12.5',
  close: 'M4.5 4.5l7 7M11.5 4.5l-7 7',
};

/** @typedef {keyof typeof iconPaths} IconName */

/** @param {IconName} name */
export function renderIcon(name) {
  return h('svg.icon', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, h('path', { d: iconPaths[name] }));
}
