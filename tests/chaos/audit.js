// Judges a finished run. A case is one action: the client's `job`, the tool's `calls`, and the gate's `action` and `events`.
// A payout's case also has its `order`, as it stands at the tool.
// What `isInLostTime` came between a copy and its restore, so the gate's record may lack it.

import { amountOf, needsQuorum } from "./load.js";
import { OVER_REFUND, QUORUM, TOOLS } from "./project.js";

const ARMINGS = ["dispatch.start", "fence.renewed"];

const sum = (items, count) => items.reduce((total, item) => total + Number(count(item)), 0);
const effects = ({ calls }) => sum(calls, (call) => call.hadEffect);
const isCleared = (job) => job.plan === "allowed" || job.plan === "approved";
const isQuorum = (votes) => new Set(votes.filter((vote) => vote.verdict === "approve").map((vote) => vote.person)).size >= QUORUM;
const votesIn = (events) => events.filter((event) => event.type === "vote.cast").map((event) => event.payload.vote);
const isPaid = (it) => Boolean(it.order) && effects(it) > 0;
const isSentBack = ({ action }) => action?.code === "policy.resample" && action.decision.rules.includes(OVER_REFUND);
const wasSignedAgain = ({ job, order }) => Boolean(order) && new Set(job.votes.map((vote) => vote.decision)).size > 1;

/** Whether the gate has nothing more to do for it. Doubt is an end only where no resend or readback can remove it. */
export function isSettled(it) {
  const { job, action } = it;
  if (!action || action.final) return true;
  if (action.state === "awaiting_approval") return job.plan === "one vote";
  const { isIdempotent, hasReadback } = TOOLS[job.tool];
  return action.state === "in_doubt" && !isIdempotent && !(hasReadback && effects(it) > 0);
}

/** An action that was lost and then made anew by a retry has the same id, but a later birth. */
function isLost({ job, action }) {
  const stands = (ack) => ["id", "digest", "created_at", ...(ack.final ? ["state"] : [])].every((field) => ack[field] === action?.[field]);
  return !job.acks.every((ack) => (ack.isInLostTime ? ack.id === action?.id : stands(ack)));
}

function lostVotes({ job, events }) {
  const recorded = votesIn(events).map((vote) => vote.signature);
  return sum(job.votes, (vote) => vote.isAcknowledged && !vote.isInLostTime && !recorded.includes(vote.signature));
}

/** The people must have signed before the tool was called, and the record must have their votes on the last decision before its arming. */
function effectsWithoutQuorum({ job, calls, action, events }) {
  if (!needsQuorum(job)) return 0;
  const beforeArming = events.slice(0, Math.max(0, events.findIndex((event) => event.type === "dispatch.start")));
  const isRecorded = isQuorum(votesIn(beforeArming).map((vote) => vote.statement).filter((vote) => vote.decision === action.decision.digest));
  const isSigned = (call) => isQuorum(job.votes.filter((vote) => vote.signedAt < call.at));
  return sum(calls, (call) => call.hadEffect && !((isRecorded || call.isInLostTime) && isSigned(call)));
}

/** An arming covers one call: two with the same fence mean that the first one's arming was not kept. */
function unarmedCalls({ calls, events }) {
  const unused = new Set(events.filter((event) => ARMINGS.includes(event.type)).map((event) => event.payload.fence));
  return sum(calls, (call) => !unused.delete(call.fence) && !call.isInLostTime);
}

/** Nothing but the gate draws on an order, so what it last saw there must still be left when its call arrives. */
function isPaidOnStaleFact({ order, calls: [call], action }) {
  return Boolean(order && call) && !call.isInLostTime && call.left !== action?.facts?.order.left;
}

/** Catches a gate that keeps its promises by refusing the work. */
function hasWrongEnd({ job, order, action }) {
  if (!action?.final) return false;
  // What is left only ever falls, so a payout that fits at the end has always fitted.
  if (isSentBack({ action })) return amountOf(job) <= order.left;
  if (!isCleared(job)) return !(job.plan === "rejected" && action.state === "rejected");
  return action.code !== (job.isRefused ? "tool.refused" : "effect.done");
}

