// Picking ranges of time by dragging, for the strip and the heatmap alike.
import { themeColor } from "./colors.js";
import { firstEntry, periodSteps } from "./data.js";
import { hideTip, make, showTip } from "./dom.js";
import { describeSpan, formatDuration, sideAt } from "./format.js";
import { formatSpan } from "./state.js";
import { spanOfWait } from "./waits.js";

const LEAST_DRAG = 3;

/**
 * @param {App} app
 * @param {Span} span
 * @param {boolean} compares
 */
function pickRange(app, span, compares) {
	const { meta } = app.data;
	const side = sideAt(meta, span[0]);
	const picked = formatSpan([Math.max(span[0], side.from), Math.min(span[1], side.to)]);

	app.awaitsRange = false;
	if (app.isDiff) app.go(side === meta.sides[0] ? { before: picked } : { range: picked });
	else if (compares && !app.state.before)
		app.go({ before: app.state.range || formatSpan([0, app.data.steps]), range: picked });
	else app.go({ range: picked });
}

/**
 * @param {App} app
 * @param {HTMLCanvasElement} canvas
 * @param {TimeView} view
 */
export function watchDrags(app, canvas, view) {
	/** @type {{x: number, y: number, span: Span}?} */
	let start = null;

	canvas.onpointerdown = event => {
		if (event.button === 0 && view.isInPlot(event)) {
			start = { x: event.clientX, y: event.clientY, span: view.spanAt(event) };
			canvas.setPointerCapture(event.pointerId);
		}
	};
	canvas.onpointermove = event => {
		canvas.style.cursor = start || view.isInPlot(event) ? "crosshair" : "";
		if (!start) {
			view.hover(event);
		} else if (app.dragged || Math.hypot(event.clientX - start.x, event.clientY - start.y) >= LEAST_DRAG) {
			const [from, to] = view.spanAt(event);

			app.dragged = [Math.min(from, start.span[0]), Math.max(to, start.span[1])];
			showTip(
				event,
				make("b", formatDuration((app.dragged[1] - app.dragged[0]) * app.data.meta.step * 1e6)),
				make("div.muted", describeSpan(app.data.meta, app.dragged)),
			);
			view.render();
		}
	};
	canvas.onpointerup = canvas.onpointercancel = event => {
		const { dragged } = app;
		const wasDown = start;

		start = app.dragged = null;
		hideTip();
		if (event.type === "pointercancel") view.render();
		else if (dragged) pickRange(app, dragged, event.shiftKey || app.awaitsRange);
		else if (wasDown && !app.state.before) app.go({ range: "" });
	};
}

/**
 * The ranges to mark, each with its colour and its title.
 * @param {App} app
 */
export function markedRanges(app) {
	const before = app.span("before");
	const marks = [
		{ span: before, color: themeColor("before"), title: "before" },
		{ span: app.span("range"), color: themeColor("accent"), title: before ? "after" : "" },
		{ span: app.wait && spanOfWait(app.data, app.wait), color: themeColor("match"), title: "wait" },
		{ span: app.dragged, color: themeColor("accent"), title: "" },
	];

	return marks.flatMap(({ span, color, title }) => (span ? [{ span, color, title }] : []));
}

/**
 * Adds up the weights in the window, in bins of some steps. A wait is spread over the time before its sample.
 * @param {App} app
 * @param {Span} window
 * @param {number} size
 * @param {(entry: number) => Float64Array | undefined} binsOf the bins that get an entry
 */
export function fillBins({ data, selection }, [from, to], size, binsOf) {
	const { samples, meta } = data;
	const { weights } = selection;
	const isWait = meta.events.map(event => event.is_wait);
	const end = isWait.includes(true) ? weights.length : firstEntry(samples, to);

	for (let i = firstEntry(samples, from); i < end; i++) {
		const bins = weights[i] ? binsOf(i) : undefined;

		if (!bins) continue;
		const last = (samples.step[i] + 1 - from) / size;
		const length = (isWait[samples.event[i]] ? Math.max(1, periodSteps(data, i)) : 1) / size;

		for (let bin = Math.max(0, Math.floor(last - length + 1e-9)); bin < last && bin < bins.length; bin++)
			bins[bin] += (weights[i] * (Math.min(bin + 1, last) - Math.max(bin, last - length))) / length;
	}
}

/**
 * A round number of steps between labels.
 * @param {Meta} meta
 * @param {number} least
 */
export function tickDistance(meta, least) {
	const rounds = [
		1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 72e5, 216e5,
		864e5,
	];

	return (
		(rounds.find(round => round >= least * meta.step && round % meta.step === 0) || Math.ceil(least) * meta.step) /
		meta.step
	);
}

/**
 * Each side counts from its own start. A tick comes with the end of the room for its label.
 * @param {Meta} meta
 * @param {Span} window
 * @param {number} distance
 */
export function* ticks(meta, [from, to], distance) {
	for (const side of meta.sides) {
		const first = side.from + Math.max(0, Math.ceil((from - side.from) / distance)) * distance;
		const end = Math.min(to, side.to);

		for (let step = first; step < end; step += distance) yield { step, end };
	}
}
