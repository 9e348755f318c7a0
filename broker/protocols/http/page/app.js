// Shows the view that the address names, keeps it fresh, and says when it is not.
import { NoAnswer, Refusal, abandonReads, getSession, now, signIn, signOut } from "./api.js";
import { clients, cluster, overview } from "./broker.js";
import { button, el, find, keyed, render } from "./dom.js";
import { group, groups } from "./groups.js";
import { deadLetters } from "./letters.js";
import { moment } from "./parts.js";
import { addressOf, arrive, route } from "./place.js";
import { dismiss, followUp } from "./remedy.js";
import { search } from "./search.js";
import { browse, topic, topics } from "./topics.js";
import { transactions } from "./transactions.js";
import { workflows } from "./workflows.js";

/** @type {Record<string, (query: import("./api.js").Query) => Promise<import("./dom.js").Part>>} */
const views = { overview, search, transactions, workflows, topics, topic, browse, groups, group, cluster, clients,
  "dead-letters": deadLetters };
const TABS = new Map([["topic", "topics"], ["browse", "topics"], ["group", "groups"]]);

const REFRESH_MS = 2000;
const PULSE_MS = 1000;
const SLOW_MS = 5000;

const signInForm = /** @type {HTMLFormElement} */ (find("#sign-in"));

/** Why the broker does not serve. It is null once a pulse has been answered. @type {string | null} */
let outage = "the broker has not answered yet";
/** The broker's time when the view on the screen was read. @type {number | null} */
let shownAt = null;
/** @type {number | null} */
let loadingSince = null;
let latest = 0;
let nextRefresh = 0;

/** @param {string | null} trouble */
function warn(trouble) {
  document.body.classList.toggle("stale", trouble !== null && shownAt !== null);
  render(find("#trouble"), trouble !== null &&
    el("p.bad", `Not live: ${trouble}.`, shownAt !== null && ` What you see is from ${moment(shownAt)}.`));
}

function askToSignIn() {
  ++latest;
  outage = "nobody is signed in";
  shownAt = loadingSince = null;
  warn(null);
  dismiss();
  for (const selector of ["main", "#user"]) render(find(selector));
  if (!signInForm.hidden) return;
  signInForm.hidden = false;
  find("#sign-in input").focus();
}

// The same thing in another order, or its next page, keeps its elements.
function subject() {
  const { view, query } = route();
  return JSON.stringify([view, query.name, query.group, query.q]);
}

/** A refusal that is about the view is shown in its place. @param {string} view */
const load = (view) => views[view](route().query).catch((error) =>
  error instanceof Refusal && [400, 403, 404].includes(error.status)
    ? el("p.card.alarm", `This cannot be shown: ${error.message}.`) : Promise.reject(error));

async function show() {
  const turn = ++latest;
  const view = Object.hasOwn(views, route().view) ? route().view : "overview";
  for (const anchor of Array.from(document.querySelectorAll("nav a"))) {
    anchor.setAttribute("aria-current", String(anchor.getAttribute("href") === `#${TABS.get(view) ?? view}`));
  }
  clearTimeout(nextRefresh);
  if (document.hidden || !signInForm.hidden) return;
  const [began, about, hash] = [performance.now(), subject(), location.hash];
  loadingSince ??= began;
  try {
    const parts = await load(view);
    if (turn !== latest || hash !== location.hash) return;
    render(find("main"), keyed(about, el("div", parts)));
    arrive();
    shownAt = now();
    warn(outage);
    followUp();
  } catch (error) {
    if (turn !== latest) return;
    if (!(error instanceof Refusal && error.status === 401)) warn(outage ?? Object(error).message);
  }
  loadingSince = null;
  // A list that takes long to read must not keep the broker busy.
  nextRefresh = setTimeout(show, Math.max(REFRESH_MS, Math.min(3 * (performance.now() - began), 30000)));
}

// A view may take long for a good reason, but the answer to this does not.
async function takePulse() {
  try {
    const session = await getSession();
    const role = session.admin ? "admin" : session.monitor && "monitor";
    render(find("#user"), session.user !== null && [el("span", session.user, role && el("small", role)),
      button("Sign out", () => { signOut(); askToSignIn(); })]);
    const wasOut = outage !== null;
    outage = null;
    signInForm.hidden = true;
    if (wasOut) show();
    if (loadingSince !== null && performance.now() - loadingSince > SLOW_MS) warn("the broker takes long to answer this view");
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return askToSignIn();
    if (error instanceof NoAnswer) abandonReads();
    warn(outage = Object(error).message);
    // A node without a leader still answers for the view of the cluster.
    if (error instanceof Refusal && shownAt === null && loadingSince === null) show();
  }
}

async function keepPulse() {
  if (!document.hidden && signInForm.hidden) await takePulse();
  setTimeout(keepPulse, PULSE_MS);
}

signInForm.addEventListener("submit", async (event) => {
  event.preventDefault();
  const values = new FormData(signInForm);
  try {
    await signIn(String(values.get("user")).trim(), String(values.get("password")));
    signInForm.reset();
    render(find("#sign-in p"));
    await takePulse();
  } catch (error) {
    render(find("#sign-in p"), `Not signed in: ${Object(error).message}.`);
  }
});
find("header form").onsubmit = (event) => {
  event.preventDefault();
  const q = /** @type {HTMLInputElement} */ (find("header input")).value.trim();
  if (q) location.hash = addressOf("search", { q });
};
addEventListener("hashchange", () => {
  if (find("main > div")?.dataset.key !== subject()) {
    render(find("main"));
    shownAt = null;
  }
  show();
});
addEventListener("refresh", show);
addEventListener("storage", takePulse); // Another tab has signed in or out.
document.addEventListener("visibilitychange", show);
keepPulse();
