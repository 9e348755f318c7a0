// The views of the broker as a whole: the overview, the cluster and the clients.
import { get } from "./api.js";
import { charts } from "./charts.js";
import { el } from "./dom.js";
import { groupColumns, groupRows } from "./groups.js";
import { list, load } from "./list.js";
import { age, badge, bytes, counted, facts, moment, row, table } from "./parts.js";
import { link } from "./place.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {import("./api.js").Item} Item */

/** @param {Item} figures */
function alarms(figures) {
  const expiry = 1000 * figures.certificate_expiry_timestamp_seconds;
  return [
    figures.held && "The broker has been restored, and does nothing until it is resumed. See: halfmq losses",
    figures.space_full && "New messages are refused for lack of space.",
    figures.log_damaged && "The log is damaged, and the damaged messages are withheld.",
    figures.databases_out_of_step && "A database or the broker is a copy, or has gone back. See: halfmq database list",
    figures.cluster_nodes > 1 && figures.cluster_spare_nodes < 1 && "The loss of one more node would stop the cluster.",
    figures.reload_failed && "The last reload of users and certificates has failed. See: halfmq-broker check-config",
    expiry > 0 && expiry < figures.now + 14 * 86400e3 && `The TLS certificate is valid only until ${moment(expiry)}.`,
  ].filter(Boolean).map((text) => el("p.card.alarm", text));
}

export async function overview() {
  const [figures, history, groups] =
    await Promise.all([get("overview"), get("history"), get("groups", { sort: "-severity,-lag", limit: "5" })]);
  const troubled = groups.items.filter((/** @type {Item} */ group) => group.trouble);
  /** @type {(title: string, value: Part, isBad: boolean, view: string, query?: Record<string, string>) => Part} */
  const tile = (title, value, isBad, view, query = {}) =>
    link(view, query, [el("small", title), el("b", value)], isBad ? "a.card.bad" : "a.card");
  return [alarms(figures), el("div.grid.tiles",
    tile("Open transactions", figures.transactions_open, false, "transactions"),
    tile("Stuck transactions", figures.transactions_stuck, figures.transactions_stuck > 0, "transactions"),
    tile("Stuck workflows", figures.workflows_stuck, figures.workflows_stuck > 0, "workflows", { stuck: "true" }),
    tile("Dead letters", figures.dead_letters, figures.dead_letters > 0, "dead-letters"),
    tile("Connections", figures.connections, false, "clients"),
    tile("Free disk", bytes(figures.disk_free_bytes), figures.space_short > 0, "topics", { sort: "-bytes" })),
  el("section", troubled.length > 0 && [el("h2", link("groups", {}, "The groups that most need attention")),
    table(groupColumns.map(([title]) => title), troubled.map(groupRows), "")]),
  charts(history), el("small", `Version ${figures.version}`)];
}

/** @param {Item} view */
function summaryOf({ problem, held, nodes, spare_nodes: spare }) {
  if (problem) return el("span.bad", `Not serving: ${problem}`);
  if (held) return el("span.bad", "Held after a restore");
  if (nodes.length === 1) return "Serving, as a single broker";
  return spare > 0 ? `Serving, and can lose ${counted(spare, "more node")}`
    : el("span.bad", "Serving, but the loss of one more node would stop the cluster");
}

export async function cluster() {
  const view = await get("cluster");
  const backup = view.last_backup_at;
  return [el("h1", "Cluster"),
    el("section.card", facts([["State", summaryOf(view)], ["Term", view.term], ["Feature level", view.feature_level],
      ["Last backup", backup ? `${moment(backup)}, ${age(backup)} ago` : el("span.warn", "none is on record")]])),
    el("h2", "Nodes"),
    table(["Peer", "Role", "Term", "Lag", "Serves clients at", "Problem"], view.nodes.map((/** @type {Item} */ node) =>
      row(node.peer, node.peer || "this broker", [badge(node.role), node.copied_percent !== null && ` ${node.copied_percent}%`],
        node.term, node.role === "unreachable" ? "" : bytes(node.lag_bytes), node.client_address, el("span.bad", node.problem))), ""),
    view.nodes.length > 1 && [el("h2", "Last elections"),
      table(["Term", "Leader", "Seen at"], view.elections.map((/** @type {Item} */ { term, leader, time }) =>
        row(term, term, leader, `${moment(time)}, ${age(time)} ago`)), "This node has seen none since it started.")]];
}

export const clients = async () => [el("h1", "Connected clients"), list(await load("clients", { sort: "name,address" }),
  [["Name", "name"], ["Address", "address"], ["Protocol", "protocol"], ["User", "user"], ["Produces as", "produces"],
    ["Consumes as", "consumes"], ["Serves", "serves"]],
  (one) => row(one.address, one.name, one.address, [one.protocol, one.tls && ", TLS"], one.user,
    one.produces.join(", "), one.consumes.join(", "), one.serves.join(", ")), "There are none.")];
