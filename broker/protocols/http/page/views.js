// One function for each view. Each asks the API, and returns what to show.
import { charts, remember } from "./charts.js";
import { age, badge, body, bytes, el, facts, link, moment, table, toneOf } from "./dom.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {Record<string, string>} Query */
/** @typedef {Record<string, any>} Item An object of the API; docs/admin.md has their fields. */
/**
 * @typedef {object} Api
 * @property {(path: string, query?: Query) => Promise<Item>} get
 * @property {(path: string, query: Query) => Promise<Item | null>} find Null if there is no such thing.
 * @property {(label: string, question: string, path: string, query: Query) => Part} action A button that asks first.
 */
/** @typedef {(api: Api, query: Query) => Promise<Part>} View */

const PAGE_ROWS = 500;
const SHOWN_MESSAGES = 20;

/**
 * Some pages of a list, and a link to the rest.
 * @param {Api} api @param {string} name Of the view and of the endpoint. @param {Query} query
 * @returns {Promise<[Item[], Part]>}
 */
async function listed(api, name, query) {
  const items = [];
  let page;
  do {
    page = await api.get(name, page ? { ...query, after: page.next } : query);
    items.push(...page.items);
  } while (page.next !== null && items.length < PAGE_ROWS);
  return [items, page.next !== null && link(name, { ...query, after: page.next }, "Next page")];
}

/** @param {number} count */
const failures = (count) => `${count} failed attempt${count === 1 ? "" : "s"}`;

/** @param {string} id */
const idLink = (id) => link("search", { q: id }, el("code", id));

/** @param {Api} api @param {Item} txn @returns {Part} */
function verdicts(api, txn) {
  if (!["prepared", "presumed_rolled_back"].includes(txn.state)) return null;
  if (txn.checker === "(workflow)") return link("search", { q: txn.group }, "Decided with its workflow");
  const check = "This is final, so first look in the producer's database.";
  return [
    api.action("Commit", `Commit ${txn.id} and deliver its messages? ${check}`, "transaction/commit", { id: txn.id }),
    api.action("Roll back", `Roll back ${txn.id} and drop its messages? ${check}`, "transaction/rollback",
      { id: txn.id })];
}

/** @param {Item} txn */
const checkers = (txn) => txn.checkers_connected > 0
  ? `${txn.checkers_connected} connected` : el("span.bad", "none connected");

/** @param {Api} api @param {string} group @param {string} id */
const redrive = (api, group, id) =>
  api.action("Redrive", `Deliver ${id} to ${group} again?`, "dead-letters/redrive", { group, id });

/** @param {string} tone @param {Part} what @param {Part} detail */
const event = (tone, what, detail) => el(`li.${tone}`, what, el("small", detail));

/** @param {Api} api @param {Item} txn @returns {Part} */
function decisionOf(api, txn) {
  const by = { producer: "its producer", operator: "an operator", checker: "a checker", coordinator: "its workflow" };
  const decider = by[/** @type {keyof by} */ (txn.decided_by)];
  return [
    event("", ["Prepared", txn.group && ` by group ${txn.group}`], moment(txn.prepared_at)),
    txn.checks > 0 && event("", `Checked ${txn.checks === 1 ? "once" : `${txn.checks} times`}`, null),
    txn.state === "prepared"
      ? event(txn.stuck ? "bad" : "warn", `Undecided for ${age(txn.prepared_at)}`,
        [`Checker ${txn.checker}: `, checkers(txn), el("div", verdicts(api, txn))])
      : event(toneOf(txn.state), [badge(txn.state), ` by ${decider}`],
        [moment(txn.decided_at), el("div", verdicts(api, txn))])];
}

/** @param {Api} api @param {string} id @param {Item} group */
async function standingOf(api, id, group) {
  const isDead = group.standing === "dead_letter";
  const letter = isDead ? (await api.find("dead-letters", { group: group.name, id }))?.items[0] : null;
  return event(toneOf(group.standing),
    [`Group ${group.name} `, badge(group.standing), " ", isDead && redrive(api, group.name, id)],
    letter ? `After ${failures(letter.attempts)}: ${letter.error}` : [
      group.failed_attempts > 0 && `${failures(group.failed_attempts)}. `,
      group.retry_at !== null && `Next at ${moment(group.retry_at)}`]);
}

