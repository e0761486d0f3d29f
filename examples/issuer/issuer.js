// A small anomaly issuer: it scores a call by its amount, and signs that as a receipt. It needs only Node.js 20.
// Usage: node issuer.js KEY.pem [PORT]

import { createHash, createPrivateKey, randomUUID, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const NAME = "anomaly";
const LIFE_SECONDS = 300;
const UNHEARD_OF_AMOUNT = 1000;

const [keyFile, port = "9100"] = process.argv.slice(2);
const key = createPrivateKey(readFileSync(keyFile));

/**
 * Put your own model here. A reason stays in the record for good, so it quotes no argument.
 * @param {{ arguments: { amount?: unknown } }} document
 */
function judge(document) {
  const score = Math.min(100, Math.max(0, Math.round((100 * Number(document.arguments.amount)) / UNHEARD_OF_AMOUNT) || 0));
  if (score >= 90) return { score, verdict: "fail", reason: "The amount is far above the usual." };
  if (score >= 15) return { score, verdict: "warn", reason: "The amount is above the usual." };
  return { score, verdict: "pass" };
}

/**
 * RFC 8785. JavaScript rounds integers past 2^53, so a document that has one is refused for its digest.
 * @param {any} value
 * @returns {string}
 */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${Object.keys(value).sort().map((name) => `${JSON.stringify(name)}:${canonical(value[name])}`)}}`;
}

/** @param {{ document: any, digest: string, policy: string }} input */
function receipt({ document, digest, policy }) {
  // Otherwise a caller could show a harmless document, and get a receipt for another one's digest.
  if (createHash("sha256").update(canonical(document)).digest("hex") !== digest) throw new Error("wrong digest");
  const iat = Math.floor(Date.now() / 1000);
  const binding = { iss: NAME, kind: "anomaly", aud: document.deployment, tenant: document.tenant, sub: digest, policy };
  const claims = { ...binding, iat, exp: iat + LIFE_SECONDS, jti: randomUUID(), ...judge(document) };
  const parts = [{ alg: "EdDSA", typ: "keyturn-signal+jwt" }, claims];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${sign(null, Buffer.from(signed), key).toString("base64url")}`;
}

const server = createServer(async (request, response) => {
  response.setHeader("Content-Type", "application/json");
  try {
    const { input } = /** @type {any} */ (await json(request));
    response.end(JSON.stringify({ result: receipt(input) }));
  } catch {
    response.writeHead(400).end(JSON.stringify({ error: "Send {input: {document, digest, policy}}, with the document's own digest." }));
  }
});
server.listen(Number(port), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}/`);
});
