// The overview's charts. They show the last minutes of this tab; history belongs to Prometheus.
import { bytes, el } from "./dom.js";

/** @typedef {Record<string, number>} Sample */

const KEPT = 120;

/** @type {Sample[]} */
const samples = [];

/** @param {Sample} sample */
export function remember(sample) {
  if (samples.length > 0 && sample.now - samples[samples.length - 1].now < 500) return;
  samples.push(sample);
  samples.splice(0, samples.length - KEPT);
}

/** A counter starts anew with the broker. @param {string} name @param {Sample} now @param {Sample} before */
const growth = (name, now, before) => Math.max(0, now[name] - before[name]);

/** @param {string} name @returns {(now: Sample, before: Sample) => number} */
const rate = (name) => (now, before) => growth(name, now, before) * 1000 / (now.now - before.now);

/** @param {number} value */
const whole = (value) => Math.round(value).toLocaleString("en");

/**
 * @param {string} title @param {(now: Sample, before: Sample) => number} read
 * @param {(value: number) => string} show
 */
function chart(title, read, show) {
  const values = samples.slice(1).map((sample, index) => read(sample, samples[index]));
  const top = Math.max(...values, 0);
  const line = values.map((value, index) => `${index},${99 - 90 * value / (top || 1)}`).join(" ");

  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", `0 0 ${Math.max(values.length - 1, 1)} 100`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [shape, points] of [["polygon", `0,100 ${line} ${values.length - 1},100`], ["polyline", line]]) {
    svg.appendChild(document.createElementNS(namespace, shape)).setAttribute("points", points);
  }
  const seconds = Math.round((samples[samples.length - 1].now - samples[0].now) / 1000);
  return el("section.card.chart",
    el("h2", title, el("span", values.length > 0 ? show(values[values.length - 1]) : "…")),
    svg, el("small", `Last ${seconds} s, peak ${show(top)}`));
}

export function charts() {
  return el("div.grid",
    chart("Messages stored a second", rate("messages_stored_total"), whole),
    chart("Commits a second", rate("transactions_committed_total"), whole),
    chart("Deliveries a second", rate("deliveries_total"), whole),
    chart("Mean sync latency",
      (now, before) => growth("sync_wait_seconds_total", now, before) / (growth("syncs_total", now, before) || 1),
      (seconds) => `${(seconds * 1000).toFixed(2)} ms`),
    chart("Consumer lag", (now) => now.lag_messages, whole),
    chart("Log on disk", (now) => now.log_bytes, bytes));
}
