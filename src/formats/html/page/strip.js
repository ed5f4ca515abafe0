// The strip of time: all samples at the top, and below them a row for each process or thread.
import { TASK_LEVELS } from "./app.js";
import { themeColor } from "./colors.js";
import { periodSteps } from "./data.js";
import { Surface, hideTip, make, showTip } from "./dom.js";
import { describeSpan, formatCount, formatOffset, formatShare, formatWeight } from "./format.js";
import { fillLevels } from "./heap.js";
import { fillBins, markedRanges, tickDistance, ticks, watchDrags } from "./ranges.js";

/** @typedef {{name: string, key: string, weight: number, bins: Float64Array, waits: Float64Array}} Track */

const AXIS_HEIGHT = 16;
const OVERVIEW_HEIGHT = 30;
const LOWEST_TRACK = 16;
const TALLEST_TRACK = 30;
const TRACKS_MAX = 500;
const BIN_PIXELS = 3;
const TRACKS_TOP = AXIS_HEIGHT + OVERVIEW_HEIGHT + 2;

/**
 * The steps between a busy thread's samples. Narrower bins would show only that rhythm.
 * @param {Data} data
 * @param {Kind} kind
 */
function samplingInterval(data, kind) {
	const { samples, meta } = data;
	const clock = kind.events.find(i => meta.events[i].unit === "nanoseconds" && !meta.events[i].is_wait);
	const entry = clock === undefined ? -1 : samples.event.indexOf(clock);

	return entry < 0 ? 1 : Math.round(periodSteps(data, entry));
}

/**
 * @param {string} name
 * @param {string} key the State.task that shows only this
 * @param {number} weight
 * @param {number} bins
 * @returns {Track}
 */
function makeTrack(name, key, weight, bins) {
	return { name, key, weight, bins: new Float64Array(bins), waits: new Float64Array(bins) };
}

export class Strip {
	/** @param {App} app */
	constructor(app) {
		this.app = app;
		this.surface = new Surface("strip", () => this.render());
		watchDrags(app, this.surface.canvas, this);
		this.surface.canvas.onclick = event => {
			const { key } = this.trackAt(event) || { key: null };

			if (key !== null && this.pressedAt < this.left) app.go({ task: key === app.state.task ? "" : key });
		};
		this.pressedAt = 0;
		this.surface.canvas.addEventListener("pointerdown", event => {
			this.pressedAt = event.offsetX;
		});
	}

	/** Where the names end and the time begins. */
	get left() {
		return Math.round(Math.min(210, this.surface.width * 0.3));
	}

	get plotWidth() {
		return Math.max(1, this.surface.width - this.left - 8);
	}

	get trackHeight() {
		const fitting = Math.floor((this.surface.height - TRACKS_TOP) / this.binned.tracks.length);

		return Math.max(LOWEST_TRACK, Math.min(TALLEST_TRACK, fitting));
	}

	/** @param {number} step */
	xOf(step) {
		const [from, to] = this.app.window;

		return this.left + this.plotWidth * Math.max(0, Math.min(1, (step - from) / (to - from)));
	}

	/**
	 * The heaviest first. Those beyond the most that get rows share the last.
	 * @param {number} bins
	 */
	listTracks(bins) {
		const { data, selection, state } = this.app;
		const level = Math.max(0, TASK_LEVELS.indexOf(state.rows));
		const ofTask = new Float64Array(data.meta.tasks.length);
		/** @type {Map<string, number>} */
		const ofName = new Map();

		for (let i = 0; i < selection.weights.length; i++)
			ofTask[data.samples.task[i]] += selection.weights[i] || Math.abs(selection.levels[i] || 0);
		data.meta.tasks.forEach((names, task) =>
			ofName.set(names[level], (ofName.get(names[level]) || 0) + ofTask[task]),
		);
		const sorted = [...ofName].filter(([, weight]) => weight).sort((a, b) => b[1] - a[1]);
		const others = sorted.splice(TRACKS_MAX);
		const tracks = sorted.map(([name, weight]) => makeTrack(name, `${TASK_LEVELS[level]}:${name}`, weight, bins));
		const byName = new Map(tracks.map(track => [track.name, track]));

		if (others.length)
			tracks.push(
				makeTrack(
					formatCount(others.length, "other"),
					"",
					others.reduce((sum, other) => sum + other[1], 0),
					bins,
				),
			);
		return { tracks, trackOf: data.meta.tasks.map(names => byName.get(names[level]) || tracks[tracks.length - 1]) };
	}

