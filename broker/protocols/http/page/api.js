// Talks to the broker. docs/admin-api.md has the requests and their fields.

/** @typedef {Record<string, string>} Query */
/** @typedef {Record<string, any>} Item An object of the API. */

// Not the page's own address, which may hold a password: fetch() would refuse that.
const BASE = `${location.origin}${location.pathname.replace(/[^/]*$/, "")}api/`;
const TOKEN = `token for ${BASE}`;

/** The broker has said no, and the request has had no effect. */
export class Refusal extends Error {
  /** @param {string} reason @param {number} status */
  constructor(reason, status) {
    super(reason);
    this.status = status;
  }
}

/** The broker's answer has not arrived, so the request may or may not have had its effect. */
export class NoAnswer extends Error {}

// The broker's process at the last pulse, and its clock.
let process = "";
let clockOffset = Date.now() - performance.now();

export const randomId = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

/**
 * @param {string} path @param {Query} query
 * @param {{method?: string, body?: string, signal: AbortSignal, authorization?: string}} options
 */
async function request(path, query, { authorization, ...options }) {
  const token = localStorage.getItem(TOKEN);
  const headers = new Headers({ "Halfmq-Request-Id": `${process}-${randomId()}` });
  if (authorization || token) headers.set("Authorization", authorization ?? `Bearer ${token}`);
  let response;
  let content;
  try {
    response = await fetch(`${BASE}${path}?${new URLSearchParams(query)}`, { ...options, headers });
    content = await response.blob();
  } catch {
    throw new NoAnswer("the broker does not answer");
  }
  if (response.ok && content.type !== "text/html") return content;
  const answer = await content.text().then(JSON.parse).catch(() => null);
  if (typeof answer?.error !== "string") {
    throw new NoAnswer(`the broker does not answer; a proxy in front of it has given the status ${response.status}`);
  }
  throw answer.outcome === "unknown" ? new NoAnswer(answer.error) : new Refusal(answer.error, response.status);
}

/** @param {Blob} content @returns {Promise<Item>} */
const parse = (content) => content.text().then(JSON.parse);

let reads = new AbortController();

/** Ends the reads that are under way, which may be waiting on dead connections. */
export function abandonReads() {
  reads.abort();
  reads = new AbortController();
}

/** @param {string} path @param {Query} query */
export const get = (path, query = {}) =>
  request(path, query, { signal: AbortSignal.any([reads.signal, AbortSignal.timeout(60000)]) }).then(parse);

/** Null if there is no such thing, or the user may not see it. @param {string} path @param {Query} query */
export const getIfAny = (path, query) => get(path, query).catch((error) =>
  error instanceof Refusal && [400, 403, 404].includes(error.status) ? null : Promise.reject(error));

/** @param {string} path @param {Query} query */
export const getFile = (path, query) => request(path, query, { signal: AbortSignal.timeout(300000) });

/** @param {string} path @param {Query} query @param {string} [body] */
export const post = (path, query, body) =>
  request(path, query, { method: "POST", body, signal: AbortSignal.timeout(10000) }).then(parse);

/** The broker's time. The browser's own clock may be wrong. */
export const now = () => performance.now() + clockOffset;

/** Asks who is signed in, and sets the clock. It fails within seconds if the broker hangs, but waits out the 3 s
 * after which a node says why it has no leader. */
export async function getSession() {
  const token = localStorage.getItem(TOKEN);
  const session = await request("session", {}, { signal: AbortSignal.timeout(4000) }).then(parse).catch((error) => {
    if (error.status === 401 && token && token === localStorage.getItem(TOKEN)) signOut();
    throw error;
  });
  process = session.process;
  clockOffset = session.now - performance.now();
  return session;
}

/** @param {string} user @param {string} password */
export async function signIn(user, password) {
  const authorization = `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)))}`;
  const answer = await request("sign-in", {}, { method: "POST", authorization, signal: AbortSignal.timeout(30000) });
  localStorage.setItem(TOKEN, (await parse(answer)).token);
}

// A token that is valid for nobody also overrides a password that the browser has from its own dialog.
export const signOut = () => localStorage.setItem(TOKEN, ":");
