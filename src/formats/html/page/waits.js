// The longest waits, in place of the flame graph and the table, and the critical path of the chosen one.
import { categoryColor, isDark } from "./colors.js";
import { categoryOf } from "./data.js";
import { button, byId, fill, make } from "./dom.js";
import { formatDuration, formatOffset, formatShare } from "./format.js";
import { formatSpan } from "./state.js";

/**
 * The steps that a wait touches.
 * @param {Data} data
 * @param {Wait} wait
 * @returns {Span}
 */
export function spanOfWait({ meta, steps }, { from, length }) {
	return [Math.max(0, Math.floor(from)), Math.min(steps, Math.ceil(from + length / 1e6 / meta.step))];
}

/** @param {Wait} wait */
function lengthOf(wait) {
	return (wait.is_cut ? ">" : "") + formatDuration(wait.length);
}

/**
 * A bar at the step's place within the wait, divided by what its thread was doing.
 * @param {PathStep} step
 * @param {number} whole
 */
function stepBar({ at, length, running, runnable }, whole) {
	const parts = Object.entries({ running, runnable, blocked: 1 - running - runnable }).map(([name, share]) => {
		const part = make(`i.${name}`);

		part.style.width = formatShare(Math.max(0, share));
		return part;
	});
	const bar = make("div.step-bar", ...parts);

	bar.style.left = formatShare(at / whole);
	bar.style.width = formatShare(length / whole);
	return make("div.step-track", bar);
}

export class Waits {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
	}

	/**
	 * Innermost first, with the frames that the filters show.
	 * @param {string} title
	 * @param {number} leaf
	 */
	stackList(title, leaf) {
		const { data, shape } = this.app;
		const lines = [];

		for (let node = shape.owner[leaf]; node; node = shape.owner[data.tree.parent[node]]) {
			const dot = make("i.dot");

			dot.style.background = categoryColor(categoryOf(data, data.tree.fn[node]));
			lines.push(make("div", dot, data.meta.labels[data.tree.fn[node]]));
		}
		return lines.length > 0 && make("div.stack", make("h3", title), ...lines);
	}

	/** @param {Wait} wait */
	describe(wait) {
		const { app } = this;
		const { meta } = app.data;
		const range = formatSpan(spanOfWait(app.data, wait));
		const key = Object.entries({ running: "on a CPU", runnable: "waiting for a CPU", blocked: "blocked" });

		return [
			make(
				"div.spread",
				make("h2", `${meta.tasks[wait.task][1]} waited ${lengthOf(wait)}`),
				button("Profile this time", "Show the flame graph of this wait's range", () =>
					app.go({ range, before: "", waits: "" }),
				),
			),
			make("div.place", `in ${wait.place}`),
			make("div.place.muted", wait.ending),
			make(
				"div.spread",
				make("h3", "What held it up"),
				make("div.key.muted", ...key.map(([name, text]) => make("span", make(`i.dot.${name}`), text))),
			),
			...wait.path.map(step =>
				make(
					"div.step",
					make("b", formatShare(step.length / wait.length)),
					make("span.muted", formatDuration(step.length)),
					make("div", make("div", step.text), make("div.place.muted", step.place)),
					stepBar(step, wait.length),
				),
			),
			make(
				"div.stacks",
				this.stackList("Its stack", wait.node),
				this.stackList("The waker's stack", wait.waker_node),
			),
		];
	}

	/** @param {Wait} wait */
	item(wait) {
		const { app } = this;
		const { meta } = app.data;
		const head = make(
			"div",
			make("b", lengthOf(wait)),
			make("span", meta.tasks[wait.task][1]),
			make("span.muted", `at ${formatOffset(meta, Math.floor(wait.from))}`),
		);
		const content = make("div", head, make("div.muted", wait.place), make("div.muted", wait.ending));

		return button(content, "", () => app.go({ wait: String(meta.waits.indexOf(wait)) }), wait === app.wait);
	}

	render() {
		const { app } = this;

		byId("profile").hidden = app.showsWaits;
		byId("waits").hidden = !app.showsWaits;
		if (!app.showsWaits) return;
		app.memo("wait pane", [app.waits, app.wait, app.shape, isDark()], () => {
			fill(byId("wait-list"), ...app.waits.map(wait => this.item(wait)));
			fill(
				byId("wait"),
				...(app.wait
					? this.describe(app.wait)
					: [make("p.muted", "None of the longest waits passes these filters.")]),
			);
		});
	}

	/**
	 * Chooses a neighbour in the list.
	 * @param {number} by
	 */
	move(by) {
		const { app } = this;
		const place = app.waits.findIndex(wait => wait === app.wait) + by;

		if (app.waits[place]) {
			app.go({ wait: String(app.data.meta.waits.indexOf(app.waits[place])) }, true);
			byId("wait-list").children[place].scrollIntoView({ block: "nearest" });
		}
	}
}
