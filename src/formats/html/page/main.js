// Starts the page. This is the only module that does anything when it is loaded.
import { openDialog, showAbout } from "./about.js";
import { App } from "./app.js";
import { isDark } from "./colors.js";
import { unpack } from "./data.js";
import { Details } from "./details.js";
import { byId } from "./dom.js";
import { Flame } from "./flame.js";
import { Heatmap } from "./heatmap.js";
import { watchKeys } from "./keys.js";
import { Strip } from "./strip.js";
import { FunctionTable } from "./table.js";
import { Toolbar } from "./toolbar.js";
import { Waits } from "./waits.js";

/**
 * The colours follow the system's, until the button changes them.
 * @param {App} app
 */
function watchTheme(app) {
	const system = matchMedia("(prefers-color-scheme: dark)");
	const setDark = (/** @type {boolean} */ dark) => {
		document.documentElement.dataset.theme = dark ? "dark" : "light";
		app.render();
	};

	system.onchange = () => setDark(system.matches);
	byId("theme").onclick = () => setDark(!isDark());
	setDark(system.matches);
}

async function start() {
	const app = new App(await unpack(byId("data").textContent || ""));

	byId("data").remove();
	byId("loading").hidden = true;
	byId("app").hidden = false;
	showAbout(app.data.meta);
	const views = {
		toolbar: new Toolbar(app),
		details: new Details(app),
		table: new FunctionTable(app),
		flame: new Flame(app),
		waits: new Waits(app),
	};

	app.views = [
		...Object.values(views),
		new Strip(app),
		new Heatmap(app),
		{ render: () => document.body.classList.toggle("compares", app.tally.compares) },
	];
	byId("keys").onclick = () => openDialog("help");
	document.addEventListener("click", () => {
		byId("menu").hidden = true;
	});
	watchKeys(app, views);
	watchTheme(app);
	performance.mark("drawn");
}

start().catch(error => {
	byId("loading").hidden = false;
	byId("loading").textContent =
		`This profile cannot be shown. The file may be damaged, or the browser older than 2023. (${error})`;
	throw error;
});
