// Open transactions, and deciding them by hand.
import { get, post } from "./api.js";
import { el } from "./dom.js";
import { list, load } from "./list.js";
import { age, badge, counted, idLink, row } from "./parts.js";
import { link } from "./place.js";
import { remedy } from "./remedy.js";

/** @typedef {import("./api.js").Item} Item */

/** @param {Item} txn */
export function verdicts(txn) {
  if (!["prepared", "presumed_rolled_back"].includes(txn.state)) return null;
  if (txn.checker === "(workflow)") return link("search", { q: txn.group }, "Decided with its workflow");
  const { id } = txn;
  /** @param {string} label @param {string} path @param {string} effect @param {string} done */
  const verdict = (label, path, effect, done) => remedy(label, () => ({
    question: `${label} ${id}, and ${effect} its ${counted(txn.messages, "message")} for ${txn.topics.join(", ")}? ` +
      "This is final, so first look in the producer's database.",
    run: () => post(`transaction/${path}`, { id }).then(() => `${done} ${id}.`),
    truth: async () => `${id} is ${(await get("transaction", { id })).items[0].state.replaceAll("_", " ")}.`,
  }));
  return el("span.tools",
    verdict("Commit", "commit", "deliver", "Committed"), verdict("Roll back", "rollback", "drop", "Rolled back"));
}

/** @param {Item} txn */
export const checkers = (txn) =>
  txn.checkers_connected > 0 ? `${txn.checkers_connected} connected` : el("span.bad", "none connected");

export async function transactions() {
  return [el("h1", "Open transactions"), list(await load("transactions", { sort: "-stuck,prepared_at" }),
    [["Id", "id"], ["Age", "prepared_at"], ["Group", "group"], ["Topics", "topics"], ["Checks", "-checks"],
      ["Checker", "checkers_connected"], [""]],
    (txn) => row(txn.id, idLink(txn.id), [age(txn.prepared_at), " ", txn.stuck && badge("stuck")], txn.group,
      txn.topics.join(", "), txn.checks, [checkers(txn), el("small", txn.checker)], verdicts(txn)),
    "No transaction is open.")];
}
