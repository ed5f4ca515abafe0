"""
Runs synthtrace beside perf. The sides take turns, and each ratio is the median over the rounds.
The rows read-KIND, or read for all, are tables of each subcommand and format on a recording.
Every row has a PID namespace and a temporary folder of its own, so no recording outlives it.
The exit status is 1 if a run failed or two sides did different work, not for a missed target.
"""
import argparse
import contextlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from statistics import median
from typing import Any, Dict, List

from tools import conda, peers
from tools.bench import chart, commands, sides, summary
from tools.bench.heap_rows import HEAP_ROWS
from tools.bench.language_rows import LANGUAGE_ROWS, RBSPY
from tools.bench.python_rows import PYTHON_ROWS
from tools.bench.rows import ROWS as TRACING_ROWS, Figures, Row
from tools.bench.sides import OURS, Failure
from tools.bench.stack_rows import STACK_ROWS
from tools.bench.summary import Rounds
from tools.bench.wait_rows import WAIT_ROWS
from tools.test.results import BUILD, ROOT

ROWS = TRACING_ROWS + STACK_ROWS + PYTHON_ROWS + LANGUAGE_ROWS + WAIT_ROWS + HEAP_ROWS
TABLES = {f"read-{name}": name for name in commands.WORKLOADS}
ALIKE = 0.25
TABLE_ROUNDS = 3


def check_work(row: Row, rounds: Rounds, expected: Figures) -> None:
    """A side that says it lost events may have less; for ours, a target shows that."""
    for name, runs in rounds.items():
        for figures in runs:
            for key in figures.keys() & expected.keys():
                if figures[key] != expected[key] and (key == "lost" or not figures.get("lost")):
                    raise Failure(f"{name} recorded {figures[key]} {key}, not {expected[key]}")
        for key in set(row.alike) & runs[0].keys():
            theirs, ours = (median(summary.column(side, key)) for side in (runs, rounds[OURS]))
            if abs(theirs - ours) > ALIKE * ours:
                raise Failure(f"{name} recorded {theirs:.0f} {key}, and {OURS} {ours:.0f}")


def measure(row: Row, size: int, count: int) -> Rounds:
    rounds: Rounds = {}
    with row.trial(size) as (all_sides, run, expected):
        turns = all_sides if size == row.size else all_sides[:1]
        for number in range(count):
            for side in turns[number % len(turns):] + turns[:number % len(turns)]:
                try:
                    figures = run(side)
                except sides.Unsupported:
                    continue
                rounds.setdefault(side.name, []).append(figures)
    check_work(row, rounds, expected)
    return rounds


def measure_inside(row: Row, options: argparse.Namespace) -> None:
    """Runs as pid 1 of the row's namespace, and prints the figures as JSON."""
    assert os.getpid() == 1
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # perf wants one for each thread
    try:
        sizes = {row.size: measure(row, row.size, options.rounds or row.rounds)}
        if row.other_size and not options.no_growth:
            sizes[row.other_size] = measure(row, row.other_size, options.rounds or row.other_rounds)
    except Failure as failure:
        sys.exit(f"  failed: {failure}")
    json.dump(sizes, sys.stdout)


def tabulate_inside(name: str, options: argparse.Namespace) -> None:
    samples = commands.LARGE // options.shrink // (10 if options.quick else 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            table = commands.measure(name, samples, options.rounds or TABLE_ROUNDS,
                                     not options.no_growth, options.commands)
    except (Failure, subprocess.CalledProcessError) as failure:
        sys.exit(f"  failed: {failure}")
    json.dump(table, sys.stdout)


def measure_in_namespace(name: str) -> Dict[str, Any]:
    """Empty if it failed."""
    with tempfile.TemporaryDirectory(prefix="synthtrace-bench-") as folder:
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("MAKE", "MFLAGS", "SUDO_"))}
        done = subprocess.run(
            ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", sys.executable, "-m",
             "tools.bench", "--inside", name, *sys.argv[1:]], cwd=folder,
            stdout=subprocess.PIPE, env={**inherited, "HOME": folder, "PYTHONPATH": str(ROOT)})
    return {} if done.returncode else dict(json.loads(done.stdout))


def describe_machine() -> Dict[str, Any]:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {"kernel": os.uname().release, "cpu": (models or [os.uname().machine])[0],
            "cores": sides.CORES, "load": round(os.getloadavg()[0], 2)}


def parse_options() -> argparse.Namespace:
    names = [row.name for row in ROWS] + ["read", *TABLES]
    parser = argparse.ArgumentParser(prog="python3 -m tools.bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(names)}")
    parser.add_argument("--rounds", type=int, default=0, help="instead of each row's own number")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide each size by N")
    parser.add_argument("--no-growth", action="store_true", help="leave out the second size")
    parser.add_argument("--commands", default="", metavar="REGEX",
                        help="only these lines of the tables, such as 'report|diff html'")
    parser.add_argument("--quick", action="store_true",
                        help="one round, without the second size, and tables a tenth as large")
    parser.add_argument("--no-fetch", action="store_true", help="use only the peers that are here")
    parser.add_argument("--output", type=Path, default=BUILD / "bench",
                        help="the folder for results.json and chart.svg")
    parser.add_argument("--inside", choices=names, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for name in set(options.rows) - set(names):
        parser.error(f"no row is called {name!r}; there are {', '.join(names)}")
    if options.quick:
        options.rounds, options.no_growth = options.rounds or 1, True
    if options.rounds < 0:
        parser.error(f"--rounds {options.rounds} is negative")
    if options.shrink < 1 or (options.shrink > 1 and not options.no_growth):
        parser.error("--shrink takes a number from 1, and needs --no-growth")
    return options


def run_rows(rows: List[Row], tables: List[str], output: Path) -> int:
    machine, saved, drawn = describe_machine(), {}, []
    print("Linux {kernel}, {cores} cores of {cpu}, load {load}".format(**machine))
    for row in rows:
        title = row.title.format(row.size)
        print(f"\n{row.name}: {title}", flush=True)
        sizes = {int(size): rounds for size, rounds in measure_in_namespace(row.name).items()}
        if not sizes:
            continue
        results = summary.summarize(row, sizes)
        print(*map(summary.line, results), sep="\n", flush=True)
        saved[row.name] = {"title": title, "results": list(map(asdict, results)), "sizes": sizes}
        drawn.append((title, results))
    for name in tables:
        print(f"\n{name}: each subcommand and format", flush=True)
        if table := measure_in_namespace(name):
            saved[name] = table
    output.mkdir(parents=True, exist_ok=True)
    (output / "results.json").write_text(json.dumps({"machine": machine, "rows": saved}, indent=1))
    (output / "chart.svg").write_text(chart.draw(drawn))
    print(f"\nwrote results.json and chart.svg in {output}")
    return len(saved) < len(rows) + len(tables)


def main() -> int:
    options = parse_options()
    rows = [replace(row, size=max(row.size // options.shrink, 1)) for row in ROWS]
    if options.inside in TABLES:
        tabulate_inside(TABLES[options.inside], options)
        return 0
    if options.inside:
        measure_inside(next(row for row in rows if row.name == options.inside), options)
        return 0
    if os.geteuid():
        sys.exit("the benchmark needs root, to load BPF and make namespaces")
    if not options.no_fetch:
        peers.fetch()
        conda.fetch("py-spy", "py-spy")
        conda.fetch(RBSPY, RBSPY)
    return run_rows([row for row in rows if row.name in options.rows or not options.rows],
                    [name for name in TABLES if {name, "read"} & {*(options.rows or ["read"])}],
                    options.output)


if __name__ == "__main__":
    sys.exit(main())
