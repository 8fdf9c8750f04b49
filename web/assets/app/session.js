import { getErrorStatus, sendMutation, sendRequest } from '../api/client.js';
import { clearCredential, getCredential, saveCredential } from '../api/credential.js';
import { encodeBase64 } from '../text/bytes.js';

/**
 * Returns the headers for HTTP Basic authentication.
 * @param {string} user
 * @param {string} password
 */
export const buildBasicAuthHeaders = (user, password) => ({
  Authorization: `Basic ${encodeBase64(`${user}:${password}`)}`,
});

/**
 * Creates and stores a session token for user.
 * @param {string} user
 * @param {string} password
 */
export async function signIn(user, password) {
  const headers = buildBasicAuthHeaders(user, password);
  await sendRequest('api/whoami', {}, { headers }); // rejects a user who can create a token but is not authorized to use the console
  saveCredential(await sendMutation('POST', 'api/tokens', { description: 'Console session', ttl: '8h' }, { headers }));
}

/** Revokes the session token. The stored credential is cleared even if the request fails, in which case this throws. */
export async function signOut() {
  const revocation = sendMutation('DELETE', `api/tokens/${getCredential()?.id}`);
  clearCredential();
  await revocation.catch((error) => {
    if (getErrorStatus(error) !== 401)
      throw new Error(`you are signed out, but the token lasts until it expires: ${error.message}`);
  });
}
