// What one run owns: a temporary folder, processes and waits. Closing it leaves nothing behind but, if asked, the logs.

import { execFile, spawn } from "node:child_process";
import { setMaxListeners } from "node:events";
import { appendFileSync, chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";

/** Only ends a run that hangs. It is far above any honest wait, so that a busy machine fails nothing. */
export const PATIENCE_MS = 120_000;
const POLL_MS = 20;

/** An inherited KEYTURN_DATABASE, PGHOST or proxy would point a child at something that is not ours. */
const withBareEnv = (options) => ({ ...options, env: { PATH: process.env.PATH, NO_COLOR: "1", ...options.env } });

export class Stage {
  #failure = new AbortController();
  #undo = [];

  constructor(name) {
    this.root = mkdtempSync(join(tmpdir(), `keyturn-chaos-${name}-`));
    this.data = join(this.root, "data");
    this.logs = join(this.root, "logs");
    mkdirSync(this.data);
    mkdirSync(this.logs);
    // PostgreSQL may run as another user, who must be able to reach its folder.
    for (const folder of [this.root, this.data]) chmodSync(folder, 0o711);
    this.signal = this.#failure.signal;
    setMaxListeners(0, this.signal);
  }

  /** Ends every wait with this error, so that the run unwinds to `close`. */
  fail(error) {
    this.#failure.abort(error);
  }

  defer(undo) {
    this.#undo.push(undo);
  }

  sleep(ms) {
    return setTimeout(ms, undefined, { signal: this.signal });
  }

  /** Gives the condition's first truthy value. */
  async until(what, condition) {
    const deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      const value = await condition();
      if (value) return value;
      if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`);
      await this.sleep(POLL_MS);
    }
  }

  /** Runs a program to its end. It is not cut short by a failure, so that cleaning up can use it too. */
  async run(program, args, options = {}) {
    const { stdout } = await promisify(execFile)(program, args, { timeout: PATIENCE_MS, ...withBareEnv(options) });
    return stdout.trim();
  }

  /** Starts a server, which fails the run if it ends before `stop`. */
  serve(name, program, args, { lastSignal = "SIGKILL", ...options }) {
    this.signal.throwIfAborted();
    // Detached, so that Ctrl-C reaches only the harness, which stops things in order.
    const child = spawn(program, args, { ...withBareEnv(options), detached: true, stdio: ["ignore", "pipe", "pipe"] });
    for (const output of [child.stdout, child.stderr]) {
      output.on("data", (text) => appendFileSync(join(this.logs, `${name}.log`), text));
    }
    let isStopping = false;
    child.on("error", (error) => this.fail(error));
    const closed = new Promise((resolve) => child.on("close", (code, signal) => resolve(signal ?? `status ${code}`)));
    closed.then((how) => isStopping || this.fail(new Error(`${name} ended by itself, with ${how}`)));
    const stop = (signal) => {
      isStopping = true;
      child.kill(signal);
      child.kill("SIGCONT");
      return closed;
    };
    this.defer(() => stop(lastSignal));
    return { child, stop };
  }

  writeLog(name, rows) {
    writeFileSync(join(this.logs, `${name}.jsonl`), rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
  }

  async close({ keepLogs }) {
    this.fail(new Error("the run is over"));
    while (this.#undo.length > 0) {
      try {
        await this.#undo.pop()();
      } catch (error) {
        console.error(`  could not clean up: ${error.message}`);
        process.exitCode = 1;
      }
    }
    rmSync(keepLogs ? this.data : this.root, { recursive: true, force: true });
  }
}
