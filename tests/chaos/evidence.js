// Waits for a run to settle, and puts what the clients, the tool and the gate say of each action side by side.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { isSettled } from "./audit.js";
import { shuffled } from "./chance.js";
import { PATIENCE_MS } from "./stage.js";

const READERS = 4;
const SETTLE_POLL_MS = 250;
const SAMPLE = 40;

export async function forEachAtOnce(items, width, work) {
  const queue = items[Symbol.iterator]();
  const drain = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, drain));
}

export async function settle({ stage, cluster, tool, load }) {
  await load.stop();
  const cases = new Map(load.jobs.map((job) => [job.ref, { job, order: tool.orders.get(job.order), calls: [], action: null, events: [] }]));
  stage.defer(() => stage.writeLog("cases", [...cases.values()]));
  let filed = 0;
  const fileCalls = () => {
    for (const call of tool.calls.slice(filed)) {
      if (!cases.has(call.ref)) throw new Error(`the tool got a call that nobody proposed: ${JSON.stringify(call)}`);
      cases.get(call.ref).calls.push(call);
    }
    filed = tool.calls.length;
  };

  let open = [...cases.values()];
  let deadline;
  do {
    await load.signPayouts();
    await forEachAtOnce(open, READERS, async (it) => (it.action = await read(cluster, it, "")));
    await stage.sleep(SETTLE_POLL_MS);
    await stage.until("the tool is idle", () => tool.isIdle);
    fileCalls();
    // All are judged again, since a late effect gives readback something to find.
    open = [...cases.values()].filter((it) => !isSettled(it));
    deadline ??= performance.now() + PATIENCE_MS;
  } while (open.length > 0 && performance.now() < deadline);
  return { cases: [...cases.values()], fileCalls };
}

/** Reads every action afresh, so that nothing rests on an answer from before the last fault. */
export async function gather({ stage, cluster, binary }, { cases, fileCalls }) {
  await forEachAtOnce(cases, READERS, async (it) => {
    it.action = await read(cluster, it, "");
    it.events = (await read(cluster, it, "/events"))?.items ?? [];
  });
  await verifySample(stage, cluster, binary, cases);
  fileCalls();
  return cases;
}

async function read(cluster, { job }, part) {
  return job.acks.length > 0 ? cluster.read(`/v1/actions/${job.acks[0].id}${part}`) : null;
}

async function saveKeys(stage, cluster) {
  const file = join(stage.logs, "jwks.json");
  writeFileSync(file, JSON.stringify(await cluster.read("/.well-known/jwks.json")));
  return file;
}

/** Exports all that there is, and gives the verifier's verdict. */
export async function verifyBundle({ stage, cluster, binary }) {
  const file = join(stage.logs, "all.bundle");
  await cluster.command("export", "--out", file);
  const args = ["verify", "--json", "--quiet", "--kind", "bundle", "--jwks", await saveKeys(stage, cluster), file];
  const output = await stage.run(binary, args).catch((error) => error.stdout?.trim() || Promise.reject(error));
  return JSON.parse(output.split("\n").at(-1));
}

/** Half of the sample is of records that a fault cut through, which are the likeliest to be broken. */
async function verifySample(stage, cluster, binary, cases) {
  const stored = shuffled(cases.filter((it) => it.action));
  const cut = stored.filter((it) => it.events.some((event) => event.payload.answer === "unanswered"));
  const sample = [...new Set([...cut.slice(0, SAMPLE / 2), ...stored])].slice(0, SAMPLE);
  const jwks = await saveKeys(stage, cluster);
  const file = ({ job }) => join(stage.logs, `${job.ref}.cbor`);
  for (const it of sample) writeFileSync(file(it), await read(cluster, it, "/record"));

  // It exits with 1 if any file fails, and still prints a line for each.
  const output = await stage.run(binary, ["verify", "--json", "--jwks", jwks, ...sample.map(file)]).catch((error) => error.stdout ?? "");
  const passed = output.split("\n").filter(Boolean).map((line) => JSON.parse(line)).filter((line) => line.ok);
  for (const it of sample) it.isVerified = passed.some((line) => line.file === file(it));
}
