// Which changes sampling noise explains. This is share_change__of_time() of profile/share_change.c, which
// says why, and a test holds the two together.
import { BEFORE, SQUARES, SQUARES_BEFORE, WEIGHT } from "./tally.js";

const FALSE_ALARM_RISK = 0.05;
const BISECTIONS = 24;

/**
 * @param {number} seen
 * @param {number} truth
 */
function divergence(seen, truth) {
	return (seen > 0 ? seen * Math.log(seen / truth) : 0) + truth - seen;
}

/**
 * @param {number} seen
 * @param {boolean} upwards
 * @param {number} most
 */
function margin(seen, upwards, most) {
	let near = 0;
	let far = Math.min(upwards ? Infinity : seen, Math.sqrt(2 * seen * most) + 2 * most);

	for (let i = 0; far > 0 && i < BISECTIONS; i++) {
		const middle = (near + far) / 2;

		if (divergence(seen, upwards ? seen + middle : seen - middle) > most) far = middle;
		else near = middle;
	}
	return far;
}

/**
 * About how many samples of both sides these weights are.
 * @param {Tally} tally
 * @param {Sums} part
 */
function samplesIn({ whole, samples }, part) {
	return (
		(part[WEIGHT] && (part[WEIGHT] / whole[WEIGHT]) * samples[WEIGHT]) +
		(part[BEFORE] && (part[BEFORE] / whole[BEFORE]) * samples[BEFORE])
	);
}

/**
 * How heavy the samples of a part are beside the mean sample.
 * @param {Tally} tally
 * @param {Sums} part
 */
function relativeWeight({ whole, samples }, part) {
	return Math.max(
		...[
			[WEIGHT, SQUARES],
			[BEFORE, SQUARES_BEFORE],
		].map(([side, squares]) => part[side] && part[squares] / part[side] / (whole[side] / samples[side])),
	);
}

/**
 * @param {Tally} tally
 * @param {Sums} part
 * @param {number} overlap what the shares of all compared parts add up to
 * @returns {Change}
 */
export function measureChange(tally, part, overlap) {
	const { samples, whole } = tally;
	const before = tally.share(part, BEFORE);
	const after = tally.share(part);
	const size = after - before;
	const pooled = samplesIn(tally, part) / (samples[WEIGHT] + samples[BEFORE]);
	const level =
		Math.log((2 * overlap) / (FALSE_ALARM_RISK * pooled)) *
		(tally.channels[SQUARES] ? relativeWeight(tally, part) : 1);
	// A range without samples takes the size of a sample from the other.
	const [ofAfter, ofBefore] = [WEIGHT, BEFORE].map(side => {
		const sampled = samples[side] ? side : WEIGHT + BEFORE - side;

		return ((level * whole[sampled]) / samples[sampled]) * tally.scales[side];
	});
	// No upward margin is below this, which spares most rows the bisections.
	const exceeds = Math.abs(size) > Math.min(ofAfter, ofBefore) / 2;
	const significant =
		exceeds &&
		Math.abs(size) >
			Math.hypot(
				tally.data.meta.run_noise * Math.min(before, after),
				margin(before, size >= 0, ofBefore),
				margin(after, size < 0, ofAfter),
			);

	return { before, after, size, significant };
}

/**
 * @param {Tally} tally
 * @param {Row[]} rows
 */
export function overlapOfTotals(tally, rows) {
	const samples = rows.reduce((sum, row) => sum + samplesIn(tally, row.total), 0);

	return Math.max(1, samples / (tally.samples[WEIGHT] + tally.samples[BEFORE]));
}
