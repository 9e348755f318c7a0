// Open workflows, and taking one over.
import { get, post } from "./api.js";
import { el, keyed } from "./dom.js";
import { list, load } from "./list.js";
import { age, badge, counted, errorText, facts, idLink, moment, row, withheld } from "./parts.js";
import { link } from "./place.js";
import { remedy } from "./remedy.js";

/** @typedef {import("./api.js").Item} Item */

/** @param {Item} step */
const titleOf = (step) => step.service ? `${step.service}/${step.name}` : `messages: ${step.name}`;

/** Unlike a message, a step that waits is no cause for concern. @param {Item} step */
const stepBadge = ({ state }) => state === "waiting" ? el("span.badge", state) : badge(state);

/** @param {Item} workflow */
const badges = (workflow) =>
  [badge(workflow.state), " ", workflow.stuck && badge("stuck"), " ", workflow.paused && badge("paused")];

/** @param {Item} workflow @param {string} done @param {Item} [resolved] */
function outcomeOf(workflow, done, resolved) {
  if (resolved && !resolved.by_hand) return { warning: `A participant had already done ${titleOf(resolved)}.` };
  const unserved = !workflow.paused && workflow.steps.find((/** @type {Item} */ step) => step.unserved);
  if (unserved) return { warning: `${workflow.id} waits: no participant of service ${unserved.service} is connected.` };
  const busy = workflow.steps.find((/** @type {Item} */ step) => step.at_work);
  return busy ? { warning: `${done} A participant is still at work on ${titleOf(busy)}.` } : done;
}

/**
 * @param {Item} workflow @param {string} label @param {string} question @param {string} done
 * @param {import("./api.js").Query} more
 */
const takeOver = ({ id }, label, question, done, more = {}) => remedy(label, () => ({
  question,
  async run() {
    const after = await post(`workflow/${label.split(" ")[0].toLowerCase()}`, { id, ...more });
    return outcomeOf(after, done, after.steps[more.step]);
  },
  async truth() {
    const now = await get("workflow", { id });
    const steps = now.steps.map((/** @type {Item} */ step) => `${titleOf(step)} ${step.state}`).join(", ");
    return `${id} is ${now.state.replaceAll("_", " ")}${now.paused ? " and paused" : ""}, with ${steps}.`;
  },
}));

/** @param {Item} workflow */
function remedies(workflow) {
  const { id } = workflow;
  const begun = workflow.steps.filter((/** @type {Item} */ step) => ["acting", "done"].includes(step.state));
  return el("p.tools",
    workflow.paused ? takeOver(workflow, "Resume", `Let ${id} go on? Its open steps run at once.`, `Resumed ${id}.`) : [
      takeOver(workflow, "Retry now", `Retry the open steps of ${id} now?`, `Retrying ${id}.`),
      takeOver(workflow, "Pause", `Send no more commands for ${id}, so that you can do a step by hand and resolve it? ` +
        "First look in the service's database: a participant that has lost its connection may have done the step. " +
        "The deadline still applies.", `Paused ${id}.`)],
    workflow.state === "running" && takeOver(workflow, "Abort",
      `Roll ${id} back for good? That undoes ${begun.map(titleOf).join(", ") || "no step"}.`, `Aborted ${id}.`));
}

/** @param {Item} workflow @param {Item} step @param {number} index */
function stepCard(workflow, step, index) {
  const done = { confirming: "confirmed", undoing: "undone" }[/** @type {"undoing"} */ (step.state)];
  return el(index === workflow.stuck_step ? "li.stuck" : "li",
    el("h2", titleOf(step)), stepBadge(step), step.by_hand && " by hand", el("small", moment(step.since)),
    step.failures > 0 && el("small", counted(step.failures, "failed attempt")), errorText(step.error),
    step.result && el("pre", step.result),
    step.at_work && el("p.warn", "A participant is still at work on it. Wait before you do it by hand."),
    // Until then, a retry could do the step's work a second time.
    done && workflow.paused && !step.at_work && el("p", takeOver(workflow, "Resolve",
      `Record that ${titleOf(step)} of ${workflow.id} has been ${done} by hand? It will not run again.`,
      `Resolved ${titleOf(step)}.`, { step: String(index) })));
}

/** @param {Item} workflow */
export const workflowCard = (workflow) => keyed(workflow.id, el("section.card",
  el("h2", "Workflow ", el("code", workflow.id), " ", badges(workflow)),
  facts([["Mode", workflow.mode], ["Started", moment(workflow.started_at)],
    ["Deadline", workflow.state === "running" && moment(workflow.deadline)], ["Reason", errorText(workflow.reason)],
    ["Finished", moment(workflow.finished_at)]]),
  el(`ol.steps.${workflow.mode}`,
    workflow.steps.map((/** @type {Item} */ step, /** @type {number} */ index) => stepCard(workflow, step, index))),
  withheld("The steps' results are", workflow.withheld), workflow.finished_at === null && remedies(workflow)));

/** @param {import("./api.js").Query} query */
export async function workflows({ stuck }) {
  const page = await load("workflows", { sort: "-stuck,-paused", ...stuck && { stuck: "true" } });
  return [el("h1", stuck ? "Stuck workflows" : "Open workflows"), list(page,
    [["Id", "id"], ["Mode", "mode"], ["State", "state"], ["Age", "started_at"], ["Steps"], ["Error"]],
    (one) => row(one.id, idLink(one.id), one.mode, badges(one), age(one.started_at),
      one.steps.map((/** @type {Item} */ step) => el("div", `${titleOf(step)} `, stepBadge(step))),
      one.stuck && errorText(one.steps[one.stuck_step].error)),
    "There are none.", link("workflows", { stuck: stuck ? "" : "true" }, stuck ? "Show all open ones" : "Show only stuck ones"))];
}
