"""
What each language's frames cost once warm, as a share of the sampled CPU time. The recorder is
measured on a real program. No clock shows the hook's time, so a script 30 calls deep reads its own
clock in a loop, and prints the median of the gaps that interrupts leave.
"""
import contextlib
import subprocess
import sys
import time
from functools import partial
from typing import Iterator

from tools import conda
from tools.bench import commands, sides
from tools.bench.rows import AT_MOST, BELOW, Figures, Row, Target, Trial
from tools.bench.sides import OURS, Side

RBSPY, RATE, DEPTH, WARM_SECONDS = "rbspy", 997, 30, 1.5
# The command, one link of the chain of calls, and the loop at its end.
GAPS = {
    "python": (["/usr/bin/python3", "-c"], "def call{0}(): call{1}()\n", """import time
def call0():
    gaps, last = [], time.monotonic_ns()
    while len(gaps) < 1000:
        now = time.monotonic_ns()
        if now - last > 3000: gaps.append(now - last)
        last = now
    print(sorted(gaps)[500])
"""),
    "ruby": (["ruby", "-e"], "def call{0}() = call{1}\n", """def call0
  gaps, last = [], Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  while gaps.size < 1000
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    gaps << now - last if now - last > 3000
    last = now
  end
  puts gaps.sort[500]
end
"""),
    "php": (["php", "-r"], "function call{0}() {{ call{1}(); }}\n", """function call0() {
    for ($gaps = [], $last = hrtime(true); count($gaps) < 1000; $last = $now)
        if (($now = hrtime(true)) - $last > 3000) $gaps[] = $now - $last;
    sort($gaps); echo $gaps[500];
}
"""),
    "javascript": (["node", "-e"], "function call{0}() {{ call{1}(); }}\n", """function call0() {
    const gaps = [], clock = performance;
    for (let last = clock.now(), now; gaps.length < 1000; last = now)
        if ((now = clock.now()) - last > 0.003) gaps.push(1e6 * (now - last));
    console.log(gaps.sort((a, b) => a - b)[500]);
}
"""),
}


def gap_ns(side: Side, language: str) -> float:
    command, link, loop = GAPS[language]
    chain = "".join(link.format(n + 1, n) for n in range(DEPTH))
    run = sides.around(side, *command, f"{loop}{chain}call{DEPTH}();").wait()
    assert run.process.stdout
    return float(run.process.stdout.read())


@contextlib.contextmanager
def cost(language: str, seconds: int) -> Iterator[Trial]:
    def measure(side: Side) -> Figures:
        hook = (gap_ns(side, language) - gap_ns(bare, language)) * RATE / 1e7 \
            if side.name == OURS else 0
        with subprocess.Popen(list(map(str, commands.WORKLOADS[language].command()))) as program:
            time.sleep(0.2)
            run = sides.Run([*side.command, "-p", program.pid])
            time.sleep(WARM_SECONDS)
            used, ran = sides.cpu_seconds(run.process.pid), sides.cpu_seconds(program.pid)
            time.sleep(seconds)
            recorder = 100 * (sides.cpu_seconds(run.process.pid) - used) / (
                sides.cpu_seconds(program.pid) - ran)
            run.wait(interrupt=True)
            program.kill()
        return {"hook": hook, "later": recorder, "percent": hook + recorder}

    bare = sides.perfs("-e", "cpu-clock", "-F", RATE, "-B")[0]
    found = sides.ours()
    if language == "ruby" and (rbspy := conda.program(RBSPY, RBSPY)):
        # By default it pauses the program for each sample, which costs far more.
        found.append(Side(RBSPY, (str(rbspy),)).plus(
            "record", "--nonblocking", "--silent", "-r", RATE, "--raw-file", "raw.gz", "--format",
            "collapsed", "-f", sides.OUTPUT))
    elif language == "ruby":
        print("  rbspy is left out: fetching it needs micromamba", file=sys.stderr)
    yield found, measure, {}


LANGUAGE_ROWS = [
    Row(f"cost-{language}", language + " for {} s, once warm", partial(cost, language), 2, 5,
        [Target("the hook's share", "hook", OURS, BELOW, 2),
         Target("the recorder's share", "later", OURS, BELOW, 2),
         Target("both", "percent", OURS, BELOW, 2),
         Target("both", "percent", RBSPY, AT_MOST, 0.2)], "", 0)
    for language in GAPS]
