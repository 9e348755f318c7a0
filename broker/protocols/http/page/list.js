// A list that the broker filters, sorts and cuts into pages. Its state is in the address, so a link or Back keeps it.
import { get } from "./api.js";
import { el, input } from "./dom.js";
import { table } from "./parts.js";
import { amend, link, route } from "./place.js";

/** @typedef {import("./dom.js").Part} Part */
/** @typedef {import("./api.js").Item} Item */
/** @typedef {import("./api.js").Query} Query */
/** @typedef {[title: Part, sort?: string]} Column A second click sorts the other way. */

const PAGE_ROWS = 100;

/** @param {string} path @param {Query} defaults Such as the order that puts on top what is wrong. */
export function load(path, defaults) {
  const { filter, sort, after } = route().query;
  const chosen = Object.fromEntries(Object.entries({ filter, sort, after }).filter(([, value]) => value));
  return get(path, { limit: String(PAGE_ROWS), ...defaults, ...chosen });
}

/** @param {Column} column */
function heading([title, sort]) {
  if (!sort) return title;
  const { view, query } = route();
  const reverse = sort.startsWith("-") ? sort.slice(1) : `-${sort}`;
  const arrow = { [sort]: "\u00a0▾", [reverse]: "\u00a0▴" }[query.sort];
  return link(view, { ...query, sort: query.sort === sort ? reverse : sort, after: "" }, [title, arrow]);
}

let typing = 0;

function filterBox() {
  const box = input({ type: "search", placeholder: "Filter", "aria-label": "Filter", "data-key": "filter",
    value: route().query.filter ?? "" });
  box.oninput = ({ target }) => {
    const { view } = route();
    const filter = /** @type {HTMLInputElement} */ (target).value;
    clearTimeout(typing);
    typing = setTimeout(() => route().view === view && amend({ filter, after: "" }), 150);
  };
  return box;
}

/** @param {Item} page */
export function pager(page) {
  const { view, query } = route();
  const skipped = Number(query.after ?? 0);
  const isCounted = page.total !== undefined;
  return el("p.tools",
    isCounted && page.items.length > 0 && el("span", skipped + 1, " to ", skipped + page.items.length, " of ", page.total),
    query.after && link(view, { ...query, after: "" }, "First page"),
    isCounted && skipped > PAGE_ROWS && link(view, { ...query, after: String(skipped - PAGE_ROWS) }, "Previous page"),
    page.next !== null && link(view, { ...query, after: page.next }, "Next page"));
}

/**
 * @param {Item} page @param {Column[]} columns @param {(item: Item) => Part} rowsOf @param {string} empty
 * @param {Part} [tools]
 */
export function list(page, columns, rowsOf, empty, tools) {
  const { filter, after } = route().query;
  const nothing = after ? "This page has become empty." : filter ? "Nothing matches the filter." : empty;
  return [el("div.tools", filterBox(), tools), table(columns.map(heading), page.items.map(rowsOf), nothing), pager(page)];
}
