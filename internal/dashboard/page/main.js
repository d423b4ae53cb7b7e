// Starts the page, and draws it again whenever what it knows or its address changes.

/** @import {Status} from "./api.js" */
/** @import {Child} from "./dom.js" */
import { redeem } from "./api.js";
import { approvalsView, forgetSettled } from "./approvals.js";
import { callsView, resumeCalls } from "./calls.js";
import { render } from "./dom.js";
import { frame } from "./frame.js";
import { closeLog } from "./log.js";
import { overviewView } from "./overview.js";
import { route } from "./route.js";
import { serverView } from "./server.js";
import { serversView } from "./servers.js";
import { changes, refresh, state } from "./state.js";
import { tasksView } from "./tasks.js";

const refreshMs = 1_500;

/** @type {Map<string, (status: Status) => Child>} */
const views = new Map(
	Object.entries({ servers: serversView, server: serverView, calls: callsView, tasks: tasksView, approvals: approvalsView }),
);

function draw() {
	render(document.body, frame(views.get(route().view) ?? overviewView));
	document.title = state.approvals.length > 0 ? `(${state.approvals.length}) holdfast` : "holdfast";
}

/** A link that has been used is no harm in the browser that used it. In any other, the first request is refused. */
async function useLink() {
	const [, code] = location.hash.match(/^#code=(\w+)$/) ?? [];
	if (!code) return;
	history.replaceState(null, "", "#");
	await redeem(code).catch(() => {});
}

let nextFrame = 0;
changes.addEventListener("change", () => {
	cancelAnimationFrame(nextFrame);
	nextFrame = requestAnimationFrame(draw);
});

addEventListener("hashchange", async () => {
	closeLog();
	forgetSettled();
	resumeCalls();
	draw();
	scrollTo(0, 0);
	document.querySelector("h1")?.focus({ preventScroll: true });
	await useLink();
	await refresh();
});

addEventListener("keydown", (event) => {
	if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
	event.preventDefault();
	/** @type {HTMLElement | null} */ (document.querySelector("[type=search]"))?.focus();
});

await useLink();
for (;;) {
	await refresh();
	// A hidden tab gets no frames, and so asks nothing.
	await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), refreshMs));
}
