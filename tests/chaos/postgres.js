// Throwaway PostgreSQL servers. They keep fsync on.

import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { between } from "./chance.js";

const DEBIAN = "/usr/lib/postgresql";
const USER = "keyturn";
const SHUTDOWN_SIGNALS = { fast: "SIGINT", immediate: "SIGQUIT" };
const SETTINGS = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "dynamic_shared_memory_type=mmap", "fsync=on"];

export const databaseUrl = (port) => `postgres://${USER}@127.0.0.1:${port}/postgres`;

/** Debian keeps the server's programs off the PATH. */
function program(name) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => b - a) : [];
  const newest = versions.find((version) => existsSync(join(DEBIAN, version, "bin", "postgres")));
  return newest ? join(DEBIAN, newest, "bin", name) : name;
}

/** Below the range that the kernel hands out, so that no connection takes the port during a restart. */
async function freePort(stage) {
  return stage.until("a port is free", async () => {
    const port = Math.floor(between(20_000, 32_000));
    const server = createServer().listen(port, "127.0.0.1");
    const isFree = await once(server, "listening").then(() => true, () => false);
    await new Promise((resolve) => server.close(resolve));
    return isFree && port;
  });
}

/** PostgreSQL refuses to run as root. */
async function owner(stage) {
  if (process.getuid() !== 0) return {};
  const [uid, gid] = await Promise.all(["-u", "-g"].map((flag) => stage.run("id", [flag, "postgres"])));
  return { uid: Number(uid), gid: Number(gid) };
}

export class Postgres {
  #stage;
  #name;
  #folder;
  #options;
  #process;

  static async create(stage) {
    const server = await Postgres.#prepare(stage, "postgres");
    await server.#run("initdb", ["--pgdata", server.#folder, "--username", USER, "--auth=trust", "--encoding=UTF8", "--no-sync"]);
    await server.start();
    return server;
  }

  static async #prepare(stage, name) {
    const server = new Postgres();
    const { uid, gid } = await owner(stage);
    server.#stage = stage;
    server.#name = name;
    server.#folder = join(stage.data, name);
    server.#options = { uid, gid, cwd: stage.data };
    server.port = await freePort(stage);
    mkdirSync(server.#folder, { mode: 0o700 });
    if (uid !== undefined) chownSync(server.#folder, uid, gid);
    return server;
  }

  async start() {
    const args = ["-D", this.#folder, "-p", String(this.port), ...SETTINGS.flatMap((setting) => ["-c", setting])];
    // SIGKILL would leave its shared memory and its children behind.
    this.#process = this.#stage.serve(this.#name, program("postgres"), args, { ...this.#options, lastSignal: "SIGQUIT" });
    await this.#stage.until(`${this.#name} takes queries`, () => this.#query("SELECT 1").catch(() => false));
  }

  async stop(mode) {
    let hasStopped = false;
    this.#process.stop(SHUTDOWN_SIGNALS[mode]).then(() => (hasStopped = true));
    await this.#stage.until(`${this.#name} has stopped`, () => hasStopped);
  }

  /** As a power cut would. A backend that outlived the others could show a commit that no standby has. */
  async kill() {
    const { child } = this.#process;
    // While it is stopped it reaps no child, so these ids stay its children's.
    child.kill("SIGSTOP");
    const backends = childrenOf(child.pid);
    for (const signal of ["SIGSTOP", "SIGKILL"]) backends.forEach((pid) => signalIfAlive(pid, signal));
    // The postmaster holds no data. It only frees the shared memory.
    await this.stop("immediate");
  }

  /** Returns once the standby has all that was committed, and every further commit waits for it. */
  async addStandby(name) {
    const standby = await Postgres.#prepare(this.#stage, name);
    const copy = ["--pgdata", standby.#folder, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
    await standby.#run("pg_basebackup", ["--dbname", databaseUrl(this.port), ...copy]);
    await standby.start();
    await this.#query("ALTER SYSTEM SET synchronous_standby_names = '*'", "SELECT pg_reload_conf()");
    const waitFor = (condition) =>
      this.#stage.until(`${name} has ${condition}`, () => this.#query(`SELECT 1 FROM pg_stat_replication WHERE ${condition}`));
    await waitFor("sync_state = 'sync'");
    // It is the checkpointer that makes commits wait, and it reads the new setting before its next checkpoint.
    await this.#query("CHECKPOINT");
    await waitFor(`flush_lsn >= '${await this.#query("SELECT pg_current_wal_flush_lsn()")}'`);
    return standby;
  }

  /** Gives the function that restores it. */
  async dump(name) {
    const file = join(this.#folder, `${name}.sql`);
    const database = ["--dbname", databaseUrl(this.port)];
    await this.#run("pg_dump", [...database, "--clean", "--no-sync", "--file", file]);
    return () => this.#run("psql", [...database, "--no-psqlrc", "--quiet", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file", file]);
  }

  /** Gives the function that restores it, at the same address. */
  async baseBackup(name) {
    const copy = await Postgres.#prepare(this.#stage, name);
    await this.#run("pg_basebackup", ["--dbname", databaseUrl(this.port), "--pgdata", copy.#folder, "--checkpoint=fast", "--no-sync"]);
    return async () => {
      await this.stop("immediate");
      rmSync(this.#folder, { recursive: true });
      renameSync(copy.#folder, this.#folder);
      await this.start();
    };
  }

  async promote() {
    await this.#query("SELECT pg_promote(wait => false)");
    await this.#stage.until(`${this.#name} is promoted`, () => this.#query("SELECT 1 WHERE NOT pg_is_in_recovery()"));
  }

  #query(...statements) {
    const commands = statements.flatMap((sql) => ["--command", sql]);
    return this.#run("psql", ["--no-psqlrc", "--tuples-only", "--no-align", "--dbname", databaseUrl(this.port), ...commands]);
  }

  #run(name, args) {
    return this.#stage.run(program(name), args, this.#options);
  }
}

function childrenOf(parent) {
  const isChild = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/status`, "utf8").includes(`\nPPid:\t${parent}\n`);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc").map(Number).filter((pid) => pid > 0 && isChild(pid));
}

function signalIfAlive(pid, signal) {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}
