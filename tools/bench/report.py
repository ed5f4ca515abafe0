"""
Times `synthtrace report` on perf's recording of this project's build: beside `perf report`, for its
first five seconds (short) and for all of it (build); on one thread and on two, with the samples
repeated to ten million (scale). Then, with inlined frames, on the JVM's compiler (jvm). The sides
take turns, and each ratio is the median over the rounds. The exit status is 1 if a run failed or
missed samples.
"""
import argparse
import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Dict, List, Sequence

from tools.bench import sides, summary, tally
from tools.bench.rows import AT_MOST, FASTER, Target
from tools.bench.sides import CORES, OURS, Failure
from tools.bench.summary import Rounds
from tools.test.results import ROOT

DATA_SECTION, FEATURE_BITS = 40, slice(72, 104)
LINEAR_SLACK = summary.LINEAR / 10
JAVA = "class Empty { public static void main(String[] words) {} }"
LLVM = "llvm-symbolizer"
PARTS = ["short", "build", "scale", "jvm"]


def record_build(path: Path, *before: str) -> None:
    environment = {name: value for name, value in os.environ.items() if "MAKE" not in name}
    subprocess.run(["perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-g", "-o", path,
                    "--", *before, "make", "-sC", ROOT, f"-j{CORES}",
                    f"BUILD={Path.cwd()}/{path.stem}"], check=not before, env=environment)


def record_jvm(path: Path) -> None:
    """
    Compiling all of javac keeps libjvm.so busy. It is C++, with 300 MB of DWARF. perf shows inlined
    frames only in chains that it unwinds itself.
    """
    Path("Empty.java").write_text(JAVA)
    subprocess.run(["perf", "record", "-q", "--no-bpf-event", "-e", "cpu-clock", "-F500",
                    "--call-graph", "dwarf,16384", "-o", path, "--", "timeout", "2", "java",
                    "-XX:-UsePerfData", "-Xcomp", "-XX:-TieredCompilation", "Empty.java"])


def records_of(source: Path, wanted_type: int) -> List[bytes]:
    data = source.read_bytes()
    at, size = struct.unpack_from("QQ", data, DATA_SECTION)
    end, found = at + size, []
    while at < end:
        kind, _, length = struct.unpack_from("IHH", data, at)
        found += [data[at:at + length]] * (kind == wanted_type)
        at += length
    return found


def feature_offset(data: bytes, feature: int) -> int:
    table = sum(struct.unpack_from("QQ", data, DATA_SECTION))
    earlier = int.from_bytes(data[FEATURE_BITS], "little") & (1 << feature) - 1
    return int(struct.unpack_from("Q", data, table + 16 * earlier.bit_count())[0])


def append_records(source: Path, path: Path, records: List[bytes]) -> None:
    data, added = source.read_bytes(), sum(map(len, records))
    at, size = struct.unpack_from("QQ", data, DATA_SECTION)
    head, tail = bytearray(data[:at + size]), bytearray(data[at + size:])
    struct.pack_into("Q", head, DATA_SECTION + 8, size + added)
    for entry in range(bin(int.from_bytes(data[FEATURE_BITS], "little")).count("1")):
        (offset,) = struct.unpack_from("Q", tail, 16 * entry)
        struct.pack_into("Q", tail, 16 * entry, offset + added)
    with open(path, "wb") as file:
        file.writelines([head, *records, tail])
        file.flush()
        os.fsync(file.fileno())


