// Stores the bearer token in localStorage, which all tabs share. The password is never stored.

/** @typedef {{id: string, token: string}} Credential */

const storageKey = `sett.token:${location.pathname}`;

/** @returns {Credential | null} */
export function getCredential() {
  return JSON.parse(localStorage.getItem(storageKey) ?? 'null');
}

/** @param {Credential} value */
export function saveCredential({ id, token }) {
  localStorage.setItem(storageKey, JSON.stringify({ id, token }));
}

export function clearCredential() {
  localStorage.removeItem(storageKey);
}
