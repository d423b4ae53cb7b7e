// The gateway's /api/, and the token that the page sends to it.

/**
 * @typedef {{time: string, state: string, reason: string, attempt?: number, attempts?: number, error?: string}} Change
 * @typedef {object} Connection
 * @property {number} [id]
 * @property {string} name
 * @property {string} state
 * @property {string} transport
 * @property {string} share
 * @property {string} [principal]
 * @property {string} [dir]
 * @property {string} [revision]
 * @property {string} [since]
 * @property {string} [nextAttempt]
 * @property {number} [pid]
 * @property {number} [memoryBytes]
 * @property {number} tools
 * @property {number} clients
 * @property {number} calls
 * @property {number} restarts
 * @property {Change} [lastFailure]
 * @property {Change[]} [history]
 * @property {string[]} [differingEnv]
 *
 * @typedef {object} Status
 * @property {{version: string, configError?: string}} gateway
 * @property {{name: string, admin: boolean, approves: boolean}} caller
 * @property {Connection[]} servers
 *
 * @typedef {{principal: string, server: string, tool: string}} Use
 * @typedef {Use & {time: string, outcome: string, durationMs?: number, cause?: string, traceId?: string}} Call
 * @typedef {Use & {ticket: string, arguments?: unknown, summary?: string, created: string, expires: string}} Approval
 * @typedef {Use & {taskId: string, status: string, statusMessage?: string, createdAt: string, lastUpdatedAt: string}} Task
 * @typedef {{time: string, text: string}} LogLine
 */

/** A request that the gateway answered with an error. */
export class Refusal extends Error {
	/** @param {number} status @param {string} message */
	constructor(status, message) {
		super(message);
		this.status = status;
	}
}

// A typed token lasts as long as the tab. A key from `holdfast ui` is worthless once that has ended, so other tabs may share it.
const secret = () => sessionStorage.getItem("token") ?? localStorage.getItem("key");

export const hasToken = () => sessionStorage.getItem("token") !== null;

/** @param {string} token */
export const signIn = (token) => sessionStorage.setItem("token", token);

export const signOut = () => sessionStorage.removeItem("token");

/** Trades the code of a one-time link for a key. @param {string} code */
export async function redeem(code) {
	const response = await send("key", { method: "POST" }, code);
	localStorage.setItem("key", (await response.json()).key);
}

/** @type {(path: string, init: RequestInit, bearer?: string | null) => Promise<Response>} */
async function send(path, init, bearer = secret()) {
	const response = await fetch(path, { ...init, headers: bearer ? { Authorization: `Bearer ${bearer}` } : {} });
	if (response.ok) return response;
	const { error } = await response.json().catch(() => ({}));
	throw new Refusal(response.status, error?.message ?? error ?? `the gateway answered ${response.status}`);
}

/** @param {string} path */
const read = (path) => send(`../api/${path}`, { signal: AbortSignal.timeout(30_000) });

/** @type {(segments: string[], body?: object) => Promise<unknown>} */
export const post = (segments, body) =>
	send(`../api/${segments.map(encodeURIComponent).join("/")}`, { method: "POST", body: JSON.stringify(body) });

/** @type {() => Promise<Status>} */
export const status = async () => (await read("status")).json();

/** @type {(after: string) => Promise<Call[]>} */
export const calls = async (after) => (await (await read(`calls?${new URLSearchParams({ after })}`)).json()).calls;

/** @type {() => Promise<Task[]>} */
export const tasks = async () => (await (await read("tasks")).json()).tasks;

/** @type {() => Promise<Approval[]>} */
export const approvals = async () => JSON.parse(await (await read("approvals")).text(), exactNumbers).approvals;

/**
 * A person must approve the number that will be sent, not the nearest double.
 * @type {(key: string, value: unknown, context?: {source?: string}) => unknown}
 */
const exactNumbers = (_, value, context) => (typeof value === "number" && context?.source ? JSON.rawJSON(context.source) : value);

/**
 * Yields a server's latest lines, and then new ones, in batches.
 * @param {string} server @param {AbortSignal} signal @returns {AsyncGenerator<LogLine[]>}
 */
export async function* logs(server, signal) {
	const response = await send(`../api/servers/${encodeURIComponent(server)}/logs?follow`, { signal });
	const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
	let rest = "";
	for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
		const events = (rest + chunk.value).split("\n\n");
		rest = events.pop() ?? "";
		yield events.map((event) => JSON.parse(event.slice("data: ".length)));
	}
}
