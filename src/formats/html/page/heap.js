// Live bytes. What is live at a step is what ends later, less what is allocated later.
import { firstEntry } from "./data.js";

/**
 * As with `--time`: what is live at the end of the span, and what processes had as they ended in it.
 * The values of allocations are negative.
 * @type {import("./tally.js").Adder}
 */
export function addLiveBlocks({ samples, meta }, nodes, [from, to], values, byStack) {
	const { stack, count, event, step } = samples;
	const live = meta.events.findIndex(one => one.name === "heap-live");
	let sum = 0;

	for (let i = firstEntry(samples, from); i < step.length; i++) {
		if (nodes[stack[i]] && (step[i] >= to || event[i] === live)) {
			byStack[stack[i]] += values[i];
			sum += Math.sign(values[i]) * count[i];
		}
	}
	return sum;
}

/**
 * Gives each bin the most that was live in it.
 * @param {App} app
 * @param {Span} window
 * @param {number} size
 * @param {(entry: number) => Float64Array} binsOf
 */
export function fillLevels({ data: { samples }, selection: { levels } }, [from, to], size, binsOf) {
	/** @type {Map<Float64Array, {level: number, step: number}>} The level holds before that step. */
	const tracks = new Map();
	const fill = (/** @type {Float64Array} */ bins, /** @type {number} */ start) => {
		const track = tracks.get(bins) || { level: 0, step: start };
		const end = Math.min(to, track.step);

		for (let bin = Math.floor((start - from) / size); start < end && from + bin * size < end; bin++)
			bins[bin] = Math.max(bins[bin], track.level);
		tracks.set(bins, track);
		track.step = start;
		return track;
	};

	for (let i = levels.length - 1; i >= 0 && samples.step[i] >= from; i--)
		if (levels[i]) fill(binsOf(i), samples.step[i]).level += levels[i];
	for (const bins of tracks.keys()) fill(bins, from);
}
