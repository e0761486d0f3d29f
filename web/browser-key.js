// This browser's signing keys. They are made non-extractable, so not even this page can read one.

import { base64url, canonical } from "./bytes.js";
import { base, deployment } from "./gate.js";

/** @typedef {{ key: string, person: string, gate: string, createdAt: number, privateKey: CryptoKey }} Identity */

const gate = `${deployment} ${base}`;
const CANNOT_SIGN =
  "This browser cannot sign here. Use Safari 17, Firefox 136 or Chrome 137 or later, on an HTTPS address or on localhost.";

/**
 * @template T
 * @param {IDBTransactionMode} mode
 * @param {(store: IDBObjectStore) => IDBRequest<T>} use
 * @returns {Promise<T>} once the change is on disk
 */
function inStore(mode, use) {
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error("This browser cannot keep a key. Allow site data, or leave private browsing."));
    const opening = indexedDB.open("keyturn", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys", { keyPath: "key" });
    opening.onerror = fail;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("keys", mode, { durability: "strict" });
      const operation = use(transaction.objectStore("keys"));
      transaction.oncomplete = () => resolve(operation.result);
      transaction.onabort = fail;
    };
  });
}

/** @returns {Promise<Identity[]>} the keys for this gate, oldest first */
export async function identities() {
  /** @type {Identity[]} */
  const all = await inStore("readonly", (store) => store.getAll());
  return all.filter((identity) => identity.gate === gate).sort((a, b) => a.createdAt - b.createdAt);
}

/**
 * @param {string} person
 * @returns {Promise<Identity>} not yet kept
 */
export async function generate(person) {
  try {
    const pair = /** @type {CryptoKeyPair} */ (await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]));
    const key = base64url(await crypto.subtle.exportKey("raw", pair.publicKey));
    return { key, person, gate, createdAt: Date.now(), privateKey: pair.privateKey };
  } catch {
    throw new Error(CANNOT_SIGN);
  }
}

/** @param {Identity} identity */
export async function keep(identity) {
  await inStore("readwrite", (store) => store.put(identity));
  // Asks the browser not to evict the key when space runs short. It may say no, or never answer.
  void navigator.storage?.persist?.();
}

/**
 * @param {Identity} identity
 * @param {import("./bytes.js").Statement} statement
 */
export async function sign(identity, statement) {
  const signature = await crypto.subtle.sign("Ed25519", identity.privateKey, new TextEncoder().encode(canonical(statement)));
  return { key: identity.key, signature: base64url(signature) };
}
