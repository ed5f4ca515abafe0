// Unpacks the profile. page_data.c describes the layout.

class Columns {
	/** @param {ArrayBuffer} buffer */
	constructor(buffer) {
		this.view = new DataView(buffer);
		this.at = 0;
	}

	/** A column is its length, its width, and then a plane for each byte of its numbers. */
	planes() {
		const length = this.view.getUint32(this.at, true);
		const width = this.view.getUint8(this.at + 4);
		const start = this.at + 5;

		this.at = start + length * width;
		return Array.from({ length: width }, (_, i) => new Uint8Array(this.view.buffer, start + i * length, length));
	}

	integers() {
		const [first, ...others] = this.planes();
		const values = new Int32Array(first);

		others.forEach((plane, byte) => {
			for (let i = 0; i < plane.length; i++) values[i] |= plane[i] << (8 * byte + 8);
		});
		return values;
	}

	large() {
		const [first, ...others] = this.planes();
		const values = new Float64Array(first);

		others.forEach((plane, byte) => {
			const scale = 256 ** (byte + 1);

			for (let i = 0; i < plane.length; i++) values[i] += plane[i] * scale;
		});
		return values;
	}
}

/**
 * @param {Columns} columns
 * @param {Int32Array} functionOf by frame
 * @returns {Tree}
 */
function readTree(columns, functionOf) {
	const returns = columns.integers();
	const choices = columns.integers();
	const firsts = columns.integers();
	const count = returns.length + 1;
	const [frame, fn, parent, end] = [0, 0, 0, 0].map(() => new Int32Array(count));
	/** @type {number[][]} By frame plus 1, those that it has been seen to call. */
	const callees = Array.from({ length: functionOf.length + 1 }, () => []);
	let caller = 0;
	let nextFirst = 0;

	frame[0] = fn[0] = -1;
	end.fill(count);
	for (let node = 1; node < count; node++) {
		for (let left = returns[node - 1]; left; left--) {
			end[caller] = node;
			caller = parent[caller];
		}
		const known = callees[frame[caller] + 1];
		const choice = choices[node - 1];

		if (choice === known.length) known.push(firsts[nextFirst++]);
		frame[node] = known[choice];
		fn[node] = functionOf[known[choice]];
		parent[node] = caller;
		caller = node;
	}
	return { frame, fn, parent, end };
}

/**
 * @param {Columns} columns
 * @returns {Samples}
 */
function readSamples(columns) {
	const [nodes, tasks, events, step, stack, count] = Array.from({ length: 6 }, () => columns.integers());
	const [node, task, event] = [0, 0, 0].map(() => new Int32Array(step.length));

	for (let i = 1; i < nodes.length; i++) nodes[i] += nodes[i - 1];
	for (let i = 0; i < step.length; i++) {
		step[i] += i && step[i - 1];
		node[i] = nodes[stack[i]];
		task[i] = tasks[stack[i]];
		event[i] = events[stack[i]];
	}
	return { step, stack, node, task, event, count, period: columns.large(), stacks: nodes.length };
}

/**
 * It takes the place of the event heap-live, which has no samples if all was freed.
 * @param {SampledEvent[]} events
 * @param {Kind[]} kinds
 */
function addLiveBytes(events, kinds) {
	const allocated = events.findIndex(event => event.name === "heap-allocated");
	const live = events.findIndex(event => event.name === "heap-live");
	const signs = events.map((event, i) => (i === allocated ? -1 : Number(event.name.startsWith("heap-"))));
	const kind = { key: "heap-live", title: "heap-live", events: [allocated], signs, byPeriod: true, unit: "bytes" };

	kinds.splice(live < 0 ? allocated : live, Number(live >= 0), kind);
}

/**
 * @param {Meta} meta
 * @returns {Kind[]}
 */
function listKinds({ events, has_heap_levels: hasHeapLevels }) {
	const clock = events.findIndex(event => event.unit === "nanoseconds" && !event.is_wait);
	const waits = events.findIndex(event => event.is_wait);
	const kinds = events.map((event, i) => ({
		key: event.name,
		title: i === clock ? "CPU" : i === waits ? "Off CPU" : event.name,
		events: [i],
		byPeriod: event.by_period,
		unit: event.by_period ? event.unit : "samples",
	}));

	if (hasHeapLevels) addLiveBytes(events, kinds);
	if (clock >= 0 && waits >= 0)
		kinds.splice(Math.max(clock, waits) + 1, 0, {
			key: "wall",
			title: "Wall clock",
			events: [clock, waits],
			byPeriod: true,
			unit: "nanoseconds",
		});
	return kinds.length ? kinds : [{ key: "none", title: "", events: [], byPeriod: false, unit: "samples" }];
}

/**
 * @param {string} base64
 * @returns {Promise<Data>}
 */
export async function unpack(base64) {
	const text = atob(base64);
	const bytes = new Uint8Array(text.length);

	for (let i = 0; i < bytes.length; i++) bytes[i] = text.charCodeAt(i);
	const inflater = new (Reflect.get(window, "DecompressionStream"))("gzip");
	const stream = /** @type {ReadableStream} */ (new Response(bytes).body).pipeThrough(inflater);
	const columns = new Columns(await new Response(stream).arrayBuffer());
	/** @type {Meta} */
	const meta = JSON.parse(new TextDecoder().decode(columns.planes()[0]));
	const [category, file, reason, fn, inlined, source, line] = Array.from({ length: 7 }, () => columns.integers());

	return {
		meta,
		kinds: listKinds(meta),
		steps: meta.sides[meta.sides.length - 1].to,
		functions: { category, file, reason },
		frames: { fn, inlined, source, line },
		tree: readTree(columns, fn),
		samples: readSamples(columns),
	};
}

/**
 * The first entry at a step or later.
 * @param {Samples} samples
 * @param {number} step
 */
export function firstEntry(samples, step) {
	let low = 0;
	let high = samples.step.length;

	while (low < high) {
		const middle = (low + high) >>> 1;

		if (samples.step[middle] < step) low = middle + 1;
		else high = middle;
	}
	return low;
}

/**
 * @param {Data} data
 * @param {number} fn
 */
export function categoryOf(data, fn) {
	return data.meta.categories[data.functions.category[fn]];
}

/**
 * @param {Data} data
 * @param {number} fn
 */
export function fileOf(data, fn) {
	return data.meta.files[data.functions.file[fn]];
}

/**
 * Whether it stands for a thread's name, and not for code.
 * @param {Data} data
 * @param {number} fn
 */
export function isThread(data, fn) {
	return categoryOf(data, fn).key === "thread";
}

/**
 * The mean period of an entry of a clock or of waits, in steps.
 * @param {Data} data
 * @param {number} entry
 */
export function periodSteps({ samples, meta }, entry) {
	return samples.period[entry] / samples.count[entry] / 1e6 / meta.step;
}
