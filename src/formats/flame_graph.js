// Draws the flame graph from the data in #data, at the window's width, with zoom and search.
// Names come from traced programs: they are only ever set as text, never parsed as markup.
"use strict";
(() => {
	const SVG = "http://www.w3.org/2000/svg", HTML = "http://www.w3.org/1999/xhtml";
	const HINT = "Click a box to zoom in, Esc to zoom out, / to search.";
	const byId = (id) => document.getElementById(id);
	const root = document.documentElement, frames = byId("frames"), details = byId("details");
	const data = JSON.parse(byId("data").textContent);
	const CONTROLS_WIDTH = data.changes ? 700 : 560;

	function add(parent, name, attributes = {}, text = "", space = parent.namespaceURI) {
		const element = parent.appendChild(document.createElementNS(space, name));
		for (const key in attributes)
			element.setAttribute(key, attributes[key]);
		element.textContent = text;
		return element;
	}

	// Each caller comes before its callees, and those from left to right.
	const functions = data.functions.map(([label, style, where, java]) => ({label, style, where, java}));
	const all = {fn: {label: "all", style: "root", where: ""}, depth: 0, start: 0,
		     weight: data.weight, own: data.weight};
	const calls = [all], path = [all];
	for (let i = 0; i < data.calls.length; i += 4) {
		const [index, depth, start, weight] = data.calls.slice(i, i + 4);
		const caller = path[depth - 1];
		path[depth] = {fn: functions[index], depth, start, weight, own: weight, caller};
		caller.own -= weight;
		calls.push(path[depth]);
	}

	if (data.changes) {
		data.changes.forEach(([before, after, noise, style], i) =>
			Object.assign(calls[i], {before, after, noise, style}));
	}

	const holder = add(byId("header"), "foreignObject", {y: 8, width: CONTROLS_WIDTH, height: 30});
	const controls = add(holder, "div", {id: "controls"}, "", HTML);
	const matched = add(controls, "span", {id: "matched"});
	const reset = add(controls, "button", {id: "reset"}, "Reset zoom");
	if (data.changes) {
		const widths = add(controls, "select", {id: "widths", "aria-label": "Widths"});
		for (const value of ["both", "before", "after"])
			add(widths, "option", {value}, `Widths: ${value}`);
		widths.addEventListener("change", () => setWidths(widths.value));
	}
	const search = add(controls, "input", {id: "search", type: "search", spellcheck: "false",
					       placeholder: "Search (regular expression)",
					       "aria-label": "Search"});
	const probe = add(frames, "text", {}, "x".repeat(100));
	const characterWidth = probe.getComputedTextLength() / 100 || 7;
	const callOf = new WeakMap();
	let focus = all;

	const count = (weight) => weight.toLocaleString("en-US");
	const percent = (weight, whole) => `${(100 * weight / whole).toFixed(2)}%`;
	const points = (size) => (100 * size).toFixed(2);
	const share = (call) => data.changes
		? `${percent(call.before, 1)} before, ${percent(call.after, 1)} after`
		: `${count(call.weight)} ${data.unit}, ${percent(call.weight, all.weight)}`;

	function shorten({label, java}, width) {
		const room = Math.floor((width - 2 * data.padding) / characterWidth);
		if (room < 3)
			return "";
		const characters = Array.from(label);
		if (characters.length <= room)
			return label;
		if (!java)
			return characters.slice(0, room - 1).join("") + "…";
		const brief = Array.from(label.split("(")[0].split(".").slice(-2).join("."));
		return (brief.length < room ? brief : ["…", ...brief.slice(1 - room)]).join("");
	}

	function drawBox(parent, call, x, width, style) {
		const {fn} = call, y = data.header + call.depth * data.row;
		const classes = (call.style ?? fn.style) + style + (fn.match ? " match" : "");
		const box = add(parent, "g", {class: classes}, "", SVG);
		const label = shorten(fn, width);
		add(box, "title", {}, `${fn.label} (${share(call)})`);
		add(box, "rect", {x, y, width: width - Math.min(1, width / 4), height: data.row - 1, rx: 2});
		if (label)
			add(box, "text", {x: x + data.padding, y: y + data.row - 6}, label);
		callOf.set(box, call);
	}

	// A search counts a sample once, however many of its frames match.
	function showMatches() {
		const sum = {weight: 0, before: 0, after: 0};
		let within = Infinity;
		for (const call of calls) {
			if (call.depth > within)
				continue;
			within = call.fn.match ? call.depth : Infinity;
			for (const key in call.fn.match ? sum : {})
				sum[key] += call[key];
		}
		matched.textContent = !search.value ? ""
			: data.changes ? `${percent(sum.before, 1)} → ${percent(sum.after, 1)} match`
			: `${percent(sum.weight, all.weight || 1)} of all match`;
	}

	function draw() {
		const pageWidth = root.getBoundingClientRect().width;
		const width = pageWidth - 2 * data.margin, scale = width / focus.weight;
		const boxes = document.createDocumentFragment();
		let deepest = focus.depth;
		for (let call = focus.caller; call; call = call.caller)
			drawBox(boxes, call, data.margin, width, " caller");
		for (let i = calls.indexOf(focus); i < calls.length; i++) {
			const call = calls[i];
			if (call !== focus && call.depth <= focus.depth)
				break;
			if (!(call.weight * scale >= data.narrowest))
				continue;
			drawBox(boxes, call, data.margin + (call.start - focus.start) * scale,
				call.weight * scale, "");
			deepest = Math.max(deepest, call.depth);
		}
		frames.replaceChildren(boxes);
		frames.classList.toggle("searching", search.value !== "");
		root.setAttribute("height", data.header + (deepest + 1) * data.row + data.margin);
		holder.setAttribute("x", pageWidth - data.margin - CONTROLS_WIDTH + 2);
		reset.hidden = focus === all;
	}

	function zoom(call) {
		focus = call;
		draw();
	}

	// In a comparison, widths can follow one side alone. A caller's own share comes first.
	function setWidths(side) {
		for (const call of calls) {
			call.own = call.weight = call[side] ?? (call.before + call.after) / 2;
			if (call.caller)
				call.caller.own -= call.weight;
		}
		for (const call of calls) {
			if (call.caller) {
				call.start = call.caller.next;
				call.caller.next += call.weight;
			}
			call.next = call.start + call.own;
		}
		zoom(focus.weight ? focus : all);
	}

	function describeChange({before, after, noise, style}) {
		const size = `${after > before ? "+" : ""}${points(after - before)}% of the whole before`;
		return style === "noise" ? `${size}, within noise` : `${size}, noise ${points(noise)}%`;
	}

	// Names are full of brackets and pluses, so the text as it stands matches too.
	function find() {
		const text = search.value, flags = text === text.toLowerCase() ? "i" : "";
		let pattern = null;
		try {
			pattern = new RegExp(text, flags);
		} catch (notARegularExpression) {
			// It is still found as plain text.
		}
		for (const fn of functions)
			fn.match = text !== "" && (fn.label.includes(text) || !!pattern?.test(fn.label));
		showMatches();
		draw();
	}

	function describe(call) {
		if (!call)
			return HINT;
		const part = focus === all || call.depth <= focus.depth
			? "" : ` (${percent(call.weight, focus.weight)} of this view)`;
		const counts = data.changes ? [share(call), describeChange(call)]
					    : [share(call) + part, `self ${count(call.own)}`];
		return [...counts, call.fn.label, call.fn.where]
			.filter(Boolean).join(" · ");
	}

	const callAt = (event) => callOf.get(event.target.closest("g"));
	frames.addEventListener("click", (event) => zoom(callAt(event) || focus));
	frames.addEventListener("mouseover", (event) => details.textContent = describe(callAt(event)));
	frames.addEventListener("mouseleave", () => details.textContent = HINT);
	reset.addEventListener("click", () => zoom(all));
	search.addEventListener("input", find);
	window.addEventListener("scroll", () =>
		byId("header").setAttribute("transform", `translate(0 ${window.scrollY})`));
	let windowWidth = window.innerWidth;
	window.addEventListener("resize", () => {
		if (windowWidth !== window.innerWidth)
			draw();
		windowWidth = window.innerWidth;
	});
	window.addEventListener("keydown", (event) => {
		const searching = event.target === search;
		if (event.key === "Escape" && (searching || focus === all)) {
			search.value = "";
			search.blur();
			find();
		} else if (event.key === "Escape") {
			zoom(all);
		} else if ((event.key === "/" && !searching) ||
			   (event.key === "f" && (event.ctrlKey || event.metaKey))) {
			event.preventDefault();
			search.focus();
			search.select();
		}
	});

	root.setAttribute("width", "100%");
	details.textContent = HINT;
	draw();
})();
