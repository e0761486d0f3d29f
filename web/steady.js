// An update never moves what the reader is about to press, and never puts something else in its place.

const CONTROLS = "a, button, input, label.check, select, summary";
const ROWS = "li, article.review";
/** For how long a control that has moved or appeared takes no press. */
const SETTLE_MS = 600;
const SETTLE_UNDER_POINTER_MS = 1500;
/** For how long a finger is taken to be still above its last tap. */
const FINGER_MS = 3000;
const SLIGHT_PX = 4;

/** @type {{ x: number, y: number, until: number } | undefined} */
let pointer;
/** @type {Set<HTMLElement>} Elements that have been given room, to hold what is below them in place. */
const props = new Set();

for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
  document.addEventListener(type, ({ clientX: x, clientY: y, pointerType }) => {
    pointer = { x, y, until: pointerType === "mouse" ? Infinity : performance.now() + FINGER_MS };
  }, { capture: true, passive: true });
}
document.documentElement.addEventListener("mouseleave", () => (pointer = undefined));

// The second half of a double tap on a link lands on the next page.
document.querySelectorAll("[data-verdict], [data-post]").forEach((control) => settle(control, SETTLE_MS));

/** @param {() => void} change */
export function steadily(change) {
  const before = new Map([...document.querySelectorAll(CONTROLS)].map((control) => [control, control.getBoundingClientRect()]));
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
  for (const control of document.querySelectorAll(CONTROLS)) {
    const [was, is] = [before.get(control), control.getBoundingClientRect()];
    const hasMoved = !was || Math.hypot(is.x - was.x, is.y - was.y) > SLIGHT_PX;
    if (hasMoved && is.bottom > 0 && is.top < innerHeight) settle(control, control === aimedAt ? SETTLE_UNDER_POINTER_MS : SETTLE_MS);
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
 * The keyboard still reaches it.
 * @param {Element} control
 * @param {number} duration
 */
function settle(control, duration) {
  control.animate({ pointerEvents: ["none", "none"] }, duration);
}
