// What the page knows, and how it stays fresh.

/** @import {Approval, Call, Status, Task} from "./api.js" */
import * as api from "./api.js";
import { route } from "./route.js";

/** @typedef {Call & {at: number}} TimedCall */

/** As many calls as the gateway keeps: of those that may have run, and of the others. */
const kept = { unknown: 1_000, others: 10_000 };

export const state = {
	/** @type {Status | undefined} */
	status: undefined,
	/** Oldest first. @type {TimedCall[]} */
	calls: [],
	/** @type {Approval[]} */
	approvals: [],
	/** @type {Task[] | undefined} */
	tasks: undefined,
	/** Why the above may be out of date. @type {Error | undefined} */
	failure: undefined,
	/** What came of the last action. @type {{text: string, tone: string} | undefined} */
	notice: undefined,
};

export const changes = new EventTarget();

export const changed = () => changes.dispatchEvent(new Event("change"));

let refreshing = Promise.resolve();

/** Refreshes take turns, or two would add the same calls. */
export function refresh() {
	refreshing = refreshing.then(load);
	return refreshing;
}

async function load() {
	// Each part stands alone: servers and calls can be shown while the store is down.
	const parts = await Promise.allSettled([
		api.status().then((status) => Object.assign(state, { status })),
		api.calls(state.calls.at(-1)?.time ?? "").then(addCalls),
		api.approvals().then((approvals) => Object.assign(state, { approvals })),
		route().view === "tasks" && api.tasks().then((tasks) => Object.assign(state, { tasks })),
	]);
	state.failure = parts.find((part) => part.status === "rejected")?.reason;
	changed();
}

/** @param {Call[]} calls */
function addCalls(calls) {
	const room = { ...kept };
	state.calls = [...state.calls, ...calls.map((call) => ({ ...call, at: Date.parse(call.time) }))]
		.reverse()
		.filter((call) => room[call.outcome === "unknown" ? "unknown" : "others"]-- > 0)
		.reverse();
}

/**
 * Sends a request that changes something, and tells the user what came of it.
 * @type {(request: Promise<unknown>, success: string) => Promise<boolean>}
 */
export async function act(request, success) {
	const notice = await request.then(
		() => ({ text: success, tone: "good" }),
		(error) => ({ text: `That did not work: ${error.message}`, tone: "bad" }),
	);
	state.notice = notice;
	setTimeout(() => state.notice === notice && notice.tone === "good" && dismiss(), 5_000);
	refresh();
	return notice.tone === "good";
}

export function dismiss() {
	state.notice = undefined;
	changed();
}
