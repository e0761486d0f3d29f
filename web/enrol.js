import { attempt, base, element, request } from "./gate.js";
import { generate, keep, provePossession } from "./keys.js";

const invite = location.hash.slice(1);
const action = new URLSearchParams(location.search).get("action");
const button = element("enrol");

// A second link that is opened in this tab changes only the fragment.
addEventListener("hashchange", () => location.reload());

const isOffered = await attempt(async () => {
  const { person } = await request("/invite", { invite });
  const identity = await generate(person);
  button.addEventListener("click", () => attempt(() => enrol(identity), [button]));
  element("person").textContent = person;
  element("offer").hidden = false;
});
element("already").hidden = isOffered;

/** @param {import("./keys.js").Identity} identity */
async function enrol(identity) {
  // Kept first: if the gate's answer is lost, the key that it enrolled is still here.
  await keep(identity);
  await request("/enrol", { invite, possession: await provePossession(identity) });
  location.replace(action ? `${base}/actions/${encodeURIComponent(action)}` : base);
}
