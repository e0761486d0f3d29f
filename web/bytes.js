// Statements and hashes as bytes and as text.

/** @typedef {Record<string, string> | string} Statement flat and of strings, or else in canonical form already */

/**
 * For a flat statement of strings, the canonical form is what JSON.stringify gives with the keys sorted.
 * @param {Statement} statement
 */
export function canonical(statement) {
  return typeof statement === "string" ? statement : JSON.stringify(statement, Object.keys(statement).sort());
}

/** @param {string} text */
export function sha256(text) {
  return crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
}

/** @param {ArrayBuffer} buffer */
export function hex(buffer) {
  return Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {ArrayBuffer} buffer */
export function base64url(buffer) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(buffer)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {string} text */
export function fromBase64url(text) {
  return Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (character) => character.charCodeAt(0));
}
