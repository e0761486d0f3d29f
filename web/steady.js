// An update never moves what the reader is about to press, and never puts something else in its place.

import { disable, element } from "./gate.js";

const CONTROLS = "a, button, input, label.check, select, summary";
/** A stray press on any other control costs nothing. A form's own boxes stay enabled, or it would be sent without them. */
const ACTING = "button, input[type=checkbox]:not([name])";
const ROWS = "li, article.review";
/** For how long a control that has moved or appeared is disabled. Longer than the gap in a double tap. */
export const SETTLE_MS = 600;
const SETTLE_UNDER_POINTER_MS = 1500;
/** For how long a finger is taken to be still above its last tap. */
const FINGER_MS = 3000;
const EXPLAIN_MS = 5000;
const FINGER_PX = 40;
const SLIGHT_PX = 4;

/** @type {{ x: number, y: number, until: number } | undefined} */
let pointer;
/** @type {Set<HTMLElement>} Elements that have been given room, to hold what is below them in place. */
const props = new Set();
/** @type {Map<Element, () => void>} The controls that take no press just now, each with what ends that. */
const settling = new Map();
/** @type {Element | undefined} The one of them on which the latest press began. */
let pressedEarly;

for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
  document.addEventListener(type, ({ clientX: x, clientY: y, pointerType }) => {
    pointer = { x, y, until: pointerType === "mouse" ? Infinity : performance.now() + FINGER_MS };
  }, { capture: true, passive: true });
}
document.documentElement.addEventListener("mouseleave", () => (pointer = undefined));

// A key aims at the focus, which has not moved.
document.addEventListener("keydown", () => settling.forEach((end) => end()), { capture: true });
document.addEventListener("pointerdown", (event) => (pressedEarly = settlingUnder(event)), { capture: true });
document.addEventListener("click", (event) => {
  const control = event.detail > 0 && (pressedEarly ?? settlingUnder(event));
  pressedEarly = undefined;
  if (!control) return;
  event.preventDefault();
  event.stopImmediatePropagation();
  explainIgnored(control);
}, { capture: true });

// Every script has run by then, so the buttons may be shown.
document.addEventListener("DOMContentLoaded", () => {
  // The second half of a double tap on a link lands on the next page.
  document.querySelectorAll("[data-verdict], [data-post]").forEach((control) => settle(control, SETTLE_MS));
  document.documentElement.classList.add("ready");
});

/** @param {() => void} change */
export function steadily(change) {
  const before = new Map([...document.querySelectorAll(ACTING)].map((control) => [control, control.getBoundingClientRect()]));
  const aim = underPointer();
  const row = aim?.closest(`[data-live] :is(${ROWS})`);
  const candidates = [aim?.closest(CONTROLS), aim?.closest(".buttons"), row, row?.nextElementSibling];
  const anchors = candidates.flatMap((it) => (it instanceof HTMLElement ? [{ anchor: it, top: topOf(it) }] : []));

  if (anchors.length === 0 && !aim?.closest("[data-live]")) removeProps();
  change();
  const { anchor, top = 0 } = anchors.find(({ anchor }) => anchor.offsetParent) ?? {};
  // Where the row itself has gone, its place stays empty.
  if (anchor && row && !row.isConnected) prop(anchor, "marginTop", top - topOf(anchor));
  if (anchor) hold(anchor, top);

  const aimedAt = underPointer()?.closest(CONTROLS);
  for (const control of document.querySelectorAll(ACTING)) {
    const [was, is] = [before.get(control), control.getBoundingClientRect()];
    const hasMoved = !was || Math.hypot(is.x - was.x, is.y - was.y) > SLIGHT_PX;
    if (hasMoved && is.bottom > 0 && is.top < innerHeight) settle(control, aimedAt?.contains(control) ? SETTLE_UNDER_POINTER_MS : SETTLE_MS);
  }
}

/** For buttons that stay in place, and now mean something else. */
export function settleVerdicts() {
  document.querySelectorAll("[data-verdict]").forEach((control) => settle(control, SETTLE_UNDER_POINTER_MS));
}

export function settleAroundPointer() {
  const aim = underPointer();
  if (!aim || !pointer) return;
  const { x, y } = pointer;
  const link = aim.closest("a");
  if (link) settle(link, SETTLE_MS);
  for (const control of document.querySelectorAll(ACTING)) {
    const { left, right, top, bottom, width } = control.getBoundingClientRect();
    if (width > 0 && Math.max(left - x, x - right, top - y, y - bottom) < FINGER_PX) settle(control, SETTLE_MS);
  }
}

function underPointer() {
  if (!pointer || pointer.until < performance.now()) return null;
  return document.elementFromPoint(pointer.x, pointer.y);
}

/** @param {Element} element */
function topOf(element) {
  return element.getBoundingClientRect().top;
}

/**
 * Scrolls, and makes room where the page cannot scroll far enough.
 * @param {HTMLElement} anchor
 * @param {number} top
 */
function hold(anchor, top) {
  if (Math.abs(topOf(anchor) - top) < 1) return;
  const wanted = scrollY + topOf(anchor) - top;
  const region = anchor.closest("[data-live]") ?? anchor.closest("main");
  if (region instanceof HTMLElement) prop(region, "paddingTop", -wanted);
  prop(document.body, "paddingBottom", wanted + innerHeight - document.body.offsetHeight);
  scrollBy(0, topOf(anchor) - top);
}

/**
 * @param {HTMLElement} element
 * @param {"marginTop" | "paddingTop" | "paddingBottom"} side
 * @param {number} pixels
 */
function prop(element, side, pixels) {
  if (pixels < 1) return;
  element.style[side] = `${parseFloat(getComputedStyle(element)[side]) + pixels}px`;
  props.add(element);
}

function removeProps() {
  for (const element of props) element.removeAttribute("style");
  props.clear();
}

/**
 * @param {Element} control
 * @param {number} duration
 */
function settle(control, duration) {
  // Disabling it would take the keyboard's focus away.
  if (control.matches(":focus-visible")) return;
  settling.get(control)?.();
  const enable = disable(control);
  const end = () => {
    clearTimeout(timer);
    settling.delete(control);
    control.removeAttribute("data-settling");
    enable();
  };
  const timer = setTimeout(end, duration);
  settling.set(control, end);
  control.toggleAttribute("data-settling", true);
}

/** @param {MouseEvent} press */
function settlingUnder({ target, clientX: x, clientY: y }) {
  if (!(target instanceof Node)) return undefined;
  return [...settling.keys()].find((control) => {
    const area = control.closest("label") ?? control;
    const { left, right, top, bottom } = area.getBoundingClientRect();
    const isBehind = (area.closest("li") ?? area.parentElement)?.contains(target);
    return area.contains(target) || (isBehind && x >= left && x <= right && y >= top && y <= bottom);
  });
}

/** @param {Element} control */
function explainIgnored(control) {
  const name = control.matches("button") ? `“${control.textContent}”` : `The ${control.matches("a") ? "link" : "box"}`;
  const textContent = `${name} had only just come to that place, so the press on it was ignored.`;
  const notice = Object.assign(document.createElement("p"), { id: "ignored", className: "notice open", role: "alert", textContent });
  document.getElementById(notice.id)?.remove();
  element("stale").after(notice);
  setTimeout(() => notice.remove(), EXPLAIN_MS);
}
