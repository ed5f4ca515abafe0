"""The results as an SVG picture: our cost as a share of the other side's, on a log scale."""
import math
from html import escape
from typing import List, Tuple

from tools.bench.rows import AT_MOST, FASTER
from tools.bench.summary import Result

LEFT, PLOT, RIGHT, TOP, STEP = 330, 400, 150, 56, 22
LEAST, MOST = 0.25, 200
STYLE = ("text{font:12px sans-serif;fill:#222}.title{font-weight:bold}.dim{fill:#666}"
         ".end{text-anchor:end}.mid{text-anchor:middle}")


def x_of(advantage: float) -> float:
    clipped = min(max(advantage, LEAST), MOST)
    return round(LEFT + PLOT * math.log(clipped / LEAST) / math.log(MOST / LEAST), 1)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" class="{style}">{escape(words)}</text>'


def bar(result: Result, y: int) -> List[str]:
    def x(value: float) -> float:
        return x_of(value if result.kind == FASTER else 1 / max(value, 1e-9))

    start, end = sorted((x_of(1), x(result.value)))
    ratio = ("{:.1f}× faster" if result.kind == FASTER else "{:.2f}× the cost").format(result.value)
    return [text(LEFT - 8, y + 4, f"{result.label}, against {result.against}", "end"),
            f'<rect x="{start}" y="{y - 7}" width="{max(end - start, 1):.1f}" height="14" '
            f'fill="{"#4c8fc9" if result.met else "#e08a3c"}"/>',
            f'<path d="M{x(result.low)} {y}H{x(result.high)}" stroke="#222"/>',
            f'<path d="M{x(result.target)} {y + 4}l4 7h-8z" fill="#222"/>',
            text(LEFT + PLOT + 8, y + 4, ratio + ("" if result.met else ", missed"))]


def draw(rows: List[Tuple[str, List[Result]]]) -> str:
    parts, y = [], TOP
    for title, results in rows:
        shown = [result for result in results if result.target and result.kind in (FASTER, AT_MOST)
                 and not result.against.startswith("size")]
        if shown:
            parts.append(text(8, y + 8, title, "title"))
            y += STEP + 4
        for result in shown:
            parts += bar(result, y)
            y += STEP
    grid = [text(LEFT + PLOT / 2, 18, "times better than the other side "
                 "(line: 95% interval, triangle: target)", "mid dim")]
    for tick in 0.5, 1, 2, 5, 10, 25, 50, 100:
        colour = "#888" if tick == 1 else "#ddd"
        grid += [f'<path d="M{x_of(tick)} {TOP - 8}V{y}" stroke="{colour}"/>',
                 text(x_of(tick), TOP - 14, f"{tick:g}", "mid dim")]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + PLOT + RIGHT}" height="{y + 8}">',
        f'<style>{STYLE}</style><rect width="100%" height="100%" fill="#fff"/>', *grid, *parts,
        "</svg>\n"])
