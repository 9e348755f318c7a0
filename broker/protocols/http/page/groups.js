// The list of consumer groups, and a group's own page.
import { get, getIfAny, now, post } from "./api.js";
import { el, withAttributes } from "./dom.js";
import { list, load } from "./list.js";
import {
  age, badge, counted, facts, fromField, groupLink, idLink, moment, rate, row, table, toField, topicLink,
} from "./parts.js";
import { link } from "./place.js";
import { choice, field, remedy } from "./remedy.js";

/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./api.js").Query} Query */

const LISTED_TOPICS = 5;

/** @param {string} name */
const truthOf = (name) => async () => {
  const group = (await getIfAny("group", { name }))?.items[0];
  return group ? `group ${name} is ${group.paused ? "paused" : "not paused"}, with a lag of ${counted(group.lag, "message")}.`
    : `there is no group ${name}.`;
};

const create = () => remedy("Create a group", ({ name }) => ({
  run: () => post("group/create", { name: name.trim() }).then(() => ["There is now a group ", groupLink(name.trim()), "."]),
  truth: truthOf(name.trim()),
}), () => field("Name", "name", { required: "" }));

/** @param {Item} group */
const pauseOrResume = ({ name, paused, consumers, lag }) => remedy(paused ? "Resume" : "Pause", () => ({
  question: paused ? `Deliver to ${name} again? It has ${counted(lag, "message")} to handle.`
    : `Stop delivering to ${name} and its ${counted(consumers, "consumer")}? They keep the messages that they hold.`,
  run: () => post(paused ? "group/resume" : "group/pause", { name }).then(() => `${paused ? "Resumed" : "Paused"} group ${name}.`),
  truth: truthOf(name),
}));

/** @param {Item} group @param {boolean} rewinds */
const seek = ({ name, subscriptions }, rewinds) => remedy(rewinds ? "Rewind" : "Skip", async (values) => {
  const verb = rewinds ? "rewind" : "skip";
  const plan = await get(`group/plan-${verb}`, { ...values, name, to: fromField(values.to) });
  const which = `${counted(plan.messages, "message")} of ${values.topic || "all its topics"}`;
  return {
    question: rewinds ? `Deliver ${which} to ${name} again, from ${moment(plan.to ?? 0)} on?`
      : `Have ${name} skip ${which} from before ${moment(plan.to ?? 0)}? It will not handle them.`,
    async run() {
      const { messages } = await post(`group/${verb}`, { ...values, name, to: String(plan.to ?? 0) });
      return `${rewinds ? "Rewound" : "Skipped"} ${counted(messages, "message")} of group ${name}.`;
    },
    truth: truthOf(name),
  };
}, () => [
  choice("Topic", "topic", [["", "All of the group's"], ...subscriptions.map((/** @type {Item} */ one) => [one.topic, one.topic])]),
  field(rewinds ? "Back to (UTC)" : "Up to (UTC)", "to",
    { type: "datetime-local", step: 0.001, required: "", value: toField(now() - (rewinds ? 3600e3 : 0)) }),
  rewinds && field("Also past the dedup window, where messages can take effect twice", "force", { type: "checkbox", value: "true" })]);

/** @param {Item} group */
const remove = ({ name, lag, dead_letters: letters }) => remedy("Delete", () => ({
  question: `Delete group ${name} and its progress, with a lag of ${counted(lag, "message")}? ` +
    `It leaves ${counted(letters, "dead letter")}. A consumer that comes later starts afresh.`,
  async run() {
    await post("group/delete", { name });
    location.hash = "groups";
    return `Deleted group ${name}.`;
  },
  truth: truthOf(name),
}));

/** @param {Item} group */
const badges = ({ trouble, paused }) => [badge(trouble), paused && trouble !== "paused" && [" ", badge("paused")]];

/** @param {Item} group */
const lettersLink = ({ name, dead_letters: count }) => count > 0 ? link("dead-letters", { group: name }, count, "a.bad") : 0;

/** @type {import("./list.js").Column[]} */
export const groupColumns = [["Name", "name"], ["Trouble", "-severity"], ["Dead letters", "-dead_letters"], ["Topic"],
  ["Lag", "-lag"], ["Oldest", "oldest_at"], ["In flight"], ["Retrying"], ["Consumers", "consumers"]];

/** Each of the group's topics gets a row of its own, so that its figures stay beside it. @param {Item} group */
export function groupRows(group) {
  const worst = [...group.subscriptions].sort((one, other) => other.lag - one.lag).slice(0, LISTED_TOPICS);
  const lines = worst.map((one) => [topicLink(one.topic), one.lag, age(one.oldest_at), one.in_flight, one.retrying, one.consumers]);
  const more = group.subscriptions.length - worst.length;
  if (more > 0 || lines.length === 0) {
    lines.push([more > 0 && link("group", { name: group.name }, `and ${more} more`), "", "", "", "", ""]);
  }
  const own = [[groupLink(group.name), group.broadcast_of && el("small", `A broadcast consumer of ${group.broadcast_of}`)],
    badges(group), lettersLink(group)].map((cell) => withAttributes(el("td", cell), { rowspan: lines.length }));
  return lines.map((cells, index) => row(`${group.name} ${index}`, ...index === 0 ? own : [], ...cells));
}

export const groups = async () => [el("h1", "Consumer groups"),
  list(await load("groups", { sort: "-severity,-lag" }), groupColumns, groupRows, "There are none.", create())];

/** @param {Item} member */
const memberRow = ({ name, address, user, holds, oldest }) => row(`${name} ${address}`, name, address, user,
  holds ?? el("span.empty", "not known"),
  oldest.map((/** @type {Item} */ held) => el("div", idLink(held.id), ` of ${held.topic}, for ${age(held.since)}`)));

/** @param {Item} one */
const subscriptionRow = (one) => row(one.topic,
  [topicLink(one.topic), el("small", [...one.tags, ...one.where].join(" or ")),
    one.filters_differ && el("small.warn", "Its consumers have different filters.")],
  badge(one.trouble), [one.lag, one.lag > 0 && el("small", `By queue: ${one.queue_lags.join(" · ")}`)], age(one.oldest_at),
  rate(one.delivered_rate), rate(one.failed_rate), one.in_flight, one.retrying, one.blocking);

/** @param {Query} query */
export async function group({ name }) {
  const [one] = (await get("group", { name })).items;
  const longestFirst = [...one.members].sort((a, b) => (a.oldest[0]?.since ?? now()) - (b.oldest[0]?.since ?? now()));
  return [el("h1", `Group ${name} `, badges(one)),
    el("p.tools", pauseOrResume(one), one.subscriptions.length > 0 && [seek(one, false), seek(one, true)], remove(one)),
    el("section.card", facts([["Broadcast consumer of", one.broadcast_of && groupLink(one.broadcast_of)],
      ["Dead letters", lettersLink(one)], ["Attempts", one.max_attempts],
      ["Order", `by ${one.queue_order ? "queue" : "ordering key"}; a dead letter ${one.dead_letter_blocks ? "holds it up" : "is passed"}`]])),
    el("h2", "Topics"),
    table(["Name", "Trouble", "Lag", "Oldest unacknowledged", "Delivered", "Failed", "In flight", "Retrying", "Blocking"],
      one.subscriptions.map(subscriptionRow), "It has not read any topic."),
    el("h2", "Members"),
    table(["Name", "Address", "User", "Holds", "Held for longest"], longestFirst.map(memberRow),
      one.consumers > 0 ? "To see them, you need the admin right on the group, or to be a monitor." : "None is connected.")];
}
