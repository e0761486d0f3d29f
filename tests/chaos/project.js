// The gate's config, policy and keys, and the votes that its people sign.

import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

export const AGENTS = ["support", "billing", "sales"];
export const APPROVERS = ["ana", "ben", "cleo"];
export const AUDITOR = "audrey";
export const OPERATOR = "olga";
export const QUORUM = 2;
/** An action over this amount needs the quorum. */
export const FREE_AMOUNT = 200;
export const TIMEOUT_SECONDS = 3;
export const TOOLS = {
  refund: { hasReadback: true, isIdempotent: false },
  email: { hasReadback: false, isIdempotent: false },
  charge: { hasReadback: false, isIdempotent: true },
  // Idempotent, so that every doubt ends: one that lasted would hold up its order for good.
  payout: { hasReadback: true, isIdempotent: true },
};
/** The tool that refunds part of an order, and the rule that sends back more than is left. */
export const PAYOUT = "payout";
export const OVER_REFUND = "over-refund";

const DEPLOYMENT = "chaos";
export const MARK_FILE = `${DEPLOYMENT}.mark`;
const POLICY = `@id("everyone")
permit (principal, action, resource);

@id("large") @outcome("require_approval") @approval("finance")
forbid (principal, action, resource) when { context.cost.greaterThan(decimal("${FREE_AMOUNT}.0")) };

@id("${OVER_REFUND}") @outcome("resample") @message("Only {facts.order.left} is left to refund.")
forbid (principal, action == Action::"${PAYOUT}", resource) when { context.args.amount > context.facts.order.left };
`;

export const tokens = Object.fromEntries([...AGENTS, ...APPROVERS, AUDITOR, OPERATOR].map((name) => [name, randomUUID()]));
const keys = Object.fromEntries(APPROVERS.map((name) => [name, generateKeyPairSync("ed25519")]));
const publicKey = (name) => keys[name].publicKey.export({ type: "spki", format: "der" }).subarray(-32).toString("base64url");
const tokenLine = (name) => `token_sha256 = "${createHash("sha256").update(tokens[name]).digest("hex")}"`;

const agent = (name) => `[agents.${name}]
grant = ${JSON.stringify(Object.keys(TOOLS))}
rate_per_minute = 10000000
max_pending = 10000000
${tokenLine(name)}`;

const approver = (name) => `[people.${name}]
groups = ["finance"]
keys = ["${publicKey(name)}"]
${tokenLine(name)}`;

const tool = (name, url) => `[tools.${name}]
schema = { type = "object", required = ["ref", "amount"], properties = { ref = { type = "string" }, amount = { type = "integer" }, order = { type = "string" } } }
cost = "$.amount"
timeout = "${TIMEOUT_SECONDS}s"
http = { url = "${url}/${name}" }
${TOOLS[name].hasReadback ? `readback = { url = "${url}/${name}/{action.id}", expect = { "$.ref" = "{args.ref}" } }` : ""}
${TOOLS[name].isIdempotent ? `idempotent_for = "24h"` : ""}`;

const orderFact = (url) => `[tools.get_order]
effect = "read"
schema = { type = "object", required = ["id"], properties = { id = { type = "string" } } }
timeout = "${TIMEOUT_SECONDS}s"
http = { method = "GET", url = "${url}/orders/{args.id}" }

[facts.order]
tools = ["${PAYOUT}"]
tool = "get_order"
arguments = { id = "{args.order}" }
fields = { left = { integer = "$.left" } }`;

/** Gives the config's path. Every node shares it: each takes a free port, and says which. */
export function writeProject(folder, toolUrl) {
  const tables = [
    `deployment = "${DEPLOYMENT}"\nlisten = "127.0.0.1:0"`,
    ...AGENTS.map(agent),
    ...APPROVERS.map(approver),
    `[people.${AUDITOR}]\nroles = ["auditor"]\n${tokenLine(AUDITOR)}`,
    `[people.${OPERATOR}]\nroles = ["operator"]\n${tokenLine(OPERATOR)}`,
    `[approvals.finance]\ngroup = "finance"\nquorum = ${QUORUM}`,
    ...Object.keys(TOOLS).map((name) => tool(name, toolUrl)),
    orderFact(toolUrl),
  ];
  const gateKey = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  writeFileSync(join(folder, "gate.pem"), gateKey, { mode: 0o600 });
  writeFileSync(join(folder, "policy.cedar"), POLICY);
  writeFileSync(join(folder, "keyturn.toml"), `${tables.join("\n\n")}\n`);
  return join(folder, "keyturn.toml");
}

export function signVote(action, person, verdict) {
  const statement = {
    type: "keyturn.vote.v1",
    deployment: DEPLOYMENT,
    action: action.digest,
    decision: action.decision.digest,
    expires_at: action.approval.expires_at,
    person,
    verdict,
    note: "",
  };
  // For a flat object of plain strings, sorting the keys is all that canonical form asks.
  const canonical = JSON.stringify(statement, Object.keys(statement).sort());
  const signature = sign(null, Buffer.from(canonical), keys[person].privateKey).toString("base64url");
  return { statement, key: publicKey(person), signature };
}
