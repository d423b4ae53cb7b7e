// Views describe the page, and render makes it so with the fewest changes, which keeps focus, selection and scrolling.
// A string only ever becomes a text node.

/**
 * @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Props
 *   Attributes, `on...` handlers, and a `key`, which ties an element to one thing among its siblings.
 * @typedef {{tag: string, props: Props, children: Child[]}} Tag
 * @typedef {Tag | string | number | false | undefined | Child[]} Child
 */

/** @type {(tag: string, props?: Props, ...children: Child[]) => Tag} */
export const h = (tag, props = {}, ...children) => ({ tag, props, children });

/** @type {WeakMap<Node, Props>} */
const applied = new WeakMap();

/** Characters that are invisible, move a terminal's cursor or reorder text. Tab, newline and the joiners are spared. */
const deceptive = /(?![\t\n]|\u200c|\u200d)[\p{Cc}\p{Cf}]/gu;

/** @param {string} text */
const printable = (text) => text.replace(deceptive, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);

/** @type {(child: Child) => (Tag | string)[]} */
function flatten(child) {
	if (Array.isArray(child)) return child.flatMap(flatten);
	if (child === false || child === undefined || child === "") return [];
	return [typeof child === "object" ? child : printable(String(child))];
}

/** @type {(parent: Element, content: Child) => void} */
export function render(parent, content) {
	const children = flatten(content);
	const spare = Map.groupBy(
		[...parent.childNodes].reverse(),
		(node) => `${node.nodeName.toLowerCase()} ${applied.get(node)?.key}`,
	);
	const kept = children.map((child) =>
		spare.get(typeof child === "string" ? "#text undefined" : `${child.tag} ${child.props.key}`)?.pop(),
	);
	// Removing comes first, so that what stays need not move: a moved element loses the focus.
	for (const node of [...spare.values()].flat()) node.remove();

	let next = parent.firstChild;
	for (const [i, child] of children.entries()) {
		const node = kept[i] ?? create(child, parent);
		if (typeof child !== "string") update(/** @type {Element} */ (node), child);
		else if (node.nodeValue !== child) node.nodeValue = child;
		if (node === next) next = node.nextSibling;
		else parent.insertBefore(node, next);
	}
}

/** @type {(child: Tag | string, parent: Element) => ChildNode} */
function create(child, parent) {
	if (typeof child === "string") return new Text();
	return document.createElementNS(child.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, child.tag);
}

/** @type {(element: Element, tag: Tag) => void} */
function update(element, { props, children }) {
	const before = applied.get(element) ?? {};
	applied.set(element, props);
	render(element, children);
	for (const name in { ...before, ...props }) {
		const value = props[name];
		if (name === "key" || value === before[name]) continue;
		if (name.startsWith("on") || name === "value") Object.assign(element, { [name]: value });
		else if (value === undefined || value === false) element.removeAttribute(name);
		else element.setAttribute(name, String(value));
	}
}
