// A gate under load, with the steps that scenarios are made of.

import { audit } from "./audit.js";
import { Cluster } from "./cluster.js";
import { gather, settle, verifyBundle } from "./evidence.js";
import { Load } from "./load.js";
import { PAYOUT, TOOLS } from "./project.js";
import { Tool } from "./tool.js";

/** Enough that every plan is all but sure to be drawn. */
const FEWEST_ACTIONS = 200;
const PROBE_REST_MS = 200;

export class Trial {
  #faults = [];
  /** For each: when the gate `startedAt` again, whether it `wasOnHold`, and when that was `liftedAt`. */
  restores = [];

  static async start({ stage, binary }, database, size, toolOptions) {
    const tool = await Tool.start(stage, toolOptions);
    const cluster = await Cluster.start(stage, { binary, tool, database, size });
    const trial = Object.assign(new Trial(), { stage, binary, tool, cluster, load: new Load(stage, cluster, tool) });
    stage.defer(() => stage.writeLog("faults", trial.#faults));
    stage.defer(() => stage.writeLog("restores", trial.restores));
    return trial;
  }

  /** Call it just before the fault. */
  noteFault(name, { held = this.tool.held, endsCaller = false } = {}) {
    this.#faults.push({ name, at: performance.now(), time: new Date(), held, endsCaller });
  }

  /** Has the node call every tool, and holds those calls until `release`, so that a fault is sure to land mid-call. */
  pinCalls(node) {
    return this.stage.until(`${node.name} has a call held at every tool`, async () => {
      let release;
      const heldUntil = new Promise((resolve) => (release = resolve));
      const calls = await Promise.all(Object.keys(TOOLS).map((tool) => this.#pin(node, tool, heldUntil)));
      // On a slow machine, the first may time out before the last arrives.
      return calls.every((call) => call && !call.hungUp) ? { calls, release } : release();
    });
  }

  async #pin(node, tool, heldUntil) {
    const { job, status, code } = await this.load.probe(node, { tool, heldUntil });
    if (code === "brake.holding") throw new Error("the gate has put itself on hold, with no restore to cause it");
    if (status !== 201) return null;
    const call = await this.stage.until(`${job.ref} reaches the tool`, () => this.tool.calls.find((call) => call.ref === job.ref));
    // The rival must go on waiting through the fault, for as long as the held call may yet be paid.
    if (tool === PAYOUT) await this.load.rival(job);
    return call;
  }

  async untilEveryNodeAnswers(status, beforeEachTry = () => {}) {
    const untilAnswers = (node) =>
      this.stage.until(`${node.name} answers a new action with ${status}`, async () => {
        beforeEachTry();
        // Each try adds an action to the load, so they are spaced out.
        return (await this.load.probe(node)).status === status || this.stage.sleep(PROBE_REST_MS);
      });
    await Promise.all(this.cluster.nodes.map(untilAnswers));
  }

  async finish({ onceSettled = async () => {} } = {}) {
    await this.load.progress(Math.max(10, FEWEST_ACTIONS - this.load.acknowledged));
    const settled = await settle(this);
    await onceSettled();
    const cases = await gather(this, settled);
    const bundle = this.restores.length > 0 ? await verifyBundle(this) : null;
    const orders = [...this.tool.orders.values()];
    return audit(cases, { orders, faults: this.#faults, restores: this.restores, brakes: await this.cluster.restoreBrakes(), bundle });
  }
}
