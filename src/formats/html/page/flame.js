// The flame graph.
import { changeColor, functionColor, matchColor, themeColor } from "./colors.js";
import { isThread } from "./data.js";
import { describeOrigin, describeSums, showFunctionMenu } from "./describe.js";
import { Surface, hideTip, make, showTip } from "./dom.js";
import { shortenLabel } from "./format.js";
import { measureChange } from "./noise.js";
import { WAITING, WEIGHT } from "./tally.js";

/**
 * A rest stands for the children of its box that are too narrow.
 * @typedef {{box: Box, x: number, width: number, isRest: boolean}} Placed
 */

const BOX_HEIGHT = 19;
const WIDE_LETTER = 7;
const FLAME_MARGIN = 8;
const NARROWEST_BOX = 2;

export class Flame {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.surface = new Surface("flame", () => this.draw());
		/** @type {Placed[][]} By depth. */
		this.placed = [];
		/** @type {Box?} Under the pointer, or where the arrow keys have led. */
		this.current = null;
		this.zoomed = app.boxes.root;
		const { canvas, element } = this.surface;

		canvas.onpointermove = event => this.point(this.boxAt(event), event);
		canvas.onpointerleave = () => this.point(null, { clientX: 0, clientY: 0 });
		canvas.onclick = event => this.open(this.boxAt(event));
		canvas.oncontextmenu = event => {
			const box = this.boxAt(event);

			if (box && box.parent) showFunctionMenu(app, box.fn, event);
		};
		element.onkeydown = event => this.press(event);
	}

	render() {
		const { boxes, state } = this.app;
		const previous = this.zoomed;

		this.zoomed = boxes.find(state.zoom.split(".").map(key => parseInt(key, 36)));
		this.current = this.current && boxes.find(this.current.path());
		hideTip();
		this.draw();
		if (this.zoomed.depth !== previous.depth)
			this.reveal(this.zoomed, Math.min(8, this.surface.height / BOX_HEIGHT / 2));
	}

	/**
	 * Scrolls a box and some rows below it into sight.
	 * @param {Box} box
	 * @param {number} below
	 */
	reveal(box, below) {
		const { element, height } = this.surface;

		element.scrollTop = Math.min(
			box.depth * BOX_HEIGHT,
			Math.max(element.scrollTop, (box.depth + 1 + below) * BOX_HEIGHT - height),
		);
	}

	/**
	 * Places the rows down to some depth.
	 * @param {number} last
	 */
	layOut(last) {
		const { boxes } = this.app;
		const full = this.surface.width - 2 * FLAME_MARGIN;
		const scale = full / this.zoomed.width;
		/** @type {Placed[][]} */
		const rows = [];

		for (let box = /** @type {Box?} */ (this.zoomed); box; box = box.parent)
			rows[box.depth] = [{ box, x: FLAME_MARGIN, width: full, isRest: false }];
		for (let depth = this.zoomed.depth; depth < last; depth++) {
			/** @type {Placed[]} */
			const row = [];

			for (const parent of rows[depth].filter(other => !other.isRest)) {
				let { x } = parent;
				let rest = 0;

				for (const box of boxes.childrenOf(parent.box)) {
					const width = box.width * scale;

					if (width < NARROWEST_BOX) {
						rest += width;
					} else {
						row.push({ box, x, width, isRest: false });
						x += width;
					}
				}
				if (rest >= NARROWEST_BOX) row.push({ box: parent.box, x, width: rest, isRest: true });
			}
			if (!row.length) break;
			rows.push(row);
		}
		return rows;
	}

	/** @param {Box} box */
	colorOf({ fn, key, sums }) {
		const { data, tally, search } = this.app;

		if (search && search[fn]) return matchColor();
		if (tally.compares && fn >= 0) return changeColor(measureChange(tally, sums, this.app.overlap));
		return functionColor(data, fn, { inlined: Boolean(key & 1), waiting: sums[WAITING] > sums[WEIGHT] / 2 });
	}

	/**
	 * @param {Box} box
	 * @param {number} room in pixels
	 */
	labelOf(box, room) {
		const label = box.parent ? this.app.data.meta.labels[box.fn] : this.app.isDiff ? "both sides" : "all";

		return label.length * WIDE_LETTER > room ? shortenLabel(label) : label;
	}

	draw() {
		const { surface, app } = this;
		const top = surface.element.scrollTop;

		if (!surface.width) return;
		// The rows below the next two screens are placed only when scrolling comes near them.
		const last = Math.max(Math.ceil((top + 3 * surface.height) / BOX_HEIGHT), this.zoomed.depth + 20);

		this.placed = this.zoomed.width
			? app.memo("layout", [this.zoomed, surface.width, last], () => this.layOut(last))
			: [];
		const pen = surface.begin(this.placed.length * BOX_HEIGHT + FLAME_MARGIN, 12);
		const [text, faint, accent] = ["text", "line", "accent"].map(themeColor);
		const first = Math.floor(top / BOX_HEIGHT);
		const { search, selected } = app;

		for (const row of this.placed.slice(first, first + surface.height / BOX_HEIGHT + 2)) {
			for (const { box, x, width, isRest } of row) {
				const y = (box.depth + Number(isRest)) * BOX_HEIGHT - top;
				const drawn = width - Math.min(1, width / 4);
				const isFaded = isRest || box.depth < this.zoomed.depth || (search && !search[box.fn]);

				pen.globalAlpha = isFaded ? 0.5 : 1;
				pen.fillStyle = isRest ? faint : this.colorOf(box);
				pen.fillRect(x, y, drawn, BOX_HEIGHT - 1);
				pen.globalAlpha = isFaded ? 0.75 : 1;
				pen.fillStyle = text;
				if (!isRest && width > 26)
					surface.label(this.labelOf(box, width - 8), x + 4, y + BOX_HEIGHT / 2, width - 8);
				if (!isRest && (box === this.current || (box.parent && box.fn === selected))) {
					pen.strokeStyle = box === this.current ? text : accent;
					pen.lineWidth = 1.5;
					pen.strokeRect(x + 0.75, y + 0.75, drawn - 1.5, BOX_HEIGHT - 2.5);
				}
			}
		}
		if (!this.placed.length) {
			pen.fillStyle = themeColor("muted");
			pen.textAlign = "center";
			pen.fillText(
				app.data.samples.node.length ? "No samples pass these filters." : "There are no samples.",
				surface.width / 2,
				60,
			);
		}
	}

	/** @param {MouseEvent} event */
	boxAt({ offsetX, offsetY }) {
		const row = this.placed[Math.floor((offsetY + this.surface.element.scrollTop) / BOX_HEIGHT)] || [];
		const found = row.find(({ x, width, isRest }) => !isRest && offsetX >= x && offsetX < x + width);

		return found ? found.box : null;
	}

	/**
	 * @param {Box?} box
	 * @param {{clientX: number, clientY: number}} at
	 */
	point(box, at) {
		const { app } = this;
		const { data, tally } = app;

		if (box !== this.current) {
			this.current = box;
			this.surface.canvas.style.cursor = box ? "pointer" : "";
			this.draw();
		}
		if (!box) {
			hideTip();
			return;
		}
		const isCode = box.parent && !isThread(data, box.fn);
		const overlap = tally.compares ? app.overlap : 1;

		showTip(
			at,
			make("div.name", this.labelOf(box, Infinity)),
			...(box.parent ? describeOrigin(data, box.fn, Boolean(box.key & 1)) : []),
			describeSums(app, "total", box.sums, overlap),
			isCode && !app.state.invert && describeSums(app, "self", tally.sum(box.nodes, false), overlap),
			isCode && make("div.hint", "Click to zoom · right-click to focus or hide"),
		);
	}

	/** @param {Box?} box */
	open(box) {
		if (box)
			this.app.go({
				zoom: box
					.path()
					.map(key => key.toString(36))
					.join("."),
				select: box.parent && !isThread(this.app.data, box.fn) ? String(box.fn) : "",
			});
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const from = this.current || this.zoomed;
		const boxesAt = (/** @type {number} */ depth) => (this.placed[depth] || []).filter(other => !other.isRest);
		const row = boxesAt(from.depth);
		const place = row.findIndex(other => other.box === from);
		/** @type {Record<string, Placed | undefined>} */
		const moves = {
			ArrowLeft: row[place - 1],
			ArrowRight: row[place + 1],
			ArrowUp: boxesAt(from.depth - 1).find(other => other.box === from.parent),
			ArrowDown: boxesAt(from.depth + 1).find(other => other.box.parent === from),
		};
		const next = moves[event.key];

		if (event.altKey) return;
		if (event.key === "Enter") this.open(this.current);
		if (event.key in moves) event.preventDefault();
		if (next) {
			this.reveal(next.box, 1);
			const { left, top } = this.surface.canvas.getBoundingClientRect();

			this.point(next.box, {
				clientX: left + next.x,
				clientY: top + (next.box.depth + 0.5) * BOX_HEIGHT - this.surface.element.scrollTop,
			});
		}
	}
}
