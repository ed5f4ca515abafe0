// Small helpers over the DOM. Text only ever enters the page as text nodes, so no name can become markup.

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @typedef {Node | string | false | null} Content */

/**
 * @param {HTMLElement} parent
 * @param {...Content} children those that are false or null are left out
 */
export function fill(parent, ...children) {
	parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
	return parent;
}

/**
 * @param {string} selector a tag with its classes, as in "td.number"
 * @param {...Content} children
 */
export function make(selector, ...children) {
	const [tag, ...classes] = selector.split(".").filter(Boolean);
	const element = document.createElement(tag);

	element.classList.add(...classes);
	return fill(element, ...children);
}

/**
 * @param {Content} content
 * @param {string} hint
 * @param {() => void} action
 * @param {boolean} [pressed]
 */
export function button(content, hint, action, pressed) {
	const element = make("button", content);

	element.title = hint;
	element.onclick = action;
	if (pressed !== undefined) element.setAttribute("aria-pressed", String(pressed));
	return element;
}

/**
 * Replaces some buttons, and leaves the keyboard at the same place among them.
 * @param {HTMLElement} parent
 * @param {...Content} children
 */
export function refill(parent, ...children) {
	const place = [...parent.querySelectorAll("button")].findIndex(element => element.matches(":focus-visible"));
	const successor = fill(parent, ...children).querySelectorAll("button")[place];

	if (successor) successor.focus();
}

/**
 * @param {HTMLElement} element
 * @param {{clientX: number, clientY: number}} at
 */
function showNear(element, { clientX, clientY }) {
	element.hidden = false;
	element.style.left = "0";
	const { width, height } = element.getBoundingClientRect();

	element.style.left = `${Math.max(4, Math.min(clientX + 12, document.documentElement.clientWidth - width - 4))}px`;
	element.style.top = `${Math.max(4, clientY + height + 20 > innerHeight ? clientY - height - 12 : clientY + 16)}px`;
}

/**
 * @param {{clientX: number, clientY: number}} at
 * @param {...Content} content
 */
export function showTip(at, ...content) {
	if (byId("menu").hidden) showNear(fill(byId("tip"), ...content), at);
}

export function hideTip() {
	byId("tip").hidden = true;
}

/**
 * @param {MouseEvent} at
 * @param {...Content} content
 */
export function showMenu(at, ...content) {
	at.preventDefault();
	hideTip();
	showNear(fill(byId("menu"), ...content), { clientX: at.clientX - 10, clientY: at.clientY - 14 });
}

/** A canvas that fills a scrolling element, and draws only what is in sight of something taller. */
export class Surface {
	/**
	 * @param {string} id of the element
	 * @param {() => void} redraw
	 */
	constructor(id, redraw) {
		this.element = byId(id);
		this.canvas = document.createElement("canvas");
		this.content = make("div.scrolled", this.canvas);
		this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
		this.font = getComputedStyle(this.element).fontFamily;
		this.element.append(this.content);
		this.element.addEventListener("scroll", redraw);
		this.canvas.addEventListener("pointerleave", hideTip);
		// Asking the element each time would lay the page out again.
		this.width = this.element.clientWidth;
		this.height = this.element.clientHeight;
		new ResizeObserver(() => {
			this.width = this.element.clientWidth;
			this.height = this.element.clientHeight;
			redraw();
		}).observe(this.element);
	}

	/**
	 * Clears it, and returns the pen.
	 * @param {number} fullHeight
	 * @param {number} fontSize
	 */
	begin(fullHeight, fontSize) {
		const { canvas, pen } = this;

		this.content.style.height = `${Math.max(fullHeight, this.height)}px`;
		canvas.style.width = `${this.width}px`;
		canvas.style.height = `${this.height}px`;
		canvas.width = Math.round(this.width * devicePixelRatio);
		canvas.height = Math.round(this.height * devicePixelRatio);
		pen.scale(devicePixelRatio, devicePixelRatio);
		pen.font = `${fontSize}px ${this.font}`;
		pen.textBaseline = "middle";
		return pen;
	}

	/**
	 * Draws as much of a text as fits.
	 * @param {string} text
	 * @param {number} x
	 * @param {number} y
	 * @param {number} room
	 */
	label(text, x, y, room) {
		let shown = text.slice(0, room / 3);

		for (let length = shown.length; length > 1;) {
			const { width } = this.pen.measureText(shown);

			if (width <= room) {
				this.pen.fillText(shown, x, y);
				return;
			}
			length = Math.min(length - 1, Math.floor((length * room) / width));
			shown = `${text.slice(0, length)}…`;
		}
		if (text.length === 1) this.pen.fillText(text, x, y);
	}
}
