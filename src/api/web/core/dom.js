// Describes elements, and changes the document to match. An element that stays keeps its focus,
// its selection and a click in progress. A string only ever becomes a text node.

/** @typedef {Record<string, any>} Properties Attributes, `on…` handlers, `key`, and `--…` styles. */
/** @typedef {{tag: string, properties: Properties, children: Part[]}} Shape */
/** @typedef {Shape | string} Part */
/** @typedef {Part | number | boolean | null | undefined | any[]} Content Lists nest; blanks are left out. */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, Shape>} */
const drawn = new WeakMap();

/**
 * @param {string} name A tag with its classes, as in `a.button.primary`.
 * @param {Properties} properties
 * @param {Content[]} content
 * @returns {Shape}
 */
export function h(name, properties = {}, ...content) {
  const [tag, ...classes] = name.split(".");
  const names = [...classes, properties.class].filter(Boolean).join(" ");
  return { tag, properties: { ...properties, class: names || null }, children: flatten(content) };
}

/** @param {Content[]} content @returns {Part[]} */
function flatten(content) {
  return content.flat(Infinity)
    .filter((part) => part != null && part !== "" && typeof part !== "boolean")
    .map((part) => typeof part === "number" ? String(part) : part);
}

/** What makes an old node the same one as a new part. @param {Part | undefined} part */
function identity(part) {
  if (typeof part !== "object") return "text";
  const { key, class: classes } = part.properties;
  return `${part.tag} ${key ?? classes?.split(" ")[0]}`;
}

/** @param {Element} parent @param {Content} content */
export function patch(parent, content) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => identity(drawn.get(node)));
  const nodes = flatten([content]).map((part) => update(spare.get(identity(part))?.pop(), part));
  for (const node of [...spare.values()].flat()) node.remove();

  // To move a node would take the focus from it, so the others move around that one.
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place || node.contains(document.activeElement)) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node | undefined} node @param {Part} part @returns {Node} */
function update(node, part) {
  if (typeof part === "string") {
    node ??= new Text();
    if (node.nodeValue !== part) node.nodeValue = part;
    return node;
  }
  const element = /** @type {HTMLElement} */ (node ?? create(part.tag));
  const before = drawn.get(element)?.properties ?? {};
  drawn.set(element, part);
  patch(element, part.children);
  for (const name of Object.keys({ ...before, ...part.properties })) {
    if (before[name] !== part.properties[name]) assign(element, name, part.properties[name]);
  }
  return element;
}

/** @param {string} tag */
function create(tag) {
  return tag === "svg" || tag === "path" ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

/** @param {HTMLElement} element @param {string} name @param {any} value */
function assign(element, name, value) {
  if (name === "key") return;
  if (name === "value") {
    // What is being typed is newer than what was drawn.
    if (element !== document.activeElement) Reflect.set(element, name, value ?? "");
  } else if (name === "checked" || name.startsWith("on")) Reflect.set(element, name, value);
  else if (name.startsWith("--")) element.style.setProperty(name, value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}