/** @param {Api} api @param {string} id @returns {Promise<Part>} */
async function messageCard(api, id) {
  const trace = await api.find("message", { id });
  if (trace === null) return null;
  const { content, transaction } = trace;
  const standings = await Promise.all(trace.groups.map((/** @type {Item} */ group) => standingOf(api, id, group)));
  return el("section.card", el("h2", "Message ", el("code", id), " ", badge(trace.state)), el("div.grid",
    el("ol.timeline", decisionOf(api, transaction),
      trace.visible_at !== null &&
        event("", `${trace.state === "delayed" ? "Due" : "Visible"} in ${trace.topic}`, moment(trace.visible_at)),
      trace.state === "visible" && standings.length === 0 && event("warn", "No group reads this topic", null),
      standings),
    content && el("div",
      facts([["Topic", trace.topic], ["Transaction", idLink(transaction.id)], ["Tag", content.tag],
        ["Keys", content.keys.join(", ")], ["Ordering key", content.ordering_key],
        ...Object.entries(content.properties), ["Body", bytes(content.body_bytes)]]),
      body(content))));
}

/** @param {Api} api @param {Item} workflow */
function workflowCard(api, workflow) {
  const steps = workflow.steps.map((/** @type {Item} */ step, /** @type {number} */ index) =>
    el(index === workflow.stuck_step ? "li.stuck" : "li",
      el("h2", step.service ? `${step.service}/${step.name}` : `messages: ${step.name}`),
      badge(step.state), step.by_hand && " by hand",
      el("small", moment(step.since)),
      step.failures > 0 && el("small", failures(step.failures)),
      step.error && el("div.bad", step.error),
      step.result && el("small", `Result: ${step.result.slice(0, 200)}`)));
  return el("section.card",
    el("h2", "Workflow ", el("code", workflow.id), " ", badge(workflow.state), " ", workflow.stuck_step !== null &&
      badge("stuck")),
    facts([["Mode", workflow.mode], ["Started", moment(workflow.started_at)], ["Reason", workflow.reason],
      ["Finished", moment(workflow.finished_at)]]),
    el(`ol.steps.${workflow.mode}`, steps),
    workflow.finished_at === null &&
      api.action("Retry now", `Retry ${workflow.id} now?`, "workflow/retry", { id: workflow.id }));
}

/** @param {Api} api @param {string} text @returns {Promise<Part>} */
async function foundById(api, text) {
  if (/^[0-9a-f]{16}-\d+\.\d+$/i.test(text)) return messageCard(api, text);
  const txn = /^[0-9a-f]{16}-\d+$/i.test(text) ? (await api.find("transaction", { id: text }))?.items[0] : null;
  if (!txn) return null;
  const shown = Array.from({ length: Math.min(txn.messages, SHOWN_MESSAGES) }, (_, index) =>
    messageCard(api, `${text}.${index}`));
  const cards = await Promise.all(shown);
  // It has no message, or none that this user may read.
  if (!cards.some(Boolean)) return el("section.card", el("ol.timeline", decisionOf(api, txn)));
  return [cards, txn.messages > SHOWN_MESSAGES && el("p", `It has ${txn.messages} messages.`)];
}

