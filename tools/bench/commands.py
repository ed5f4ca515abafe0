"""
The table of every subcommand and format that reads a recording: for each kind of recording, the
time and peak memory on a small one and on a large one, and the growth from a tenth of that.
"""
import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Callable, Dict, List, Sequence

from tools.bench import page, python_rows, sides, summary
from tools.bench.repeat import repeat_run
from tools.bench.rows import Figures
from tools.bench.sides import Failure
from tools.bench.stack_rows import command_of

LARGE, SECONDS = 10**6, 2
SMALL, PEAK = Path("small.data"), Path("peak")
RUBY = """require "rdoc"; require "optparse"
text = File.read($".grep(/optparse.rb/)[0], encoding: "UTF-8")[/(^#.*\\n){50,}/].gsub(/^# ?/, "")
loop { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text) }"""
PHP = """function describe($class) { return ["name" => $class->name, "methods" => array_map(
    fn($method) => preg_split('/\\s+/', (string)$method), $class->getMethods())]; }
while (true) foreach (get_declared_classes() as $name)
    unserialize(serialize(json_decode(json_encode(describe(new ReflectionClass($name))))));"""
JAVASCRIPT = """const {inspect} = require("util"), {builtinModules} = require("module");
for (;;) for (const name of builtinModules.filter(name => /^(fs|http|net|stream|zlib)/.test(name)))
    inspect(require(name), {depth: 4, showHidden: true});"""


def javac() -> Sequence[object]:
    for number in range(300):
        Path(f"C{number}.java").write_text(page.CLASS.format(n=number + 1))
    return ["javac", "-J-Xmx512m", *Path().glob("C*.java")]


@dataclass(frozen=True)
class Workload:
    command: Callable[[], Sequence[object]]  # it is stopped after SECONDS
    flags: Sequence[str] = ()
    language: str = ""


WORKLOADS = {
    "native": Workload(lambda: command_of("g++", 6)),
    "python": Workload(lambda: ["/usr/bin/python3", "-c", python_rows.PROGRAM, 99, os.devnull],
                       language="python"),
    "java": Workload(javac, language="java"),
    "ruby": Workload(lambda: ["ruby", "-e", RUBY], language="ruby"),
    "php": Workload(lambda: ["php", "-r", PHP], language="php"),
    "javascript": Workload(lambda: ["node", "-e", JAVASCRIPT], language="javascript"),
    "waits": Workload(lambda: ["sh", "-c", "tar -cC /usr include share | gzip -1 | sha1sum"],
                      ["--off-cpu"]),
    "heap": Workload(lambda: command_of("sqlite3", 3), ["--heap=16K"]),
}


def program() -> str:
    return sides.ours()[0].command[0]


def output_of(*words: object) -> str:
    return subprocess.run([program(), *map(str, words)], check=True, capture_output=True, text=True,
                          errors="replace").stdout


def with_formats(subcommand: str, *words: str) -> Dict[str, List[str]]:
    """The help lists the formats, so a new one is timed too."""
    listed = re.findall(r"--format FORMAT .*: (.*)", output_of(subcommand, "--help"))[0]
    return {f"{subcommand} {name}": [subcommand, "--format", name, *words]
            for name in re.split(", | or ", listed.replace(" (default)", ""))}


def commands_for(name: str) -> Dict[str, List[str]]:
    """{} stands for the recording."""
    pid = output_of("tree", "-i", SMALL).splitlines()[1].split()[0]
    address = output_of("maps", "-i", SMALL, "-p", pid).split("-")[0]
    commands = {
        **with_formats("report", "{}"), "report -s line": ["report", "-s", "line", "{}"],
        **with_formats("diff", "{}", "{}"), **with_formats("tree", "-l", "-i", "{}"),
        "maps": ["maps", "-i", "{}", "-p", pid],
        "lookup": ["lookup", "-i", "{}", "-p", pid, address],
        "convert": ["convert", "-i", "{}", "-o", "out.data"],
        "archive": ["archive", "-i", "{}", "-o", "out.tar.zst"]}
    if name == "native":
        commands["annotate"] = ["annotate", "-i", "{}", "_int_malloc"]
    if name == "waits":
        commands |= with_formats("waits", "{}") | with_formats("critical-path", "-t", pid, "{}")
    return commands


def record(workload: Workload) -> None:
    side = sides.Side(sides.OURS, (program(),)).plus("-o", sides.OUTPUT, "--stats", sides.STATS)
    run = sides.around(side.plus("--duration", SECONDS, *workload.flags), *workload.command())
    run.wait()
    stats = sides.stats()
    sides.OUTPUT.rename(SMALL)
    print(f"  recording {stats['samples']:,} samples with an empty cache took "
          f"{summary.amount('cpu', run.cpu)} of CPU time and "
          f"{summary.amount('bytes', stats['peak_rss_bytes'])}", flush=True)
    if workload.language and not output_of("report", SMALL, "--format", "folded", "--frames",
                                           "script").count(";"):
        raise Failure(f"the recording has no frames of {workload.language}")


def named_samples(path: Path) -> int:
    events = json.loads(output_of("report", path, "--format", "json", "--top", 1))["events"]
    return sum(event["samples"] - event["unknown_samples"] for event in events)


def time_once(words: List[str], path: Path) -> Figures:
    """A child's peak starts from its parent's, so a small program goes between."""
    command = [program(), *(word.replace("{}", str(path)) for word in words)]
    with open(sides.LOG, "wb") as log:
        began = time.monotonic()
        process = subprocess.Popen(["time", "-f%M", "-o", PEAK, *command],
                                   stdout=subprocess.DEVNULL, stderr=log)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - began
    if process.returncode:
        raise Failure(f"{' '.join(command)}\n{sides.LOG.read_text(errors='replace')[-2000:]}")
    for written in Path().glob("out.*"):
        written.unlink()
    return {"seconds": seconds, "cpu": usage.ru_utime + usage.ru_stime,
            "bytes": 1024 * int(PEAK.read_text())}


def time_command(words: List[str], path: Path, rounds: int) -> Figures:
    runs = [time_once(words, path) for _ in range(rounds)]
    return {figure: median(summary.column(runs, figure)) for figure in runs[0]}


def measure(name: str, samples: int, rounds: int, growth: bool,
            only: str) -> Dict[str, Dict[str, Figures]]:
    """Works in the current folder, and prints each line as it comes."""
    record(WORKLOADS[name])
    paths, named = {"small": SMALL}, named_samples(SMALL)
    for size, wanted in [("large", samples)] + [("tenth", samples // 10)] * growth:
        paths[size] = Path(f"{size}.data")
        runs = repeat_run(SMALL, paths[size], wanted)
        if (found := named_samples(paths[size])) != runs * named:
            raise Failure(f"{runs} runs of {named} named samples have {found} in all")
    print(f"  {'':22}{'small':>33}{f'{samples:,} samples':>33}" + f"{'to a tenth':>16}" * growth)
    print(f"  {'':22}" + f"{'time':>11}{'CPU':>11}{'memory':>11}" * 2
          + f"{'CPU':>8}{'memory':>8}" * growth)
    table = {}
    for label, words in commands_for(name).items():
        if not re.search(only, label):
            continue
        table[label] = cells = {size: time_command(words, path, rounds)
                                for size, path in paths.items()}
        print(f"  {label:<22}"
              + "".join(f"{summary.amount(figure, value):>11}" for size in ("small", "large")
                        for figure, value in cells[size].items())
              + "".join(f"{cells['large'][figure] / cells['tenth'][figure]:>7.1f}x"
                        for figure in ("cpu", "bytes") * growth), flush=True)
    return table
