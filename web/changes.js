// Waiting for the gate to change. A browser has six connections to a host, so one tab waits for all.

import { base, request } from "./gate.js";

const NAME = `keyturn changes ${base}`;
const channel = new BroadcastChannel(NAME);

let hasHeard = false;
/** A tab that has just come into sight waits itself, since the others' news may not reach back to its own page. */
let takesOver = true;
let waiting = new AbortController();

channel.onmessage = () => {
  hasHeard = true;
  waiting.abort();
};
document.addEventListener("visibilitychange", () => {
  takesOver = !document.hidden;
  waiting.abort();
});

/**
 * Returns once the page may be out of date, and is in sight.
 * @param {string} since
 */
export async function awaitChange(since) {
  try {
    while (document.hidden || !hasHeard) {
      waiting = new AbortController();
      const { signal } = waiting;
      if (document.hidden) await new Promise((resolve) => signal.addEventListener("abort", resolve));
      else await takeTurn(since, signal);
    }
  } finally {
    hasHeard = false;
  }
}

/**
 * @param {string} since
 * @param {AbortSignal} signal
 */
async function takeTurn(since, signal) {
  const poll = async () => {
    await request(`/change?since=${since}`, undefined, signal);
    hasHeard = true;
    channel.postMessage("changed");
  };
  const options = takesOver ? { steal: true } : { signal };
  takesOver = false;
  try {
    // Only a secure page has locks.
    await (navigator.locks ? navigator.locks.request(NAME, options, poll) : poll());
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof DOMException && error.name === "AbortError")) throw error;
    // Another tab has taken over, and news may have fallen between the two.
    hasHeard = true;
    waiting.abort();
  }
}
