// The list of servers, each with its connections taken together.

/** @import {Connection, Status} from "./api.js" */
/** @import {Column} from "./parts.js" */
import { h } from "./dom.js";
import { bytes, clock, count, duration, minute, plural } from "./format.js";
import { badge, card, empty, heading, matching, searchBox, serverLink, table } from "./parts.js";
import { percentiles, timeline } from "./plot.js";
import { state } from "./state.js";

/** @typedef {{name: string, state: string, connections: Connection[], worst: Connection}} Server */

const downStates = ["parked", "restarting", "needs_login", "untrusted"];
const byUrgency = [...downStates, "starting", "ready", "idle", "disabled"];

/** @param {{state: string}} server */
export const isDown = (server) => downStates.includes(server.state);

/** @type {(status: Status) => Server[]} */
export function serversOf(status) {
	return [...Map.groupBy(status.servers, (connection) => connection.name)].map(([name, connections]) => {
		connections.sort((a, b) => byUrgency.indexOf(a.state) - byUrgency.indexOf(b.state));
		const worst = /** @type {Connection} */ (connections[0]);
		return { name, state: worst.state, connections, worst };
	});
}

/** @type {(server: Server, field: "restarts" | "clients" | "memoryBytes") => number} */
const total = (server, field) => server.connections.reduce((sum, connection) => sum + (connection[field] ?? 0), 0);

/** Where timelines that are shown together begin. @param {Connection[]} connections */
export const earliest = (connections) =>
	connections.reduce(
		(start, { history }) => (history?.[0] ? Math.min(start, Date.parse(history[0].time)) : start),
		Date.now() - minute,
	);

export const noServers = () =>
	empty(
		"No servers yet",
		h("code", {}, "holdfast import"),
		" brings those of your clients, and ",
		h("code", {}, "holdfast add"),
		" a new one.",
	);

/** @param {Status} status */
export function serversView(status) {
	const all = serversOf(status).sort((a, b) => Number(isDown(b)) - Number(isDown(a)));
	const servers = matching(all, (server) => `${server.name} ${server.state}`);
	const calls = Map.groupBy(state.calls, (call) => call.server);
	const start = earliest(status.servers);
	const memory = all.reduce((sum, server) => sum + total(server, "memoryBytes"), 0);

	/** @type {Column<Server>[]} */
	const columns = [
		{
			title: "Server",
			cell: (s) => [serverLink(s.name), s.connections.length > 1 && h("small", {}, ` ×${s.connections.length}`)],
		},
		{ title: "State", class: "tight", cell: (s) => badge(s.state) },
		{ title: `Since ${clock(start)}`, class: "wide stretch", cell: (s) => timeline(s.worst.history ?? [], start) },
		{ title: "Restarts", class: "number wide", cell: (s) => count(total(s, "restarts")) },
		{ title: "Calls", class: "number wide", cell: (s) => count(calls.get(s.name)?.length ?? 0) },
		{ title: "p95", class: "number wide", cell: (s) => duration(percentiles(calls.get(s.name) ?? [], 0.95)[0]) },
		{ title: "Clients", class: "number wide", cell: (s) => count(total(s, "clients")) },
		{ title: "Memory", class: "number", cell: (s) => bytes(total(s, "memoryBytes")) },
	];
	const none = all.length > 0 ? empty("No server matches", "Try fewer words.") : noServers();
	return [
		heading("Servers", "Each starts on first use, and comes back when it fails.", searchBox("Filter servers")),
		card(
			plural(servers.length, "server"),
			memory > 0 && `${bytes(memory)} in all`,
			servers.length > 0 ? table(servers, columns, (s) => s.name) : none,
		),
	];
}
