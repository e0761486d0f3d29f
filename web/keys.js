// This browser's signing keys. They are made non-extractable, so not even this page can read one.

import { base, deployment, request } from "./gate.js";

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
 * Signs a flat statement of strings. With its keys sorted, JSON.stringify gives the canonical form.
 * @param {Identity} identity
 * @param {Record<string, string>} statement
 * @returns {Promise<string>}
 */
export async function sign(identity, statement) {
  const canonical = new TextEncoder().encode(JSON.stringify(statement, Object.keys(statement).sort()));
  return base64url(await crypto.subtle.sign("Ed25519", identity.privateKey, canonical));
}

/**
 * Answers a fresh challenge, which shows the gate that this browser holds the key.
 * @param {Identity} identity
 */
export async function provePossession(identity) {
  const { challenge } = await request("/challenge", {});
  const signature = await sign(identity, { type: "keyturn.sign-in.v1", deployment, challenge });
  return { key: identity.key, challenge, signature };
}

/**
 * @param {string} text
 * @returns {Promise<string>} in hex
 */
export async function sha256(text) {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {ArrayBuffer} buffer */
function base64url(buffer) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(buffer)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}
