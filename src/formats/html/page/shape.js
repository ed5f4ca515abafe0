// What the filters on frames make of the tree: which nodes show, and whose samples count.
import { categoryOf, isThread } from "./data.js";
import { compilePattern, patternsOf } from "./state.js";

/**
 * By frame, whether one of the patterns matches its name or its file, as in `synthtrace report`.
 * @param {Data} data
 * @param {string[]} patterns
 */
function matchFrames({ meta, functions, frames }, patterns) {
	const expressions = patterns.map(compilePattern);
	const matches = (/** @type {string?} */ text) => expressions.some(expression => text && expression.test(text));
	const files = meta.files.map(matches);
	const sources = meta.sources.map(source => matches(source.path));
	const named = meta.labels.map(
		(label, fn) => matches(label) || matches(meta.names[fn]) || files[functions.file[fn]],
	);

	return Uint8Array.from(frames.fn, (fn, frame) => Number(named[fn] || sources[frames.source[frame]]));
}

export class Shape {
	/**
	 * @param {Data} data
	 * @param {State} state
	 */
	constructor(data, state) {
		const { tree, frames } = data;
		const hidden = matchFrames(data, patternsOf(state.hide));
		const shows = Uint8Array.from(frames.fn, (fn, frame) =>
			Number(
				isThread(data, fn) ||
					(!hidden[frame] &&
						categoryOf(data, fn).frames.includes(state.frames) &&
						(Boolean(state.inlined) || !frames.inlined[frame])),
			),
		);
		const owner = new Int32Array(tree.fn.length);
		const shown = new Int32Array(owner.length);
		const keys = new Int32Array(owner.length);
		let count = 0;

		for (let node = 1; node < owner.length; node++) {
			if (shows[tree.frame[node]]) {
				keys[count] = tree.fn[node];
				shown[count++] = owner[node] = node;
			} else {
				owner[node] = owner[tree.parent[node]];
			}
		}
		this.data = data;
		/** By node: itself if it shows, and otherwise the nearest caller that does. */
		this.owner = owner;
		/** @type {Grouping} */
		this.byFunction = { nodes: shown.subarray(0, count), keys, size: data.meta.labels.length };
		/** By node: the one that gets its samples, or 0 if they are filtered out. */
		this.target = owner.slice();
		this.skipTruncated();
		for (const pattern of patternsOf(state.focus)) this.dropStacks([pattern], 0, state);
		if (state.ignore) this.dropStacks(patternsOf(state.ignore), 1, state);
	}

	/** A stack of which only [truncated] is left counts as its thread's own. */
	skipTruncated() {
		const { tree, meta } = this.data;
		const { target } = this;
		const truncated = meta.labels.findIndex((_, fn) => categoryOf(this.data, fn).key === "truncated");

		for (let node = 1; truncated >= 0 && node < target.length; node++)
			if (tree.fn[target[node]] === truncated) target[node] = tree.parent[target[node]];
	}

	/**
	 * Hidden frames match too, as in pprof.
	 * @param {string[]} patterns
	 * @param {number} matching 1 to drop the stacks that match, and 0 for the others
	 * @param {State} state
	 */
	dropStacks(patterns, matching, state) {
		const { tree, frames } = this.data;
		const { target } = this;
		const within = new Uint8Array(target.length);
		const matches = matchFrames(this.data, patterns).map((match, frame) =>
			state.inlined || !frames.inlined[frame] ? match : 0,
		);

		for (let node = 1; node < target.length; node++) {
			within[node] = within[tree.parent[node]] | matches[tree.frame[node]];
			if (within[node] === matching) target[node] = 0;
		}
	}

	/**
	 * The calls to a function by caller and by frame, and those from it by callee.
	 * @param {number} wanted
	 */
	around(wanted) {
		const { tree, frames } = this.data;
		const { nodes, size } = this.byFunction;
		const { owner } = this;
		const [calls, callers, places, inner, callees] = /** @type {number[][]} */ ([[], [], [], [], []]);
		/** @type {Map<string, number>} The first frame with each line. */
		const firsts = new Map();
		const placeOf = frames.fn.map((fn, frame) => {
			const line = fn === wanted ? `${frames.source[frame]}:${frames.line[frame]}` : "";

			if (!firsts.has(line)) firsts.set(line, frame);
			return firsts.get(line) || 0;
		});

		for (let i = 0; i < nodes.length; i++) {
			const node = nodes[i];
			const caller = tree.fn[owner[tree.parent[node]]];

			if (tree.fn[node] === wanted && caller >= 0) {
				calls.push(node);
				callers.push(caller);
				places.push(placeOf[tree.frame[node]]);
			}
			if (caller === wanted) {
				inner.push(node);
				callees.push(tree.fn[node]);
			}
		}
		return {
			callers: { nodes: calls, keys: callers, size },
			callees: { nodes: inner, keys: callees, size },
			lines: { nodes: calls, keys: places, size: frames.fn.length },
		};
	}
}
