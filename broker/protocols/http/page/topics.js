// The list of topics, a topic's own page, and its messages.
import { get, getIfAny, now, post } from "./api.js";
import { el, input, withAttributes } from "./dom.js";
import { list, load, pager } from "./list.js";
import {
  LETTER_PREFIX, age, badge, bytes, counted, duration, facts, fromField, groupLink, idLink, moment, rate, row, table,
  toField, topicLink,
} from "./parts.js";
import { amend, link } from "./place.js";
import { field, remedy } from "./remedy.js";

/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./api.js").Query} Query */

const HALF_TOPIC = "RMQ_SYS_TRANS_HALF_TOPIC";

/** @param {Item} limits */
const limitsOf = ({ max_age_ms: maxAge, max_bytes: maxBytes }) =>
  [maxAge > 0 && duration(maxAge), maxBytes > 0 && bytes(maxBytes)].filter(Boolean).join(" and ") || "none";

/** @param {string} name */
const truthOf = (name) => async () => {
  const topic = (await getIfAny("topic", { name }))?.items[0];
  return topic ? `topic ${name} has ${counted(topic.queues, "queue")} and ${counted(topic.kept, "message")}; its limits: ${limitsOf(topic)}.`
    : `there is no topic ${name}.`;
};

const create = () => remedy("Create a topic", (values) => ({
  run: () => post("topic/create", { ...values, name: values.name.trim() }).then(() => ["There is now a topic ", topicLink(values.name.trim()), "."]),
  truth: truthOf(values.name.trim()),
}), () => [field("Name", "name", { required: "" }),
  field("Queues", "queues", { type: "number", min: 1, max: 256, value: 4, required: "" })]);

/** @param {Item} topic */
const send = ({ name, groups }) => remedy("Send a test message", ({ body, ...values }) => ({
  run: async () => ["Sent ", idLink((await post("topic/send", { name, ...values }, body)).items[0]), "."],
  truth: async () => [await truthOf(name)(), " ", link("browse", { name }, "Look for the message"), " before you send it again."],
}), () => [el("p", `It is a real message of ${name}, which ${counted(groups, "group")} will handle.`),
  field("Key", "key"), field("Tag", "tag"), field("Ordering key", "ordering_key"),
  el("label", "Body", withAttributes(el("textarea"), { name: "body", rows: 5, maxlength: 10000 }))]);

/** @param {Item} topic */
const widen = ({ name, queues: before }) => remedy("Add queues", ({ queues }) => ({
  run: () => post("topic/widen", { name, queues }).then(() => `Topic ${name} has ${queues} queues.`),
  truth: truthOf(name),
}), () => [el("p", `Topic ${name} has ${counted(before, "queue")}. Ordering keys stay in those, and none can be taken away again.`),
  field("Queues", "queues", { type: "number", min: before + 1, max: 256, required: "" })]);

/** @param {Item} topic */
const limit = (topic) => remedy("Limit", ({ hours, megabytes }) => {
  const { name } = topic;
  const changes = { ...hours && { max_age_ms: String(Math.ceil(Number(hours) * 3600e3)) },
    ...megabytes && { max_bytes: String(Math.ceil(Number(megabytes) * 1e6)) } };
  const limits = limitsOf({ ...topic, ...changes });
  return {
    question: `Set the limits of ${name} to ${limits}? It holds ${counted(topic.kept, "message")} in ${bytes(topic.bytes)}. ` +
      "Those past a limit are dropped, read or not.",
    run: () => post("topic/limit", { name, ...changes }).then(() => `The limits of ${name} are ${limits}.`),
    truth: truthOf(name),
  };
}, () => [el("p", `The limits are ${limitsOf(topic)}. An empty field leaves its limit as it is, and 0 lifts it.`),
  field("Age in hours", "hours", { type: "number", min: 0, step: "any" }),
  field("Size in MB", "megabytes", { type: "number", min: 0, step: "any" })]);

