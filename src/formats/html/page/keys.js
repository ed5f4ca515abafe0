// The keys that work everywhere. page.html lists them.
import { openDialog } from "./about.js";
import { FUNCTION_FILTERS } from "./describe.js";
import { byId } from "./dom.js";

/**
 * Undoes the innermost thing that is open.
 * @param {App} app
 */
function escapeOnce(app) {
	const key = /** @type {const} */ (["waits", "zoom", "select", "search", "before", "range"]).find(
		name => app.state[name] !== app.defaults[name],
	);

	app.awaitsRange = false;
	if (!byId("menu").hidden) byId("menu").hidden = true;
	else app.go(key ? { [key]: app.defaults[key] } : {});
}

/**
 * @param {App} app
 * @param {{flame: Flame, table: FunctionTable, toolbar: Toolbar, waits: Waits}} views
 */
export function watchKeys(app, { flame, table, toolbar, waits }) {
	const cycle = (/** @type {"kind" | "frames" | "tab"} */ key, /** @type {string[]} */ values) =>
		app.go({ [key]: values[(values.indexOf(app.state[key]) + 1) % values.length] });
	/** @type {Record<string, () => void>} */
	const actions = {
		"/": () => toolbar.search.select(),
		"?": () => openDialog("help"),
		0: () => app.go(app.defaults),
		Escape: () => escapeOnce(app),
		a: () => openDialog("about"),
		c: () => cycle("tab", ["callers", "callees", "lines"]),
		e: () =>
			cycle(
				"kind",
				app.data.kinds.map(kind => kind.key),
			),
		i: () => app.go({ invert: app.state.invert ? "" : "1" }),
		j: () => (app.showsWaits ? waits : table).move(1),
		k: () => (app.showsWaits ? waits : table).move(-1),
		o: () =>
			cycle(
				"frames",
				toolbar.frameChoices().map(([value]) => value),
			),
		w: () => app.go({ waits: app.state.waits ? "" : "1" }),
		t: () => byId("theme").click(),
	};

	for (const [filter, key] of FUNCTION_FILTERS)
		actions[key] = () => {
			const pointed =
				flame.current && byId("menu").hidden
					? flame.current.fn
					: Number(byId("menu").hidden ? app.selected : byId("menu").dataset.fn);

			byId("menu").hidden = true;
			app.filterFunction(filter, pointed);
		};
	document.addEventListener("keydown", event => {
		const isFind = (event.ctrlKey || event.metaKey) && event.key === "f";

		if (document.querySelector("dialog[open]")) return;
		if (event.target === toolbar.search) {
			if (event.key === "Escape") app.go({ search: "" });
			if (event.key === "Escape" || event.key === "Enter") toolbar.search.blur();
		} else if (isFind || (actions[event.key] && !event.ctrlKey && !event.metaKey && !event.altKey)) {
			event.preventDefault();
			actions[isFind ? "/" : event.key]();
		}
	});
}
