"""The page of `report -o NAME.html` in Chromium, read and worked as a user would."""
import json
import os
from pathlib import Path
from urllib.parse import urlencode

from support import source
from support.browser import Browser
from support.harness import need_program, run, wait_until
from support.script import Binary

SHIFT = 8
BOX_HEIGHT, MARGIN = 19, 8
SECONDS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1}
CODE = """/* far from any sample */



static inline __attribute__((always_inline)) void inner(void) { __asm__("nop; in_inner: nop"); }
void work(void)
{
    __asm__("nop; in_work: nop");
    inner();
}
"""


def recording_with_lines():
    """Line 8 of code.c has two samples, and the function that line 9 inlines has five."""
    Path("code.c").write_text(CODE)
    run(need_program("gcc"), "-O1", "-g", "-shared", "-nostdlib", "-Wl,--build-id", "-o", "lib.so",
        "code.c")
    marks = Binary(os.path.abspath("lib.so"), source.BASE)
    return source.recording(marks, [[marks.symbols["in_work"]]] * 2 +
                            [[marks.symbols["in_inner"]]] * 5)


def number(text):
    """A count, or a time in seconds."""
    value, _, unit = text.replace(",", "").partition(" ")
    return float(value) * SECONDS[unit] if unit in SECONDS else int(value or 0)


class Page(Browser):
    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def load(self, path, **state):
        self.go_to(path.resolve().as_uri() + "#" * bool(state) + urlencode(state))

    def go_to(self, url):
        self.call("Page.navigate", url="about:blank")
        self.wait_for("location.href === 'about:blank'")
        self.call("Page.navigate", url=url)
        self.wait_for("performance.getEntriesByName('drawn').length")

    def wait_for(self, expression):
        wait_until(lambda: self.evaluate(expression) or self.errors(), expression)
        assert not self.errors()

    def errors(self):
        return self.seen("Runtime.exceptionThrown")

    def each(self, selector, expression):
        """The value of an expression in `e` for each element."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})")

    def text(self, selector):
        return "\n".join(self.each(selector, "e.checkVisibility() ? e.innerText : ''"))

    def place(self, selector, text=""):
        """The rectangle of the first element whose text starts so."""
        return next(filter(None, self.each(
            selector, f"e.textContent.startsWith({json.dumps(text)}) && "
            "e.getBoundingClientRect().toJSON()")))

    def click(self, selector, text=""):
        place = self.place(selector, text)
        self.point(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2, click=True)

    def mouse(self, kind, x, y, button="left", modifiers=0):
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1,
                  modifiers=modifiers)

    def drag(self, start, end, modifiers=0):
        self.point(*start)
        for kind, at in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.mouse(kind, *at, modifiers=modifiers)

    def cells(self, table):
        """All rows of a table, which makes them as it is scrolled."""
        self.evaluate(f"""(e => {{
            for (let height = 0; height !== e.scrollHeight;) {{
                e.scrollTop = height = e.scrollHeight;
                e.dispatchEvent(new Event("scroll"));
            }}
            e.scrollTop = 0;
        }})(document.getElementById("{table}"))""")
        return self.each(f"#{table} tbody tr:not(:has(.remark))",
                         "[...e.cells].map(c => (c.querySelector('.label') || c).textContent)")

    def rows(self, table="functions"):
        """The name, self and total of each row, in their order."""
        return [(name, number(own), number(total)) for _, own, _, total, name in self.cells(table)]

    def box(self, depth, across):
        """A point of the flame graph, at some share of its width."""
        canvas = self.place("#flame canvas")
        return (canvas["x"] + MARGIN + across * (canvas["width"] - 2 * MARGIN),
                canvas["y"] + (depth + 0.5) * BOX_HEIGHT)

    def tip(self, x, y):
        self.point(x, y)
        return self.text("#tip")

    def box_at(self, depth, across):
        """The name and the total that its tip gives, or None."""
        return self.tip(*self.box(depth, across)) and (
            self.text("#tip .name"), number(self.each("#tip .sums", "e.lastChild.textContent")[0])
        ) or None

    def strip(self, across, down=30):
        """A point of the strip of time, at some share of its length."""
        canvas, names = self.place("#strip canvas"), 210
        return canvas["x"] + names + across * (canvas["width"] - names - 8), canvas["y"] + down

    def pixel(self, selector, x, y):
        canvas = self.place(selector)
        return self.each(selector, f"[...e.getContext('2d').getImageData({x - canvas['x']}, "
                         f"{y - canvas['y']}, 1, 1).data]")[0]

    def times(self):
        """The ranges that are picked, as the values for --time that their chips give."""
        return [hint.split(" ", 1)[1] for hint in self.each(".chip", "e.title")
                if hint.startswith("--time")]
