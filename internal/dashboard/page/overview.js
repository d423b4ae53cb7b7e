// The first view: which server failed, why, and which calls may have run.

/** @import {Change, Status} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Server} from "./servers.js" */
/** @import {TimedCall} from "./state.js" */
import { h } from "./dom.js";
import { clock, count, day, duration, fromNow, gist, plural } from "./format.js";
import { badge, card, empty, heading, moment, serverLink } from "./parts.js";
import { latencyPlot, latencySummary } from "./plot.js";
import { href } from "./route.js";
import { advice, reasonOf } from "./server.js";
import { isDown, noServers, serversOf } from "./servers.js";
import { state } from "./state.js";

/** Long enough for a weekend away. */
const remembered = 7 * day;
const listedCalls = 4;

/** @typedef {{name: string, server?: Server, failure?: Change, unknown: TimedCall[], at: number, down: boolean}} Trouble */

/** The servers that are down, have failed or have lost an answer, most pressing first. @type {(servers: Server[]) => Trouble[]} */
function troublesOf(servers) {
	const since = Date.now() - remembered;
	const lost = state.calls.filter((call) => call.outcome === "unknown" && call.at > since);
	const lostBy = Map.groupBy(lost, (call) => call.server);
	const byName = new Map(servers.map((server) => [server.name, server]));
	const troubles = [...new Set([...byName.keys(), ...lostBy.keys()])].map((name) => {
		const server = byName.get(name);
		const failure = server && lastFailure(server);
		const unknown = lostBy.get(name) ?? [];
		const at = Math.max(failure ? Date.parse(failure.time) : 0, unknown.at(-1)?.at ?? 0);
		return { name, server, failure, unknown, at, down: !!server && isDown(server) };
	});
	return troubles.filter((t) => t.down || t.at > since).sort((a, b) => Number(b.down) - Number(a.down) || b.at - a.at);
}

/** @param {Server} server */
const lastFailure = (server) =>
	server.connections
		.flatMap((c) => [...(c.history ?? []), c.lastFailure ?? []].flat())
		.filter((change) => change.error)
		.sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
		.at(-1);

/** @param {Status} status */
export function overviewView(status) {
	const servers = serversOf(status);
	const troubles = troublesOf(servers);
	const down = servers.filter(isDown).length;
	const unknown = state.calls.filter((call) => call.outcome === "unknown").length;
	const ready = servers.filter((server) => server.state === "ready").length;
	const { calls, approvals } = state;
	const calm =
		servers.length > 0
			? empty("Nothing has failed", "A server that does shows here, with the calls that it took with it.")
			: noServers();
	return [
		heading("Overview", down > 0 ? `${plural(down, "server")} cannot serve calls.` : "No server is down."),
		h(
			"div",
			{ class: "tiles" },
			tile(href("servers"), "Servers", servers.length, `${ready} ready · ${down} down`, down > 0 && "warn"),
			tile(href("calls"), "Calls", calls.length, calls[0] ? `since ${clock(calls[0].at)}` : "none yet", false),
			tile(href("calls", { outcome: "unknown" }), "May have run", unknown, "calls whose answer was lost", unknown > 0 && "bad"),
			tile(href("approvals"), "Approvals", approvals.length, "calls that wait for a decision", approvals.length > 0 && "busy"),
		),
		card("Failures", "the last 7 days", troubles.length > 0 ? troubles.map(troubleItem) : calm),
		calls.length > 0 && card("Latency", latencySummary(calls), latencyPlot(calls)),
	];
}

/** @type {(to: string, title: string, n: number, detail: string, tone: string | false) => Child} */
const tile = (to, title, n, detail, tone) =>
	h("a", { class: `tile ${tone || ""}`, href: to }, h("span", {}, title), h("strong", {}, count(n)), h("small", {}, detail));

/** @param {Trouble} trouble */
function troubleItem({ name, server, failure, unknown, at, down }) {
	const cause = failure?.error ?? unknown.at(-1)?.cause;
	const story = h(
		"div",
		{},
		h("h3", {}, serverLink(name), server && badge(server.state)),
		at > 0 && h("p", {}, `${clock(at)}, ${fromNow(at)}`, failure && ` · ${reasonOf(failure)}`),
		cause && h("pre", {}, gist(cause)),
		down && server && h("p", {}, advice(server.worst)),
	);
	return h("article", { class: "trouble", key: name }, story, lostCalls(name, unknown));
}

/** @type {(server: string, calls: TimedCall[]) => Child} */
function lostCalls(server, calls) {
	if (calls.length === 0) return h("p", {}, "None of its recent calls lost its answer.");
	const items = calls
		.slice(-listedCalls)
		.reverse()
		.map((call) =>
			h(
				"li",
				{},
				moment(call.time),
				h("code", {}, call.tool),
				h("small", {}, `${call.principal}, after ${duration(call.durationMs)}`),
			),
		);
	const all = h("a", { href: href("calls", { outcome: "unknown", server }) }, `${plural(calls.length, "call")} may have run`);
	return h("div", { class: "lost bad" }, all, h("ul", {}, items));
}
