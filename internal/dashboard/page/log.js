// The log of the server that is on show.

/** @import {LogLine} from "./api.js" */
import { logs } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { card, empty, moment } from "./parts.js";
import { changed } from "./state.js";

const keptLines = 1_000;
const retryMs = 2_000;

/** @typedef {{server: string, lines: LogLine[], total: number, stop: AbortController}} Log */

/** @type {Log | undefined} */
let open;

export function closeLog() {
	open?.stop.abort();
	open = undefined;
}

/** @param {Log} log */
async function follow(log) {
	while (!log.stop.signal.aborted) {
		try {
			let lines = /** @type {LogLine[]} */ ([]);
			for await (const batch of logs(log.server, log.stop.signal)) {
				lines = [...lines, ...batch].slice(-keptLines);
				Object.assign(log, { lines, total: log.total + batch.length });
				changed();
			}
		} catch {
			// The page already says so when the gateway is away.
		}
		await new Promise((resolve) => setTimeout(resolve, retryMs));
	}
}

/** @param {string} server */
export function logCard(server) {
	if (open?.server !== server) {
		closeLog();
		open = { server, lines: [], total: 0, stop: new AbortController() };
		follow(open);
	}
	const { lines, total } = open;
	if (lines.length === 0) return card("Log", "", empty("Nothing logged", "Its standard error and log messages show here."));
	const items = lines.map((line, i) => h("li", { key: total - lines.length + i }, moment(line.time), h("span", {}, line.text)));
	const box = h("div", { class: "log", tabindex: 0, role: "group", "aria-label": "Log" }, h("ol", {}, items));
	return card("Log", `the last ${plural(lines.length, "line")}`, box);
}
