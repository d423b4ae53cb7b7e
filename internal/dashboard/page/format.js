// Numbers and times, as people read them.

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const dayOfYear = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export const second = 1_000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const day = 24 * hour;

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {string} word such as needs_login */
export const words = (word) => word.replaceAll("_", " ");

/** The first line of a failure says what happened, and the last ones are the server's last words. @param {string} failure */
export function gist(failure) {
	const lines = failure.split("\n");
	return lines.length > 6 ? [lines[0], "…", ...lines.slice(-4)].join("\n") : failure;
}

/** @param {number} [ms] */
export function duration(ms) {
	if (ms === undefined) return "–";
	if (ms < second) return `${rough.format(Math.round(ms * 100) / 100)} ms`;
	if (ms < 2 * minute) return `${rough.format(ms / second)} s`;
	return ms < 2 * hour ? `${Math.round(ms / minute)} min` : `${Math.round(ms / hour)} h`;
}

/** @param {number} [n] */
export function bytes(n) {
	if (!n) return "–";
	return n < 1e9 ? `${rough.format(n / 1e6)} MB` : `${rough.format(n / 1e9)} GB`;
}

/** The local time, with its date unless that is today. @param {string | number} time */
export function clock(time) {
	const date = new Date(time);
	const today = date.toDateString() === new Date().toDateString();
	return today ? timeOfDay.format(date) : `${dayOfYear.format(date)}, ${timeOfDay.format(date)}`;
}

/** Such as "3 min. ago" or "in 4 sec." @param {string | number} time */
export function fromNow(time) {
	const ms = new Date(time).getTime() - Date.now();
	if (Math.abs(ms) < minute) return relative.format(Math.trunc(ms / second), "second");
	if (Math.abs(ms) < hour) return relative.format(Math.trunc(ms / minute), "minute");
	if (Math.abs(ms) < 2 * day) return relative.format(Math.trunc(ms / hour), "hour");
	return relative.format(Math.trunc(ms / day), "day");
}
