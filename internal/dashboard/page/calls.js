// The latest calls, to search and to plot.

/** @import {Column} from "./parts.js" */
/** @import {TimedCall} from "./state.js" */
import { h } from "./dom.js";
import { count, duration, gist, plural } from "./format.js";
import { badge, card, choose, empty, heading, matching, moment, searchBox, serverLink, table } from "./parts.js";
import { latencyPlot, latencySummary } from "./plot.js";
import { route } from "./route.js";
import { changed, state } from "./state.js";

const filters = [
	{ name: "", label: "All", outcomes: undefined },
	{ name: "unknown", label: "May have run", outcomes: ["unknown"] },
	{ name: "not_sent", label: "Not sent", outcomes: ["not_sent"] },
	{ name: "error", label: "Errors", outcomes: ["error", "tool_error"] },
	{ name: "ok", label: "OK", outcomes: ["ok"] },
];

/** The calls as they were when the user paused, to read them in peace. @type {TimedCall[] | undefined} */
let paused;

export function resumeCalls() {
	paused = undefined;
}

function togglePause() {
	paused = paused ? undefined : state.calls;
	changed();
}

/** @type {Column<TimedCall>[]} */
const columns = [
	{ title: "Ended", class: "tight wide", cell: (call) => moment(call.time) },
	{ title: "Server", class: "wide", cell: (call) => serverLink(call.server) },
	{
		title: "Tool",
		class: "stretch",
		cell: (call) => [
			h("span", { class: "narrow" }, moment(call.time), " ", serverLink(call.server)),
			h("code", {}, call.tool),
			call.cause && h("small", { class: "cause" }, gist(call.cause)),
		],
	},
	{ title: "Principal", class: "wide", cell: (call) => call.principal },
	{
		title: "Trace",
		class: "wide tight",
		cell: (call) => (call.traceId ? h("code", { class: "trace", title: call.traceId }, call.traceId) : "–"),
	},
	{ title: "Took", class: "number wide", cell: (call) => duration(call.durationMs) },
	{ title: "Outcome", class: "tight", cell: (call) => badge(call.outcome) },
];

/** @type {(calls: TimedCall[], page?: number) => import("./dom.js").Child} */
export const callTable = (calls, page) => table(calls.toReversed(), columns, (call) => call.time, page);

export function callsView() {
	const { params } = route();
	const all = paused ?? state.calls;
	const server = params.get("server") ?? "";
	const found = matching(
		all.filter((call) => !server || call.server === server),
		(call) => `${call.server} ${call.tool} ${call.principal} ${call.traceId ?? ""}`,
	);
	/** @param {string[]} [outcomes] */
	const ending = (outcomes) => (outcomes ? found.filter((call) => outcomes.includes(call.outcome)) : found);
	const outcome = params.get("outcome") ?? "";
	const calls = ending(filters.find((filter) => filter.name === outcome)?.outcomes);

	const chips = filters.map(({ name, label, outcomes }) =>
		h(
			"button",
			{ "aria-pressed": String(name === outcome), onclick: () => choose("outcome", name) },
			label,
			h("small", {}, count(ending(outcomes).length)),
		),
	);
	const servers = [...new Set([server, ...all.map((call) => call.server)]).add("")].sort();
	const options = servers.map((name) => h("option", { key: name, value: name }, name || "All servers"));
	const none =
		all.length > 0 ? empty("No call matches", "Try another filter.") : empty("No calls yet", "They show here as they end.");
	return [
		heading(
			"Calls",
			"The last 10,000, and the last 1,000 that may have run.",
			h("select", { "aria-label": "Server", value: server, onchange: (event) => choose("server", event.target.value) }, options),
			searchBox("Search calls"),
			h("button", { onclick: togglePause }, paused ? "Resume" : "Pause"),
		),
		h("div", { class: "chips", role: "group", "aria-label": "Outcome" }, chips),
		outcome !== "unknown" && calls.length > 0 && card("Latency", latencySummary(calls), latencyPlot(calls)),
		card(
			plural(calls.length, "call"),
			outcome === "unknown" && "Check whether each took effect before you repeat it.",
			calls.length > 0 ? callTable(calls) : none,
		),
	];
}
