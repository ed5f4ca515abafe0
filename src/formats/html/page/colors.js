// The colours of what is drawn on canvases. The rest are in page.css, whose variables these go with.
import { categoryOf } from "./data.js";

const WAITING_HUE = 178;
const GROWTH_HUE = 4;
const SHRINKAGE_HUE = 215;

export function isDark() {
	return document.documentElement.dataset.theme === "dark";
}

/** @param {string} name of a variable of page.css */
export function themeColor(name) {
	return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * A colour that the theme's text can be read on.
 * @param {number} hue
 * @param {number} saturation
 * @param {number} strength from 0 to 1
 */
function tint(hue, saturation, strength) {
	// At one lightness, violet looks much darker than yellow.
	const lift = 5 * (1 + Math.cos(((hue - 255) * Math.PI) / 180));

	return isDark()
		? `hsl(${hue} ${saturation * 0.56}% ${17 + (20 + lift * 1.4) * strength}%)`
		: `hsl(${hue} ${saturation - lift}% ${93 - (27 - lift) * strength}%)`;
}

/**
 * Greens glare at the saturation that suits other hues.
 * @param {number} hue
 */
function saturationOf(hue) {
	return hue > 70 && hue < 200 ? 52 : 88;
}

/**
 * From 0 to 1, and the same for one text.
 * @param {string} text
 */
function scatter(text) {
	let hash = 2166136261;

	for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
	return ((hash >>> 8) % 997) / 997;
}

/**
 * The hue says what kind of code it is, and varies a little with the file. Code without a name is duller.
 * @param {Data} data
 * @param {number} fn
 * @param {{inlined: boolean, waiting: boolean}} traits
 */
export function functionColor(data, fn, { inlined, waiting }) {
	const category = fn < 0 ? null : categoryOf(data, fn);

	if (!category || category.hue < 0) return tint(220, 14, 0.25);
	const isKernel = category.key === "kernel";
	const hue =
		waiting && category.key !== "runnable"
			? WAITING_HUE + 14 * Number(isKernel)
			: category.hue + (isKernel ? 0 : 24 * scatter(data.meta.files[data.functions.file[fn]]) - 12);
	const saturation = (data.functions.reason[fn] ? 0.3 : 1) * saturationOf(hue);

	return tint(
		hue,
		saturation,
		(inlined || data.functions.reason[fn] ? 0.25 : 0.62) + 0.25 * scatter(data.meta.labels[fn]),
	);
}

/** @param {Category} category */
export function categoryColor(category) {
	return category.hue < 0 ? tint(220, 10, 0.8) : tint(category.hue, saturationOf(category.hue), 1.15);
}

/**
 * Stronger for a change that is large for its size.
 * @param {Change} change
 */
export function changeColor({ before, after, size, significant }) {
	return significant
		? tint(size > 0 ? GROWTH_HUE : SHRINKAGE_HUE, 90, 0.25 + (0.75 * Math.abs(size)) / Math.max(before, after))
		: tint(220, 10, 0.15);
}

export function matchColor() {
	return tint(318, 90, 0.85);
}

/** @param {number} heat from 0 to 1 */
export function heatColor(heat) {
	const level = heat ** 1.6;

	return isDark()
		? `hsl(${-5 + 52 * level} ${35 + 60 * level}% ${19 + 47 * level}%)`
		: `hsl(${40 - 46 * level} ${95 - 15 * level}% ${91 - 53 * level}%)`;
}
