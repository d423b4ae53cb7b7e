// Held calls, and the buttons that decide them.

/** @import {Approval, Status} from "./api.js" */
import { post } from "./api.js";
import { h } from "./dom.js";
import { fromNow, plural } from "./format.js";
import { badge, empty, facts, heading, moment, serverLink } from "./parts.js";
import { act, changed, state } from "./state.js";

/** @typedef {{approval: Approval, text: string, verdict?: string}} Held */

/**
 * Every call that this visit has shown, by ticket. One that is settled keeps its place and its size,
 * or another call's Approve would slide under the pointer.
 * @type {Map<string, Held>}
 */
const shown = new Map();

export const forgetSettled = () => shown.clear();

/** @param {Status} status */
export function approvalsView({ caller }) {
	for (const approval of state.approvals) {
		if (!shown.has(approval.ticket))
			shown.set(approval.ticket, { approval, text: JSON.stringify(approval.arguments ?? {}, null, 2) });
	}
	const waiting = new Set(state.approvals.map((approval) => approval.ticket));
	const cards = [...shown].map(([ticket, held]) => {
		const verdict = held.verdict ?? (!waiting.has(ticket) && "no longer waiting");
		if (verdict) return heldCard(held, h("div", { class: "decision" }, badge(verdict)));
		return heldCard(
			held,
			caller.admin || caller.approves ? decision(held) : h("p", { class: "decision" }, "An admin decides this call."),
		);
	});
	const none = empty("Nothing to decide", "Calls to the tools under a server's ", h("code", {}, "approve"), " wait here.");
	return [
		heading("Approvals", "A held call has not run. Once approved, it runs once, as its caller."),
		shown.size > 0 ? cards : h("div", { class: "card" }, none),
	];
}

/** @type {(held: Held, footer: import("./dom.js").Child) => import("./dom.js").Child} */
function heldCard({ approval, text }, footer) {
	const size = `${plural(text.split("\n").length, "line")}, ${plural(text.length, "character")}`;
	return h(
		"section",
		{ class: "card held", key: approval.ticket },
		h("header", {}, h("h2", {}, serverLink(approval.server), h("code", {}, approval.tool))),
		facts({
			Caller: approval.principal,
			Asked: moment(approval.created),
			Expires: fromNow(approval.expires),
			Arguments: size,
			Ticket: h("code", { class: "trace", title: approval.ticket }, approval.ticket),
		}),
		approval.summary && h("p", { class: "summary" }, approval.summary),
		h("pre", { tabindex: 0, role: "group", "aria-label": "Arguments" }, text),
		footer,
	);
}

/** @param {Held} held */
function decision(held) {
	const { ticket, tool } = held.approval;
	/** @type {(approve: boolean) => (event: {target: HTMLButtonElement}) => Promise<void>} */
	const decide = (approve) => async (event) => {
		const reason = event.target.parentElement?.querySelector("input")?.value;
		const verdict = approve ? "approved" : "rejected";
		held.verdict = "deciding";
		changed();
		held.verdict = (await act(post(["approvals", ticket], { approve, reason }), `${tool} is ${verdict}.`)) ? verdict : undefined;
	};
	// This is no form, in which Enter would press a button.
	return h(
		"div",
		{ class: "decision" },
		h("input", { "aria-label": "Reason", placeholder: "Reason, if any", maxlength: 1000 }),
		h("button", { class: "danger", onclick: decide(false) }, "Reject"),
		h("button", { class: "primary", onclick: decide(true) }, "Approve"),
	);
}
