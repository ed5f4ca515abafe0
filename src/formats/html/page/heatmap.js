// The heatmap: a column for each second, in which time runs upwards. What repeats every second makes a
// line, and a short spike a dark dash.
import { heatColor, themeColor } from "./colors.js";
import { Surface, hideTip, make, showTip } from "./dom.js";
import { describeSpan, formatDuration, formatOffset, formatWeight } from "./format.js";
import { fillBins, markedRanges, tickDistance, ticks, watchDrags } from "./ranges.js";

const HEAT_LEFT = 46;
const HEAT_TOP = 16;
const HEAT_BOTTOM = 4;
const CELL_MILLISECONDS = 20;
const CELLS_MAX = 5e6;
const NARROWEST_COLUMN = 3;
const WIDEST_COLUMN = 100;

export class Heatmap {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.surface = new Surface("heatmap", () => this.render());
		watchDrags(app, this.surface.canvas, this);
	}

	/** Where seconds have to share a column, each cell shows the busiest of them, so that no spike is lost. */
	get grid() {
		const { app } = this;
		const { step } = app.data.meta;
		const [from, to] = app.window;
		const room = Math.max(NARROWEST_COLUMN, this.surface.width - HEAT_LEFT - 8);

		return app.memo("heatmap", [app.selection, from, to, room], () => {
			// Over more than a day, a column stands for longer than a second.
			const size = Math.ceil(Math.max(CELL_MILLISECONDS / step, (to - from) / CELLS_MAX));
			const rows = size * step <= 200 && 1000 % (size * step) === 0 ? 1000 / (size * step) : 50;
			const start = from - (from % (size * rows));
			const seconds = Math.ceil((to - start) / (size * rows));
			const shared = Math.ceil((seconds * NARROWEST_COLUMN) / room);
			const columns = Math.ceil(seconds / shared);
			const cells = new Float64Array(seconds * rows);
			const busiest = new Int32Array(columns * rows).fill(-1);
			const { nodes } = app.selection;

			fillBins(app, [start, to], size, entry => (nodes[app.data.samples.stack[entry]] ? cells : undefined));
			cells.forEach((weight, cell) => {
				const place = Math.floor(cell / rows / shared) * rows + (cell % rows);

				if (start + cell * size < to && (busiest[place] < 0 || weight > cells[busiest[place]]))
					busiest[place] = cell;
			});
			const busy = Float64Array.from(busiest, cell => cells[cell] || 0)
				.filter(Boolean)
				.sort();
			// A steady load stays pale.
			const peak = Math.max(busy[busy.length - 1], 2 * busy[busy.length >> 1]);
			const columnWidth = Math.min(WIDEST_COLUMN, room / columns);

			return { start, size, rows, shared, columns, columnWidth, cells, busiest, peak };
		});
	}

	get cellHeight() {
		return (this.surface.height - HEAT_TOP - HEAT_BOTTOM) / this.grid.rows;
	}

	/**
	 * The rectangle of some cells of one column.
	 * @param {number} column
	 * @param {number} row
	 * @param {number} count
	 * @returns {[number, number, number, number]}
	 */
	rectangle(column, row, count) {
		const { columnWidth, rows } = this.grid;
		const { cellHeight } = this;
		const [x, right] = [column, column + 1].map(edge => Math.round(HEAT_LEFT + edge * columnWidth));
		const [y, bottom] = [row + count, row].map(edge => Math.round(HEAT_TOP + (rows - edge) * cellHeight));

		return [x, y, right - x - Number(columnWidth > 8), bottom - y];
	}

	/** The cells do not change with the ranges, so they are drawn once. */
	get picture() {
		const { grid, surface } = this;
		const empty = themeColor("panel");

		return this.app.memo("heat picture", [grid, surface.height, empty], () => {
			const canvas = document.createElement("canvas");
			const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

			canvas.width = surface.width;
			canvas.height = surface.height;
			grid.busiest.forEach((cell, place) => {
				pen.fillStyle = grid.cells[cell] ? heatColor(grid.cells[cell] / grid.peak) : empty;
				if (cell >= 0) pen.fillRect(...this.rectangle(Math.floor(place / grid.rows), place % grid.rows, 1));
			});
			return canvas;
		});
	}

	render() {
		const { surface, app } = this;
		const { meta } = app.data;

		if (!surface.width || !surface.height) return;
		const { start, size, rows, shared, columnWidth } = this.grid;
		const perColumn = size * rows * shared;
		const pen = surface.begin(0, 11);
		const marks = markedRanges(app);
		const distance = tickDistance(meta, Math.max(perColumn, (perColumn * 50) / columnWidth));

		pen.imageSmoothingEnabled = false;
		pen.globalAlpha = marks.length ? 0.45 : 1;
		pen.drawImage(this.picture, 0, 0);
		pen.globalAlpha = 1;
		pen.fillStyle = themeColor("muted");
		for (const { step, end } of ticks(meta, [start, app.window[1]], distance)) {
			const x = HEAT_LEFT + ((step - start) / perColumn) * columnWidth;

			if (((end - step) / perColumn) * columnWidth > 20)
				pen.fillText(formatOffset(meta, step), x + 1, HEAT_TOP / 2);
		}
		pen.textAlign = "right";
		pen.fillText(
			`+${formatDuration(size * rows * meta.step * 1e6).replace(".00", "")}`,
			HEAT_LEFT - 5,
			HEAT_TOP + 6,
		);
		pen.fillText("+0", HEAT_LEFT - 5, surface.height - HEAT_BOTTOM - 6);
		for (const { span, color } of marks) this.drawRange(span, color);
	}

	/**
	 * @param {Span} span
	 * @param {string} color
	 */
	drawRange(span, color) {
		const { start, size, rows, shared, columns, columnWidth } = this.grid;
		const { pen } = this.surface;
		const [first, last] = span.map(step => (step - start) / size);
		const area = new Path2D();

		for (let column = 0; column < columns; column++) {
			const low = Math.max(0, first - column * rows * shared);
			const high = Math.min(rows * shared, last - column * rows * shared);
			const isWithinSecond = (low % rows) + high - low <= rows;

			if (low < high)
				area.rect(
					...this.rectangle(column, isWithinSecond ? low % rows : 0, isWithinSecond ? high - low : rows),
				);
		}
		pen.save();
		pen.strokeStyle = color;
		pen.lineWidth = columnWidth > 8 ? 2 : 4;
		pen.stroke(area);
		pen.clip(area);
		pen.drawImage(this.picture, 0, 0);
		pen.restore();
	}

	/**
	 * The index in the grid's cells, or -1 after the end.
	 * @param {MouseEvent} event
	 */
	cellAt({ offsetX, offsetY }) {
		const { rows, columns, columnWidth, busiest } = this.grid;
		const column = Math.max(0, Math.min(columns - 1, Math.floor((offsetX - HEAT_LEFT) / columnWidth)));

		return busiest[
			column * rows +
				Math.max(0, Math.min(rows - 1, rows - 1 - Math.floor((offsetY - HEAT_TOP) / this.cellHeight)))
		];
	}

	/** @param {MouseEvent} event */
	isInPlot(event) {
		return event.offsetX >= HEAT_LEFT && event.offsetX < HEAT_LEFT + this.grid.columns * this.grid.columnWidth;
	}

	/**
	 * @param {MouseEvent} event
	 * @returns {Span}
	 */
	spanAt(event) {
		const { start, size } = this.grid;
		const cell = this.cellAt(event);
		const end = this.app.window[1];

		return cell < 0 ? [end - 1, end] : [start + cell * size, Math.min(end, start + (cell + 1) * size)];
	}

	/** @param {MouseEvent} event */
	hover(event) {
		const { cells, shared } = this.grid;
		const cell = this.cellAt(event);
		const { data, kind } = this.app;

		if (!this.isInPlot(event) || cell < 0) hideTip();
		else
			showTip(
				event,
				make("b", formatWeight(Math.round(cells[cell]), kind.unit, true)),
				make("div.muted", describeSpan(data.meta, this.spanAt(event))),
				shared > 1 && make("div.muted", `The busiest of the ${shared} that share this cell`),
				make("div.hint", "Drag to pick a range"),
			);
	}
}
