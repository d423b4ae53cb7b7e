// One server: its connections and what befell them, its calls and its log.

/** @import {Change, Connection, Status} from "./api.js" */
/** @import {Server} from "./servers.js" */
import { post } from "./api.js";
import { callTable } from "./calls.js";
import { h } from "./dom.js";
import { bytes, clock, count, fromNow, plural, words } from "./format.js";
import { logCard } from "./log.js";
import { badge, card, choose, empty, facts, heading, moment, tone } from "./parts.js";
import { latencyPlot, latencySummary, timeline } from "./plot.js";
import { href, route } from "./route.js";
import { earliest, serversOf } from "./servers.js";
import { act, state } from "./state.js";

/** @param {Status} status */
export function serverView(status) {
	const name = route().params.get("name") ?? "";
	const server = serversOf(status).find((s) => s.name === name);
	const calls = state.calls.filter((call) => call.server === name);
	const detail = server ? advice(server.worst) : "No client or config has this server now.";
	return [
		heading([name, server && badge(server.state)], detail, server && status.caller.admin && controls(server)),
		server && connectionCards(server.connections),
		status.caller.admin && logCard(name),
		calls.length > 0 && card("Latency", latencySummary(calls), latencyPlot(calls)),
		card(
			"Latest calls",
			h("a", { href: href("calls", { server: name }) }, "Search them"),
			calls.length > 0 ? callTable(calls, 10) : empty("No calls yet", "They show here as they end."),
		),
	];
}

/** What a state means, and what to do about it. @param {Connection} connection */
export function advice({ name, state, nextAttempt }) {
	const retry = nextAttempt ? ` The next attempt is ${fromNow(nextAttempt)}` : "";
	return {
		idle: "Not running. It starts on first use.",
		starting: "Starting.",
		ready: "Serving calls.",
		restarting: `It failed, and is being brought back.${retry}`,
		parked: `It does not start. A call to it tries again.${retry}`,
		disabled: "Switched off. No call starts it.",
		needs_login: ["It wants a login: run ", h("code", {}, `holdfast login ${name}`)],
		untrusted: ["Its folder is not trusted: run ", h("code", {}, "holdfast trust"), " there."],
	}[state];
}

/** @param {Server} server */
function controls({ name, state, connections }) {
	const running = connections.reduce((sum, connection) => sum + connection.calls, 0);
	/** @type {(label: string, action: string, done: string) => import("./dom.js").Child} */
	const button = (label, action, done) => {
		const onclick = () => {
			if (running > 0 && !confirm(`${label} it? ${plural(running, "running call")} may be cut off.`)) return;
			act(post(["servers", name, action]), `${name} is ${done}.`);
		};
		return h("button", { onclick }, label);
	};
	if (state === "disabled") return button("Enable", "enable", "enabled");
	return [button("Disable", "disable", "disabled"), button("Restart", "restart", "restarted")];
}

/** A server may have a connection for each of hundreds of clients. @param {Connection[]} connections */
function connectionCards(connections) {
	const shown = route().params.has("all") ? connections : connections.slice(0, 3);
	const rest = h("button", { onclick: () => choose("all", "yes") }, `Show all ${count(connections.length)} connections`);
	return [shown.map(connectionCard), shown.length < connections.length && rest];
}

/** @param {Connection} c */
function connectionCard(c) {
	const history = c.history ?? [];
	const changes = history.length === 0 && c.lastFailure ? [c.lastFailure] : history.toReversed();
	const start = earliest([c]);
	return card(
		c.id ? `Connection ${c.id}` : "Not connected",
		c.since && `${words(c.state)} since ${clock(c.since)}`,
		facts({
			Transport: c.transport,
			Revision: c.revision,
			Sharing: c.share,
			Principal: c.principal,
			Process: c.pid,
			Memory: c.memoryBytes && bytes(c.memoryBytes),
			Tools: c.tools,
			Clients: count(c.clients),
			"Running calls": count(c.calls),
			Restarts: count(c.restarts),
			Folder: c.dir,
			"Kept apart by": c.differingEnv?.join(", "),
		}),
		history.length > 0 &&
			h(
				"div",
				{ class: "span" },
				timeline(history, start),
				h("div", { class: "across" }, h("span", {}, clock(start)), h("span", {}, "now")),
			),
		changes.length > 0 && h("ol", { class: "changes", tabindex: 0, "aria-label": "Changes of state" }, changes.map(changeItem)),
	);
}

/** @param {Change} change */
export const reasonOf = (change) =>
	change.attempt ? `${change.reason} (attempt ${change.attempt} of ${change.attempts})` : change.reason;

/** @param {Change} change */
const changeItem = (change) =>
	h(
		"li",
		{ key: change.time, class: change.error ? "bad" : tone(change.state) },
		Date.parse(change.time) > 0 && moment(change.time),
		h("div", {}, h("strong", {}, words(change.state)), " · ", reasonOf(change), change.error && h("pre", {}, change.error)),
	);
