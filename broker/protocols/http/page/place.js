// Where the user is: the view that the address names, and in it the scroll position and the focus.
import { randomId } from "./api.js";
import { el, withAttributes } from "./dom.js";

/** @typedef {import("./api.js").Query} Query */

/** @returns {{view: string, query: Query}} */
export function route() {
  const [view, query] = location.hash.slice(1).split("?");
  return { view, query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Parameters without a value are left out. @param {string} view @param {Query} query */
export function addressOf(view, query) {
  const parameters = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#${view}${parameters && "?"}${parameters}`;
}

/** @param {string} view @param {Query} query @param {import("./dom.js").Part} text */
export const link = (view, query, text, selector = "a") =>
  withAttributes(el(selector, text), { href: addressOf(view, query) });

/** Has the view loaded again now. */
export const refresh = () => dispatchEvent(new Event("refresh"));

/** The history entry whose view is on the screen. @type {{key: string, hash: string} | null} */
let shown = null;

/** Changes the view's parameters without making a step for Back. @param {Query} changes */
export function amend(changes) {
  const { view, query } = route();
  history.replaceState(history.state, "", addressOf(view, { ...query, ...changes }));
  if (shown) shown.hash = location.hash;
  refresh();
}

/** @param {Element | null} control */
const nameOf = (control) =>
  `${control?.closest("tr, section")?.getAttribute("data-key")} ${control?.getAttribute("href") ?? control?.getAttribute("data-key")}`;

function remember() {
  if (shown?.hash !== location.hash) return;
  sessionStorage.setItem(shown.key, JSON.stringify({ top: scrollY, focus: nameOf(document.activeElement) }));
}

/** Call it whenever a view has been drawn. The first time, it goes to where the user has left that view. */
export function arrive() {
  if (!history.state) history.replaceState(randomId(), "");
  if (shown?.key === history.state) return;
  const place = JSON.parse(sessionStorage.getItem(history.state) ?? "{}");
  shown = { key: history.state, hash: location.hash };
  const control = Array.from(document.querySelectorAll("main :is(a, button, input)"))
    .find((one) => nameOf(one) === place.focus);
  if (control instanceof HTMLElement) control.focus({ preventScroll: true });
  scrollTo(0, place.top ?? 0);
}

// The browser would restore the position before the view has been loaded.
history.scrollRestoration = "manual";
for (const event of ["scroll", "focusin", "click"]) addEventListener(event, remember, true);
