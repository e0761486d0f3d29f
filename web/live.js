// Keeps a page up to date. Only what differs is touched, so focus, ticks and a half-written note stay.

import { awaitChange } from "./changes.js";
import { base, element, tell } from "./gate.js";
import { steadily } from "./steady.js";

/** However busy the gate is, a page is fetched no more often than this. */
const PAUSE_MS = 1000;
const RETRY_MS = 3000;
/** The reader's, or a script's, and not the gate's. */
const OWN_ATTRIBUTES = ["open", "disabled", "aria-disabled", "data-settling", "style"];
/** A timer takes no longer wait. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en");
const exact = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });

let shownAt = document.body.dataset.at ?? "";
/** @type {ReturnType<typeof setTimeout> | undefined} */
let staleTimer;
/** @type {(() => void)[]} */
const listeners = [];

/** @param {Document} page */
export function showTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const seconds = (moment.getTime() - Date.now()) / 1000;
    const unit = UNITS.find(([, length]) => Math.abs(seconds) >= length);
    const near = seconds > 5 ? "in under a minute" : "just now";
    const roughly = unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : near;
    time.textContent = time.hasAttribute("data-exact") ? exact.format(moment) : roughly;
    time.title = moment.toLocaleString();
  }
}

/**
 * Runs now, after each update, and when Back brings the page from the browser's cache.
 * @param {() => void} listener
 */
export function onShown(listener) {
  listeners.push(listener);
  addEventListener("pageshow", listener);
  listener();
}

export async function follow() {
  if (nameZone()) void refreshOrWarn();
  addEventListener("pageshow", ({ persisted }) => persisted && refreshOrWarn());
  awaitStaleness();
  for (let isCurrent = true; ; ) {
    const hasWaited = !isCurrent || (await awaitChange(shownAt).then(() => true, () => false));
    isCurrent = await refreshOrWarn();
    await new Promise((resolve) => setTimeout(resolve, isCurrent && hasWaited ? PAUSE_MS : RETRY_MS));
  }
}

/** @returns {boolean} whether the page was made without it */
function nameZone() {
  const cookie = `keyturn_zone=${exact.resolvedOptions().timeZone}`;
  const isNew = !document.cookie.split("; ").includes(cookie);
  document.cookie = `${cookie}; path=${base}; max-age=31536000; samesite=lax`;
  return isNew;
}

/** By the gate's clock, since the reader's may be wrong. */
function awaitStaleness() {
  const times = [...document.querySelectorAll("[data-stale-at]")].map((it) => Date.parse(it.getAttribute("data-stale-at") ?? ""));
  const waits = times.map((time) => time - Date.parse(shownAt)).filter((wait) => wait >= 0);
  clearTimeout(staleTimer);
  if (waits.length) staleTimer = setTimeout(refreshOrWarn, Math.min(...waits, LONGEST_TIMER_MS));
}

/** @returns {Promise<boolean>} whether the page is current */
function refreshOrWarn() {
  return refresh().then(
    () => true,
    (error) => (tell(element("stale"), `This page may be out of date. ${error.message}`), false),
  );
}

export async function refresh() {
  const fresh = await fetchPage();
  const { at = "", person, csrf } = fresh.body.dataset;
  if (person !== document.body.dataset.person) {
    const hasNote = document.body.hasAttribute("data-unsent");
    // A reload would take a question away unanswered, with its reason.
    if (!hasNote && !document.querySelector("#command[open]")) return location.reload();
    throw new Error(`Your session has ended. Reload the page to sign in again.${hasNote ? " Your note is kept." : ""}`);
  }
  if (at < shownAt) return;
  shownAt = at;
  // The reader may have signed in again in another tab.
  if (csrf !== document.body.dataset.csrf) copyAttributes(document.body, fresh.body, ["data-unsent", "style"]);
  showTimes(fresh);
  document.title = fresh.title;
  const regions = [...document.querySelectorAll("[data-live]")].map((region) => ({ region, twin: fresh.getElementById(region.id) }));
  steadily(() => {
    for (const { region, twin } of regions) if (twin) update(region, twin);
    listeners.forEach((listener) => listener());
  });
  awaitStaleness();
  if (regions.some(({ twin }) => !twin)) throw new Error("Reload it.");
  tell(element("stale"), "");
}

/**
 * The browser parses it as a page, so no script here ever turns text into markup.
 * @returns {Promise<Document>}
 */
function fetchPage() {
  return new Promise((resolve, reject) => {
    const fetching = Object.assign(new XMLHttpRequest(), { responseType: "document" });
    fetching.onloadend = () => {
      if (fetching.responseXML && fetching.status < 500) resolve(fetching.responseXML);
      else reject(new Error(fetching.status ? "The gate cannot show it just now." : "The gate cannot be reached."));
    };
    fetching.open("GET", location.href);
    fetching.send();
  });
}

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function update(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.hasAttribute("data-keep") || shown.isEqualNode(fresh)) return;
  copyAttributes(shown, fresh, OWN_ATTRIBUTES);

  const unclaimed = [...shown.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const index = unclaimed.findIndex((old) => old.nodeName === child.nodeName && idOf(old) === idOf(child));
    const [twin] = index < 0 ? [] : unclaimed.splice(index, 1);
    if (twin) update(twin, child);
    return twin ?? child;
  });
  unclaimed.forEach((old) => old.remove());
  // Moving an element would take its focus away, so only text and new elements are put in place.
  let next = shown.firstChild;
  for (const child of children) {
    while (child instanceof Element && next instanceof Text) {
      const text = next;
      next = text.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 * @param {string[]} kept
 */
function copyAttributes(shown, fresh, kept) {
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !kept.includes(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);
}

/** @param {Node} node */
function idOf(node) {
  // A link or a command that leads elsewhere is another control, even in the same place.
  return node instanceof Element ? node.id || (node.getAttribute("data-post") ?? node.getAttribute("href") ?? "") : "";
}
