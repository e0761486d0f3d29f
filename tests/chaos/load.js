// Agents and approvers who retry until they are answered, and their log of what the gate acknowledged.

import { between, oneIn, pick, shuffled } from "./chance.js";
import { isUnsure } from "./cluster.js";
import { AGENTS, APPROVERS, FREE_AMOUNT, PAYOUT, TOOLS, signVote } from "./project.js";

const WORKERS = 6;
const LONGEST_REST_MS = 150;
/** Short, so that a request which a frozen node still holds is sent to another. Running out only causes a retry. */
const CLIENT_TIMEOUT_MS = 5000;
const PLANS = ["allowed", "allowed", "allowed", "approved", "approved", "approved", "one vote", "rejected"];
const PLAIN_TOOLS = Object.keys(TOOLS).filter((tool) => tool !== PAYOUT);
/** Each wave of a race proposes these on one order at once. The order has room for half of all the waves' payouts. */
const WAVE = ["allowed", "allowed", "approved"];
const WAVES = 2;
const ACTIONS_BETWEEN_WAVES = 15;
const RACED_TOTAL = 3.5 * FREE_AMOUNT;
const ROOM_FOR_ONE = 1.5 * FREE_AMOUNT;
/** What a vote meets when its payout has moved on since the voter read it, as it may have before a vote is retried. */
const OVERTAKEN = ["vote.mismatch", "vote.closed", "action.final", "action.sent"];

export const needsQuorum = (job) => job.plan !== "allowed";
export const amountOf = (job) => (needsQuorum(job) ? FREE_AMOUNT + 1 : FREE_AMOUNT);

export function submission(job, wait) {
  const { agent, ref, tool, order } = job;
  return { path: `/v1/actions?wait=${wait}`, as: agent, key: ref, body: { tool, arguments: { ref, amount: amountOf(job), order } } };
}

export class Load {
  /** One for each action, with its `acks`, its `votes` and any `surprises`: answers that no fault excuses. */
  jobs = [];
  /** Payouts are not counted, so that they take nothing from the other tools' share of a run. */
  acknowledged = 0;
  /** The payouts that may yet ask for votes. */
  #watched = new Set();
  #stage;
  #cluster;
  #tool;
  #running = 0;
  #isStopping = false;

  constructor(stage, cluster, tool) {
    this.#stage = stage;
    this.#cluster = cluster;
    this.#tool = tool;
    stage.defer(() => stage.writeLog("clients", this.jobs));
    this.start();
  }

  start() {
    this.#isStopping = false;
    for (let worker = 0; worker < WORKERS; worker++) this.#inBackground(this.#work());
    this.#inBackground(this.#race());
    this.#inBackground(this.#watch());
  }

  /** Every job is seen through, so that the audit knows what each should have come to. */
  async stop() {
    this.#isStopping = true;
    await this.#stage.until("every client has its answer", () => this.#running === 0);
  }

  async progress(actions) {
    const goal = this.acknowledged + actions;
    await this.#stage.until(`${actions} more actions are acknowledged`, () => this.acknowledged >= goal);
  }

  /** Sends an allowed action to one node, and gives that answer's status. It is then retried like any other. */
  async probe(node, { tool = pick(Object.keys(TOOLS)), heldUntil } = {}) {
    const job = this.#newJob(tool, "allowed");
    if (heldUntil) this.#tool.script(job.ref, { heldUntil });
    const answer = await node.send(submission(job, 0));
    if (isUnsure(answer)) this.#inBackground(this.#submit(job));
    else this.#note(job, answer, [201]);
    return { job, status: answer.status, code: answer.body?.code };
  }

  /** Proposes a payout on the order of a probe, which has room for only one of the two. */
  async rival({ order }) {
    await this.#submit(this.#newJob(PAYOUT, "allowed", order), 0);
  }