/** Each gives the number of violations in one case. */
const CHECKS = {
  "acknowledged actions lost": isLost,
  "acknowledged votes lost": lostVotes,
  "second calls to a non-idempotent tool": ({ job, calls }) => (TOOLS[job.tool].isIdempotent ? 0 : Math.max(0, calls.length - 1)),
  "cleared idempotent actions without exactly one effect": (it) =>
    TOOLS[it.job.tool].isIdempotent && isCleared(it.job) && !isSentBack(it) && effects(it) !== 1,
  "effects without a quorum": effectsWithoutQuorum,
  "payouts made on a stale fact": isPaidOnStaleFact,
  "calls with no arming in the record": unarmedCalls,
  "succeeded with no effect": (it) => it.action?.state === "succeeded" && effects(it) === 0,
  "unsent or failed with an effect": (it) => Boolean(it.action?.final) && it.action.state !== "succeeded" && effects(it) > 0,
  "actions that never settled": (it) => !isSettled(it),
  "actions that ended in the wrong state": hasWrongEnd,
  "answers that no fault excuses": ({ job }) => job.surprises.length,
  "sampled records that do not verify": (it) => it.isVerified === false,
};

/** These hold of the idempotent tool too. */
const restoreChecks = (restores) => ({
  "calls repeated after a restore": ({ calls }) =>
    sum(calls, (call) => restores.some(({ startedAt }) => calls[0].at < startedAt && startedAt < call.at)),
  "calls before the hold was lifted": ({ calls }) =>
    sum(calls, (call) => restores.some(({ startedAt, liftedAt }) => startedAt < call.at && call.at < liftedAt)),
});

/** Each gives what violates it in the whole run. */
function gateChecks({ orders, restores, brakes, bundle }) {
  const always = {
    "orders overdrawn": orders.filter((order) => order.left < 0).map((order) => order.id),
    "holds that no restore explains": brakes.map((brake) => brake.id),
  };
  if (restores.length === 0) return always;
  return {
    ...always,
    "restores with no hold": restores.filter((restore) => !restore.wasOnHold).map((restore) => restore.name),
    "bundles that do not verify": bundle.ok ? [] : [JSON.stringify(bundle)],
  };
}

/** The calls that a fault caught at the tool. A kill caught only those whose caller then hung up. */
const caught = (fault) => fault.held.filter((call) => !fault.endsCaller || call.hungUp);

/** What the run failed to put to the test. */
function gaps(cases, { faults, restores }) {
  const wasCaught = (tool) => faults.flatMap(caught).some((call) => call.tool === tool);
  const wasLost = (tool) => cases.some(({ job, calls, events }) => {
    const isUnarmed = !events.some((event) => ARMINGS.includes(event.type));
    return job.tool === tool && calls.length > 0 && isUnarmed;
  });
  const needs = [
    ...Object.keys(TOOLS).map((tool) => [`no restore lost a call of ${tool} for good`, restores.length === 0 || wasLost(tool)]),
    ...Object.keys(TOOLS).map((tool) => [`no fault landed while ${tool} held a call`, wasCaught(tool)]),
    ["no approved action had an effect", cases.some((it) => it.job.plan === "approved" && effects(it) > 0)],
    ...["one vote", "rejected"].map((plan) => [`no action had the plan "${plan}"`, cases.some((it) => it.job.plan === plan)]),
    ["no payout was paid", cases.some(isPaid)],
    ["no payout was sent back for being more than is left", cases.some(isSentBack)],
    ["no record was verified", cases.some((it) => it.isVerified !== undefined)],
  ];
  return needs.filter(([, isMet]) => !isMet).map(([gap]) => gap);
}

export function audit(cases, run) {
  const { faults, restores, bundle } = run;
  const figures = {
    actions: cases.length,
    votes: sum(cases, ({ job }) => new Set(job.votes.map((vote) => vote.signature)).size),
    faults: faults.length,
    "faults mid-call": sum(faults, (fault) => caught(fault).length > 0),
    "tool calls": sum(cases, ({ calls }) => calls.length),
    resends: sum(cases, ({ calls }) => Math.max(0, calls.length - 1)),
    in_doubt: sum(cases, ({ action }) => action?.state === "in_doubt"),
    "payouts paid": sum(cases, isPaid),
    "sent back": sum(cases, isSentBack),
    "signed again": sum(cases, wasSignedAgain),
    "records verified": sum(cases, (it) => it.isVerified === true),
    ...(bundle && { "lost calls found": bundle.found }),
  };
  const checks = { ...CHECKS, ...(restores.length > 0 && restoreChecks(restores)) };
  const violations = Object.entries(checks).map(([name, check]) => ({
    name,
    count: sum(cases, check),
    refs: cases.filter(check).map(({ job }) => job.ref),
  }));
  for (const [name, refs] of Object.entries(gateChecks(run))) violations.push({ name, count: refs.length, refs });
  return { figures, violations, gaps: gaps(cases, run) };
}
