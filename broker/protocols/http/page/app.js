// Shows the view that the address names, keeps it fresh, and carries out its actions.
import { el, nodesOf } from "./dom.js";
import { views } from "./views.js";

/** @typedef {import("./views.js").Query} Query */

const REFRESH_MS = 2000;

/** @param {string} selector */
const part = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const dialog = /** @type {HTMLDialogElement} */ (part("dialog"));
const search = /** @type {HTMLInputElement} */ (part("input"));

class Refusal extends Error {}

/** @param {string} method @param {string} path @param {Query} query */
async function request(method, path, query) {
  // Not relative to the page's own address, which may hold a password: fetch() would refuse that.
  const url = `${location.origin}${location.pathname.replace(/[^/]*$/, "")}api/${path}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { method });
  const answer = await response.json();
  if (response.ok) return answer;
  throw [400, 403, 404].includes(response.status) ? new Refusal(answer.error) : new Error(answer.error);
}

/** @param {string} selector @param {unknown} text An error too. Nothing hides the line. */
function say(selector, text) {
  part(selector).textContent = text instanceof Error ? text.message : String(text ?? "");
  part(selector).hidden = !text;
}

/** @param {string} label @param {string} question @returns {Promise<boolean>} */
function confirmed(label, question) {
  part("dialog p").textContent = question;
  part("#yes").textContent = label;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    // The event of an earlier question can come after this one has opened.
    dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes");
  });
}

/** A redrive goes a part at a time. @param {string} path @param {Query} query */
async function act(path, query) {
  let answer;
  let stranded = 0;
  do {
    answer = await request("POST", path, answer ? { ...query, after: answer.next } : query);
    stranded += answer.stranded ?? 0;
  } while (answer.next);
  return stranded > 0 ? `${stranded} stay dead, since the group no longer reads their topic or tag.` : "done.";
}

/** @type {import("./views.js").Api} */
const api = {
  get: (path, query = {}) => request("GET", path, query),
  find: (path, query) => request("GET", path, query).catch((error) =>
    error instanceof Refusal ? null : Promise.reject(error)),
  action(label, question, path, query) {
    const button = el("button", label);
    button.onclick = async () => {
      if (!await confirmed(label, question)) return;
      say("#notice", `${label}: ${await act(path, query).catch((error) => `failed. ${error.message}`)}`);
      await show();
    };
    return button;
  },
};

let latest = 0;

async function show() {
  const turn = ++latest;
  const [name, query] = location.hash.slice(1).split("?");
  const view = Object.hasOwn(views, name) ? name : "overview";
  for (const anchor of document.querySelectorAll("nav a")) {
    anchor.setAttribute("aria-current", String(anchor.getAttribute("href") === `#${view}`));
  }
  try {
    const shown = el("main", ...nodesOf(await views[view](api, Object.fromEntries(new URLSearchParams(query)))));
    if (turn !== latest) return;
    // Replacing it would lose the focus and the scroll positions.
    if (!shown.isEqualNode(part("main"))) part("main").replaceWith(shown);
    say("#trouble", null);
  } catch (error) {
    if (turn === latest) say("#trouble", error instanceof TypeError ? "The broker does not answer." : error);
  }
}

// Nothing moves under somebody who is about to click, or to copy.
async function keepFresh() {
  const isInUse = dialog.open || document.querySelector("main button:hover") || String(getSelection());
  if (!isInUse && !document.hidden) await show();
  setTimeout(keepFresh, REFRESH_MS);
}

part("#yes").onclick = () => dialog.close("yes");
part("#no").onclick = () => dialog.close();
part("form").onsubmit = (event) => {
  event.preventDefault();
  if (search.value.trim()) location.hash = `search?${new URLSearchParams({ q: search.value.trim() })}`;
};
addEventListener("hashchange", () => {
  say("#notice", null);
  part("main").replaceChildren();
  show();
});
keepFresh();
