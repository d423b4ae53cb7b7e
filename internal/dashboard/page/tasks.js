// Calls that have become tasks.

/** @import {Task} from "./api.js" */
/** @import {Column} from "./parts.js" */
import { post } from "./api.js";
import { h } from "./dom.js";
import { duration, plural } from "./format.js";
import { badge, card, empty, heading, matching, moment, searchBox, serverLink, table } from "./parts.js";
import { act, state } from "./state.js";

/** @param {Task} task */
const isOpen = (task) => task.status === "working" || task.status === "input_required";

/** @param {Task} task */
const age = (task) => Math.max((isOpen(task) ? Date.now() : Date.parse(task.lastUpdatedAt)) - Date.parse(task.createdAt), 0);

/** @param {Task} task */
const cancel = (task) => act(post(["tasks", task.taskId, "cancel"]), `${task.tool} is cancelled.`);

/** @type {Column<Task>[]} */
const columns = [
	{ title: "Began", class: "tight wide", cell: (task) => moment(task.createdAt) },
	{ title: "Server", class: "wide", cell: (task) => serverLink(task.server) },
	{
		title: "Tool",
		class: "stretch",
		cell: (task) => [
			h("span", { class: "narrow" }, moment(task.createdAt), " ", serverLink(task.server)),
			h("code", {}, task.tool),
			task.statusMessage && h("small", { class: "cause" }, task.statusMessage),
		],
	},
	{ title: "Principal", class: "wide", cell: (task) => task.principal },
	{ title: "Id", class: "wide tight", cell: (task) => h("code", { class: "trace", title: task.taskId }, task.taskId) },
	{ title: "For", class: "number wide", cell: (task) => duration(age(task)) },
	{ title: "Status", class: "tight", cell: (task) => badge(task.status) },
	{
		title: "Action",
		class: "tight",
		cell: (task) => isOpen(task) && h("button", { class: "small", onclick: () => cancel(task) }, "Cancel"),
	},
];

export function tasksView() {
	const tasks = matching(
		state.tasks ?? [],
		(task) => `${task.server} ${task.tool} ${task.principal} ${task.status} ${task.taskId}`,
	);
	const none = state.tasks?.length
		? empty("No task matches", "Try fewer words.")
		: empty("No tasks", "A call becomes one when it outlives ", h("code", {}, "taskAfter"), ", if its client supports tasks.");
	return [
		heading("Tasks", "Long calls, which go on when their client has gone.", searchBox("Filter tasks")),
		state.tasks && card(plural(tasks.length, "task"), "", tasks.length > 0 ? table(tasks, columns, (task) => task.taskId) : none),
	];
}
