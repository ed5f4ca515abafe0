"""Turns each round's figures into ratios, and judges them."""
import math
from dataclasses import dataclass
from statistics import median
from typing import Dict, List, Optional, Tuple

from tools.bench.rows import AT_MOST, BELOW, FASTER, NONE, PERF, WITHIN, Figures, Row, Target
from tools.bench.sides import OURS

Rounds = Dict[str, List[Figures]]  # by side

LINEAR = 11.5  # ten times the size, and room for noise
UNITS = {"seconds": (1e3, " ms"), "ready": (1e3, " ms"), "cpu": (1e3, " ms"),
         "bytes": (2**-20, " MiB"), "percent": (1, "%"), "later": (1, "%"), "cut": (1, "%"),
         "hook": (1, "%")}


@dataclass
class Result:
    label: str
    figure: str
    against: str
    ours: float  # medians
    theirs: float
    kind: str
    value: float  # the median of the rounds' ratios, differences or counts, and its interval
    low: float
    high: float
    target: float
    met: Optional[bool]


def column(rounds: List[Figures], figure: str) -> List[float]:
    return [figures[figure] for figures in rounds]


def interval(values: List[float]) -> Tuple[float, float]:
    """Holds the true median with 95% confidence, by the sign test. Under nine rounds, the range."""
    ordered, count, outside = sorted(values), len(values), 0
    while sum(math.comb(count, k) for k in range(outside + 2)) <= 0.025 * 2**count:
        outside += 1
    return ordered[outside], ordered[-1 - outside]


def judge(target: Target, against: str, ours: List[float], theirs: List[float]) -> Result:
    """Each of our runs is compared with its neighbour in time."""
    if target.kind == NONE:
        values, value, met = ours, max(ours), not max(ours)
    elif target.kind == BELOW:
        values, value, met = theirs, median(theirs), median(theirs) <= target.value
    else:
        pairs = zip(theirs, ours) if target.kind == FASTER else zip(ours, theirs)
        values = [a - b if target.kind == WITHIN else a / max(b, 1e-9) for a, b in pairs]
        value = median(values)
        met = value >= target.value if target.kind == FASTER else value <= target.value
    return Result(target.label, target.figure, against, median(ours), median(theirs), target.kind,
                  value, *interval(values), target.value,
                  met if target.value or target.kind == NONE else None)


def compare(target: Target, rounds: Rounds) -> Optional[Result]:
    """Of several perfs, the one that does best counts."""
    rivals = [name for name in rounds
              if name == target.against or target.against == PERF and name.startswith(PERF)]
    if not rivals:
        return None
    best = min(rivals, key=lambda name: median(column(rounds[name], target.figure)))
    return judge(target, best, column(rounds[OURS], target.figure),
                 column(rounds[best], target.figure))


def growth(row: Row, sizes: Dict[int, Rounds]) -> Result:
    small, large = (column(sizes[size][OURS], row.grows) for size in sorted(sizes))
    label = f"at size {max(sizes):,}"
    if row.grows not in UNITS:
        return judge(Target(f"{row.grows} {label}", row.grows, OURS, NONE), OURS, large, large)
    return judge(Target(label, row.grows, OURS, AT_MOST, LINEAR), f"size {min(sizes):,}", large,
                 [median(small)] * len(large))


def summarize(row: Row, sizes: Dict[int, Rounds]) -> List[Result]:
    results = [compare(target, sizes[row.size]) for target in row.targets]
    return [*filter(None, results), *([growth(row, sizes)] if len(sizes) > 1 else [])]


def amount(figure: str, value: float) -> str:
    scale, unit = UNITS.get(figure, (1, ""))
    return f"{value * scale:,.{0 if value * scale >= 100 or not unit else 2}f}{unit}"


def line(result: Result) -> str:
    verdict = {True: "ok", False: "MISSED", None: ""}[result.met]
    if result.kind == NONE:
        return f"  {result.label:<26}{result.value:>11,.0f}{'':64}{'none':<7}{verdict}"
    if result.kind == BELOW:
        goal = "<=" + amount(result.figure, result.target)
        return f"  {result.label:<26}{amount(result.figure, result.value):>11}{goal:>70} {verdict}"
    form = {FASTER: "{:.2f}x faster", AT_MOST: "{:.3f}x", WITHIN: "{:+.2f} points"}[result.kind]
    ratio = f"{form.format(result.value)} ({result.low:.2f} to {result.high:.2f})"
    goal = f"{'>=' if result.kind == FASTER else '<='}{result.target:g}" if result.target else ""
    return (f"  {result.label:<26}{amount(result.figure, result.ours):>11}  {result.against:>14}"
            f"{amount(result.figure, result.theirs):>11}  {ratio:<35}{goal:<7}{verdict}").rstrip()
