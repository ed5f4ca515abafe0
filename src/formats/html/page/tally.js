// Adds up the samples that pass the filters. The tree is in depth-first order, so with a running sum
// over its nodes, the total of any call is one subtraction.
import { firstEntry, periodSteps } from "./data.js";
import { sideAt } from "./format.js";
import { addLiveBlocks } from "./heap.js";

/** The channels of a Tally. It always has the first, and the others only where they are needed. */
export const WEIGHT = 0;
export const BEFORE = 1;
export const WAITING = 2;
export const SQUARES = 3;
export const SQUARES_BEFORE = 4;

/** @type {Float64Array[]} Only the latest Tally is in use, so each takes over the memory of the one before. */
const CHANNEL_MEMORY = [];

/** Which samples count, apart from their times. */
export class Selection {
	/**
	 * @param {Data} data
	 * @param {Kind} kind
	 * @param {Int32Array} target
	 * @param {Uint8Array} tasks
	 */
	constructor(data, kind, target, tasks) {
		const { stack, node, event, task, period, count, stacks } = data.samples;
		const events = Uint8Array.from(data.meta.events, (_, i) => Number(kind.events.includes(i)));
		const weights = new Float64Array(node.length);
		const { signs } = kind;
		const levels = new Float64Array(signs ? node.length : 0);
		const nodes = new Int32Array(stacks);

		for (let i = 0; i < node.length; i++) {
			if ((signs || events)[event[i]] && target[node[i]]) {
				weights[i] = events[event[i]] * (kind.byPeriod ? period[i] : count[i]);
				if (signs) levels[i] = signs[event[i]] * period[i];
				nodes[stack[i]] = tasks[task[i]] ? target[node[i]] : 0;
			}
		}
		this.kind = kind;
		/** By entry, also for the tasks that are not chosen, which the strip of time still shows. */
		this.weights = weights;
		/** For live bytes, likewise: how many more there were before the entry than after it. */
		this.levels = levels;
		/** By stack: the node that gets its samples, or 0. */
		this.nodes = nodes;
	}
}

/**
 * @param {Meta} meta
 * @param {Span} span
 */
function extentOf(meta, [from, to]) {
	const side = sideAt(meta, from);

	return side.extent ? (side.extent * (to - from)) / (side.to - side.from) : ((to - from) * meta.step) / 1000;
}

/**
 * How much of a wait lies in a range, from 0 to 1. The wait ends within its step, and not before its side begins.
 * @param {Data} data
 * @param {number} entry
 * @param {number} earliest
 * @param {number} from
 * @param {number} to
 */
function partOfWait(data, entry, earliest, from, to) {
	const end = data.samples.step[entry] + 0.5;
	const start = Math.max(earliest, end - Math.max(periodSteps(data, entry), 1e-3));

	return Math.max(0, Math.min(end, to) - Math.max(start, from)) / (end - start);
}

/**
 * Adds the values of the entries in a span to their stacks, if those have nodes. Returns the number of samples.
 * @typedef {(data: Data, nodes: Int32Array, span: Span, values: Float64Array, byStack: Float64Array) => number} Adder
 */

/** @type {Adder} */
function addSamples({ samples }, nodes, [from, to], values, byStack) {
	const { stack, count } = samples;
	let sum = 0;

	for (let i = firstEntry(samples, from), end = firstEntry(samples, to); i < end; i++) {
		if (nodes[stack[i]]) {
			byStack[stack[i]] += values[i];
			sum += count[i];
		}
	}
	return sum;
}

/**
 * A wait counts with the part of it that lies in the span, as in `report --time`.
 * @type {Adder}
 */
function addWithWaits(data, nodes, [from, to], values, byStack) {
	const { samples, meta } = data;
	const { stack, count, event, step } = samples;
	const side = sideAt(meta, from);
	let sum = 0;

	for (let i = firstEntry(samples, from), end = firstEntry(samples, side.to); i < end; i++) {
		const part = meta.events[event[i]].is_wait ? partOfWait(data, i, side.from, from, to) : Number(step[i] < to);

		if (part && nodes[stack[i]]) {
			byStack[stack[i]] += Math.round(values[i] * part);
			sum += count[i];
		}
	}
	return sum;
}

