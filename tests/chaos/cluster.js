// The gate's processes, and requests to them.

import { readFileSync, readdirSync } from "node:fs";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { pick } from "./chance.js";
import { AUDITOR, tokens, writeProject } from "./project.js";
import { PATIENCE_MS } from "./stage.js";

const NO_ANSWER = { status: 0 };

/** Whether a client should send the same request again. */
export const isUnsure = ({ status }) => status === 0 || status === 503;

class Node {
  #stage;
  #launch;
  #process;
  #url = null;
  #isFrozen = false;
  #agent = new Agent({ keepAlive: true });

  constructor(stage, name, { binary, config, database }) {
    this.name = name;
    this.#stage = stage;
    this.#launch = () => stage.serve(name, binary, ["serve", "--config", config], { env: { KEYTURN_DATABASE: database } });
    stage.defer(() => this.#agent.destroy());
  }

  get isUp() {
    return this.#url !== null && !this.#isFrozen;
  }

  async start() {
    this.#process = this.#launch();
    const announced = new Promise((resolve) => {
      createInterface(this.#process.child.stdout).on("line", (line) => {
        const address = /listening on (127\.0\.0\.1:\d+)/.exec(line)?.[1];
        if (address) resolve((this.#url = `http://${address}`));
      });
    });
    // The race keeps the polling interval out of a measured start.
    await Promise.race([announced, this.#stage.until(`${this.name} listens`, () => this.#url)]);
  }

  async kill() {
    // Another program may take the port, so nothing more is sent there.
    this.#url = null;
    await this.#process.stop("SIGKILL");
  }

  freeze() {
    this.#isFrozen = true;
    this.#process.child.kill("SIGSTOP");
  }

  /** Whether every thread has obeyed `freeze`. */
  get isStill() {
    const threads = `/proc/${this.#process.child.pid}/task`;
    try {
      return readdirSync(threads).every((id) => readFileSync(`${threads}/${id}/status`, "utf8").includes("\nState:\tT"));
    } catch {
      // One has just ended.
      return false;
    }
  }

  wake() {
    this.#process.child.kill("SIGCONT");
    this.#isFrozen = false;
  }

  /** By default a POST if there is a body, and else a GET. The status is 0 where no whole answer came. */
  async send({ path, as, key, body, method = body ? "POST" : "GET", timeoutMs = PATIENCE_MS }) {
    if (this.#url === null) return NO_ANSWER;
    const headers = { Authorization: `Bearer ${tokens[as]}`, "Content-Type": "application/json" };
    if (key) headers["Idempotency-Key"] = key;
    const options = { method, headers, agent: this.#agent, signal: this.#stage.signal, timeout: timeoutMs };
    let response, bytes;
    try {
      response = await new Promise((resolve, reject) => {
        const sent = request(this.#url + path, options, resolve);
        sent.on("timeout", () => sent.destroy()).on("error", reject).end(JSON.stringify(body));
      });
      bytes = await buffer(response);
    } catch {
      this.#stage.signal.throwIfAborted();
      return NO_ANSWER;
    }
    return { status: response.statusCode, body: /json/.test(response.headers["content-type"]) ? JSON.parse(bytes) : bytes };
  }
}

export class Cluster {
  #stage;

  /** The nodes start together, so that they race to migrate the empty database. */
  static async start(stage, { binary, tool, database, size }) {
    const cluster = new Cluster();
    const config = writeProject(stage.data, tool.url);
    cluster.#stage = stage;
    cluster.command = (name, ...args) => stage.run(binary, [name, "--config", config, ...args], { env: { KEYTURN_DATABASE: database } });
    cluster.nodes = Array.from({ length: size }, (_, at) => new Node(stage, `node-${at + 1}`, { binary, config, database }));
    await Promise.all(cluster.nodes.map((node) => node.start()));
    return cluster;
  }

  /** Any node that a load balancer would still use. */
  async send(message) {
    return pick(this.nodes.filter((node) => node.isUp))?.send(message) ?? NO_ANSWER;
  }

  insist(message) {
    return this.#stage.until(`${message.path} is answered`, async () => {
      const answer = await this.send(message);
      return !isUnsure(answer) && answer;
    });
  }

  /** The brakes that the gate has set by itself, on finding that its database went back in time. */
  async restoreBrakes() {
    return (await this.read("/v1/brakes")).items.filter((brake) => brake.set_by === "keyturn:restore");
  }

  /** As the auditor. Gives null for a 404. */
  async read(path) {
    const { status, body } = await this.insist({ path, as: AUDITOR });
    if (status !== 200 && status !== 404) throw new Error(`${path} gave ${status}: ${JSON.stringify(body)}`);
    return status === 200 ? body : null;
  }
}