/** @param {Item} topic */
const remove = ({ name, kept, pending, groups, lag }) => remedy("Delete", () => ({
  question: `Delete topic ${name} for good, with its ${counted(kept + pending, "message")}? ` +
    `It has ${counted(groups, "group")}, and the slowest has ${counted(lag, "message")} left to handle.`,
  async run() {
    await post("topic/delete", { name });
    location.hash = "topics";
    return `Deleted topic ${name}.`;
  },
  truth: truthOf(name),
}));

/** @type {import("./list.js").Column[]} */
export const topicColumns = [["Name", "name"], ["Trouble", "-severity"], ["Stored", "-stored_rate"], ["Groups", "-groups"],
  ["Worst lag", "-lag"], ["Oldest", "oldest_at"], ["Kept", "-kept"], ["Pending", "-pending"], ["Size", "-bytes"]];

/** @param {Item} one */
export const topicRow = (one) => row(one.name, one.name === HALF_TOPIC ? link("transactions", {}, one.name) : topicLink(one.name),
  badge(one.trouble), rate(one.stored_rate), one.groups, one.lag, age(one.oldest_at), one.kept, one.pending, bytes(one.bytes));

export const topics = async () => [el("h1", "Topics"),
  list(await load("topics", { sort: "-severity" }), topicColumns, topicRow, "There are none.", create())];

/** @param {Query} query */
export async function topic({ name }) {
  const [one] = (await get("topic", { name })).items;
  const group = name.startsWith(LETTER_PREFIX) && name.slice(LETTER_PREFIX.length);
  return [el("h1", `Topic ${name} `, badge(one.trouble)),
    el("p.tools", link("browse", { name }, "Browse its messages"),
      group ? link("dead-letters", { group }, "Redrive, purge or export them") : [send(one), widen(one), limit(one)], remove(one)),
    el("section.card", facts([["Stored", `${rate(one.stored_rate)}, ${one.stored.toLocaleString("en")} in all`],
      ["Kept", `${counted(one.kept, "message")}, ${bytes(one.bytes)}`], ["Delayed or waiting", one.pending],
      ["Limits", limitsOf(one)], ["Queues", one.queues],
      ["Ever stored in each", one.queue_sizes.map((/** @type {number} */ size) => size.toLocaleString("en")).join(" · ")]])),
    el("h2", "Groups", one.readers.length < one.groups && [": ", one.readers.length, " of ", one.groups]),
    table(["Name", "Trouble", "Lag", "Oldest unacknowledged", "Delivered", "Failed", "In flight", "Consumers"],
      one.readers.map((/** @type {Item} */ by) => row(by.group, groupLink(by.group), badge(by.trouble), by.lag,
        age(by.oldest_at), rate(by.delivered_rate), rate(by.failed_rate), by.in_flight, by.consumers)),
      one.groups > 0 ? "You may see none of them." : "No group reads this topic.")];
}

/** @param {Query} query */
export async function browse(query) {
  const page = await get("topic/messages", { ...query, limit: "50" });
  const from = input({ type: "datetime-local", step: 0.001, "data-key": "from",
    value: query.from ? toField(Number(query.from)) : "" });
  from.oninput = ({ target }) => {
    const { value } = /** @type {HTMLInputElement} */ (target);
    if (value) amend({ from: fromField(value), after: "" });
  };
  const { name } = query;
  return [el("h1", query.from ? "Messages of " : "Latest messages of ", topicLink(name)),
    el("p.tools", el("label", "From (UTC) ", from), link("browse", { name, from: "0" }, "Oldest"),
      link("browse", { name, from: String(Math.floor(now() / 60e3 - 60) * 60e3) }, "An hour ago"), link("browse", { name }, "Latest")),
    table(["Id", "Visible", "Tag", "Keys", "Body"], page.items.map((/** @type {Item} */ { id, visible_at: at, content }) =>
      row(id, idLink(id), moment(at), content.tag, content.keys.join(", "), [
        content.body === undefined ? "Not text" : el("code", content.body.slice(0, 120), content.body.length > 120 && "…"),
        el("small", bytes(content.body_bytes))])), "There are none."),
    pager(page)];
}
