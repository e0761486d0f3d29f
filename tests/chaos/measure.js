// How long recovery takes. These print times and assert none.

import { Cluster } from "./cluster.js";
import { forEachAtOnce } from "./evidence.js";
import { submission } from "./load.js";
import { Postgres, databaseUrl } from "./postgres.js";
import { AGENTS, AUDITOR, TIMEOUT_SECONDS } from "./project.js";
import { sqliteUrl } from "./scenarios.js";
import { Tool } from "./tool.js";

const RUNS = 5;
const SUBMITTERS = 32;

function spread(times) {
  const median = times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)];
  return `median ${Math.round(median)} ms (${times.map(Math.round).join(", ")})`;
}

/** A time counts only if the gate did the work. */
function expectState(state, { status, body }) {
  if (body?.state !== state) throw new Error(`an action should be ${state}, but the answer was ${status}: ${JSON.stringify(body)}`);
}

const submit = (node, ref, plan, wait) => node.send(submission({ agent: AGENTS[0], tool: "refund", ref, plan }, wait));

async function measureRecovery({ stage, binary, paused }) {
  const tool = await Tool.start(stage, { longestHoldMs: 0 });
  const [node] = (await Cluster.start(stage, { binary, tool, database: sqliteUrl(stage.data), size: 1 })).nodes;
  const pause = async (at) => expectState("awaiting_approval", await submit(node, `paused-${at}`, "one vote", 10));
  await forEachAtOnce(Array(paused).keys(), SUBMITTERS, pause);

  const times = [];
  for (let run = 0; run < RUNS; run++) {
    await node.kill();
    const spawnedAt = performance.now();
    await node.start();
    expectState("succeeded", await submit(node, `new-${run}`, "allowed", 60));
    times.push(performance.now() - spawnedAt);
  }
  return [`with ${paused} paused actions, from spawn until a new action has succeeded: ${spread(times)}`];
}

async function measureTakeover({ stage, binary }) {
  const postgres = await Postgres.create(stage);
  const tool = await Tool.start(stage);
  const cluster = await Cluster.start(stage, { binary, tool, database: databaseUrl(postgres.port), size: 3 });
  const [victim, witness] = cluster.nodes;
  const [sinceArming, sinceKill] = [[], []];
  for (let run = 0; run < RUNS; run++) {
    const ref = `held-${run}`;
    tool.script(ref, { timing: "early", heldUntil: new Promise(() => {}) });
    expectState("executing", await submit(victim, ref, "allowed", 0));
    const call = await stage.until("the tool holds the call", () => tool.held.find((held) => held.ref === ref));
    const killedAt = Date.now();
    await victim.kill();
    expectState("succeeded", await witness.send({ path: `/v1/actions/${call.key}?wait=60`, as: AUDITOR }));
    const settledAt = Date.now();
    const { items } = await cluster.read(`/v1/actions/${call.key}/events`);
    sinceArming.push(settledAt - Date.parse(items.find((event) => event.type === "dispatch.start").time));
    sinceKill.push(settledAt - killedAt);
    await victim.start();
  }
  return [`from arming until another node has settled it: ${spread(sinceArming)}`, `from the kill: ${spread(sinceKill)}`];
}

export const MEASURES = {
  recovery: { about: "a SQLite gate serves again after kill -9", play: measureRecovery },
  takeover: { about: `a killed node's call, with a timeout of ${TIMEOUT_SECONDS} s, is taken over on PostgreSQL`, play: measureTakeover },
};
