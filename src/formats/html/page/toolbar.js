// The switches, the search, and a chip for each filter that is on.
import { TASK_LEVELS } from "./app.js";
import { categoryColor, changeColor, themeColor } from "./colors.js";
import { FUNCTION_FILTERS, describeAmount } from "./describe.js";
import { button, byId, fill, make, refill } from "./dom.js";
import { describeSpan, formatCount, formatShare, timeOption } from "./format.js";
import { describePattern, patternsOf } from "./state.js";
import { BEFORE, WEIGHT } from "./tally.js";

export class Toolbar {
	/** @param {App} app */
	constructor(app) {
		const { meta, functions, frames } = app.data;
		const used = new Set(functions.category);

		this.app = app;
		this.categories = meta.categories.filter((category, i) => used.has(i) && category.hue >= 0);
		this.hasInlined = frames.inlined.includes(1);
		this.search = /** @type {HTMLInputElement} */ (byId("search"));
		byId("focus-matches").onclick = () => {
			app.addFilter("focus", app.searchPattern);
			app.go({ search: "" }, true);
		};
		// One search is one step of the history, however many keys it takes.
		this.search.oninput = () =>
			app.go({ search: this.search.value }, Boolean(app.state.search && this.search.value));
	}

	/** The values of State.frames that differ here, with their titles. */
	frameChoices() {
		const titlesOf = (/** @type {string} */ key) =>
			this.categories.filter(({ frames }) => frames.includes(key)).map(({ title }) => title);
		const own = titlesOf("script");
		const hasBoth = titlesOf("user").length && titlesOf("kernel").length;

		return [
			...(own.length
				? [
						[
							"script",
							own.length > 2 ? "Own code" : own.join(" and "),
							"The program's own functions, with the time of the runtime and the kernel below them",
						],
					]
				: []),
			["all", "All frames", "Every frame"],
			...(hasBoth
				? [
						["user", "User", "Without the kernel's frames"],
						["kernel", "Kernel", "Only the kernel's frames"],
					]
				: []),
		];
	}

	/**
	 * @param {keyof State} key
	 * @param {string[][]} choices each a value, a title and a hint
	 */
	segments(key, choices) {
		return (
			choices.length > 1 &&
			make(
				"div.segments",
				...choices.map(([value, title, hint]) =>
					button(title, hint, () => this.app.go({ [key]: value }), this.app.state[key] === value),
				),
			)
		);
	}

	/**
	 * @param {"invert" | "inlined" | "waits"} key
	 * @param {string} title
	 * @param {string} hint
	 */
	toggle(key, title, hint) {
		const isOn = Boolean(this.app.state[key]);

		return make(
			"div.segments",
			button(title, hint, () => this.app.go({ [key]: isOn ? "" : "1" }), isOn),
		);
	}

	/**
	 * @param {string} title
	 * @param {string} text
	 * @param {string} hint
	 * @param {Partial<State>} removal
	 */
	chip(title, text, hint, removal) {
		const chip = make(
			"span.chip",
			make("span.muted", title),
			make("span.text", text),
			button("×", "Remove this filter", () => this.app.go(removal)),
		);

		chip.title = hint;
		return chip;
	}

	chips() {
		const { app } = this;
		const {
			state,
			defaults,
			data: { meta },
		} = app;
		const spans = /** @type {const} */ (["before", "range"]).map(key => {
			const span = app.span(key);
			const title = key === "before" ? "Before" : state.before ? "After" : "Time";
			const removal =
				key === "range" && !app.isDiff ? { range: state.before, before: "" } : { [key]: defaults[key] };

			return (
				span &&
				state[key] !== defaults[key] &&
				this.chip(title, describeSpan(meta, span), `--time ${timeOption(meta, span)}`, removal)
			);
		});

		return [
			...spans,
			Boolean(state.task) && this.chip("Only", state.task.slice(state.task.indexOf(":") + 1), "", { task: "" }),
			...FUNCTION_FILTERS.flatMap(([filter, , title]) =>
				patternsOf(state[filter]).map((pattern, _, all) =>
					this.chip(title, describePattern(pattern), `--${filter} '${pattern}'`, {
						[filter]: all.filter(other => other !== pattern).join("\n"),
					}),
				),
			),
		].filter(Boolean);
	}

