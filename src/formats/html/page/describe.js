// What the tips, the menu and the pane of a function say about it.
import { categoryOf, fileOf, isThread } from "./data.js";
import { button, byId, make, showMenu } from "./dom.js";
import { formatChange, formatShare, formatWeight } from "./format.js";
import { measureChange } from "./noise.js";
import { BEFORE, WEIGHT } from "./tally.js";

/** @type {["focus" | "hide" | "ignore", string, string, string][]} */
export const FUNCTION_FILTERS = [
	["focus", "f", "Focus", "Keep only the stacks that have this function"],
	["hide", "h", "Hide", "Give this function's time to its callers"],
	["ignore", "x", "Ignore", "Drop the stacks that have this function"],
];

/**
 * Its kind of code, its file, and why it has no name.
 * @param {Data} data
 * @param {number} fn
 * @param {boolean} inlined
 */
export function describeOrigin(data, fn, inlined) {
	const reason = data.functions.reason[fn];

	return [
		make(
			"div.muted",
			[categoryOf(data, fn).title + (inlined ? ", inlined" : ""), fileOf(data, fn)].filter(Boolean).join(" · "),
		),
		reason > 0 && make("div.muted", `No name: ${data.meta.reasons[reason]}`),
	];
}

/**
 * @param {App} app
 * @param {string} name
 * @param {Sums} sums
 * @param {number} overlap
 */
export function describeSums(app, name, sums, overlap) {
	const { tally } = app;
	const title = make("span.muted", name);
	const amount = make("span", describeAmount(app, sums));

	if (!tally.compares) return make("div.sums", title, make("b", formatShare(tally.share(sums))), amount);
	const change = measureChange(tally, sums, overlap);

	return make("div.sums", title, make(`b.${changeClass(change)}`, formatChange(change)), amount);
}

/**
 * Such as "12 samples", or in a comparison "5 ms → 9 ms per second".
 * @param {App} app
 * @param {Sums} sums
 */
export function describeAmount({ tally, kind, data }, sums) {
	if (!tally.compares) return formatWeight(sums[WEIGHT], kind.unit, true);
	const [before, after] = [BEFORE, WEIGHT].map(side =>
		formatWeight(sums[side] / tally.extents[side], kind.unit, side === WEIGHT),
	);

	return `${before} → ${after} per ${data.meta.per}`;
}

/** @param {Change} change */
export function changeClass(change) {
	return change.significant ? (change.size > 0 ? "grew" : "shrank") : "muted";
}

/**
 * @param {App} app
 * @param {number} fn
 */
export function filterButtons(app, fn) {
	return FUNCTION_FILTERS.filter(([filter]) => filter !== "hide" || !isThread(app.data, fn)).map(
		([filter, key, title, hint]) =>
			button(make("span", title, make("kbd", key)), hint, () => app.filterFunction(filter, fn)),
	);
}

/**
 * @param {App} app
 * @param {number} fn
 * @param {MouseEvent} event
 */
export function showFunctionMenu(app, fn, event) {
	const label = app.data.meta.labels[fn];

	byId("menu").dataset.fn = String(fn);
	showMenu(
		event,
		make("div.name", label),
		...filterButtons(app, fn),
		button("Callers and callees", "", () => app.go({ select: String(fn) })),
		button("Copy the name", "", () => navigator.clipboard.writeText(label)),
	);
}
