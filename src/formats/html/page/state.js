// The state lives in the URL's fragment, so that Back works and a link shows what its sender saw.
import { categoryOf } from "./data.js";

/** With more, as in a build, the strip begins with a row for each name. */
const MANY_PROCESSES = 100;

/**
 * Whether most samples of the first kind have a frame of a language's own.
 * @param {Data} data
 */
function isMostlyScript(data) {
	const { tree, samples } = data;
	const isScript = Uint8Array.from(data.meta.labels, (_, fn) => {
		const { frames, hue } = categoryOf(data, fn);

		return Number(hue >= 0 && frames.includes("script"));
	});
	const within = new Uint8Array(tree.fn.length);
	let balance = 0;

	if (!isScript.includes(1)) return false;
	for (let node = 1; node < within.length; node++) within[node] = within[tree.parent[node]] | isScript[tree.fn[node]];
	for (let i = 0; i < samples.node.length; i++)
		if (samples.event[i] === 0) balance += within[samples.node[i]] ? samples.count[i] : -samples.count[i];
	return balance > 0;
}

/**
 * How the page opens.
 * @param {Data} data
 * @returns {State}
 */
export function defaultState(data) {
	const { meta, kinds } = data;
	const processes = new Set(meta.tasks.map(([process]) => process.replace(/^.* (\(\d+\))$/, "$1"))).size;
	const [before, after] = meta.sides.map(side => formatSpan([side.from, side.to]));

	return {
		kind: (kinds.find(kind => meta.opens_wall && kind.key === "wall") || kinds[0]).key,
		frames: isMostlyScript(data) ? "script" : "all",
		inlined: "1",
		invert: meta.opens_inverted ? "1" : "",
		focus: "",
		ignore: "",
		hide: "",
		range: after || "",
		before: after ? before : "",
		window: "",
		rows: processes > MANY_PROCESSES ? "name" : processes > 1 ? "process" : "thread",
		task: "",
		zoom: "",
		search: "",
		select: "",
		waits: "",
		wait: "",
		tab: "callers",
		sort: "self",
	};
}

/** @param {State} state */
function keysOf(state) {
	return /** @type {(keyof State)[]} */ (Object.keys(state));
}

/**
 * @param {State} defaults
 * @returns {State}
 */
export function readState(defaults) {
	const given = new URLSearchParams(location.hash.slice(1));
	const state = { ...defaults };

	for (const key of keysOf(state)) if (given.has(key)) state[key] = given.get(key) || "";
	return state;
}

/**
 * @param {State} state
 * @param {State} defaults
 * @param {boolean} replace the present entry of the history
 */
export function writeState(state, defaults, replace) {
	const changed = keysOf(state)
		.filter(key => state[key] !== defaults[key])
		.map(key => [key, state[key]]);
	const fragment = new URLSearchParams(changed).toString();

	if (fragment !== location.hash.slice(1)) history[replace ? "replaceState" : "pushState"](null, "", `#${fragment}`);
}

/** @param {Span} span */
export function formatSpan(span) {
	return span.join("-");
}

/**
 * @param {string} text
 * @param {number} steps
 * @returns {Span?}
 */
export function parseSpan(text, steps) {
	const [from, to] = text.split("-").map(Number);

	return Number.isInteger(from) && Number.isInteger(to) && from < Math.min(to, steps)
		? [from, Math.min(to, steps)]
		: null;
}

/** @param {string} list */
export function patternsOf(list) {
	return list.split("\n").filter(Boolean);
}

/** @param {string} text */
export function quotePattern(text) {
	return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * The name that a pattern stands for, or else the pattern.
 * @param {string} pattern
 */
export function describePattern(pattern) {
	const name = pattern.slice(1, -1).replace(/\\(.)/g, "$1");

	return `^${quotePattern(name)}$` === pattern ? name : pattern.replace(/^\(\?i\)/, "");
}

/**
 * "(?i)" at the start ignores case. What is no regular expression stands for itself.
 * @param {string} pattern
 */
export function compilePattern(pattern) {
	const text = pattern.replace(/^\(\?i\)/, "");
	const flags = text === pattern ? "" : "i";

	try {
		return new RegExp(text, flags);
	} catch (error) {
		return new RegExp(quotePattern(text), flags);
	}
}
