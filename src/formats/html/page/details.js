// The pane of the chosen function: its callers, its callees and its lines.
import { isDark } from "./colors.js";
import { describeOrigin, describeSums, filterButtons } from "./describe.js";
import { button, byId, fill, make, refill } from "./dom.js";
import { baseName } from "./format.js";
import { LongTable, functionRow, measureCells, sortByMeasure } from "./rows.js";

/** The lines of source around a sampled one. page_sources.c embeds as many. */
const CONTEXT_LINES = 3;

export class Details {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.table = new LongTable(byId("calls"));
	}

	/** @param {string} text */
	remark(text) {
		const cell = make("td.remark", text);

		cell.setAttribute("colspan", "5");
		return make("tr", cell);
	}

	/**
	 * @param {Source} source
	 * @param {Map<number, Row>} rows by line
	 */
	sourceRows(source, rows) {
		const text = new Map(source.text);
		const numbers = new Set(rows.keys());

		for (const line of rows.keys())
			for (let near = line - CONTEXT_LINES; near <= line + CONTEXT_LINES; near++)
				if (text.has(near)) numbers.add(near);
		return [
			() => this.remark(source.path + (source.problem ? ` ${source.problem}` : "")),
			...[...numbers]
				.sort((a, b) => a - b)
				.map(
					(line, i, all) => () =>
						make(
							`tr.line.${text.size && i && all[i - 1] < line - 1 ? "after-gap" : ""}`,
							...measureCells(this.app, rows.get(line) || null, "self"),
							...measureCells(this.app, rows.get(line) || null, "total"),
							text.has(line)
								? make("td.code", make("span.muted", String(line).padStart(4)), ` ${text.get(line)}`)
								: make("td.symbol", `${baseName(source.path)}:${line}`),
						),
				),
		];
	}

	/** @param {Row[]} rows by frame */
	lineRows(rows) {
		const { frames, meta } = this.app.data;
		/** @type {Map<number, Map<number, Row>>} */
		const bySource = new Map();
		const lineless = rows.filter(row => !frames.line[row.key]);

		for (const row of rows.filter(other => frames.line[other.key]))
			bySource.set(
				frames.source[row.key],
				(bySource.get(frames.source[row.key]) || new Map()).set(frames.line[row.key], row),
			);
		if (!bySource.size)
			return [
				() => this.remark("This code has no line numbers. Native code gets them from its debug information."),
			];
		return [
			...[...bySource].flatMap(([source, lines]) => this.sourceRows(meta.sources[source], lines)),
			...lineless.map(
				row => () =>
					make(
						"tr",
						...measureCells(this.app, row, "self"),
						...measureCells(this.app, row, "total"),
						make("td.muted", "no line"),
					),
			),
			...(meta.has_source || this.app.isDiff
				? []
				: [() => this.remark("To see the text of these lines, make the page with --source.")]),
		];
	}

	render() {
		const { app } = this;
		const fn = app.selected;

		byId("details").hidden = fn < 0;
		if (fn >= 0) app.memo("details", [fn, app.tally, app.state.tab, isDark()], () => this.show(fn));
	}

	/** @param {number} fn */
	show(fn) {
		const { app } = this;
		const { data, tally } = app;
		const around = app.memo("around", [app.shape, fn], () => app.shape.around(fn));
		const [callers, callees, lines] = [around.callers, around.callees, around.lines].map(grouping =>
			tally.rows(grouping),
		);
		const row = app.rows.find(other => other.key === fn);
		const tabs = { callers, callees, lines: lines.filter(line => data.frames.line[line.key]) };
		const tab = app.state.tab === "callees" || app.state.tab === "lines" ? app.state.tab : "callers";
		const calls =
			tab === "lines" ? [] : sortByMeasure(app, tabs[tab], "total").map(call => () => functionRow(app, call));

		fill(
			byId("chosen"),
			make(
				"div.spread",
				make("div.name", data.meta.labels[fn]),
				button("×", "Close (Esc)", () => app.go({ select: "" })),
			),
			...describeOrigin(data, fn, false),
			row
				? make(
						"div.spread.wrap",
						describeSums(app, "self", row.self, 1),
						describeSums(app, "total", row.total, tally.compares ? app.overlap : 1),
					)
				: make("div.muted", "The filters leave no sample of it."),
		);
		refill(
			byId("tabs"),
			make(
				"div.segments",
				...Object.entries(tabs).map(([key, rows]) =>
					button(
						make("span", key[0].toUpperCase() + key.slice(1), make("span.count", String(rows.length))),
						"",
						() => app.go({ tab: key }, true),
						key === tab,
					),
				),
			),
			make("div.actions", ...filterButtons(app, fn)),
		);
		byId("calls").classList.toggle("with-source", tab === "lines" && data.meta.has_source);
		this.table.show(
			[
				make("th", "Self"),
				make("th", "Total"),
				make("th", { callers: "Called from", callees: "Calls", lines: "Line" }[tab]),
			],
			tab === "lines"
				? this.lineRows(lines)
				: calls.length
					? calls
					: [() => this.remark(`It has no ${tab} here.`)],
		);
	}
}
