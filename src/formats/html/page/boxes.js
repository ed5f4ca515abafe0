// The flame graph's boxes. A box is a set of the tree's nodes, and is split into the next row only once
// it is wide enough to be drawn, so the work follows the picture and not the size of the profile.

export class Box {
	/**
	 * @param {Box?} parent
	 * @param {number} key twice its function, plus 1 if that is inlined; -2 for the root
	 */
	constructor(parent, key) {
		this.parent = parent;
		this.key = key;
		this.fn = key >> 1;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		/** @type {number[]} */
		this.nodes = [];
		/** @type {number[]} In an inverted graph, the sampled node from which each of those was reached. */
		this.leaves = [];
		/** @type {Sums} */
		this.sums = [];
		this.width = 0;
		/** @type {Box[]?} */
		this.children = null;
	}

	/**
	 * The keys that lead to it from the root.
	 * @returns {number[]}
	 */
	path() {
		return this.parent ? [...this.parent.path(), this.key] : [];
	}
}

export class Boxes {
	/**
	 * @param {Tally} tally
	 * @param {Int32Array} owner
	 * @param {boolean} inverted
	 */
	constructor(tally, owner, inverted) {
		this.tally = tally;
		this.owner = owner;
		this.inverted = inverted;
		this.root = new Box(null, -2);
		this.root.nodes = [0];
		this.root.sums = tally.whole;
		this.root.width = tally.width(tally.whole);
		/** By key, the place of a child plus 1, while its parent is being split. */
		this.places = new Int32Array(2 * tally.data.meta.labels.length);
	}

	/**
	 * @param {Box} box
	 * @param {Box[]} children
	 * @param {number} node
	 */
	childFor(box, children, node) {
		const { tree, frames } = this.tally.data;
		const key = 2 * tree.fn[node] + frames.inlined[tree.frame[node]];

		if (!this.places[key]) this.places[key] = children.push(new Box(box, key));
		const child = children[this.places[key] - 1];

		child.nodes.push(node);
		return child;
	}

	/**
	 * @param {Box} box
	 * @param {Box[]} children
	 */
	addCallees(box, children) {
		const { end } = this.tally.data.tree;
		const [after, before] = this.tally.ranges();

		for (const caller of box.nodes) {
			for (let node = caller + 1; node < end[caller];) {
				const isEmpty = after[end[node]] === after[node] && before[end[node]] === before[node];
				const shows = this.owner[node] === node;

				if (shows && !isEmpty) this.childFor(box, children, node);
				node = shows || isEmpty ? end[node] : node + 1;
			}
		}
	}

	/**
	 * @param {Box} thread
	 * @param {Box[]} children
	 */
	addSampled(thread, children) {
		const { end } = this.tally.data.tree;
		const [after, before] = this.tally.ranges();

		for (const root of thread.nodes)
			for (let node = root + 1; node < end[root]; node++)
				if (after[node + 1] !== after[node] || before[node + 1] !== before[node])
					this.childFor(thread, children, node).leaves.push(node);
	}

	/**
	 * @param {Box} box
	 * @param {Box[]} children
	 */
	addCallers(box, children) {
		const { parent } = this.tally.data.tree;

		for (let i = 0; i < box.nodes.length; i++) {
			const caller = this.owner[parent[box.nodes[i]]];

			if (parent[caller]) this.childFor(box, children, caller).leaves.push(box.leaves[i]);
		}
	}

	/**
	 * The widest is first. The threads' names stay at the top of an inverted graph.
	 * @param {Box} box
	 */
	childrenOf(box) {
		if (box.children) return box.children;
		/** @type {Box[]} */
		const children = [];
		const upwards = this.inverted && box.depth > 0;

		if (!upwards) this.addCallees(box, children);
		else if (box.depth === 1) this.addSampled(box, children);
		else this.addCallers(box, children);
		for (const child of children) {
			this.places[child.key] = 0;
			child.sums = this.tally.sum(upwards ? child.leaves : child.nodes, !upwards);
			child.width = this.tally.width(child.sums);
		}
		return (box.children = children.sort((a, b) => b.width - a.width || a.key - b.key));
	}

	/**
	 * The box at the end of a path, or the last one on it that exists.
	 * @param {number[]} path
	 */
	find(path) {
		let box = this.root;

		for (const key of path) {
			const child = this.childrenOf(box).find(other => other.key === key);

			if (!child) break;
			box = child;
		}
		return box;
	}
}
