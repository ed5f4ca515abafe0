// The cells that the tables of functions, calls and lines have in common.
import { categoryColor } from "./colors.js";
import { categoryOf, fileOf, isThread } from "./data.js";
import { changeClass, describeAmount, showFunctionMenu } from "./describe.js";
import { make } from "./dom.js";
import { baseName, formatChange, formatShare, formatWeight, splitPackage } from "./format.js";
import { measureChange } from "./noise.js";
import { BEFORE, WEIGHT } from "./tally.js";

/**
 * @param {App} app
 * @param {Row} row
 * @param {"self" | "total"} measure
 */
function changeOf(app, row, measure) {
	return measureChange(app.tally, row[measure], measure === "self" ? 1 : app.overlap);
}

/**
 * The largest first. In a comparison, that is the largest change beyond noise.
 * @param {App} app
 * @param {Row[]} rows
 * @param {"self" | "total"} measure
 */
export function sortByMeasure(app, rows, measure) {
	const rank = (/** @type {Row} */ row, /** @type {"self" | "total"} */ by) => {
		if (!app.tally.compares) return row[by][WEIGHT];
		const { size, significant } = changeOf(app, row, by);

		return Number(significant) + Math.abs(size) + size * 1e-9;
	};

	return rows
		.map(row => ({ row, first: rank(row, measure), second: rank(row, measure === "self" ? "total" : "self") }))
		.sort((a, b) => b.first - a.first || b.second - a.second || a.row.key - b.row.key)
		.map(({ row }) => row);
}

/**
 * One cell with a share over its bar, and one with the amount.
 * @param {App} app
 * @param {Row?} row
 * @param {"self" | "total"} measure
 */
export function measureCells(app, row, measure) {
	const { tally, kind } = app;

	if (!row || !(row[measure][WEIGHT] || (tally.compares && row[measure][BEFORE])))
		return [make("td.share"), make("td.amount")];
	if (tally.compares) {
		const change = changeOf(app, row, measure);
		const amount = make(
			"td.amount",
			[change.before, change.after].map(share => (100 * share).toFixed(share < 1 ? 1 : 0)).join(" → "),
		);

		amount.title = `Percent of the whole before: ${describeAmount(app, row[measure])}`;
		return [make(`td.share.${changeClass(change)}`, formatChange(change)), amount];
	}
	const share = make("td.share", formatShare(tally.share(row[measure])));

	share.style.setProperty("--share", formatShare(tally.share(row[measure])));
	return [share, make("td.amount", formatWeight(row[measure][WEIGHT], kind.unit))];
}

/**
 * A row that chooses its function when it is clicked.
 * @param {App} app
 * @param {Row} row
 */
export function functionRow(app, row) {
	const { data } = app;
	const fn = row.key;
	const category = categoryOf(data, fn);
	const label = isThread(data, fn) ? `[thread ${data.meta.labels[fn]}]` : data.meta.labels[fn];
	const dot = make("i.dot");
	const file = fileOf(data, fn);
	const origin = !file || file === "[kernel.kallsyms]" ? category.title : baseName(file);
	const [prefix, name] = splitPackage(label);
	const element = make(
		"tr.function",
		...measureCells(app, row, "self"),
		...measureCells(app, row, "total"),
		make(
			"td.symbol",
			dot,
			make("span.label", name),
			make("span.file", prefix || (isThread(data, fn) || label.includes(origin) ? "" : origin)),
		),
	);

	dot.style.background = categoryColor(category);
	element.title = [label, file || category.title].join("\n");
	element.dataset.fn = String(fn);
	element.onclick = () => app.go({ select: String(fn) });
	element.oncontextmenu = event => showFunctionMenu(app, fn, event);
	return element;
}

const TABLE_ROW_HEIGHT = 18;
/** Enough to fill any window on this screen, so that there is something to scroll. */
const ROWS_AT_ONCE = Math.ceil(Math.max(screen.height, innerHeight) / TABLE_ROW_HEIGHT);

/** A table whose further rows are made as scrolling comes near them. */
export class LongTable {
	/** @param {HTMLElement} scroller */
	constructor(scroller) {
		this.scroller = scroller;
		this.head = make("tr");
		this.body = make("tbody");
		/** @type {(() => HTMLElement)[]} */
		this.makers = [];
		scroller.append(
			make(
				"table",
				make("colgroup", ...["share", "amount", "share", "amount", ""].map(name => make(`col.${name}`))),
				make("thead", this.head),
				this.body,
			),
		);
		this.hasScrolled = false;
		scroller.addEventListener("scroll", () => {
			this.hasScrolled = true;
			if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight)
				this.extend(this.body.children.length + ROWS_AT_ONCE);
		});
	}

	/** @param {number} count */
	extend(count) {
		this.body.append(...this.makers.slice(this.body.children.length, count).map(maker => maker()));
	}

	/**
	 * @param {HTMLElement[]} headings of self, total and the name
	 * @param {(() => HTMLElement)[]} makers
	 */
	show(headings, makers) {
		headings.slice(0, 2).forEach(heading => heading.setAttribute("colspan", "2"));
		this.head.replaceChildren(...headings);
		this.makers = makers;
		// Setting the position lays the page out, which is slow.
		if (this.hasScrolled) this.scroller.scrollTop = 0;
		this.hasScrolled = false;
		this.body.replaceChildren();
		this.extend(ROWS_AT_ONCE);
	}
}