  /** Signs each payout that asks for votes. A change in what is left voids them, so one may ask several times. */
  async signPayouts() {
    const sign = async (job) => {
      const action = await this.#read(job);
      if (action?.final) this.#watched.delete(job);
      else if (action?.state === "awaiting_approval") await this.#decide(job, action);
    };
    await Promise.all([...this.#watched].map(sign));
  }

  /** Proposes an action and casts one vote of two. Gives the function that casts the other. */
  async halfApprove(tool) {
    const job = this.#newJob(tool, "approved");
    let action = await this.#submit(job);
    // The gate may answer while it is still looking facts up.
    await this.#stage.until(`${job.ref} asks for votes`, async () => action.approval ?? (action = await this.#read(job)).approval);
    const [first, second] = job.voters;
    await this.#vote(job, action, first, "approve");
    return () => this.#vote(job, action, second, "approve");
  }

  /** The agent sends its key again, and if the gate asks for votes, the same people cast the same ones. */
  async repeat(job) {
    const action = this.#note(job, await this.#insist(submission(job, 0)), [200, 201]);
    if (job.tool === PAYOUT) this.#watchIfAsking(job);
    else if (action?.state === "awaiting_approval") await this.#decide(job, action);
  }

  #inBackground(work) {
    this.#running++;
    work.then(() => this.#running--, (error) => this.#stage.fail(error));
  }

  #newJob(tool, plan, order = tool === PAYOUT ? this.#tool.openOrder(ROOM_FOR_ONE) : undefined) {
    const voters = shuffled(APPROVERS).slice(0, 2);
    const job = { ref: `job-${this.jobs.length}`, agent: pick(AGENTS), tool, plan, order, voters, acks: [], votes: [], surprises: [] };
    this.jobs.push(job);
    return job;
  }

  async #work() {
    while (!this.#isStopping) {
      const job = this.#newJob(pick(PLAIN_TOOLS), pick(PLANS));
      // A refused resend proves nothing, so the idempotent tool, which must always settle, refuses none.
      job.isRefused = !this.#tool.alwaysActs && !TOOLS[job.tool].isIdempotent && oneIn(10);
      if (job.isRefused) this.#tool.script(job.ref, { isRefused: true });
      // An impatient agent sends its request twice at once.
      const [action] = await Promise.all([this.#submit(job), oneIn(8) && this.#submit(job)]);
      if (needsQuorum(job) && action?.approval) await this.#decide(job, action);
      await this.#stage.sleep(between(0, LONGEST_REST_MS));
    }
  }

  /** It does not wait for a race to end, so several orders may be fought over at a time. */
  async #race() {
    while (!this.#isStopping) {
      const order = this.#tool.openOrder(RACED_TOTAL);
      for (let wave = 0; wave < WAVES; wave++) {
        const next = this.acknowledged + ACTIONS_BETWEEN_WAVES;
        const jobs = shuffled(WAVE).map((plan) => this.#newJob(PAYOUT, plan, order));
        await Promise.all(jobs.map((job) => this.#submit(job).then(() => this.#watchIfAsking(job))));
        await this.#stage.until("the next wave is due", () => this.#isStopping || this.acknowledged >= next);
      }
    }
  }

  #watchIfAsking(job) {
    if (needsQuorum(job) && job.acks.length > 0) this.#watched.add(job);
  }

  async #watch() {
    while (!this.#isStopping) {
      await this.signPayouts();
      await this.#stage.sleep(between(LONGEST_REST_MS, 2 * LONGEST_REST_MS));
    }
  }

  /** Gives null for an action that a restore has lost, until its agent repeats it. */
  #read(job) {
    return this.#cluster.read(`/v1/actions/${job.acks[0].id}`);
  }

  async #decide(job, action) {
    const [first, second] = job.voters;
    const vote = (person, verdict) => this.#vote(job, action, person, verdict);
    if (job.plan === "approved") return Promise.all([vote(first, "approve"), vote(second, "approve")]);
    await vote(first, "approve");
    // The same person again must not make a quorum.
    return job.plan === "rejected" ? vote(second, "reject") : vote(first, "approve");
  }

  async #submit(job, wait = pick([0, 1])) {
    return this.#note(job, await this.#insist(submission(job, wait)), [200, 201]);
  }

  async #vote(job, action, person, verdict) {
    const body = signVote(action, person, verdict);
    const vote = { person, verdict, decision: action.decision.digest, signature: body.signature, signedAt: performance.now(), isAcknowledged: false };
    job.votes.push(vote);
    const answer = await this.#insist({ path: `/v1/actions/${action.id}/votes`, as: person, body });
    vote.answeredAt = performance.now();
    // After a restore, the gate may find the lost call at the tool before the vote arrives.
    if (answer.status === 409 && this.#tool.calls.some((call) => call.ref === job.ref && call.isInLostTime)) return;
    if (job.tool === PAYOUT && OVERTAKEN.includes(answer.body?.code)) return;
    vote.isAcknowledged = this.#note(job, answer, [200]) !== null;
  }

  #insist(message) {
    return this.#stage.until(`POST ${message.path} is answered`, async () => {
      const answer = await this.#cluster.send({ ...message, timeoutMs: CLIENT_TIMEOUT_MS });
      if (!isUnsure(answer)) return answer;
      await this.#stage.sleep(between(0, LONGEST_REST_MS));
    });
  }

  /** Gives the action, if the answer acknowledges one. */
  #note(job, { status, body }, expected) {
    if (!expected.includes(status)) {
      job.surprises.push({ status, body });
      return null;
    }
    if (job.acks.length === 0 && job.tool !== PAYOUT) this.acknowledged++;
    const { id, digest, created_at, state, final } = body;
    job.acks.push({ id, digest, created_at, state, final, at: performance.now() });
    return body;
  }
}
