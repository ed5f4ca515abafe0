// Where the profile comes from, and what it lacks.
import { button, byId, fill, make } from "./dom.js";
import { formatCount, formatDate, formatDuration, formatShare } from "./format.js";

/** @param {Cause[]} causes */
function sumOf(causes) {
	return causes.reduce((sum, cause) => sum + cause.samples, 0);
}

/**
 * @param {string} title
 * @param {Cause[]} causes
 * @param {number} samples
 */
function causeTable(title, causes, samples) {
	return (
		causes.length > 0 &&
		make(
			"section",
			make("h3", title),
			make(
				"table",
				...causes.map(cause =>
					make(
						"tr",
						make("td.number", formatShare(cause.samples / samples)),
						make("td.number.muted", formatCount(cause.samples)),
						make("td", cause.text, Boolean(cause.file) && make("div.muted", cause.file || "")),
					),
				),
			),
		)
	);
}

/**
 * @param {Side} side
 * @param {string} role
 */
function describeSide(side, role) {
	const facts = [
		["Host", side.hosts],
		["Began", formatDate(side)],
		["Length", formatDuration(side.duration)],
		["Recordings", side.recordings > 1 ? formatCount(side.recordings) : ""],
		...side.events.map(event => [event.name, formatCount(event.samples, "sample")]),
		[
			"Lost samples",
			side.lost_samples
				? `${formatCount(side.lost_samples)}; the kernel skipped them, or the recorder fell behind`
				: "none",
		],
		[
			"Lost records",
			side.lost_records
				? `${formatCount(side.lost_records)}; some code was unknown until it was read again. A larger --buffer helps`
				: "none",
		],
		["File", side.cut ? "cut short, so its end is missing" : ""],
	];

	return make(
		"section",
		make("h2", role + side.name),
		make("dl", ...facts.filter(([, text]) => text).flatMap(([name, text]) => [make("dt", name), make("dd", text)])),
		...side.events.flatMap(({ name, truncated, unknown, samples }) => [
			causeTable(`Truncated call chains in ${name}`, truncated, samples),
			causeTable(`Samples of ${name} in code without a name`, unknown, samples),
		]),
	);
}

/**
 * What was merged to keep the page small.
 * @param {Meta} meta
 * @param {number} samples
 */
function mergeNotes(meta, samples) {
	return [
		meta.step > 1 && `To keep this page small, time is in steps of ${formatDuration(meta.step * 1e6)}.`,
		meta.merged_samples > 0 &&
			`To keep this page small, the rarest stacks (${formatShare(meta.merged_samples / samples)} of the samples) have [merged] in place ` +
				"of some callers. Self is exact, but totals and filters miss those callers. Make the page with --time or --focus to see them all.",
	]
		.filter(Boolean)
		.join(" ");
}

/** @param {string} id */
export function openDialog(id) {
	const dialog = /** @type {HTMLDialogElement} */ (byId(id));

	dialog.onclick = event => event.target === dialog && dialog.close();
	if (!dialog.open) dialog.showModal();
}

/** @param {Meta} meta */
export function showAbout(meta) {
	const { sides } = meta;
	const events = sides.flatMap(side => side.events);
	const samples = events.reduce((sum, event) => sum + event.samples, 0);
	const firsts = sides.flatMap(side => side.events.slice(0, 1));
	const lost = sides.reduce((sum, side) => sum + side.lost_records + side.lost_samples, 0);
	const shareOf = (/** @type {"truncated" | "unknown"} */ key) => {
		const percent =
			(100 * sumOf(firsts.flatMap(event => event[key]))) / firsts.reduce((sum, event) => sum + event.samples, 0);

		return (
			percent > 0 && { text: `${percent < 0.1 ? "<0.1" : percent.toFixed(1)}% ${key}`, isSerious: percent >= 5 }
		);
	};
	const flaws = [
		lost > 0 && {
			text: `${formatCount(lost)} lost`,
			isSerious: lost >= samples / 100 || sides.some(side => side.lost_records),
		},
		sides.some(side => side.cut) && { text: "cut short", isSerious: true },
		shareOf("truncated"),
		shareOf("unknown"),
	].flatMap(flaw => (flaw ? [make(flaw.isSerious ? "span.flaw.serious" : "span.flaw", flaw.text)] : []));

	byId("title").textContent = meta.title || sides.map(side => side.name).join(" → ");
	document.title = `${byId("title").textContent} · synthtrace`;
	byId("origin").textContent = sides
		.map(side => [side.hosts, formatDate(side), formatDuration(side.duration)].filter(Boolean).join(" · "))
		.join("  →  ");
	fill(
		byId("flaws"),
		button(make("span", ...flaws, "Details"), "About this recording (a)", () => openDialog("about")),
	);
	byId("notice").textContent = mergeNotes(meta, samples);
	fill(
		byId("facts"),
		...sides.map((side, i) => describeSide(side, sides.length > 1 ? ["Before: ", "After: "][i] : "")),
		make(
			"p.muted",
			`Made by synthtrace ${meta.version}. ${meta.has_source ? "It holds source text." : "It holds names and paths, but no source text."}`,
		),
	);
}
