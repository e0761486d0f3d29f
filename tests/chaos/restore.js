// A database that goes back in time under load, and the operator who follows the manual afterwards.

import { cpSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { oneIn, pick } from "./chance.js";
import { forEachAtOnce } from "./evidence.js";
import { MARK_FILE, OPERATOR, TOOLS } from "./project.js";

const ACTIONS_BEFORE_COPY = 20;
const ACTIONS_LOST = 40;
const ACTIONS_ON_HOLD = 10;
const RETRIERS = 6;
const OPERATOR_REST_MS = 250;
const DATABASE = "keyturn.db";
const WITH_LOG = [DATABASE, `${DATABASE}-wal`];

function newFolder(stage, name) {
  const folder = join(stage.data, name);
  mkdirSync(folder);
  return folder;
}

function putBack(stage, folder) {
  for (const file of [...WITH_LOG, `${DATABASE}-shm`]) rmSync(join(stage.data, file), { force: true });
  cpSync(folder, stage.data, { recursive: true });
}

/** It is restored as on a new machine, with no high-water mark, so the copy itself must tell the gate. */
export async function keyturnBackup({ stage, cluster }, name) {
  const folder = newFolder(stage, name);
  await cluster.command("backup", "--out", join(folder, DATABASE));
  return () => {
    putBack(stage, folder);
    rmSync(join(stage.data, MARK_FILE));
  };
}

/** As a disk's snapshot would: the files at one instant. Only the high-water mark can tell the gate. */
export async function copyFiles({ stage, cluster }, name) {
  const folder = newFolder(stage, name);
  const [node] = cluster.nodes;
  node.freeze();
  await stage.until(`${node.name} stands still`, () => node.isStill);
  for (const file of WITH_LOG.filter((file) => existsSync(join(stage.data, file)))) cpSync(join(stage.data, file), join(folder, file));
  node.wake();
  return () => putBack(stage, folder);
}

/** Each of `ways` takes a copy, and gives the function that restores it. */
export async function restoreByTurns(trial, rounds, ways) {
  const turns = Object.entries(ways);
  for (let round = 0; round < rounds; round++) {
    const [name, takeCopy] = turns[round % turns.length];
    await loseTime(trial, name, () => takeCopy(`copy-${round + 1}`));
    await recover(trial, name);
  }
  return trial.finish();
}

/** The copy has, for every tool, a call in flight and an action that lacks one vote. Both go on to run. */
async function loseTime(trial, name, takeCopy) {
  const { stage, cluster, tool, load } = trial;
  await load.progress(ACTIONS_BEFORE_COPY);
  const lastVotes = await Promise.all(Object.keys(TOOLS).map((tool) => load.halfApprove(tool)));
  const copied = await trial.pinCalls(pick(cluster.nodes));
  const copiedAt = performance.now();
  const restore = await takeCopy();
  copied.release();
  await Promise.all(lastVotes.map((cast) => cast()));
  await load.progress(ACTIONS_LOST);

  // A vote that was still being retried would name an action that the restored gate has never seen.
  await load.stop();
  const cut = await trial.pinCalls(pick(cluster.nodes));
  trial.noteFault(`restore from ${name}`, { endsCaller: true });
  await Promise.all(cluster.nodes.map((node) => node.kill()));
  await restore();
  cut.release();
  await stage.until("the tool has answered", () => tool.isIdle);

  const told = load.jobs.flatMap((job) => [...job.acks, ...job.votes]);
  for (const it of [...tool.calls, ...told]) it.isInLostTime ||= (it.at ?? it.answeredAt) > copiedAt;
}

async function recover(trial, name) {
  const { cluster, load } = trial;
  const restore = { name, startedAt: performance.now() };
  trial.restores.push(restore);
  await Promise.all(cluster.nodes.map((node) => node.start()));
  restore.wasOnHold = (await cluster.restoreBrakes()).some((brake) => brake.outcome === "HOLD");

  // Only a readback can catch a key that comes back once the hold is lifted.
  const late = load.jobs.filter((job) => TOOLS[job.tool].hasReadback && oneIn(2));
  const prompt = load.jobs.filter((job) => !late.includes(job));
  const repeat = (jobs) => forEachAtOnce(jobs, RETRIERS, (job) => load.repeat(job));
  load.start();
  await Promise.all([repeat(prompt), load.progress(ACTIONS_ON_HOLD)]);
  await load.stop();

  await resolveWhatRan(trial);
  restore.liftedAt = performance.now();
  for (const id of (await cluster.read("/v1/recovery")).brakes) await operate(trial, { method: "DELETE", path: `/v1/brakes/${id}` });
  load.start();
  await repeat(late);
}

/** The operator knows only the gate's list, and what each tool shows for an id. */
async function resolveWhatRan(trial) {
  const { stage, cluster, tool } = trial;
  // A call that was in flight in the copy is listed only once its lease has ended.
  const isQuiet = async () => (await cluster.read("/v1/actions?state=executing")).items.length === 0;
  await stage.until("no action is executing", async () => (await isQuiet()) || stage.sleep(OPERATOR_REST_MS));
  let page = {};
  do {
    page = await cluster.read(`/v1/recovery${page.next ? `?cursor=${page.next}` : ""}`);
    // Where a readback can tell, the gate must find out by itself.
    for (const { action } of page.items.filter(({ action }) => !TOOLS[action.document.tool].hasReadback && tool.hasRun(action))) {
      await operate(trial, { path: `/v1/actions/${action.id}/resolve`, body: { effect: "happened", reason: "The tool shows it." } });
    }
  } while (page.next);
}

async function operate({ stage, cluster }, message) {
  const { status, body } = await stage.until(`${message.path} meets no live fence`, async () => {
    const answer = await cluster.insist({ ...message, as: OPERATOR });
    return answer.body?.code === "fence.live" ? stage.sleep(OPERATOR_REST_MS) : answer;
  });
  if (status !== 200) throw new Error(`${message.path} gave the operator ${status}: ${JSON.stringify(body)}`);
}
