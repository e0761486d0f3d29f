// The faults. Each scenario waits on conditions and asserts no time.

import { join } from "node:path";
import { between, oneIn, pick } from "./chance.js";
import { mountDisk } from "./disk.js";
import { startForwarder } from "./forwarder.js";
import { Postgres, databaseUrl } from "./postgres.js";
import { copyFiles, keyturnBackup, restoreByTurns } from "./restore.js";
import { Trial } from "./trial.js";

const NODES = 3;
const ACTIONS_BETWEEN_FAULTS = 20;
/** A lost call that left no trace at the tool is rightly made again. Without those, every second call is a fault. */
const TRACEABLE = { alwaysActs: true };

export const sqliteUrl = (folder) => `sqlite://${join(folder, "keyturn.db")}`;

async function onPostgres(run, toolOptions) {
  const postgres = await Postgres.create(run.stage);
  return { postgres, trial: await Trial.start(run, databaseUrl(postgres.port), NODES, toolOptions) };
}

async function killNodes(trial, kills) {
  for (let kill = 0; kill < kills; kill++) {
    const node = pick(trial.cluster.nodes);
    // Some kills follow the last one at once, to land in its recovery.
    if (kill === 0 || !oneIn(4)) await trial.load.progress(ACTIONS_BETWEEN_FAULTS);
    await trial.stage.sleep(between(0, 200));
    // Most kills are not aimed, so that they also land in commits, votes and readbacks.
    const pinned = kill % 4 === 0 ? await trial.pinCalls(node) : null;
    trial.noteFault(`kill -9 of ${node.name}`, { endsCaller: true });
    await node.kill();
    await node.start();
    pinned?.release();
  }
  return trial.finish();
}

async function freezeNodes(run) {
  const { trial } = await onPostgres(run);
  const isTakenOver = async (call) => {
    const { items } = await trial.cluster.read(`/v1/actions/${call.key}/events`);
    return items.some((event) => event.type === "tool.answered");
  };
  for (let round = 0; round < run.faults; round++) {
    await trial.load.progress(ACTIONS_BETWEEN_FAULTS);
    const node = pick(trial.cluster.nodes);
    const { calls, release } = await trial.pinCalls(node);
    trial.noteFault(`SIGSTOP of ${node.name}`, { held: calls });
    node.freeze();
    for (const call of calls) await run.stage.until(`another node takes ${call.ref} over`, () => isTakenOver(call));
    // The node wakes either to the answers of attempts that are no longer its own, or to calls that are still held.
    if (round % 2 === 0) release();
    await trial.load.progress(ACTIONS_BETWEEN_FAULTS);
    node.wake();
    await trial.untilEveryNodeAnswers(201);
    release();
  }
  return trial.finish();
}

/** The tool answers while nothing can be stored. The same processes must refuse new actions, and then take them again. */
async function outage(trial, name, { begin, sustain, end }) {
  await trial.load.progress(ACTIONS_BETWEEN_FAULTS);
  const { release } = await trial.pinCalls(pick(trial.cluster.nodes));
  trial.noteFault(name);
  await begin();
  await trial.untilEveryNodeAnswers(503, sustain);
  release();
  await trial.stage.until("the tool has answered", () => trial.tool.isIdle);
  await trial.stage.sleep(between(0, 1000));
  await end();
  await trial.untilEveryNodeAnswers(201);
}

async function restartPostgres(run) {
  const { postgres, trial } = await onPostgres(run);
  for (let round = 0; round < run.faults; round++) {
    const mode = round % 2 === 0 ? "fast" : "immediate";
    await outage(trial, `${mode} restart`, { begin: () => postgres.stop(mode), end: () => postgres.start() });
  }
  return trial.finish();
}

async function failOver(run) {
  let primary = await Postgres.create(run.stage);
  const address = await startForwarder(run.stage, primary.port);
  const trial = await Trial.start(run, databaseUrl(address.port), NODES);
  for (let round = 0; round < run.faults; round++) {
    const standby = await primary.addStandby(`standby-${round + 1}`);
    const begin = () => Promise.all([primary.kill(), address.pointAt(null)]);
    const end = () => standby.promote().then(() => address.pointAt(standby.port));
    await outage(trial, "failover", { begin, end });
    primary = standby;
  }
  return trial.finish();
}

async function fillDisk(run) {
  const disk = await mountDisk(run.stage, 32 + 8 * run.faults);
  const trial = await Trial.start(run, sqliteUrl(disk.folder), 1);
  for (let round = 0; round < run.faults; round++) {
    // SQLite writes on for as long as its log has room, and may give some back.
    await outage(trial, "full disk", { begin: disk.fill, sustain: disk.fill, end: disk.makeRoom });
  }
  // The audit then reads what is on the disk, and not what the process remembers.
  const [node] = trial.cluster.nodes;
  return trial.finish({ onceSettled: () => node.kill().then(() => node.start()) });
}

async function restoreSqlite(run) {
  const trial = await Trial.start(run, sqliteUrl(run.stage.data), 1, TRACEABLE);
  return restoreByTurns(trial, run.faults, {
    "keyturn backup": (name) => keyturnBackup(trial, name),
    "plain copy": (name) => copyFiles(trial, name),
  });
}

async function restorePostgres(run) {
  const { postgres, trial } = await onPostgres(run, TRACEABLE);
  return restoreByTurns(trial, run.faults, {
    pg_dump: (name) => postgres.dump(name),
    pg_basebackup: (name) => postgres.baseBackup(name),
  });
}

/** `short` and `long` are numbers of faults. */
export const SCENARIOS = {
  "kill-sqlite": {
    about: "kill -9 of the gate on SQLite",
    short: 8,
    long: 200,
    play: async (run) => killNodes(await Trial.start(run, sqliteUrl(run.stage.data), 1), run.faults),
  },
  "kill-postgres": {
    about: "kill -9 of one of three nodes on PostgreSQL",
    short: 8,
    long: 200,
    play: async (run) => killNodes((await onPostgres(run)).trial, run.faults),
  },
  freeze: { about: "a node frozen past its lease, and then woken", short: 2, long: 10, play: freezeNodes },
  restart: { about: "PostgreSQL restarted, fast and immediate", short: 2, long: 20, play: restartPostgres },
  failover: { about: "PostgreSQL failed over to a synchronous standby", short: 1, long: 5, play: failOver },
  "full-disk": { about: "a full disk under SQLite", short: 2, long: 10, play: fillDisk },
  "restore-sqlite": { about: "SQLite restored from a backup, and from a plain copy", short: 2, long: 6, play: restoreSqlite },
  "restore-postgres": { about: "PostgreSQL restored from a dump, and from a base backup", short: 2, long: 6, play: restorePostgres },
};
