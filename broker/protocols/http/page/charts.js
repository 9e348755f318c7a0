// The overview's charts, of the history that the broker keeps.
import { el, withAttributes } from "./dom.js";
import { bytes, duration, rate } from "./parts.js";

/** @typedef {Record<string, number[]>} History */

/** @param {string} tag @param {Record<string, string>} attributes */
const shape = (tag, attributes) => withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/** @param {string} title @param {number[]} times @param {number[]} values @param {(value: number) => string} show */
function chart(title, times, values, show) {
  const top = Math.max(...values, 0);
  const span = times[times.length - 1] - times[0];
  const line = values.map((value, index) =>
    `${(1000 * (times[index] - times[0]) / (span || 1)).toFixed(1)},${(99 - 90 * value / (top || 1)).toFixed(1)}`).join(" ");
  const svg = shape("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none" });
  svg.append(shape("polygon", { points: span > 0 ? `0,100 ${line} 1000,100` : "" }), shape("polyline", { points: line }));
  return el("section.card.chart", el("h2", title, el("span", values.length > 0 ? show(values[values.length - 1]) : "…")),
    svg, el("small", span > 0 ? `Last ${duration(span)}, peak ${show(top)}` : "The broker has just begun to serve."));
}

/** @param {History} history */
export function charts(history) {
  /** A counter starts anew with each leader. @param {string} name */
  const growth = (name) => history[name].slice(1).map((value, index) => Math.max(0, value - history[name][index]));
  /** @param {string} name @param {string} per */
  const ratio = (name, per) => {
    const divisors = growth(per);
    return growth(name).map((value, index) => 1000 * value / (divisors[index] || 1));
  };
  const later = history.time.slice(1);
  return el("div.grid",
    chart("Messages stored", later, ratio("messages_stored_total", "time"), rate),
    chart("Commits", later, ratio("transactions_committed_total", "time"), rate),
    chart("Deliveries", later, ratio("deliveries_total", "time"), rate),
    chart("Mean sync latency", later, ratio("sync_wait_seconds_total", "syncs_total"), (ms) => `${ms.toFixed(2)} ms`),
    chart("Consumer lag", history.time, history.lag_messages, (lag) => lag.toLocaleString("en")),
    chart("Log on disk", history.time, history.log_bytes, bytes));
}