def repeat_samples(source: Path, path: Path, wanted: int) -> int:
    """The same history and the same stacks, with at least so many samples. Returns how many."""
    found = records_of(source, tally.SAMPLE)
    copies = max((wanted - 1) // len(found), 0)
    append_records(source, path, [b"".join(found)] * copies)
    return (copies + 1) * len(found)


def ours(path: Path, *flags: str) -> List[str]:
    return [sides.ours()[0].command[0], "report", "-i", str(path), "--format", "folded", *flags]


def check_count(path: Path, samples: int) -> None:
    text = subprocess.run(ours(path), check=True, capture_output=True).stdout
    counted = sum(int(line.rsplit(b" ", 1)[1]) for line in text.splitlines())
    if counted != samples:
        raise Failure(f"{path} has {samples} samples, and the report {counted}")


def measure(commands: Dict[str, Sequence[str]], count: int) -> Rounds:
    rounds: Rounds = {name: [] for name in commands}
    for number in range(count):
        for name in list(commands)[::-1 if number % 2 else 1]:
            run = sides.Run(["sh", "-c", f"exec {shlex.join(commands[name])} >/dev/null"])
            run.wait(watch_memory=True)
            rounds[name].append({"seconds": run.ended - run.began, "cpu": run.cpu,
                                 "bytes": run.peak_bytes})
    return rounds


def show(rounds: Rounds, side: str, *targets: Target) -> None:
    for target in targets:
        result = summary.compare(target, {OURS: rounds[side], **rounds})
        assert result
        print(summary.line(result), flush=True)


def perf_reports(path: Path, *flags: str) -> Dict[str, Sequence[str]]:
    return {perf.name: [*perf.command[:perf.command.index("record")], "report", "-i", str(path),
                        "--stdio", "--no-children", "-g", "folded", *flags]
            for perf in sides.perfs()}


def symbolizer_for(path: Path) -> List[str]:
    """A command that has llvm-symbolizer look up each address in libjvm.so once."""
    text = subprocess.check_output(["perf", "script", "-i", path, "--no-inline", "-F", "ip,dso"],
                                   text=True, errors="replace")
    found = sorted(set(re.findall(r"(\w+) \((/\S+/libjvm.so)\)", text)))
    Path("addresses").write_text("".join(f"{file} 0x{address}\n" for address, file in found))
    return ["sh", "-c", f"exec {LLVM} --inlines <addresses"]


def with_inlined_frames(path: Path, count: int) -> None:
    samples = tally.perf_data(path)["samples"]
    check_count(path, samples)
    if subprocess.check_output(ours(path), stderr=subprocess.DEVNULL).count(b"_[i]") < samples / 10:
        raise Failure("the JVM has no inlined frames; install openjdk-17-dbg")
    print(f"folded stacks of the JVM, with inlined frames, {samples:,} samples", flush=True)
    perfs = {name: ["sh", "-c", f'exec "$@" >"{name}"', "-", *command]
             for name, command in perf_reports(path, "--inline", "-g", "folded,0").items()}
    rounds = measure({OURS: ours(path), LLVM: symbolizer_for(path), **perfs}, count)
    # perf 6.12 does not ask addr2line about libjvm.so, so it does not do the same work.
    for name in perfs:
        if (inlined := Path(name).read_bytes().count(b"(inlined)")) < samples / 2:
            print(f"  {name} is left out: it shows {inlined} inlined frames")
            del rounds[name]
    if not rounds.keys() & perfs:
        raise Failure("no perf shows the JVM's inlined frames")
    show(rounds, OURS, Target("time", "seconds", "perf", FASTER, 20),
         Target("peak memory", "bytes", LLVM, AT_MOST, 1))


def beside_perf(path: Path, count: int, faster: int) -> None:
    samples = tally.perf_data(path)["samples"]
    check_count(path, samples)
    print(f"folded stacks of a real build, {samples:,} samples", flush=True)
    # perf looks for no inlined functions in chains of frame pointers.
    rounds = measure({OURS: ours(path, "--no-inline"), "inlined": ours(path), **perf_reports(path)},
                     count)
    show(rounds, OURS, Target("time", "seconds", "perf", FASTER),
         Target("CPU time", "cpu", "perf", FASTER), Target("peak memory", "bytes", "perf", AT_MOST))
    show({**rounds, OURS: rounds["inlined"]}, OURS,
         Target("time with inlined frames", "seconds", "perf", FASTER, faster),
         Target("CPU time with them", "cpu", "perf", FASTER))


def at_scale(path: Path, wanted: int, count: int) -> None:
    sizes = {Path(name): repeat_samples(path, Path(name), size)
             for name, size in (("tenth", wanted // 10), ("large", wanted))}
    for copy, samples in sizes.items():
        check_count(copy, samples)
    (tenth, fewer), (large, more) = sizes.items()
    rounds = measure({"one thread": ours(large, "-j1"), "two threads": ours(large, "-j2"),
                      "a tenth": ours(tenth, "-j1")}, count)
    print(f"the same stacks, {more:,} samples, on two threads")
    show(rounds, "two threads", Target("time", "seconds", "one thread", FASTER, 1.7),
         Target("CPU time", "cpu", "one thread", AT_MOST))
    print(f"those beside {fewer:,}, on one thread")
    show(rounds, "one thread",
         Target("time", "seconds", "a tenth", AT_MOST, round(LINEAR_SLACK * more / fewer, 1)),
         Target("peak memory", "bytes", "a tenth", AT_MOST, 1.1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="some of the parts")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--samples", type=int, default=10**7, help="in the largest file")
    parser.add_argument("--input", type=lambda text: Path(text).absolute(),
                        help="a perf.data in file form, instead of a new one")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        path = options.input or Path("build.data")
        try:
            if not options.input:
                os.environ["HOME"] = folder
            if not options.input and "short" in options.only:
                record_build(Path("short.data"), "timeout", "5")
                beside_perf(Path("short.data"), options.rounds, 5)
            if not options.input and {"build", "scale"} & set(options.only):
                record_build(path)
            if "build" in options.only:
                beside_perf(path, options.rounds, 20)
            if "scale" in options.only:
                at_scale(path, options.samples, options.rounds)
            if not options.input and "jvm" in options.only:
                record_jvm(Path("jvm.data"))
                with_inlined_frames(Path("jvm.data"), min(options.rounds, 3))
        except (Failure, subprocess.CalledProcessError) as failure:
            sys.exit(f"failed: {failure}")


if __name__ == "__main__":
    main()