	renderTime() {
		const { app } = this;
		const {
			state,
			data: { meta },
		} = app;
		const titles = [meta.group_key === "process" ? "Processes" : `By ${meta.group_key}`, "Threads", "Names"];

		refill(
			byId("time-tools"),
			this.segments(
				"rows",
				TASK_LEVELS.map((level, i) => [level, titles[i], i === 2 ? "A row for all threads of one name" : ""]),
			),
			Boolean(state.range) &&
				!state.before &&
				button(
					"Compare…",
					"Compare this range with another (Shift-drag)",
					() => {
						app.awaitsRange = !app.awaitsRange;
						app.render();
					},
					app.awaitsRange,
				),
			state.range !== app.defaults.range &&
				state.range !== state.window &&
				button("Zoom in", "Fill the strip with this range", () => app.go({ window: state.range })),
			Boolean(state.window) && button("Zoom out", "Show all of the time", () => app.go({ window: "" })),
			make(
				"span.muted.prompt",
				app.awaitsRange
					? "Now drag the range to compare it with"
					: state.range
						? ""
						: "Drag to pick a range of time",
			),
		);
	}

	renderLegend() {
		const { app } = this;
		const { tally, kind } = app;
		const swatch = (/** @type {string} */ title, /** @type {string} */ color) => {
			const dot = make("i.dot");

			dot.style.background = color;
			return make("span", dot, title);
		};
		const shown = new Map(
			this.categories
				.filter(({ frames }) => frames.includes(app.state.frames))
				.map(category => [category.title, category]),
		);

		fill(
			byId("amount"),
			make("b", describeAmount(app, tally.whole)),
			tally.compares && make("span.muted", " · changes are in percent of the whole before"),
			kind.byPeriod &&
				!tally.compares &&
				make("span.muted", ` in ${formatCount(tally.samples[WEIGHT], "sample")}`),
		);
		fill(
			byId("legend"),
			...(tally.compares
				? [
						["grew", 1],
						["shrank", -1],
						["within noise (~)", 0],
					].map(([title, size]) =>
						swatch(
							String(title),
							changeColor({ before: 1, after: 1, size: Number(size), significant: Boolean(size) }),
						),
					)
				: [...shown.values()].map(category => swatch(category.title, categoryColor(category)))),
			!tally.compares && kind.key === "wall" && swatch("Mostly off CPU", themeColor("waiting")),
		);
	}

	render() {
		const { app } = this;
		const { search, tally } = app;
		const chips = this.chips();
		const matched =
			search && app.memo("matched", [search, tally], () => tally.sumMatches(app.shape.byFunction, search));

		refill(
			byId("switches"),
			this.segments(
				"kind",
				app.data.kinds.map(kind => [
					kind.key,
					kind.title,
					kind.signs
						? "The bytes that are live at the end of the range"
						: kind.events.map(i => app.data.meta.events[i].name).join(" and "),
				]),
			),
			this.segments("frames", this.frameChoices()),
			this.hasInlined &&
				this.toggle("inlined", "Inlined", "Show inlined functions apart from those that contain them"),
			this.toggle("invert", "Invert", "Start from the sampled functions, with their callers below (i)"),
			app.data.meta.waits.length > 0 &&
				this.toggle("waits", "Longest waits", "Single waits, and what held each up (w)"),
		);
		refill(
			byId("chips"),
			...chips,
			chips.length > 1 && button("Clear all", "Back to how the page opened (0)", () => app.go(app.defaults)),
		);
		if (this.search.value !== app.state.search) this.search.value = app.state.search;
		byId("matched").textContent = matched
			? (tally.compares ? [BEFORE, WEIGHT] : [WEIGHT])
					.map(side => formatShare(tally.share(matched, side)))
					.join(" → ")
			: "";
		byId("focus-matches").hidden = !matched;
		this.renderTime();
		this.renderLegend();
	}
}
