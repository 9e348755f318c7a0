// Finds anything by its name, key or id, and shows each message's timeline.
import { Refusal, get, getIfAny } from "./api.js";
import { el, keyed } from "./dom.js";
import { groupColumns, groupRows } from "./groups.js";
import { lettersRemedy } from "./letters.js";
import {
  age, badge, body, bytes, counted, errorText, facts, groupLink, idLink, moment, table, toneOf, topicLink, withheld,
} from "./parts.js";
import { link } from "./place.js";
import { topicColumns, topicRow } from "./topics.js";
import { checkers, verdicts } from "./transactions.js";
import { workflowCard } from "./workflows.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./api.js").Query} Query */
/** @typedef {(path: string, query: Query) => Promise<Item | null>} Look Null if it finds nothing. */

const SHOWN_MESSAGES = 20;

/** @param {string} tone @param {Part} what @param {Part} [detail] */
const event = (tone, what, detail) => el(`li.${tone}`, what, el("small", detail));

/** @param {Item} txn @param {boolean} isHeldUp */
function decisionOf(txn, isHeldUp) {
  const by = { producer: "its producer", operator: "an operator", checker: "a checker", coordinator: "its workflow" };
  const decider = by[/** @type {keyof by} */ (txn.decided_by)];
  return [
    event("", ["Prepared", txn.group && ` by group ${txn.group}`], moment(txn.prepared_at)),
    txn.checks > 0 && event("", `Checked ${txn.checks === 1 ? "once" : `${txn.checks} times`}`),
    txn.state === "prepared"
      ? event(txn.stuck ? "bad" : "warn", `Undecided for ${age(txn.prepared_at)}`,
        [`Checker ${txn.checker}: `, checkers(txn), el("div", verdicts(txn))])
      : event(isHeldUp ? "" : toneOf(txn.state), [isHeldUp ? "Committed" : badge(txn.state), decider && ` by ${decider}`],
        [moment(txn.decided_at), el("div", verdicts(txn))])];
}

/** @param {Look} look @param {string} id @param {Item} group */
async function standingOf(look, id, group) {
  const { name, standing } = group;
  if (group.held_by) {
    return event("warn", ["Group ", groupLink(name), " ", badge("waiting")],
      ["It is ordered after ", idLink(group.held_by), " ", badge(group.holder_standing)]);
  }
  const isDead = standing === "dead_letter";
  const letter = isDead ? (await look("dead-letters", { group: name, id }))?.items[0] : null;
  const attempts = letter?.attempts ?? group.failed_attempts;
  return event(toneOf(standing),
    ["Group ", groupLink(name), " ", badge(standing), " ", isDead && lettersRemedy("Redrive", name, [id])],
    [attempts > 0 && `${counted(attempts, "failed attempt")}. `, group.retry_at !== null && `Next at ${moment(group.retry_at)}`,
      errorText(letter?.error ?? group.error)]);
}

/** @param {Item} trace @returns {Part} */
function arrivalOf(trace) {
  if (trace.state === "waiting") {
    return event("warn", "Waiting for its ordering key",
      trace.held_by && ["It is held by the undecided transaction ", idLink(trace.held_by)]);
  }
  return [trace.visible_at !== null &&
    event("", [trace.state === "delayed" ? "Due in " : "Visible in ", topicLink(trace.topic)], moment(trace.visible_at)),
  trace.state === "visible" && trace.groups.length === 0 && event("warn", "No group reads this topic")];
}

/** @param {Look} look @param {string} id */
async function messageCard(look, id) {
  const trace = await look("message", { id });
  if (trace === null) return null;
  const { content, transaction } = trace;
  const standings = await Promise.all(trace.groups.map((/** @type {Item} */ group) => standingOf(look, id, group)));
  /** @type {[string, Part][]} */
  const details = content ? [["Tag", content.tag], ["Keys", content.keys.join(", ")], ["Ordering key", content.ordering_key],
    ...Object.entries(content.properties), ["Body", bytes(content.body_bytes)]] : [];
  return keyed(id, el("section.card", el("h2", "Message ", el("code", id), " ", badge(trace.state)), el("div.grid",
    el("ol.timeline", decisionOf(transaction, trace.state === "waiting"), arrivalOf(trace), standings),
    el("div", facts([["Topic", trace.topic && topicLink(trace.topic)], ["Transaction", idLink(transaction.id)], ...details]),
      content && body(id, content), withheld("Its content and errors are", trace.withheld)))));
}

/** @param {Look} look @param {string} text @returns {Promise<Part>} */
async function foundById(look, text) {
  if (/^[0-9a-f]{16}-\d+\.\d+$/i.test(text)) return messageCard(look, text);
  const txn = /^[0-9a-f]{16}-\d+$/i.test(text) ? (await look("transaction", { id: text }))?.items[0] : null;
  if (!txn) return null;
  const cards = await Promise.all(
    Array.from({ length: Math.min(txn.messages, SHOWN_MESSAGES) }, (_, index) => messageCard(look, `${text}.${index}`)));
  // It has no message, or none that this user may read.
  if (!cards.some(Boolean)) return el("section.card", el("ol.timeline", decisionOf(txn, false)));
  return [cards, txn.messages > SHOWN_MESSAGES &&
    el("p", `It has ${txn.messages} messages. To see another, add a dot and its number, from 0, to the id.`)];
}

/**
 * A user who may not list them can still find one by its whole name.
 * @param {string} kind @param {string} text @param {import("./list.js").Column[]} columns @param {(item: Item) => Part} rowsOf
 */
async function foundByName(kind, text, columns, rowsOf) {
  const page = await getIfAny(`${kind}s`, { filter: text, limit: "10" }) ?? await getIfAny(kind, { name: text });
  return page?.items.length > 0 && page && el("section", el("h2", kind === "topic" ? "Topics" : "Groups"),
    table(columns.map(([title]) => title), page.items.map(rowsOf), ""),
    page.next && el("p", link(`${kind}s`, { filter: text }, ["All ", page.total])));
}

/** @param {Query} query */
export async function search({ q = "" }) {
  /** @type {Set<string>} */
  const lacking = new Set();
  /** @type {Look} */
  const look = (path, query) => get(path, query).catch((error) => {
    if (!(error instanceof Refusal) || ![400, 403, 404].includes(error.status)) throw error;
    if (error.status === 403) lacking.add(error.message);
    return null;
  });
  const [byId, workflow, keyedIds, ...named] = await Promise.all([
    foundById(look, q), look("workflow", { id: q }), look("messages", { key: q }),
    foundByName("topic", q, topicColumns, topicRow), foundByName("group", q, groupColumns, groupRows)]);
  /** @type {string[]} */
  const ids = keyedIds?.items ?? [];
  const cards = await Promise.all(ids.slice(0, SHOWN_MESSAGES).map((id) => messageCard(look, id)));
  const found = [byId, workflow && workflowCard(workflow), ...cards, ...named].filter(Boolean);
  return [el("h1", `Search: ${q}`), found, ids.slice(SHOWN_MESSAGES).map((id) => el("div", idLink(id))),
    [...lacking].sort().map((reason) => el("p.card.warn", `Not everything could be looked at: ${reason}.`)),
    found.length === 0 && lacking.size === 0 &&
      el("p.card.empty", "Nothing has that name, key or id. It was never stored, or it has expired.")];
}
