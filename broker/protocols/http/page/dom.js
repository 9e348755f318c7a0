// Builds and updates elements. Text only ever becomes text nodes, so nothing that a user has sent can become markup.

/** @typedef {Node | string | number | null | undefined | false | Parts} Part */
/** @typedef {{length: number, [index: number]: Part}} Parts An array. JSDoc has no alias that names itself. */

/** @param {Part} part @returns {(Node | string)[]} */
export function nodesOf(part) {
  if (part === null || part === undefined || part === false || part === "") return [];
  if (typeof part === "number") return [part.toLocaleString("en")];
  return typeof part === "string" || part instanceof Node ? [part] : Array.from(part).flatMap(nodesOf);
}

/** @param {string} selector A tag, and classes after dots. @param {Part[]} parts */
export function el(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...nodesOf(parts));
  return element;
}

/** @template {Element} T @param {T} element @param {Record<string, string | number>} attributes */
export function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

/** With a key, an element stays the same one wherever it moves. @param {string} key @param {HTMLElement} element */
export const keyed = (key, element) => withAttributes(element, { "data-key": key });

/** @param {string} label @param {() => unknown} onclick */
export const button = (label, onclick) => Object.assign(keyed(label, el("button", label)), { onclick });

/** @param {Record<string, string | number>} attributes */
export const input = (attributes) => withAttributes(document.createElement("input"), attributes);

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Node} node */
const identityOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? node.dataset.key : ""}`;

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of Array.from(fresh.attributes)) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
    Object.assign(old, { onclick: fresh.onclick, oninput: fresh.oninput });
  }
  if (old instanceof HTMLInputElement && fresh instanceof HTMLInputElement) {
    old.checked = fresh.checked;
    if (old !== document.activeElement) old.value = fresh.value;
  }
  morphChildren(old, fresh);
}

/** @param {Element} old @param {Element} fresh */
function morphChildren(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of Array.from(old.childNodes)) {
    spare.get(identityOf(child))?.push(child) ?? spare.set(identityOf(child), [child]);
  }
  const wanted = Array.from(fresh.childNodes, (child) => {
    const match = spare.get(identityOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  wanted.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

/**
 * Makes the element show `parts`. It changes only what differs, so the focus, the selection and scroll positions stay.
 * @param {HTMLElement} element @param {Part[]} parts
 */
export function render(element, ...parts) {
  const focused = document.activeElement;
  morphChildren(element, el("div", parts));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