export class Tally {
	/**
	 * @param {Data} data
	 * @param {Selection} selection
	 * @param {Span} range
	 * @param {Span?} before
	 */
	constructor(data, selection, range, before) {
		const { count, event } = data.samples;
		const { kind } = selection;
		const weights = kind.signs ? selection.levels : selection.weights;

		this.data = data;
		this.selection = selection;
		/** @type {(Float64Array | undefined)[]} */
		this.channels = [];
		/** The numbers of samples, as WEIGHT and BEFORE. */
		this.samples = [this.addChannel(WEIGHT, range, weights), before ? this.addChannel(BEFORE, before, weights) : 0];
		this.compares = Boolean(before);
		if (before && kind.byPeriod) {
			const squares = weights.map((weight, i) => (weight * Math.abs(weight)) / count[i]);

			this.addChannel(SQUARES, range, squares);
			this.addChannel(SQUARES_BEFORE, before, squares);
		} else if (!before && kind.key === "wall") {
			this.addChannel(
				WAITING,
				range,
				weights.map((weight, i) => (data.meta.events[event[i]].is_wait ? weight : 0)),
			);
		}
		this.whole = this.sum([0], true);
		/** The runs or seconds that each range stands for. */
		this.extents = before ? [range, before].map(span => extentOf(data.meta, span)) : [1];
		const reference =
			(before && this.whole[BEFORE] / this.extents[BEFORE]) || this.whole[WEIGHT] / this.extents[WEIGHT];

		/** What a weight is multiplied by to give a share. */
		this.scales = this.extents.map(extent => reference && 1 / extent / reference);
	}

	/**
	 * Returns the number of samples.
	 * @param {number} channel
	 * @param {Span} span
	 * @param {Float64Array} values
	 */
	addChannel(channel, span, values) {
		const { data, selection } = this;
		const { nodes } = selection;
		// Few stacks have most samples, so this is much quicker than going straight to the nodes.
		const byStack = new Float64Array(nodes.length);
		const add = selection.kind.events.some(event => data.meta.events[event].is_wait) ? addWithWaits : addSamples;
		const count = (selection.kind.signs ? addLiveBlocks : add)(data, nodes, span, values, byStack);
		const running = (CHANNEL_MEMORY[channel] =
			CHANNEL_MEMORY[channel] || new Float64Array(data.tree.fn.length + 1)).fill(0);

		for (let i = 0; i < byStack.length; i++) running[nodes[i] + 1] += byStack[i];
		// A block from a library that was unloaded ends at another node than it began at.
		for (let node = 0, sum = 0; node < running.length; node++) running[node] = sum += Math.max(0, running[node]);
		this.channels[channel] = running;
		return count;
	}

	/**
	 * @param {ArrayLike<number>} nodes
	 * @param {boolean} withCallees
	 * @returns {Sums}
	 */
	sum(nodes, withCallees) {
		const { end } = this.data.tree;

		return Array.from(this.channels, running => {
			let sum = 0;

			for (let i = 0; running && i < nodes.length; i++)
				sum += running[withCallees ? end[nodes[i]] : nodes[i] + 1] - running[nodes[i]];
			return sum;
		});
	}

	/** The running sums of the one or two ranges. */
	ranges() {
		const after = /** @type {Float64Array} */ (this.channels[WEIGHT]);

		return [after, this.channels[BEFORE] || after];
	}

	/**
	 * A sample counts once towards a row's total, even in a recursion.
	 * @param {Grouping} grouping
	 * @returns {Row[]}
	 */
	rows({ nodes, keys, size }) {
		const { end } = this.data.tree;
		const columns = Array.from(this.channels, running => {
			const self = new Float64Array(size);
			const total = new Float64Array(size);
			const covered = new Int32Array(size);

			for (let i = 0; running && i < nodes.length; i++) {
				const node = nodes[i];
				const key = keys[i];

				self[key] += running[node + 1] - running[node];
				if (node >= covered[key]) {
					covered[key] = end[node];
					total[key] += running[end[node]] - running[node];
				}
			}
			return { self, total };
		});
		const rows = [];

		for (let key = 0; key < size; key++)
			if (columns[WEIGHT].total[key] || (this.compares && columns[BEFORE].total[key]))
				rows.push({ key, self: columns.map(c => c.self[key]), total: columns.map(c => c.total[key]) });
		return rows;
	}

	/**
	 * The samples with one of these functions in their stacks.
	 * @param {Grouping} all
	 * @param {Uint8Array} functions
	 */
	sumMatches({ nodes, keys }, functions) {
		const { end } = this.data.tree;
		const outermost = [];

		for (let i = 0, covered = 0; i < nodes.length; i++) {
			if (functions[keys[i]] && nodes[i] >= covered) {
				outermost.push(nodes[i]);
				covered = end[nodes[i]];
			}
		}
		return this.sum(outermost, true);
	}

	/**
	 * Of the whole. In a comparison it is of the whole before, so a part changes only if its own time does.
	 * @param {Sums} sums
	 * @param {number} [channel]
	 */
	share(sums, channel = WEIGHT) {
		return sums[channel] * this.scales[channel];
	}

	/**
	 * How wide its box is. In a comparison, code that has vanished keeps half its width.
	 * @param {Sums} sums
	 */
	width(sums) {
		return this.compares ? (this.share(sums) + this.share(sums, BEFORE)) / 2 : this.share(sums);
	}
}
