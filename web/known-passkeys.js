// The passkeys that this browser made. Not every security key can be found without its id, so it notes them.

import { deployment, request } from "./gate.js";

const NOTED = `keyturn passkeys ${deployment}`;
/** As many as the gate will be asked about at once. */
const MOST = 32;

/** @returns {{ person: string, id: string }[]} oldest first */
export function noted() {
  return JSON.parse(localStorage.getItem(NOTED) ?? "[]").slice(-MOST);
}

/**
 * @param {string} person
 * @param {string} id
 */
export function note(person, id) {
  localStorage.setItem(NOTED, JSON.stringify([...noted(), { person, id }]));
}

/**
 * Asks the gate about passkeys, and has the device drop those that are revoked.
 * @param {string[]} ids
 * @returns {Promise<{ usable: string[], revoked: string[] }>} one that was never enrolled is in neither
 */
export async function sort(ids) {
  const sorted = await request("/passkeys", { ids });
  dropFromDevice(sorted.revoked);
  return sorted;
}

/**
 * So that the device's own list no longer offers them. This cannot be undone, so it is only for revoked ones.
 * @param {string[]} ids
 */
export function dropFromDevice(ids) {
  /** @type {{ prototype: object, signalUnknownCredential?: (options: { rpId: string, credentialId: string }) => Promise<void> } | undefined} */
  const credentials = window.PublicKeyCredential;
  // A browser that cannot do it still signs in, since only usable passkeys are asked for.
  for (const credentialId of ids) credentials?.signalUnknownCredential?.({ rpId: location.hostname, credentialId }).catch(() => {});
}

/** @param {string[]} ids */
export function forget(ids) {
  localStorage.setItem(NOTED, JSON.stringify(noted().filter(({ id }) => !ids.includes(id))));
}
