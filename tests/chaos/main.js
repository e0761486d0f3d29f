// Breaks the built gate under load, and audits it from the tool's log and the clients'. It needs Linux.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { MEASURES } from "./measure.js";
import { SCENARIOS } from "./scenarios.js";
import { Stage } from "./stage.js";

const REFS_SHOWN = 5;
const list = (plays) => Object.entries(plays).map(([name, { about }]) => `  ${name.padEnd(18)}${about}`).join("\n");
const USAGE = `Usage: npm run chaos -- [--binary PATH] [--long] [SCENARIO…]
       npm run chaos -- [--binary PATH] --measure [--paused 100000] [MEASURE…]

The binary is target/debug/keyturn by default. PostgreSQL's server must be installed, and full-disk needs root.

Scenarios:
${list(SCENARIOS)}

Measures:
${list(MEASURES)}`;

function readArguments() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      binary: { type: "string", default: fileURLToPath(new URL("../../target/debug/keyturn", import.meta.url)) },
      long: { type: "boolean" },
      measure: { type: "boolean" },
      paused: { type: "string", default: "100000" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) return values;
  const plays = values.measure ? MEASURES : SCENARIOS;
  const unknown = positionals.find((name) => !Object.hasOwn(plays, name));
  if (unknown) throw new Error(`"${unknown}" is not a ${values.measure ? "measure" : "scenario"}`);
  if (!/^\d+$/.test(values.paused)) throw new Error("--paused takes a whole number");
  if (!existsSync(values.binary)) throw new Error(`${values.binary} does not exist; build it, or give --binary`);
  const names = positionals.length > 0 ? positionals : Object.keys(plays);
  return { ...values, plays, names, binary: resolve(values.binary), paused: Number(values.paused) };
}

/** Gives whether the scenario passed. */
function printAudit({ figures, violations, gaps }) {
  console.log(`  ${Object.entries(figures).map(([name, count]) => `${name} ${count}`).join(", ")}`);
  for (const { name, count, refs } of violations) {
    console.log(`  ${String(count).padStart(4)}  ${name}${count > 0 ? `: ${refs.slice(0, REFS_SHOWN).join(", ")}` : ""}`);
  }
  for (const gap of gaps) console.log(`  the run proves too little: ${gap}`);
  return gaps.length === 0 && violations.every(({ count }) => count === 0);
}

function printTimes(lines) {
  for (const line of lines) console.log(`  ${line}`);
  return true;
}

let stage;
let isInterrupted = false;

async function perform(name, { plays, binary, long, measure, paused }) {
  const { about, play, ...sizes } = plays[name];
  console.log(`${name}: ${about}`);
  const startedAt = performance.now();
  let hasPassed = false;
  stage = new Stage(name);
  try {
    const result = await play({ stage, binary, paused, faults: long ? sizes.long : sizes.short });
    stage.signal.throwIfAborted();
    hasPassed = measure ? printTimes(result) : printAudit(result);
  } catch (error) {
    console.log(`  ${(stage.signal.reason ?? error).message}`);
  }
  await stage.close({ keepLogs: !hasPassed && !isInterrupted });
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  if (hasPassed) console.log(`  ok, in ${seconds} s\n`);
  else if (!isInterrupted) console.log(`  FAILED after ${seconds} s. The logs are in ${stage.logs}\n`);
  return hasPassed;
}

let options;
try {
  options = readArguments();
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) console.log(USAGE);

// However the run ends, it must unwind: exiting here would leave servers and a mount behind.
function interrupt() {
  isInterrupted = true;
  stage?.fail(new Error("interrupted"));
}
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, interrupt);
process.stdout.on("error", interrupt);
process.on("uncaughtException", (error) => {
  console.error(error);
  process.exitCode = 1;
  stage?.fail(error);
});

for (const name of options.names ?? []) {
  if (isInterrupted || !(await perform(name, options))) process.exitCode = 1;
}
