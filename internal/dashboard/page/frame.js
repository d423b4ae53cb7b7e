// What surrounds a view: the bar at the top, warnings, and the way in.

/** @import {Status} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { hasToken, Refusal, signIn, signOut } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { href, route } from "./route.js";
import { dismiss, state } from "./state.js";

const tabs = { "": "Overview", servers: "Servers", calls: "Calls", tasks: "Tasks", approvals: "Approvals" };

const brand = () => h("span", { class: "brand" }, h("img", { src: "icon.svg", alt: "" }), "holdfast");

/** @param {(status: Status) => Child} view */
export function frame(view) {
	const { status, failure, notice } = state;
	if (failure instanceof Refusal && [401, 403, 410].includes(failure.status)) return gate(failure);
	const { configError } = status?.gateway ?? {};
	return [
		bar(),
		h(
			"main",
			{ key: route().view },
			failure &&
				warning(
					"bad",
					"What you see may be out of date. ",
					failure instanceof Refusal ? failure.message : "The gateway does not answer.",
				),
			configError && warning("warn", "The config file is not in use. ", configError),
			status && view(status),
		),
		h(
			"div",
			{ role: "status", key: "notice" },
			notice &&
				h(
					"div",
					{ class: `notice ${notice.tone}` },
					h("span", {}, notice.text),
					h("button", { class: "small", onclick: dismiss }, "Dismiss"),
				),
		),
	];
}

/** @type {(tone: string, title: string, text: string) => Child} */
const warning = (tone, title, text) =>
	h("p", { class: `warning ${tone}`, role: "alert", key: title }, h("strong", {}, title), text);

function bar() {
	const { status, failure, approvals } = state;
	const current = route().view === "server" ? "servers" : route().view;
	const links = Object.entries(tabs).map(([view, title]) => {
		const waiting = view === "approvals" && approvals.length > 0 && h("small", {}, count(approvals.length));
		return h("a", { href: href(view), "aria-current": view === current && "page" }, title, waiting);
	});
	const leave = () => {
		signOut();
		location.reload();
	};
	const session = h(
		"div",
		{ class: "session" },
		status &&
			h(
				"span",
				{ class: `pulse ${failure ? "bad" : "good"}`, title: `holdfast ${status.gateway.version}` },
				failure ? "Stale" : "Live",
			),
		status && h("span", { class: "caller" }, status.caller.name),
		hasToken() && h("button", { class: "small", onclick: leave }, "Sign out"),
	);
	return h("header", { class: "bar" }, brand(), h("nav", { "aria-label": "Views" }, links), session);
}

/** @param {Refusal} refusal */
function gate(refusal) {
	const command = h("code", {}, "holdfast ui");
	if (refusal.status === 410) {
		return h(
			"main",
			{ class: "gate card" },
			brand(),
			h("h1", {}, "This link no longer works"),
			h("p", {}, "A link opens the dashboard once. Run ", command, " for another."),
		);
	}
	/** @param {SubmitEvent & {target: HTMLFormElement}} event */
	const onsubmit = (event) => {
		event.preventDefault();
		signIn(event.target.token.value.trim());
		location.reload(); // nothing that another principal saw may stay
	};
	const input = h("input", {
		name: "token",
		type: "password",
		required: true,
		autofocus: true,
		pattern: "[ -~]+",
		autocomplete: "off",
	});
	return h(
		"main",
		{ class: "gate card" },
		brand(),
		h("h1", {}, "Sign in"),
		h(
			"p",
			{},
			"Give the token that you use for this gateway. It stays in this tab. Or run ",
			command,
			", which needs none here.",
		),
		hasToken() && warning("bad", "Refused. ", refusal.message),
		h("form", { onsubmit }, h("label", {}, "Token", input), h("button", { class: "primary" }, "Sign in")),
	);
}