	get binned() {
		const { app } = this;
		const { data } = app;
		const [from, to] = app.window;

		return app.memo("strip", [app.selection, app.state.rows, from, to, this.plotWidth], () => {
			const size = Math.max(
				Math.ceil(((to - from) * BIN_PIXELS) / this.plotWidth),
				samplingInterval(data, app.kind),
				1,
			);
			const count = Math.ceil((to - from) / size);
			const { tracks, trackOf } = this.listTracks(count);
			const all = makeTrack("All", "", 0, count);
			const { task, event } = data.samples;
			const isWait = data.meta.events.map(one => one.is_wait);
			let peak = 0;

			if (app.kind.signs) {
				fillLevels(app, [from, to], size, () => all.bins);
				fillLevels(app, [from, to], size, entry => trackOf[task[entry]].bins);
				for (const track of [all, ...tracks]) track.weight = Math.max(...track.bins);
				tracks.sort((a, b) => b.weight - a.weight);
				return { size, all, tracks, peak: tracks.length && tracks[0].weight };
			}
			fillBins(app, [from, to], size, entry =>
				isWait[event[entry]] ? trackOf[task[entry]].waits : trackOf[task[entry]].bins,
			);
			for (const track of tracks) {
				all.weight += track.weight;
				track.waits.forEach((waiting, bin) => {
					all.waits[bin] += waiting;
					all.bins[bin] += track.bins[bin] += waiting;
					peak = Math.max(peak, track.bins[bin]);
				});
			}
			return { size, all, tracks, peak };
		});
	}

	/**
	 * @param {Track} track
	 * @param {number} y
	 * @param {number} height
	 * @param {number} peak
	 * @param {Record<string, string>} colors
	 */
	drawTrack(track, y, height, peak, colors) {
		const {
			surface,
			left,
			binned: { size, all },
			app,
		} = this;
		const { pen } = surface;
		const [from] = app.window;
		const isChosen = track.key && track.key === app.state.task;
		const snap = (/** @type {number} */ bin) =>
			Math.round(this.xOf(from + bin * size) * devicePixelRatio) / devicePixelRatio;

		pen.fillStyle = isChosen ? colors.chosen : colors.panel;
		pen.fillRect(isChosen ? 0 : left, y, this.plotWidth + (isChosen ? left : 0), height - 1);
		pen.globalAlpha = app.state.task && !isChosen ? 0.45 : 1;
		pen.fillStyle = colors.text;
		surface.label(track.name, 10, y + height / 2, left - 58);
		pen.fillStyle = colors.muted;
		pen.textAlign = "right";
		if (track !== all) pen.fillText(`${((100 * track.weight) / all.weight).toFixed(1)}%`, left - 6, y + height / 2);
		pen.textAlign = "left";
		track.bins.forEach((weight, bin) => {
			const tall = Math.max(1.5, ((height - 2) * weight) / peak);
			const waiting = (tall * track.waits[bin]) / weight;
			const x = snap(bin);
			const width = snap(bin + 1) - x;
			const top = y + height - 1 - tall;

			if (!weight) return;
			pen.fillStyle = colors.waiting;
			pen.fillRect(x, top, width, waiting);
			pen.fillStyle = track === all ? colors.overview : colors.activity;
			pen.fillRect(x, top + waiting, width, tall - waiting);
		});
		pen.globalAlpha = 1;
	}

