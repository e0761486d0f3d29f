// The mock tools. Their log of calls and effects is the truth that the gate is audited against.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { between, pick } from "./chance.js";
import { PAYOUT, TOOLS } from "./project.js";

/** When the effect happens: before the hold, after it, or after it but only if the caller is still there. */
const TIMINGS = ["early", "late", "rolled back on hang-up"];
const SURE_TIMINGS = ["early", "late"];
/** A lookup's answer is this old at most when it leaves, which gives a rival time to make it stale. */
const LONGEST_LOOKUP_MS = 20;

export class Tool {
  /** A call names its action by `ref`, an argument, so that one sent under a wrong key is still traced. */
  calls = [];
  /** Each has its `id` and what is `left`. A payout is paid whatever is left, so only the gate keeps that from going below 0. */
  orders = new Map();
  #open = new Set();
  #effects = new Map();
  #scripts = new Map();
  #longestHoldMs;

  /** With `alwaysActs`, no call is refused or rolled back. */
  static async start(stage, { longestHoldMs = 120, alwaysActs = false } = {}) {
    const tool = new Tool();
    tool.alwaysActs = alwaysActs;
    tool.#longestHoldMs = longestHoldMs;
    const server = createServer((request, response) => tool.#answer(request, response).catch((error) => stage.fail(error)));
    // Closing an idle connection could cross a call, and put an action in doubt with no fault to blame.
    server.keepAliveTimeout = 0;
    await once(server.listen(0, "127.0.0.1"), "listening");
    tool.url = `http://127.0.0.1:${server.address().port}`;
    stage.defer(() => {
      server.close().closeAllConnections();
      stage.writeLog("tool", tool.calls);
      stage.writeLog("orders", [...tool.orders.values()]);
    });
    return tool;
  }

  /** Decides how the first call for `ref` goes: `isRefused`, its `timing`, or a promise that it is `heldUntil`. */
  script(ref, script) {
    this.#scripts.set(ref, script);
  }

  /** Gives the new order's id. */
  openOrder(total) {
    const id = `order-${this.orders.size}`;
    this.orders.set(id, { id, total, left: total });
    return id;
  }

  /** The calls whose callers still wait for an answer. */
  get held() {
    return [...this.#open].filter((call) => !call.hungUp);
  }

  get isIdle() {
    return this.#open.size === 0;
  }

  /** What an operator finds who looks an action up at its tool. */
  hasRun({ document: { tool }, id }) {
    return this.#effects.has(`${tool}/${id}`);
  }

  async #answer(request, response) {
    const [, tool, id] = request.url.split("/");
    const reply = (status, body) => response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
    if (tool === "orders") return reply(200, await setTimeout(between(0, LONGEST_LOOKUP_MS), { ...this.orders.get(id) }));
    if (request.method === "GET") {
      const effect = this.#effects.get(`${tool}/${id}`);
      return reply(effect ? 200 : 404, effect ?? {});
    }
    // A caller killed before the end of its body has asked for nothing.
    const args = await json(request).catch(() => null);
    if (!args) return;

    const fence = request.headers["keyturn-fence"]?.split(".")[1];
    const call = {
      tool,
      ref: args.ref,
      key: request.headers["idempotency-key"],
      fence: fence && JSON.parse(Buffer.from(fence, "base64url")).jti,
      at: performance.now(),
      left: this.orders.get(args.order)?.left,
      hadEffect: false,
      hungUp: false,
    };
    this.calls.push(call);
    this.#open.add(call);
    response.on("close", () => (call.hungUp = !response.writableEnded));

    const { isRefused, heldUntil, timing = pick(this.alwaysActs ? SURE_TIMINGS : TIMINGS) } = this.#scripts.get(call.ref) ?? {};
    this.#scripts.delete(call.ref);
    if (!isRefused && timing === "early") this.#act(call, args);
    await (heldUntil ?? setTimeout(between(0, this.#longestHoldMs)));
    if (!isRefused && timing !== "early" && (timing === "late" || !call.hungUp)) this.#act(call, args);
    this.#open.delete(call);
    reply(isRefused ? 422 : 200, args);
  }

  #act(call, args) {
    const name = `${call.tool}/${call.key}`;
    call.hadEffect = !(TOOLS[call.tool].isIdempotent && this.#effects.has(name));
    this.#effects.set(name, args);
    if (call.tool === PAYOUT && call.hadEffect) this.orders.get(args.order).left -= args.amount;
  }
}
