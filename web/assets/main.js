import { App } from './app/app.js';
import { eventBus } from './app/event_bus.js';

const app = new App(/** @type {Element} */ (document.getElementById('app')));

eventBus.addEventListener('render', () => app.render());
eventBus.addEventListener('refresh', () => app.refresh());
// A storage event means that another tab has signed in or out.
for (const event of ['hashchange', 'storage', 'visibilitychange']) addEventListener(event, () => app.refresh());

addEventListener('keydown', (event) => {
  const searchInput = /** @type {HTMLInputElement | null} */ (document.querySelector('input[type=search]'));
  if (event.key !== '/' || !searchInput || document.activeElement?.matches('input, textarea, select, dialog *')) return;
  event.preventDefault();
  searchInput.focus();
  searchInput.select();
});

app.refresh();
