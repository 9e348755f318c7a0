// Builds the page's parts. Text only ever becomes text nodes, so nothing that a user has sent can become markup.

/** @typedef {Node | string | number | null | false | Parts} Part */
/** @typedef {{length: number, [index: number]: Part}} Parts An array. JSDoc has no alias that names itself. */

/** @param {Part} part @returns {(Node | string)[]} */
export function nodesOf(part) {
  if (part === null || part === false) return [];
  if (typeof part === "number") return [part.toLocaleString("en")];
  return typeof part === "string" || part instanceof Node ? [part] : Array.from(part).flatMap(nodesOf);
}

/** @param {string} selector A tag, and classes after dots. @param {Part[]} parts */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodesOf(parts));
  return element;
}

/** @param {string} view @param {Record<string, string>} parameters @param {Part} text */
export function link(view, parameters, text, selector = "a") {
  const anchor = el(selector, text);
  anchor.setAttribute("href", `#${view}?${new URLSearchParams(parameters)}`);
  return anchor;
}

/** @param {string[]} columns @param {Part[][]} rows @param {string} empty */
export function table(columns, rows, empty) {
  if (rows.length === 0) return el("p.card.empty", empty);
  return el("div.card", el("table",
    el("thead", el("tr", columns.map((column) => el("th", column)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell) => el("td", cell)))))));
}

/** @param {[string, Part][]} entries Those without a value are left out. */
export function facts(entries) {
  return el("dl", entries.filter(([, value]) => value).map(([name, value]) => [el("dt", name), el("dd", value)]));
}

/** @param {string} state */
export function toneOf(state) {
  if (["committed", "acknowledged", "duplicate", "visible", "done", "confirmed"].includes(state)) return "good";
  if (["stuck", "dead_letter", "refused"].includes(state)) return "bad";
  return /^(prepared|presumed|retrying|paused|half|rolling|undoing)/.test(state) ? "warn" : "";
}

/** @param {string} state */
export const badge = (state) => el(`span.badge.${toneOf(state)}`, state.replaceAll("_", " "));

/** @param {number | null} unixMs */
export const moment = (unixMs) => unixMs === null ? "" : new Date(unixMs).toISOString().replace("T", " ");

/** @param {number} amount @param {[number, string][]} units Largest first. */
function inUnits(amount, units) {
  const [size, name] = units.find(([one]) => amount >= one) ?? units[units.length - 1];
  return `${(amount / size).toFixed(amount < 10 * size && size > 1 ? 1 : 0)} ${name}`;
}

/** @param {number} unixMs */
export const age = (unixMs) =>
  inUnits(Math.max(0, Date.now() - unixMs) / 1000, [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]);

/** @param {number} count */
export const bytes = (count) => inUnits(count, [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);

const SHOWN_CHARACTERS = 20000;
const SHOWN_BYTES = 1024;

/** Text as it is, and anything else as a hex dump. @param {{body?: string, body_base64?: string}} content */
export function body(content) {
  // eslint-disable-next-line no-control-regex
  if (content.body !== undefined && !/[\x00-\x08\x0e-\x1f]/.test(content.body)) {
    return el("pre", content.body.slice(0, SHOWN_CHARACTERS), content.body.length > SHOWN_CHARACTERS && " …");
  }
  const all = content.body !== undefined
    ? new TextEncoder().encode(content.body)
    : Uint8Array.from(atob(content.body_base64 ?? ""), (character) => character.charCodeAt(0));
  const lines = [];
  for (let at = 0; at < Math.min(all.length, SHOWN_BYTES); at += 16) {
    const row = [...all.subarray(at, at + 16)];
    lines.push(row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ").padEnd(49) +
      String.fromCharCode(...row.map((byte) => byte >= 32 && byte < 127 ? byte : 46)));
  }
  return el("pre", lines.join("\n"), all.length > SHOWN_BYTES && "\n…");
}
