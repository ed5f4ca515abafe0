// Numbers and times as text.

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun = "") {
	return GROUPED.format(count) + (noun && ` ${noun}${count === 1 ? "" : "s"}`);
}

/** @param {number} share from 0 to 1 */
export function formatShare(share) {
	return `${(100 * share).toFixed(2)}%`;
}

/**
 * In percent of the whole before.
 * @param {Change} change
 */
export function formatChange({ size, significant }) {
	const digits = Math.abs(100 * size).toFixed(Math.abs(size) < 1 ? 2 : 0);

	return `${size < 0 ? "−" : "+"}${digits}${significant ? "" : "~"}`;
}

/**
 * @param {number} value
 * @param {[number, string][]} units in rising order
 */
function formatScaled(value, units) {
	const [size, name] = units.filter(([least], i) => !i || value >= least).pop() || units[0];
	const scaled = value / size;

	return `${scaled.toFixed(size === 1 || scaled >= 100 ? 0 : scaled >= 10 ? 1 : 2)} ${name}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
	return nanoseconds
		? formatScaled(nanoseconds, [
				[1, "ns"],
				[1e3, "µs"],
				[1e6, "ms"],
				[1e9, "s"],
				[6e10, "min"],
				[3.6e12, "h"],
			])
		: "0";
}

/**
 * @param {number} weight
 * @param {string} unit
 * @param {boolean} [withNoun]
 */
export function formatWeight(weight, unit, withNoun = false) {
	if (unit === "nanoseconds") return formatDuration(weight);
	if (unit === "bytes")
		return formatScaled(weight, [
			[1, "B"],
			[2 ** 10, "KiB"],
			[2 ** 20, "MiB"],
			[2 ** 30, "GiB"],
			[2 ** 40, "TiB"],
		]);
	return formatCount(weight, withNoun ? (unit === "samples" ? "sample" : "event") : "");
}

/**
 * A name's package, as Java and Go have them, and the rest of it.
 * @param {string} label
 */
export function splitPackage(label) {
	const [prefix] = /^([a-z]\w*\.){2,}(?=[A-Z][\w$]*[.$])|^([\w.-]+\/)+(?=[\w-]+\.)/.exec(label) || [""];

	return [prefix.slice(0, -1), label.slice(prefix.length)];
}

/**
 * For a narrow box: without packages and the arguments of templates.
 * @param {string} label
 */
export function shortenLabel(label) {
	let text = splitPackage(label)[1].replace(/\b([a-z]\w*\.){2,}(?=[A-Z])/g, "");

	for (let longer = ""; longer !== text; text = text.replace(/(\w)<[^<>]*>/g, "$1‹…›")) longer = text;
	return text;
}

/** @param {string} path */
export function baseName(path) {
	return path.slice(path.lastIndexOf("/", path.length - 2) + 1).replace(/^\//, "") || path;
}

/**
 * @param {Meta} meta
 * @param {number} step
 */
export function sideAt(meta, step) {
	return meta.sides.find(side => step < side.to) || meta.sides[meta.sides.length - 1];
}

/**
 * The time since the start of the recording.
 * @param {Meta} meta
 * @param {number} step
 * @param {Side} side
 */
export function formatOffset(meta, step, side = sideAt(meta, step)) {
	const milliseconds = Math.max(0, step - side.from) * meta.step;
	const minutes = Math.floor(milliseconds / 60000);
	const seconds = String((milliseconds % 60000) / 1000).replace(/^\d\b/, minutes ? "0$&" : "$&");

	if (minutes >= 60) return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${seconds}`;
	return minutes ? `${minutes}:${seconds}` : `${seconds} s`;
}

/**
 * @param {Meta} meta
 * @param {Span} span
 */
export function describeSpan(meta, [from, to]) {
	return `${formatOffset(meta, from)} to ${formatOffset(meta, to, sideAt(meta, from))}`;
}

/**
 * In the reader's zone.
 * @param {Side} side
 */
export function formatDate(side) {
	const date = new Date(side.origin);
	const east = -date.getTimezoneOffset();
	const local = new Date(side.origin + east * 60000).toISOString().slice(0, 19).replace("T", " ");
	const offset = new Date(Math.abs(east) * 60000).toISOString().slice(11, 16).replace(":", "");

	return side.dated ? `${local} ${east < 0 ? "-" : "+"}${offset}` : "";
}

/**
 * The value of --time that picks the same samples.
 * @param {Meta} meta
 * @param {Span} span
 */
export function timeOption(meta, span) {
	const side = sideAt(meta, span[0]);
	const [from, to] = span.map(step => side.origin + (step - side.from) * meta.step);

	return side.dated
		? `${new Date(from).toISOString()},${new Date(to).toISOString()}`
		: `${(from / 1000).toFixed(3)}000000,${((to - 1) / 1000).toFixed(3)}999999`;
}
