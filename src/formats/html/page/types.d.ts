// What the modules share. The first part is the JSON that page_meta.c writes.

type App = import("./app.js").App;
type Box = import("./boxes.js").Box;
type Flame = import("./flame.js").Flame;
type FunctionTable = import("./table.js").FunctionTable;
type Toolbar = import("./toolbar.js").Toolbar;
type Waits = import("./waits.js").Waits;
type Tally = import("./tally.js").Tally;

/** A kind of code, such as the kernel's or Python's. */
interface Category {
	key: string;
	title: string;
	/** Negative for what is not code. */
	hue: number;
	/** The values of --frames that keep it. */
	frames: string[];
}

interface SampledEvent {
	name: string;
	/** Of its periods: "count", "nanoseconds" or "bytes". */
	unit: string;
	by_period: boolean;
	is_wait: boolean;
}

interface Cause {
	text: string;
	file?: string;
	samples: number;
}

/** One set of recordings. The page of a diff has two, one after the other in time. */
interface Side {
	name: string;
	hosts: string;
	recordings: number;
	/** The time of its first step in milliseconds, since 1970 if it is dated. */
	origin: number;
	dated: boolean;
	from: number;
	to: number;
	/** In a diff, the runs or seconds that it stands for. */
	extent?: number;
	duration: number;
	lost_records: number;
	lost_samples: number;
	cut: boolean;
	events: { name: string; samples: number; truncated: Cause[]; unknown: Cause[] }[];
}

/** A source file, with the text around its sampled lines if that was asked for. */
interface Source {
	path: string;
	problem?: string;
	text?: [number, string][];
}

/** A row of a critical path. Its times are nanoseconds from the start of the wait. */
interface PathStep {
	at: number;
	length: number;
	running: number;
	runnable: number;
	text: string;
	place: string;
}

interface Wait {
	/** In steps, with a fraction. */
	from: number;
	length: number;
	/** It reaches beyond the recording. */
	is_cut: boolean;
	task: number;
	node: number;
	waker_node: number;
	place: string;
	ending: string;
	path: PathStep[];
}

interface Meta {
	title?: string;
	version: string;
	/** Milliseconds. Every other time is a number of steps. */
	step: number;
	merged_samples: number;
	/** What a comparison divides by, "run" or "second", and how much two runs may differ. */
	per: string;
	run_noise: number;
	has_source: boolean;
	/** The events of the heap are all there, and tell what was live at any step. */
	has_heap_levels: boolean;
	opens_wall: boolean;
	opens_inverted: boolean;
	sides: Side[];
	/** The longest first. */
	waits: Wait[];
	events: SampledEvent[];
	categories: Category[];
	/** Why a function is unknown. The first is for those that are known. */
	reasons: string[];
	files: string[];
	sources: Source[];
	/** By function: the label, and the plain name where that differs. */
	labels: string[];
	names: (string | null)[];
	/** The process, the thread and the thread's name. */
	tasks: [string, string, string][];
	group_key: string;
}

/** Calls in depth-first order, so the callees of n are the nodes up to end[n]. 0 is the root. */
interface Tree {
	frame: Int32Array;
	fn: Int32Array;
	parent: Int32Array;
	end: Int32Array;
}

/** In order of time. An entry stands for all samples of one stack in one step. */
interface Samples {
	/** How many stacks there are. A stack is a node, a task and an event; the commonest is 0. */
	stacks: number;
	stack: Int32Array;
	step: Int32Array;
	node: Int32Array;
	task: Int32Array;
	event: Int32Array;
	count: Int32Array;
	period: Float64Array;
}

/** One choice of what to count. */
interface Kind {
	key: string;
	title: string;
	events: number[];
	/** For live bytes, by event: 1 if it ends a block, -1 if it allocates one, or 0. */
	signs?: number[];
	byPeriod: boolean;
	/** Of its weights: "samples", or an event's unit. */
	unit: string;
}

interface Data {
	meta: Meta;
	kinds: Kind[];
	steps: number;
	functions: { category: Int32Array; file: Int32Array; reason: Int32Array };
	frames: { fn: Int32Array; inlined: Int32Array; source: Int32Array; line: Int32Array };
	tree: Tree;
	samples: Samples;
}

/** From the first step up to the second, without it. */
type Span = [number, number];

/** All that the URL holds. Each member is text, and "" is none. */
interface State {
	kind: string;
	frames: string;
	inlined: string;
	invert: string;
	/** Regular expressions, one on each line. */
	focus: string;
	ignore: string;
	hide: string;
	range: string;
	before: string;
	window: string;
	rows: string;
	task: string;
	zoom: string;
	search: string;
	select: string;
	waits: string;
	wait: string;
	tab: string;
	sort: string;
}

/** Sums of one part of the profile, by the channels of a Tally. */
type Sums = number[];

interface Row {
	key: number;
	self: Sums;
	total: Sums;
}

/** Nodes in depth-first order, and the row that each counts for. */
interface Grouping {
	nodes: ArrayLike<number>;
	keys: ArrayLike<number>;
	size: number;
}

/** The strip or the heatmap. */
interface TimeView {
	spanAt(event: MouseEvent): Span;
	isInPlot(event: MouseEvent): boolean;
	hover(event: MouseEvent): void;
	render(): void;
}

interface Change {
	before: number;
	after: number;
	size: number;
	significant: boolean;
}
