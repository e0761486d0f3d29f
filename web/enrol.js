import * as browserKey from "./browser-key.js";
import { attempt, base, element, offer, request } from "./gate.js";
import { challenge } from "./keys.js";
import * as passkey from "./passkey.js";

const invite = location.hash.slice(1);
const action = new URLSearchParams(location.search).get("action");

// A second link that is opened in this tab changes only the fragment.
addEventListener("hashchange", () => location.reload());

const isOffered = await attempt(async () => {
  const { person } = await request("/invite", { invite });
  const withPasskey = () => enrolPasskey(person);
  // A browser that can make no key of its own may still reach a passkey.
  const identity = await browserKey.generate(person).catch((error) => {
    if (!passkey.isPossible) throw error;
  });
  if (!identity || (await passkey.isAtHand())) {
    offer("Create a passkey", withPasskey);
    if (identity) offer("Keep a key in this browser", () => enrolBrowserKey(identity));
  } else {
    offer("Create my key", () => enrolBrowserKey(identity));
    if (passkey.isPossible) offer("Use a phone or security key", withPasskey);
  }
  element("person").textContent = person;
  element("offer").hidden = false;
});
element("already").hidden = isOffered;

/** @param {browserKey.Identity} identity */
async function enrolBrowserKey(identity) {
  // Kept first: if the gate's answer is lost, the key that it enrolled is still here.
  await browserKey.keep(identity);
  const statement = await challenge("sign-in");
  await enrol({ possession: { challenge: statement.challenge, ...(await browserKey.sign(identity, statement)) } });
}

/** @param {string} person */
async function enrolPasskey(person) {
  const statement = await challenge("sign-in");
  const made = await passkey.create(person, statement);
  passkey.note(person, made.id);
  await enrol({ registration: { challenge: statement.challenge, passkey: made } });
}

/** @param {object} key */
async function enrol(key) {
  const first = (/** @type {string[]} */ names) => names.find((name) => navigator.userAgent.includes(name));
  const browser = first(["Firefox", "Edg", "Chrome", "Safari"])?.replace("Edg", "Edge") ?? "A browser";
  const label = `${browser} on ${first(["iPhone", "iPad", "Android", "Windows", "Mac", "Linux"]) ?? "a device"}`;
  await request("/enrol", { invite, label, ...key });
  location.replace(action ? `${base}/actions/${encodeURIComponent(action)}` : base);
}
