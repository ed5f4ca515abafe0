"""
Times `synthtrace report` on a day of files, one for each minute: for one of those minutes beside
its file alone, and for the whole day beside a tenth of it. The files are copies of one recording
of Python, with their clocks set a minute apart. Recording it needs root.
"""
import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import List

from tools.bench import sides
from tools.bench.report import LINEAR_SLACK, feature_offset, measure, show
from tools.bench.rows import AT_MOST, Target
from tools.bench.sides import Failure

MINUTES, ASKED = 1440, 6 * 60 + 58
CLOCK_DATA = 29
# As many samples as a minute of two busy cores has at 49 Hz.
LOAD = """import json, time
while time.process_time() < 5.9: json.loads(json.dumps([{"a": str(n)} for n in range(1000)]))"""


def ours(*words: object) -> List[str]:
    return [sides.ours()[0].command[0], *map(str, words)]


def write_day(source: Path, folder: Path) -> List[Path]:
    data = bytearray(source.read_bytes())
    clock = feature_offset(bytes(data), CLOCK_DATA)
    midnight = int(time.time()) // 86400 * 86400
    folder.mkdir()
    for minute in range(MINUTES):
        struct.pack_into("Q", data, clock + 8, (midnight + 60 * minute) * 10**9)
        (folder / f"perf.data.{minute:04}").write_bytes(data)
    os.sync()
    return sorted(folder.iterdir())


def samples_of(command: List[str]) -> int:
    text = subprocess.check_output([*command, "--format", "json"], stderr=subprocess.DEVNULL)
    return int(json.loads(text)["events"][0]["samples"])


def run(count: int) -> None:
    subprocess.run(ours("-q", "-o", "minute.data", "--", sys.executable, "-c", LOAD), check=True)
    paths = write_day(Path("minute.data"), Path("day"))
    alone = ours("report", paths[ASKED])
    picked = ours("report", "day", "--time", "06:58,06:59 UTC")
    tenth, whole = ours("report", *paths[:MINUTES // 10]), ours("report", "day")
    samples = samples_of(alone)
    for command, minutes in (picked, 1), (tenth, MINUTES // 10):
        if samples_of(command) != samples * minutes:
            raise Failure(f"{minutes} minutes do not have {samples} samples each")
    print(f"one minute of {samples:,} samples, out of {MINUTES:,} files", flush=True)
    show(measure({"picked": picked, "its file": alone}, count), "picked",
         Target("time", "seconds", "its file", AT_MOST, 1.5),
         Target("peak memory", "bytes", "its file", AT_MOST, 1.1))
    print(f"all {MINUTES:,} files beside {MINUTES // 10}", flush=True)
    show(measure({"whole": whole, "a tenth": tenth}, 1), "whole",
         Target("time", "seconds", "a tenth", AT_MOST, round(10 * LINEAR_SLACK, 1)),
         Target("peak memory", "bytes", "a tenth", AT_MOST, 1.1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder
        try:
            run(options.rounds)
        except (Failure, subprocess.CalledProcessError) as failure:
            sys.exit(f"failed: {failure}")


if __name__ == "__main__":
    main()
