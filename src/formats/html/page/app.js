// Holds the state, derives from it what the views show, and redoes only the parts that a change touches.
import { Boxes } from "./boxes.js";
import { isThread } from "./data.js";
import { overlapOfTotals } from "./noise.js";
import { Shape } from "./shape.js";
import { compilePattern, defaultState, parseSpan, patternsOf, quotePattern, readState, writeState } from "./state.js";
import { BEFORE, Selection, Tally, WEIGHT } from "./tally.js";
import { spanOfWait } from "./waits.js";

/** The values of State.rows, in the order of a task's members. */
export const TASK_LEVELS = ["process", "thread", "name"];

/**
 * Keeps one result for as long as its inputs stay the same.
 * @template T
 */
export class Memo {
	constructor() {
		/** @type {{inputs: unknown[], value: T}?} */
		this.last = null;
	}

	/**
	 * @param {unknown[]} inputs
	 * @param {() => T} compute
	 * @returns {T}
	 */
	get(inputs, compute) {
		if (!this.last || this.last.inputs.some((input, i) => input !== inputs[i]))
			this.last = { inputs, value: compute() };
		return this.last.value;
	}
}

export class App {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		this.defaults = defaultState(data);
		this.state = readState(this.defaults);
		this.isDiff = data.meta.sides.length > 1;
		/** The next drag picks a range to compare with. */
		this.awaitsRange = false;
		/** @type {Span?} The range under a drag that has not ended. */
		this.dragged = null;
		/** @type {{render(): void}[]} */
		this.views = [];
		/** @type {Record<string, Memo<any>>} */
		this.memos = {};
		window.addEventListener("popstate", () => {
			this.state = readState(this.defaults);
			this.render();
		});
	}

	/**
	 * @template T
	 * @param {string} name
	 * @param {unknown[]} inputs
	 * @param {() => T} compute
	 * @returns {T}
	 */
	memo(name, inputs, compute) {
		return (this.memos[name] = this.memos[name] || new Memo()).get(inputs, compute);
	}

	/**
	 * @param {Partial<State>} changes
	 * @param {boolean} [replace] make no new entry in the history
	 */
	go(changes, replace = false) {
		const reshapes = ["frames", "inlined", "invert", "hide"].some(key => key in changes);

		this.state = { ...this.state, ...(reshapes ? { zoom: "" } : {}), ...changes };
		writeState(this.state, this.defaults, replace);
		this.render();
	}

	/**
	 * @param {"focus" | "ignore" | "hide"} filter
	 * @param {string} pattern
	 */
	addFilter(filter, pattern) {
		this.go({ [filter]: [...new Set([...patternsOf(this.state[filter]), pattern])].join("\n"), zoom: "" });
	}

	/**
	 * @param {"focus" | "ignore" | "hide"} filter
	 * @param {number} fn
	 */
	filterFunction(filter, fn) {
		const label = this.data.meta.labels[fn];

		if (fn >= 0 && !(filter === "hide" && isThread(this.data, fn)))
			this.addFilter(filter, `^${quotePattern(label)}$`);
	}

	render() {
		for (const view of this.views) view.render();
	}

	get kind() {
		return this.data.kinds.find(kind => kind.key === this.state.kind) || this.data.kinds[0];
	}

	/** @param {"range" | "before" | "window"} key */
	span(key) {
		return parseSpan(this.state[key], this.data.steps);
	}

	/**
	 * The part of the time that the strip and the heatmap show.
	 * @returns {Span}
	 */
	get window() {
		return this.span("window") || [0, this.data.steps];
	}

	get shape() {
		const { frames, inlined, focus, ignore, hide } = this.state;

		return this.memo("shape", [frames, inlined, focus, ignore, hide], () => new Shape(this.data, this.state));
	}

	/** By task, whether it is shown. */
	get tasks() {
		const { task } = this.state;
		const isChosen = (/** @type {string[]} */ names) =>
			TASK_LEVELS.some((level, i) => task === `${level}:${names[i]}`);

		return this.memo("tasks", [task], () =>
			Uint8Array.from(this.data.meta.tasks, names => Number(!task || isChosen(names))),
		);
	}

	get selection() {
		const { data, kind, shape, tasks } = this;

		return this.memo("selection", [kind, shape, tasks], () => new Selection(data, kind, shape.target, tasks));
	}

	get showsWaits() {
		return Boolean(this.state.waits) && this.data.meta.waits.length > 0;
	}

	/** Those of the longest waits that pass the filters. */
	get waits() {
		const { data, shape, tasks } = this;
		const [from, to] = this.span("range") || [0, data.steps];

		return this.memo("waits", [shape, tasks, from, to], () =>
			data.meta.waits.filter(wait => {
				const [start, end] = spanOfWait(data, wait);

				return start < to && end > from && tasks[wait.task] && shape.target[wait.node];
			}),
		);
	}

	/** The chosen one of those, or else the longest. */
	get wait() {
		const chosen = this.data.meta.waits[parseInt(this.state.wait, 10)];

		return this.showsWaits ? this.waits.find(wait => wait === chosen) || this.waits[0] : undefined;
	}

	get tally() {
		return this.memo(
			"tally",
			[this.selection, this.state.range, this.state.before],
			() => new Tally(this.data, this.selection, this.span("range") || [0, this.data.steps], this.span("before")),
		);
	}

	get boxes() {
		return this.memo(
			"boxes",
			[this.tally, this.state.invert],
			() => new Boxes(this.tally, this.shape.owner, Boolean(this.state.invert)),
		);
	}

	/**
	 * A thread's name has a row only for the samples that no frame is left of.
	 * @returns {Row[]}
	 */
	get rows() {
		return this.memo("rows", [this.tally], () =>
			this.tally
				.rows(this.shape.byFunction)
				.map(row => (isThread(this.data, row.key) ? { ...row, total: row.self } : row))
				.filter(row => row.total[WEIGHT] || (this.tally.compares && row.total[BEFORE])),
		);
	}

	get overlap() {
		return this.memo("overlap", [this.rows], () => overlapOfTotals(this.tally, this.rows));
	}

	/** The chosen function, or -1. A link that is written by hand may give its name. */
	get selected() {
		const { select } = this.state;
		const { labels } = this.data.meta;

		return /^\d+$/.test(select) && Number(select) < labels.length
			? Number(select)
			: select
				? labels.indexOf(select)
				: -1;
	}

	/** The search as a pattern. What is part of a name, such as "[unknown]", is taken literally. */
	get searchPattern() {
		const { search } = this.state;
		const flag = search === search.toLowerCase() ? "(?i)" : "";
		const literal = compilePattern(flag + quotePattern(search));

		return flag + (this.data.meta.labels.some(label => literal.test(label)) ? quotePattern(search) : search);
	}

	/** By function, whether the search finds it. Null without a search. */
	get search() {
		return this.memo("search", [this.state.search], () => {
			const expression = this.state.search ? compilePattern(this.searchPattern) : null;

			return expression && Uint8Array.from(this.data.meta.labels, label => Number(expression.test(label)));
		});
	}
}
