// Signing with whichever kind of key the reader signed in with.

import * as browserKey from "./browser-key.js";
import { deployment, request } from "./gate.js";
import * as passkey from "./passkey.js";

/**
 * @param {import("./bytes.js").Statement[]} statements
 * @returns {Promise<object[]>} a proof for each
 */
export async function signAll(statements) {
  const { key, passkey: id } = document.body.dataset;
  if (id) {
    const proof = await passkey.sign(statements, [id]);
    return statements.map(() => proof);
  }
  const identity = (await browserKey.identities()).find((candidate) => candidate.key === key);
  if (!identity) throw new Error("This browser no longer has your key. Use “Add a device” on another device of yours, or ask for a new invite.");
  return Promise.all(statements.map((statement) => browserKey.sign(identity, statement)));
}

/**
 * A statement around a fresh challenge. Signing it shows the gate that the reader holds a key.
 * @param {"sign-in" | "add-device"} purpose
 * @returns {Promise<{ type: string, deployment: string, challenge: string }>}
 */
export async function challenge(purpose) {
  return { type: `keyturn.${purpose}.v1`, deployment, challenge: (await request("/challenge", {})).challenge };
}

/** @param {(statement: Record<string, string>) => Promise<object>} sign */
export async function openSession(sign) {
  const statement = await challenge("sign-in");
  await request("/sign-in", { challenge: statement.challenge, ...(await sign(statement)) });
}