/** @type {Record<string, View>} */
export const views = {
  async overview(api) {
    const now = await api.get("overview");
    remember(now);
    /** @type {(title: string, value: Part, isBad: boolean, view: string, query?: Query) => Part} */
    const tile = (title, value, isBad, view, query = {}) =>
      link(view, query, [el("small", title), el("b", value)], isBad ? "a.card.bad" : "a.card");
    return [el("div.grid.tiles",
      tile("Open transactions", now.transactions_open, false, "transactions"),
      tile("Stuck transactions", now.transactions_stuck, now.transactions_stuck > 0, "transactions"),
      tile("Stuck workflows", now.workflows_stuck, now.workflows_stuck > 0, "workflows", { stuck: "" }),
      tile("Dead letters", now.dead_letters, now.dead_letters > 0, "groups"),
      tile("Connections", now.connections, false, "clients"),
      tile("Free disk", bytes(now.disk_free_bytes), now.space_short > 0, "topics")),
    charts(), el("small", `Version ${now.version}`)];
  },

  async search(api, { q }) {
    const [byId, workflow, keyed] = await Promise.all([
      foundById(api, q), api.find("workflow", { id: q }), api.find("messages", { key: q })]);
    /** @type {string[]} */
    const ids = keyed?.items ?? [];
    const cards = await Promise.all(ids.slice(0, SHOWN_MESSAGES).map((id) => messageCard(api, id)));
    const found = [byId, workflow && workflowCard(api, workflow), ...cards].filter(Boolean);
    return [el("h1", `Search: ${q}`),
      found.length > 0 ? found : el("p.card.empty",
        "Nothing has that key or id. It was never stored, it has expired, or you have no right to it."),
      ids.slice(SHOWN_MESSAGES).map((id) => el("div", idLink(id)))];
  },

  async transactions(api, query) {
    const [items, more] = await listed(api, "transactions", query);
    items.sort((one, other) => one.prepared_at - other.prepared_at);
    return [el("h1", "Open transactions"), table(["Id", "Age", "Group", "Topics", "Checks", "Checker", ""],
      items.map((txn) => [idLink(txn.id), [age(txn.prepared_at), " ", txn.stuck && badge("stuck")], txn.group,
        txn.topics.join(", "), txn.checks, [checkers(txn), el("small", txn.checker)], verdicts(api, txn)]),
      "No transaction is open."), more];
  },

  async workflows(api, query) {
    const [items, more] = await listed(api, "workflows", query);
    const onlyStuck = "stuck" in query;
    return [el("h1", onlyStuck ? "Stuck workflows" : "Open workflows"),
      el("p", link("workflows", onlyStuck ? {} : { stuck: "" },
        onlyStuck ? "Show all open ones" : "Show only stuck ones")),
      table(["Id", "Mode", "State", "Age", "Steps", "Error"], items.map((one) => [
        idLink(one.id), one.mode, [badge(one.state), " ", one.stuck_step !== null && badge("stuck")],
          age(one.started_at),
        one.steps.map((/** @type {Item} */ step) => el("div", `${step.service}/${step.name} `, badge(step.state))),
        one.stuck_step !== null && one.steps[one.stuck_step].error]), "There are none."), more];
  },

  async topics(api, query) {
    const [items, more] = await listed(api, "topics", query);
    return [el("h1", "Topics"), table(["Name", "Queues", "Ever stored", "Kept", "Pending", "Size"],
      items.map((one) => [one.name, one.queues, one.stored, one.kept, one.pending, bytes(one.bytes)]),
        "There are none."), more];
  },

  async groups(api, query) {
    const [[items, more], clients] = await Promise.all([listed(api, "groups", query), api.get("clients")]);
    /** @type {(group: Item, show: (subscription: Item) => Part) => Part} */
    const each = (group, show) => group.subscriptions.map((/** @type {Item} */ one) => el("div", show(one)));
    return [el("h1", "Consumer groups"),
      table(["Name", "Topics", "Lag", "In flight", "Retrying", "Dead letters", "Members"],
      items.map((group) => {
        const members = clients.items.filter((/** @type {Item} */ client) => client.consumes.includes(group.name));
        return [[group.name, " ", group.paused && badge("paused")], each(group, (one) => one.topic),
          each(group, (one) => one.lag), each(group, (one) => one.in_flight), each(group, (one) => one.retrying),
          group.dead_letters > 0 ? link("dead-letters", { group: group.name }, group.dead_letters, "a.bad") : 0,
          members.length > 0 ? members.map((/** @type {Item} */ one) => el("div", `${one.name} ${one.address} ${one.user}`))
            : el("span.warn", "none")];
      }), "There are none."), more];
  },

  async "dead-letters"(api, query) {
    const [items, more] = await listed(api, "dead-letters", query);
    const { group } = query;
    return [el("h1", `Dead letters of ${group}`),
      items.length > 0 && el("p", api.action("Redrive all", `Deliver all of ${group}'s dead letters again?`,
        "dead-letters/redrive", { group, all: "" })),
      table(["Id", "Topic", "Died", "Attempts", "Last error", ""], items.map((one) => [
        idLink(one.id), one.topic, `${age(one.died_at)} ago`, one.attempts,
        [one.error, one.blocks && el("small", "It holds up the messages that are ordered after it.")],
        redrive(api, group, one.id)]), "There are none."), more];
  },

  async clients(api) {
    const { items } = await api.get("clients");
    return [el("h1", "Connected clients"),
      table(["Name", "Address", "Protocol", "User", "Produces as", "Consumes as", "Serves"],
      items.map((/** @type {Item} */ one) => [one.name, one.address, [one.protocol, one.tls && ", TLS"],
        one.user, one.produces.join(", "), one.consumes.join(", "), one.serves.join(", ")]), "There are none.")];
  },
};
