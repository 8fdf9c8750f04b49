// Lets any module request a render or a refresh without importing App.

export const eventBus = new EventTarget();

/** Renders the active view from the data already loaded. */
export function requestRender() {
  eventBus.dispatchEvent(new Event('render'));
}

/** Reloads the data of the active view, then renders it. */
export function requestRefresh() {
  eventBus.dispatchEvent(new Event('refresh'));
}
