// Passkeys. The challenge is the hash of the list of the statements' hashes, so one touch signs them all.

import { base64url, canonical, fromBase64url, hex, sha256 } from "./bytes.js";
import { deployment, origin } from "./gate.js";

/** By their numbers in COSE. */
const ALGORITHMS = new Map([[-8, "EdDSA"], [-7, "ES256"], [-257, "RS256"]]);
const NOT_MADE = "No passkey was made, and your link still works. Try again, and confirm with your PIN, fingerprint or face.";
const NOT_USED =
  "The passkey was not used, so nothing was signed. Try again, and confirm with your PIN, fingerprint or face. " +
  "If you have lost it, use “Add a device” on another device of yours, or ask whoever runs the gate for a new invite.";

/** A passkey is bound to the gate's public address, which cannot be an IP address. */
export const isPossible = "PublicKeyCredential" in window && location.origin === origin && !/^[\d.]+$|:/.test(location.hostname);

export async function isAtHand() {
  return isPossible && PublicKeyCredential.isUserVerifyingPlatformAuthenticatorAvailable();
}

/** @param {import("./bytes.js").Statement[]} statements */
async function challengeFor(statements) {
  const signed = await Promise.all(statements.map(async (statement) => hex(await sha256(canonical(statement)))));
  return { signed, challenge: await sha256(JSON.stringify(signed)) };
}

/**
 * A browser does not say whether the person declined or the passkey is gone.
 * @param {Promise<Credential | null>} ceremony
 * @param {string} advice for either
 */
async function touch(ceremony, advice) {
  const credential = await ceremony.catch(() => null);
  if (credential instanceof PublicKeyCredential) return credential;
  throw new Error(advice);
}

/**
 * @param {string} person
 * @param {Record<string, string>} statement
 */
export async function create(person, statement) {
  const { challenge } = await challengeFor([statement]);
  // The time tells it from an earlier one in the device's own list.
  const name = `${person} (${deployment}), ${new Date().toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`;
  const credential = await touch(navigator.credentials.create({
    publicKey: {
      challenge,
      rp: { name: "Keyturn" },
      // A new handle each time, or the device would overwrite a passkey that is still enrolled.
      user: { id: crypto.getRandomValues(new Uint8Array(16)), name, displayName: name },
      pubKeyCredParams: [...ALGORITHMS.keys()].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
    },
  }), NOT_MADE);
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  const key = response.getPublicKey();
  if (!key) throw new Error("This browser cannot read that passkey. Use another browser, or a key in this one.");
  return {
    id: credential.id,
    algorithm: ALGORITHMS.get(response.getPublicKeyAlgorithm()),
    public_key: base64url(key),
    authenticator_data: base64url(response.getAuthenticatorData()),
    client_data_json: base64url(response.clientDataJSON),
  };
}

/**
 * @param {import("./bytes.js").Statement[]} statements
 * @param {string[]} ids none leaves the choice to the browser
 */
export async function sign(statements, ids) {
  const { signed, challenge } = await challengeFor(statements);
  const allowCredentials = ids.map((id) => ({ type: /** @type {const} */ ("public-key"), id: fromBase64url(id) }));
  const credential = await touch(navigator.credentials.get({ publicKey: { challenge, allowCredentials, userVerification: "required" } }), NOT_USED);
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return {
    passkey: {
      id: credential.id,
      authenticator_data: base64url(response.authenticatorData),
      client_data_json: base64url(response.clientDataJSON),
      signature: base64url(response.signature),
      signed,
    },
  };
}
