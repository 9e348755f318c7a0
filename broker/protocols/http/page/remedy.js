// A button that changes something: it asks first, and then says what has happened, or that this is not known.
import { NoAnswer, Refusal } from "./api.js";
import { button, el, find, input, render, withAttributes } from "./dom.js";
import { refresh } from "./place.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {import("./api.js").Query} Query */
/**
 * @typedef {object} Plan
 * @property {Part} [question] What it will affect. Without it, the form was confirmation enough.
 * @property {() => Promise<Part | {warning: string}>} run Returns what has happened.
 * @property {() => Promise<Part>} truth Finds out how things stand, for when the answer is lost.
 */

/** The last remedy's, while its outcome is unknown. @type {(() => Promise<void>) | null} */
let lookAgain = null;
let fading = 0;

/** Only good news goes away by itself. @param {string} tone @param {Part} text */
function announce(tone, text) {
  clearTimeout(fading);
  if (tone === "good") fading = setTimeout(dismiss, 15000);
  render(find("#notice"), el(`p.${tone}`, el("span", text), button("Close", dismiss)));
}

export function dismiss() {
  lookAgain = null;
  render(find("#notice"));
}

/** Call it after each refresh. A request that had no answer may still take effect, so one look would not do. */
export const followUp = () => lookAgain?.().catch(() => {});

/** @param {string} label @param {Plan} plan @param {string} cause */
function announceUnknown(label, plan, cause) {
  announce("warn", `${label}: outcome unknown, since ${cause}. It will show here.`);
  const look = lookAgain = async () => {
    const truth = await plan.truth();
    if (lookAgain === look) announce("warn", [`${label}: the answer was lost. As things stand: `, truth]);
  };
}

/** @param {string} label @param {string} name @param {Record<string, string | number>} attributes */
export const field = (label, name, attributes = {}) => el("label", label, input({ name, ...attributes }));

/** @param {string} label @param {string} name @param {[value: string, text: string][]} choices */
export const choice = (label, name, choices) => el("label", label,
  withAttributes(el("select", choices.map(([value, text]) => withAttributes(el("option", text), { value }))), { name }));

/** Gives the fields' values, or null if the user cancels. @param {string} label @param {Part} content */
function ask(label, content) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  const form = dialog.appendChild(document.createElement("form"));
  const cancel = withAttributes(button("Cancel", () => dialog.close()), { type: "button" });
  form.append(el("div", content), el("p.tools", cancel, el("button.primary", label)));
  dialog.showModal();
  return /** @type {Promise<Query | null>} */ (new Promise((resolve) => {
    /** @param {Query | null} values */
    const end = (values) => {
      dialog.close();
      dialog.remove();
      resolve(values);
    };
    dialog.onclose = () => end(null);
    form.onsubmit = (event) => {
      event.preventDefault();
      /** @type {Query} */
      const values = {};
      // FormData would change a text's line ends.
      for (const one of Array.from(form.querySelectorAll("input, select, textarea"))) {
        const { name, value, type, checked } = /** @type {HTMLInputElement} */ (one);
        if (type !== "checkbox" || checked) values[name] = value;
      }
      end(values);
    };
  }));
}

/** @param {string} label @param {Plan} plan */
async function carryOut(label, plan) {
  if (plan.question && !await ask(label, el("p", plan.question))) return;
  lookAgain = null;
  announce("", `${label}: waiting for the broker…`);
  try {
    const outcome = await plan.run();
    const isWarning = outcome && typeof outcome === "object" && "warning" in outcome;
    announce(isWarning ? "warn" : "good", isWarning ? outcome.warning : outcome);
  } catch (error) {
    if (!(error instanceof NoAnswer)) throw error;
    announceUnknown(label, plan, error.message);
  }
}

/**
 * @param {string} label @param {(values: Query) => Plan | Promise<Plan>} plan It may read, but changes nothing.
 * @param {() => Part} [form] The fields to fill in first.
 */
export const remedy = (label, plan, form) => button(label, async () => {
  try {
    const values = form ? await ask(label, form()) : {};
    if (values) await carryOut(label, await plan(values));
  } catch (error) {
    lookAgain = null;
    announce("bad", `${label}: ${error instanceof Refusal ? "refused" : "not done"}: ${Object(error).message}.`);
  }
  refresh();
});
