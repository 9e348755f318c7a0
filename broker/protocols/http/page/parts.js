// The pieces that several views are made of.
import { now } from "./api.js";
import { button, el, keyed, withAttributes } from "./dom.js";
import { link, refresh } from "./place.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {import("./api.js").Item} Item */

export const LETTER_PREFIX = "%DLQ%";

/** @param {string} id */
export const idLink = (id) => link("search", { q: id }, el("code", id), "a.id");
/** @param {string} name */
export const topicLink = (name) => link("topic", { name }, name);
/** @param {string} name */
export const groupLink = (name) => link("group", { name }, name);

/** @param {string} key @param {Part[]} cells */
export const row = (key, ...cells) => keyed(key, el("tr",
  cells.map((cell) => cell instanceof HTMLTableCellElement ? cell : el("td", cell))));

/** @param {Part[]} columns @param {Part[]} rows @param {string} empty */
export function table(columns, rows, empty) {
  if (rows.length === 0) return el("p.card.empty", empty);
  const headings = columns.map((column) => el("th", column));
  const lines = el("tbody", rows);
  // A narrow screen stacks a row's cells, each under its own label.
  for (const line of Array.from(lines.children)) {
    const first = headings.length - line.children.length;
    Array.from(line.children).forEach((cell, index) => cell.setAttribute("data-label", headings[first + index].textContent ?? ""));
  }
  return el("div.card", el("table", el("thead", el("tr", headings)), lines));
}

/** @param {[string, Part][]} entries Those without a value are left out. */
export const facts = (entries) =>
  el("dl", entries.filter(([, value]) => value || value === 0).map(([name, value]) => [el("dt", name), el("dd", value)]));

/** @param {string} state */
export function toneOf(state) {
  if (/^(committed|acknowledged|duplicate|visible|done|confirmed|leader)$/.test(state)) return "good";
  if (/^(stuck|dead_letters?|refused|blocked|stalled|unreachable)$/.test(state)) return "bad";
  return /^(prepared|presumed|retrying|paused|half|rolling|undoing|waiting|behind|no_consumers)/.test(state) ? "warn" : "";
}

/** @param {string | null} state */
export const badge = (state) => state && el(`span.badge.${toneOf(state)}`, state.replaceAll("_", " "));

/** @param {number | null} unixMs */
export const moment = (unixMs) => unixMs === null ? "" : new Date(unixMs).toISOString().replace("T", " ");

/** @param {number} amount @param {[number, string][]} units Largest first. */
function inUnits(amount, units) {
  const [size, name] = units.find(([one]) => amount >= one) ?? units[units.length - 1];
  return `${(amount / size).toFixed(amount < 10 * size && size > 1 ? 1 : 0)}\u00a0${name}`;
}

/** @param {number} ms */
export const duration = (ms) => inUnits(Math.max(0, ms) / 1000, [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]);
/** @param {number | null} unixMs */
export const age = (unixMs) => unixMs === null ? "" : duration(now() - unixMs);
/** @param {number} count */
export const bytes = (count) => inUnits(count, [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]]);
/** @param {number} perSecond */
export const rate = (perSecond) => `${perSecond.toLocaleString("en", { maximumFractionDigits: perSecond < 10 ? 1 : 0 })}/s`;
/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** An error with its lines. @param {string | null} text */
export const errorText = (text) => text && el("pre.error", text);

/** @param {string} what @param {string | null} reason */
export const withheld = (what, reason) => reason && el("p.warn", `${what} not shown: ${reason}.`);

/** A time, in UTC, as an input field holds it. @param {number} unixMs */
export const toField = (unixMs) => new Date(unixMs).toISOString().slice(0, -1);
/** @param {string} value */
export const fromField = (value) => String(Math.max(0, Date.parse(`${value}Z`)));

/** @param {Blob} content @param {string} name */
export function save(content, name) {
  const href = URL.createObjectURL(content);
  withAttributes(el("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Item} content */
const bytesOf = (content) => content.body !== undefined
  ? new TextEncoder().encode(content.body)
  : Uint8Array.from(atob(content.body_base64), (character) => character.charCodeAt(0));

/** @param {Uint8Array} data */
function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const line = [...data.subarray(at, at + 16)];
    lines.push(line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ").padEnd(49) +
      String.fromCharCode(...line.map((byte) => byte >= 32 && byte < 127 ? byte : 46)));
  }
  return lines.join("\n");
}

/** The ids of the messages whose bodies the user has asked to see whole. @type {Set<string>} */
const unfolded = new Set();

/** Text as it is, and anything else as a hex dump. @param {string} id @param {Item} content */
export function body(id, content) {
  // eslint-disable-next-line no-control-regex
  const isText = content.body !== undefined && !/[\x00-\x08\x0e-\x1f]/.test(content.body);
  const whole = isText ? content.body : bytesOf(content);
  const shown = unfolded.has(id) ? whole : whole.slice(0, isText ? 20000 : 1024);
  const isCut = shown.length < whole.length;
  return whole.length > 0 && [
    el("pre", isText ? shown : hexDump(shown), isCut && "\n…"),
    el("p.tools", isCut && button("Show all", () => unfolded.add(id) && refresh()),
      button("Download", () => save(new Blob([bytesOf(content)]), `${id}.${isText ? "txt" : "bin"}`)))];
}
