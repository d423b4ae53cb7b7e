// Small pieces that several views use.

/** @import {Child} from "./dom.js" */
import { h } from "./dom.js";
import { clock, count, fromNow, words } from "./format.js";
import { amended, href, route } from "./route.js";
import { changed } from "./state.js";

/** The colour of each state, outcome and task status. Any other is grey. @type {Record<string, string>} */
const tones = {
	ready: "good",
	ok: "good",
	completed: "good",
	approved: "good",
	starting: "busy",
	working: "busy",
	input_required: "busy",
	not_sent: "busy",
	restarting: "warn",
	needs_login: "warn",
	untrusted: "warn",
	error: "warn",
	tool_error: "warn",
	parked: "bad",
	failed: "bad",
	rejected: "bad",
	unknown: "bad",
};

/** @param {string} word */
export const tone = (word) => tones[word] ?? "quiet";

/** @param {string} word */
export const badge = (word) => h("span", { class: `badge ${tone(word)}` }, words(word));

/** @param {string} name */
export const serverLink = (name) => h("a", { href: href("server", { name }), class: "name" }, name);

/** @param {string} time */
export const moment = (time) => h("time", { datetime: time, title: fromNow(time) }, clock(time));

/** @type {(title: Child, detail: Child, ...tools: Child[]) => Child} */
export const heading = (title, detail, ...tools) =>
	h(
		"div",
		{ class: "heading" },
		h("div", {}, h("h1", { tabindex: -1 }, title), h("p", {}, detail)),
		h("div", { class: "tools" }, tools),
	);

/** @type {(title: string, aside: Child, ...content: Child[]) => Child} */
export const card = (title, aside, ...content) =>
	h("section", { class: "card", key: title }, h("header", {}, h("h2", {}, title), h("div", { class: "aside" }, aside)), content);

/** @type {(title: string, ...advice: Child[]) => Child} */
export const empty = (title, ...advice) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, advice));

/** @param {Record<string, Child>} values Those that are missing are left out. */
export const facts = (values) =>
	h(
		"dl",
		{ class: "facts" },
		Object.entries(values).map(([name, value]) => !!value && h("div", {}, h("dt", {}, name), h("dd", {}, value))),
	);

/** Changes a parameter of the address, without a step in the history. @type {(name: string, value: string) => void} */
export function choose(name, value) {
	history.replaceState(null, "", amended(name, value));
	changed();
}

/** A box for the parameter q. @param {string} label */
export const searchBox = (label) =>
	h("input", {
		type: "search",
		"aria-label": label,
		"aria-keyshortcuts": "/",
		placeholder: label,
		value: route().params.get("q") ?? "",
		oninput: (event) => choose("q", event.target.value),
	});

/** The items whose text has every word in the search box. @type {<T>(items: T[], text: (item: T) => string) => T[]} */
export function matching(items, text) {
	const wanted = route().params.get("q")?.toLowerCase().match(/\S+/g);
	return wanted ? items.filter((item) => wanted.every((word) => text(item).toLowerCase().includes(word))) : items;
}

/**
 * @template T
 * @typedef {{title: string, class?: string, cell: (item: T) => Child}} Column
 */

/**
 * A table of the first rows, with a button for more.
 * @type {<T>(items: T[], columns: Column<T>[], key: (item: T) => string, page?: number) => Child}
 */
export function table(items, columns, key, page = 100) {
	const shown = Number(route().params.get("rows")) || page;
	const titles = columns.map((column) => h("th", { scope: "col", class: column.class }, column.title));
	const rows = items.slice(0, shown).map((item) => {
		const cells = columns.map((column) => h("td", { class: column.class }, column.cell(item)));
		return h("tr", { key: key(item) }, cells);
	});
	const more = h("button", { onclick: () => choose("rows", String(shown + 100)) }, "Show more");
	return [
		h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows)),
		items.length > shown && h("footer", {}, `${count(shown)} of ${count(items.length)}`, more),
	];
}
