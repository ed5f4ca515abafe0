"""
Measures `synthtrace report -o profile.html` on a million samples with stacks like javac's: the time
to make the page, its size, and how quickly it answers in Chromium. It records javac for some
seconds, and makes further stacks by joining the start of one real stack to the end of another,
twice over.
"""
import argparse
import json
import os
import random
import statistics
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Dict, Iterator, List, Tuple

from tools.bench import sides, tally
from tools.bench.report import append_records, measure, records_of, show
from tools.bench.rows import AT_MOST, Target

CLASS = """
import java.util.*;
import java.util.function.*;
import java.util.stream.*;
class C{n}<T extends Comparable<T>> {{
    record Pair<A, B>(A left, B right) {{}}
    Map<String, List<Pair<T, Integer>>> group(Collection<? extends T> items,
                                              Function<T, String> key) {{
        return items.stream().map(item -> new Pair<T, Integer>(item, item.hashCode() % {n}))
            .filter(pair -> pair.right() > 0).sorted(Comparator.comparing(Pair::left))
            .collect(Collectors.groupingBy(pair -> key.apply(pair.left()) + "/" + pair.right()));
    }}
    int count(List<T> items) {{
        int sum = 0;
        for (var entry : group(items, Object::toString).entrySet())
            try {{
                sum += switch (entry.getKey()) {{
                    case "a" -> 1; default -> entry.getValue().size(); }};
            }} catch (RuntimeException error) {{ throw new Error("" + sum, error); }}
        return sum;
    }}
}}
"""
# A sample of ours has its header, IP, TID, TIME, CPU and PERIOD before the chain, innermost first.
TIME_AT, CHAIN_AT = 24, 48
DEEP = 30  # frames, which leaves out most samples of the JVM's own threads
CONTEXT_MARKS = 2**64 - 4096
MILLISECOND, JITTER = 10**6, 20000
TIMER = """<script type="module">
const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
while (!performance.getEntriesByName("drawn").length) await painted();
await painted();
const times = {"first picture": [performance.now()], zoom: [], search: [], range: []};
const canvas = document.querySelector("#flame canvas"), {x, y} = canvas.getBoundingClientRect();
const visit = state => {
    history.pushState(null, "", "#" + new URLSearchParams(state));
    dispatchEvent(new PopStateEvent("popstate"));
};
async function time(name, action) {
    const start = performance.now();
    action();
    await painted();
    times[name].push(performance.now() - start);
}
for (let i = 1; i <= 9; i++) {
    await time("zoom", () => canvas.dispatchEvent(
        new MouseEvent("click", {clientX: x + 20, clientY: y + 10 + 38 * i})));
    visit({});
    await time("search", () => visit({search: "visit|check" + "|x".repeat(i)}));
    await time("range", () => visit({range: `${i}-${STEPS - 1000 * i}`}));
}
console.log("TIMES " + JSON.stringify(times));
</script>"""


def record_javac(path: Path) -> None:
    for number in range(1, 1001):
        Path(f"C{number}.java").write_text(CLASS.format(n=number))
    subprocess.run([sides.ours()[0].command[0], "-q", "--duration", "12", "-o", path, "--", "javac",
                    *Path().glob("*.java")], check=True)


def joined_samples(real: List[bytes], count: int) -> Iterator[bytes]:
    """Each has a real stack's callers down to some frame, and another's callees from that frame."""
    dice = random.Random(1)
    chains = [struct.unpack_from(f"{struct.unpack_from('Q', sample, CHAIN_AT)[0]}Q", sample,
                                 CHAIN_AT + 8) for sample in real]
    places: Dict[int, List[Tuple[int, int]]] = defaultdict(list)
    for number, chain in enumerate(chains):
        for level, address in enumerate(chain):
            places[address].append((number, level))
    (time,) = struct.unpack_from("Q", real[-1], TIME_AT)
    for _ in range(count):
        outer = dice.randrange(len(real))
        cut = dice.randrange(len(chains[outer]))
        inner, level = (outer, cut) if chains[outer][cut] >= CONTEXT_MARKS else \
            dice.choice(places[chains[outer][cut]])
        sample = bytearray(real[inner][:CHAIN_AT + 8 + 8 * level] +
                           real[outer][CHAIN_AT + 8 + 8 * cut:])
        time += MILLISECOND + dice.randrange(-JITTER, JITTER)
        struct.pack_into("H", sample, 6, len(sample))
        struct.pack_into("Q", sample, TIME_AT, time)
        struct.pack_into("Q", sample, CHAIN_AT, level + len(chains[outer]) - cut)
        yield bytes(sample)


def time_in_chromium(page: Path, steps: int) -> Dict[str, List[float]]:
    timed = Path("timed.html").absolute()
    timed.write_text(page.read_text() + TIMER.replace("STEPS", str(steps)))
    with subprocess.Popen(["chromium", "--headless", "--no-sandbox", "--disable-gpu",
                           "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-port=0",
                           "--enable-logging=stderr", "--window-size=1440,900",
                           "--user-data-dir=chromium", timed.as_uri()],
                          stderr=subprocess.PIPE, text=True) as browser:
        assert browser.stderr
        said = next((line for line in browser.stderr if "CONSOLE" in line), "")
        browser.terminate()
    if "TIMES" not in said:
        sys.exit(f"failed: the page said {said}")
    times: Dict[str, List[float]] = json.loads(said[said.index("{"):said.rindex("}") + 1])
    return times


def run(samples: int, rounds: int) -> None:
    source, path = Path("javac.data"), Path("large.data")
    record_javac(source)
    recorded = records_of(source, tally.SAMPLE)
    real = [sample for sample in recorded if len(sample) > CHAIN_AT + 8 * DEEP]
    varied = real + list(joined_samples(real, 10 * len(real)))
    append_records(source, path, list(joined_samples(varied, samples - len(recorded))))
    report = [sides.ours()[0].command[0], "report", "-i", str(path)]
    print(f"the page for {samples:,} samples, joined from {len(real):,} of javac", flush=True)
    times = measure({form: [*report, "--format", form] for form in ("html", "folded")}, rounds)
    show(times, "html", Target("time", "seconds", "folded", AT_MOST, 2),
         Target("CPU time", "cpu", "folded", AT_MOST),
         Target("peak memory", "bytes", "folded", AT_MOST))
    for name in "page.html", "timeline.firefox.json.gz":
        subprocess.run([*report, "-o", name], check=True, stderr=subprocess.DEVNULL)
        print(f"  {name}: {Path(name).stat().st_size / 1e6:.1f} MB", flush=True)
    for name, taken in time_in_chromium(Path("page.html"), samples).items():
        print(f"  {name}: {statistics.median(taken):.0f} ms, and at most {max(taken):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--samples", type=int, default=10**6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder
        run(options.samples, options.rounds)


if __name__ == "__main__":
    main()
