// The drawings. Each stretches to its box, so its labels are ordinary text beside it.

/** @import {Change} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {TimedCall} from "./state.js" */
import { h } from "./dom.js";
import { clock, duration, plural, second, words } from "./format.js";
import { tone } from "./parts.js";

const width = 600;
const height = 120;

/** What is drawn later lies on top. */
const layers = { good: "ok", quiet: "cancelled", busy: "not sent, input required", warn: "error", bad: "may have run" };

/** @type {(label: string, ...shapes: Child[]) => Child} */
const drawing = (label, ...shapes) =>
	h("svg", { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);

/** @type {(calls: TimedCall[], ...shares: number[]) => (number | undefined)[]} */
export function percentiles(calls, ...shares) {
	const sorted = Float64Array.from(calls, (call) => call.durationMs ?? 0).sort();
	return shares.map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
}

/** @param {TimedCall[]} calls */
export function latencySummary(calls) {
	const [median, p95, p99] = percentiles(calls, 0.5, 0.95, 0.99).map(duration);
	return `median ${median} · p95 ${p95} · p99 ${p99}`;
}

/** A dot for each call: across by when it ended, and up by how long it took, in powers of ten. @param {TimedCall[]} calls */
export function latencyPlot(calls) {
	const end = Math.max(calls.at(-1)?.at ?? 0, (calls[0]?.at ?? 0) + 4 * second);
	const start = calls[0]?.at ?? end;
	const power = (ms = 0) => Math.log10(Math.max(ms, 0.1));
	const [least, most] = percentiles(calls, Number.EPSILON, 1).map(power);
	const bottom = Math.floor(least ?? 0);
	const steps = Math.max(Math.ceil(most ?? 0) - bottom, 2);

	/** @param {TimedCall} call */
	const dot = (call) => {
		const across = (call.at - start) / (end - start);
		const up = (power(call.durationMs) - bottom) / steps;
		return `M${Math.round(across * width)} ${Math.round((1 - up) * height)}h0`;
	};
	const byTone = Object.groupBy(calls, (call) => tone(call.outcome));
	const drawn = Object.entries(layers).filter(([layer]) => byTone[layer]);
	const levels = Array.from({ length: steps + 1 }, (_, i) => i);
	const grid = levels.map((i) => `M0 ${(i * height) / steps}H${width}`).join("");
	const dots = drawn.map(([layer]) => h("path", { class: `dots ${layer}`, d: [...new Set(byTone[layer]?.map(dot))].join("") }));
	const durations = levels.map((i) => h("span", {}, duration(10 ** (bottom + steps - i))));
	const times = [0, 1, 2, 3, 4].map((i) => h("span", {}, clock(start + ((end - start) * i) / 4)));
	const legend = drawn.map(([layer, name]) => h("span", { class: layer }, name));

	return h(
		"figure",
		{ class: "plot" },
		h("div", { class: "up", "aria-hidden": "true" }, durations),
		drawing(
			`How long ${plural(calls.length, "call")} took: ${latencySummary(calls)}`,
			h("path", { class: "grid", d: grid }),
			dots,
		),
		h("div", { class: "across", "aria-hidden": "true" }, times),
		h("figcaption", {}, legend),
	);
}

/** A connection's states from start until now, with a mark for each failure, however brief. @type {(history: Change[], start: number) => Child} */
export function timeline(history, start) {
	const now = Date.now();
	/** @param {string} [time] */
	const x = (time) => (time ? Math.min(Math.max((Date.parse(time) - start) / (now - start), 0), 1) : 1) * width;
	/** @param {Change} change */
	const title = (change) => h("title", {}, `${clock(change.time)}: ${words(change.state)}, ${change.reason}`);
	const spans = history.map((change, i) => {
		const box = {
			x: x(change.time),
			y: height / 4,
			width: Math.max(x(history[i + 1]?.time) - x(change.time), 0),
			height: height / 2,
		};
		return h("rect", { class: tone(change.state), ...box }, title(change));
	});
	const failures = history.filter((change) => change.error && Date.parse(change.time) >= start);
	const marks = failures.map((change) => h("path", { class: "bad", d: `M${x(change.time)} 0V${height}` }, title(change)));
	const track = h("rect", { class: "track", y: height / 4, width, height: height / 2 });
	return h(
		"div",
		{ class: "timeline" },
		drawing(`${plural(failures.length, "failure")} since ${clock(start)}`, track, spans, marks),
	);
}
