// Dead letters: those of one group, or which groups have any.
import { Refusal, get, getFile, getIfAny, post } from "./api.js";
import { el, input } from "./dom.js";
import { list, load } from "./list.js";
import { LETTER_PREFIX, age, counted, errorText, groupLink, idLink, row, save, table, topicLink } from "./parts.js";
import { link, refresh } from "./place.js";
import { choice, remedy } from "./remedy.js";

/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./api.js").Query} Query */

/** @param {"redrive" | "purge"} verb @param {string} group @param {Query[]} requests Each may need several pages. */
async function handle(verb, group, requests) {
  const total = { done: 0, stranded: 0 };
  const summary = () => `${verb === "purge" ? "Purged" : "Redrove"} ${counted(total.done, "dead letter")} of ${group}.`;
  try {
    for (const query of requests) {
      let answer;
      do {
        answer = await post(`dead-letters/${verb}`, { group, ...query, ...answer && { after: answer.next } });
        total.done += answer.done;
        total.stranded += answer.stranded;
      } while (answer.next);
    }
  } catch (error) {
    if (error instanceof Refusal && total.done > 0) return { warning: `${summary()} Then: ${error.message}.` };
    throw error;
  }
  if (total.stranded === 0) return summary();
  return { warning: `${summary()} ${total.stranded} stay dead, since the group no longer reads their topic or tag.` };
}

/** @param {string} group @returns {Promise<number | undefined>} */
const countOf = async (group) => (await getIfAny("group", { name: group }))?.items[0].dead_letters ??
  (await getIfAny("topic", { name: LETTER_PREFIX + group }))?.items[0].kept;

/**
 * @param {string} label It begins with Redrive or Purge. @param {string} group
 * @param {string[] | null} ids Null stands for all that are there when the question is asked.
 */
export const lettersRemedy = (label, group, ids) => remedy(label, async () => {
  const verb = label.startsWith("Purge") ? "purge" : "redrive";
  const requests = ids?.map((id) => ({ id })) ??
    [{ all: "true", after: (await get("dead-letters", { group, limit: "1" })).all }];
  const which = ids?.length === 1 ? ids[0] : counted(ids?.length ?? await countOf(group) ?? 0, "dead letter");
  return {
    question: verb === "purge" ? `Give up ${which} of ${group} for good?` : `Deliver ${which} to ${group} again?`,
    run: () => handle(verb, group, requests),
    truth: async () => `${group} has ${counted(await countOf(group) ?? 0, "dead letter")}.`,
  };
});

/** @param {string} group @param {Query} which @param {string} what */
const exportRemedy = (group, which, what) => remedy("Export", ({ format }) => ({
  async run() {
    save(await getFile("dead-letters/export", { group, format, ...which }), `${group}-dead-letters.${format}`);
    return `Exported ${what}.`;
  },
  truth: async () => "nothing was exported.",
}), () => [el("p", `Download ${what}, with their messages.`),
  choice("Format", "format", [["csv", "CSV, for a spreadsheet"], ["jsonl", "JSON lines, exact"]])]);

/** It holds only letters that are on the screen. @type {Set<string>} */
let selected = new Set();
let selectedIn = "";

/** @param {string[]} ids @param {string} label */
function checkbox(ids, label) {
  const box = input({ type: "checkbox", "aria-label": label, "data-key": label });
  box.checked = ids.every((id) => selected.has(id));
  box.onclick = ({ target }) => {
    for (const id of ids) selected[/** @type {HTMLInputElement} */ (target).checked ? "add" : "delete"](id);
    refresh();
  };
  return box;
}

/** @param {string} group @param {string[]} shown @param {string} filter */
function toolsFor(group, shown, filter) {
  const ids = [...selected];
  if (ids.length > 0) {
    return [el("span", ids.length, " selected"), lettersRemedy("Redrive selected", group, ids),
      lettersRemedy("Purge selected", group, ids), exportRemedy(group, { ids: ids.join(",") }, "the selected dead letters")];
  }
  // Beside a filter, "all" could be taken to mean all that match.
  return shown.length > 0 && (filter ? exportRemedy(group, { filter }, "the dead letters that match the filter")
    : [lettersRemedy("Redrive all", group, null), lettersRemedy("Purge all", group, null),
      exportRemedy(group, {}, "all the dead letters")]);
}

/** @param {Query} query */
async function lettersOf({ group, filter }) {
  const [page, count] = await Promise.all([load("dead-letters", { group }), countOf(group)]);
  /** @type {string[]} */
  const shown = page.items.map((/** @type {Item} */ one) => one.id);
  selected = new Set(shown.filter((id) => selectedIn === group && selected.has(id)));
  selectedIn = group;
  return [el("h1", "Dead letters of ", groupLink(group), count !== undefined && [": ", count]), list(page,
    [[checkbox(shown, "Select all")], ["Id", "id"], ["Topic", "topic"], ["Keys", "keys"], ["Died", "-died_at"],
      ["Attempts", "-attempts"], ["Last error", "error"], [""]],
    (one) => row(one.id, checkbox([one.id], "Select"), idLink(one.id), topicLink(one.topic),
      one.withheld ? el("small", one.withheld) : one.keys.join(", "), `${age(one.died_at)}\u00a0ago`, one.attempts,
      [errorText(one.error), one.blocks && el("small.bad", "It holds up the messages that are ordered after it.")],
      lettersRemedy("Redrive", group, [one.id])),
    "There are none.", toolsFor(group, shown, filter))];
}

/** The topics of dead letters outlive their groups, so this lists those. @param {Query} query */
export async function deadLetters(query) {
  if (query.group) return lettersOf(query);
  const { items } = await get("topics", { filter: LETTER_PREFIX, sort: "-kept", limit: "1000" });
  const rows = items.filter((/** @type {Item} */ one) => one.name.startsWith(LETTER_PREFIX) && one.kept > 0)
    .map((/** @type {Item} */ { name, kept }) => {
      const group = name.slice(LETTER_PREFIX.length);
      return row(name, link("dead-letters", { group }, group), kept);
    });
  return [el("h1", "Dead letters"), table(["Group", "Dead letters"], rows, "There are none."),
    rows.length === 1000 && el("p", "These are the 1,000 groups with the most.")];
}
