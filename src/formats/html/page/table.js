// The table of functions.
import { isDark } from "./colors.js";
import { button, byId, make } from "./dom.js";
import { formatCount } from "./format.js";
import { LongTable, functionRow, sortByMeasure } from "./rows.js";

export class FunctionTable {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.table = new LongTable(byId("functions"));
		/** @type {Row[]} */
		this.shown = [];
		this.table.scroller.addEventListener("scroll", () => this.markSelected());
		this.table.scroller.onkeydown = event => {
			if (event.key === "ArrowUp" || event.key === "ArrowDown") {
				event.preventDefault();
				this.move(event.key === "ArrowUp" ? -1 : 1);
			}
		};
	}

	/** A sort is a column's key, after "-" if it is reversed. */
	sortedRows() {
		const { app } = this;
		const { sort } = app.state;
		const key = sort.replace("-", "");
		// Functions are numbered by name.
		const rows = key === "name" ? [...app.rows] : sortByMeasure(app, app.rows, key === "total" ? "total" : "self");

		return sort.startsWith("-") ? rows.reverse() : rows;
	}

	/**
	 * @param {string} key
	 * @param {string} title
	 * @param {string} hint
	 */
	heading(key, title, hint) {
		const { app } = this;
		const { sort } = app.state;
		const cell = make(
			"th",
			button(title, hint, () => app.go({ sort: sort === key ? `-${key}` : key })),
		);

		if (sort.replace("-", "") === key)
			cell.setAttribute("aria-sort", (sort === key) === (key === "name") ? "ascending" : "descending");
		return cell;
	}

	render() {
		const { app } = this;
		const { search } = app;
		const sorted = app.memo("sorted", [app.rows, app.state.sort], () => this.sortedRows());

		app.memo("table", [sorted, search, isDark()], () => {
			const suffix = app.tally.compares ? " change" : "";

			this.shown = search ? sorted.filter(row => search[row.key]) : sorted;
			this.table.show(
				[
					this.heading("self", `Self${suffix}`, "In the function itself"),
					this.heading("total", `Total${suffix}`, "In the function and all that it calls"),
					this.heading("name", formatCount(this.shown.length, "function"), "Sort by name"),
				],
				this.shown.map(row => () => functionRow(app, row)),
			);
		});
		this.markSelected();
	}

	markSelected() {
		const selected = String(this.app.selected);

		for (const row of this.table.body.querySelectorAll("tr"))
			row.classList.toggle("selected", row.dataset.fn === selected);
	}

	/**
	 * Chooses a neighbouring row.
	 * @param {number} by
	 */
	move(by) {
		const place = Math.max(0, this.shown.findIndex(row => row.key === this.app.selected) + by);

		if (place < this.shown.length) {
			this.table.extend(place + 1);
			this.app.go({ select: String(this.shown[place].key) }, this.app.selected >= 0);
			this.table.body.children[place].scrollIntoView({ block: "nearest" });
		}
	}
}
