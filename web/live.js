// Keeps a page up to date. Only what differs is touched, so focus, ticks and a half-written note stay.

import { element, request, tell } from "./gate.js";

/** However busy the gate is, a page is fetched no more often than this. */
const PAUSE_MS = 1000;
const RETRY_MS = 3000;
/** The reader's, or a script's, and not the gate's. */
const OWN_ATTRIBUTES = ["open", "disabled"];
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en");
const exact = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short" });

let shownAt = document.body.dataset.at ?? "";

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

export async function follow() {
  for (;;) {
    const isCurrent = await request(`/change?since=${shownAt}`).then(refresh).then(
      () => (tell(element("stale"), ""), true),
      (error) => (tell(element("stale"), `This page may be out of date. ${error.message}`), false),
    );
    await new Promise((resolve) => setTimeout(resolve, isCurrent ? PAUSE_MS : RETRY_MS));
    // A browser has few connections to one host, and hidden tabs must not hold them all.
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

export async function refresh() {
  const fresh = await fetchPage();
  const { at = "", person } = fresh.body.dataset;
  if (person !== document.body.dataset.person) return location.reload();
  if (at < shownAt) return;
  shownAt = at;
  showTimes(fresh);
  document.title = fresh.title;
  for (const region of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(region.id);
    if (!twin) throw new Error("Reload it.");
    update(region, twin);
  }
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
      else reject(new Error("The gate cannot show it just now."));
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
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !OWN_ATTRIBUTES.includes(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value);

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

/** @param {Node} node */
function idOf(node) {
  return node instanceof Element ? node.id : "";
}