	/** @param {Record<string, string>} colors */
	drawAxis(colors) {
		const { pen } = this.surface;
		const { meta } = this.app.data;
		const [from, to] = this.app.window;
		const distance = tickDistance(meta, ((to - from) * 70) / this.plotWidth);

		pen.fillStyle = colors.muted;
		for (const { step, end } of ticks(meta, [from, to], distance)) {
			const x = Math.round(this.xOf(step));

			pen.fillRect(x, 3, 1, AXIS_HEIGHT - 3);
			if (this.xOf(end) - x > 45) pen.fillText(formatOffset(meta, step), x + 4, AXIS_HEIGHT / 2);
		}
	}

	drawRanges() {
		const { pen, height } = this.surface;

		for (const { span, color, title } of markedRanges(this.app)) {
			const [x, right] = span.map(step => Math.round(this.xOf(step)));

			pen.fillStyle = color;
			pen.globalAlpha = this.app.state.before ? 0.08 : 0.16;
			pen.fillRect(x, AXIS_HEIGHT, right - x, height);
			pen.globalAlpha = 1;
			pen.fillRect(x, AXIS_HEIGHT, 1, height);
			pen.fillRect(right, AXIS_HEIGHT, 1, height);
			pen.fillRect(x, AXIS_HEIGHT, right - x, 2);
			if (title && right - x > 44) {
				pen.fillRect(x, AXIS_HEIGHT, 44, 14);
				pen.fillStyle = themeColor("page");
				pen.fillText(title, x + 4, AXIS_HEIGHT + 7.5);
			}
		}
	}

	render() {
		const { surface } = this;

		if (!surface.width) return;
		const { all, tracks, peak } = this.binned;
		const pen = surface.begin(TRACKS_TOP + tracks.length * this.trackHeight, 11);
		const colors = Object.fromEntries(
			["page", "panel", "chosen", "text", "muted", "overview", "activity", "waiting"].map(name => [
				name,
				themeColor(name),
			]),
		);

		tracks.forEach((track, i) => {
			const y = TRACKS_TOP + i * this.trackHeight - surface.element.scrollTop;

			if (y > AXIS_HEIGHT && y < surface.height) this.drawTrack(track, y, this.trackHeight, peak, colors);
		});
		pen.fillStyle = colors.page;
		pen.fillRect(0, 0, surface.width, TRACKS_TOP);
		this.drawTrack(all, AXIS_HEIGHT, OVERVIEW_HEIGHT, Math.max(...all.bins), colors);
		this.drawAxis(colors);
		this.drawRanges();
	}

	/**
	 * @param {MouseEvent} event
	 * @returns {Track | undefined}
	 */
	trackAt({ offsetY }) {
		const { all, tracks } = this.binned;

		return offsetY < TRACKS_TOP
			? all
			: tracks[Math.floor((offsetY - TRACKS_TOP + this.surface.element.scrollTop) / this.trackHeight)];
	}

	/** @param {MouseEvent} event */
	isInPlot({ offsetX }) {
		return offsetX >= this.left;
	}

	/**
	 * @param {MouseEvent} event
	 * @returns {Span}
	 */
	spanAt({ offsetX }) {
		const [from, to] = this.app.window;
		const step = Math.max(
			from,
			Math.min(to - 1, from + Math.floor(((offsetX - this.left) / this.plotWidth) * (to - from))),
		);

		return [step, step + 1];
	}

	/** @param {MouseEvent} event */
	hover(event) {
		const track = this.trackAt(event);
		const { size, all } = this.binned;
		const {
			kind,
			data,
			window: [from, to],
		} = this.app;
		const bin = Math.floor((this.spanAt(event)[0] - from) / size);
		const start = from + bin * size;

		if (!track) hideTip();
		else if (this.isInPlot(event))
			showTip(
				event,
				make("div.name", track.name),
				make("div", formatWeight(Math.round(track.bins[bin]), kind.unit, true)),
				make("div.muted", describeSpan(data.meta, [start, Math.min(to, start + size)])),
				make("div.hint", "Drag to pick a range · Shift-drag to compare another"),
			);
		else
			showTip(
				event,
				make("div.name", track.name),
				make(
					"div",
					`${formatShare(track.weight / all.weight || 0)} · ${formatWeight(track.weight, kind.unit, true)}`,
				),
				Boolean(track.key) && make("div.hint", "Click to show only this"),
			);
	}
}
