"""What stock perf makes of a recording."""
import re
from collections import Counter, namedtuple

from support.harness import IN_GUEST, need_program, run

# perf fills its cache with hard links, which change the ctime of files that other tests use.
NO_CACHE = "--buildid-dir", "/dev/null"
Frame = namedtuple("Frame", "address symbol file")
Record = namedtuple("Record", "pid tid time kind text")


class Sample(namedtuple("Sample", "comm pid tid time frames")):
    """`time` is in nanoseconds, and frames[0] is the sampled address."""

    @property
    def symbol(self):
        return self.frames[0].symbol

    @property
    def symbols(self):
        return [frame.symbol for frame in self.frames]


HEAD = re.compile(r" *(.*?) +(-?\d+)/(-?\d+) +(\d+)\.(\d{9}): ?(.*)")
# perf gives a Python function's name for its file too.
FRAME = re.compile(r"\s*([0-9a-f]+) (.*?) \(([/\[].*|[^()]*|\2)\)")


def perf(*arguments, program="perf", **options):
    return run(need_program(program), *arguments, **options)


def parse_samples(text):
    found = []
    for line in text.split("\n"):
        if not line.startswith("\t") and (head := HEAD.fullmatch(line)):
            comm, pid, tid, seconds, fraction, line = head.groups()
            found.append(Sample(comm, int(pid), int(tid), int(seconds + fraction), []))
        if found and (frame := FRAME.fullmatch(line)):
            found[-1].frames.append(Frame(int(frame[1], 16), frame[2], frame[3]))
    for sample in found:
        if not sample.frames:
            sample.frames.append(Frame(0, "[unknown]", "[unknown]"))
    return found


def script(path, *arguments, kernel=not IN_GUEST, **options):
    """In a guest, the kernel's symbols take perf seconds to read, so a test must ask for them."""
    return perf("script", "-i", path, "--ns", *["--kallsyms=/dev/null"] * (not kernel), *arguments,
                **options).stdout


def samples(path, *arguments, **options):
    """Every sample, as `perf script` resolves it."""
    return parse_samples(script(path, "--no-inline", "-F", "comm,pid,tid,time,ip,sym,dso",
                                *arguments, **options))


def records(path, *arguments, **options):
    """The FORK, COMM, EXIT, MMAP, MMAP2 and LOST records in perf's order, without notes."""
    text = script(path, "-F", "pid,tid,time", "--show-task-events", "--show-mmap-events",
                  "--show-lost-events", *arguments, **options)
    pattern = r"^ *(-?\d+)/(-?\d+) +(\d+)\.(\d{9}): PERF_RECORD_([A-Z0-9_]+)(.*)$"
    return [Record(int(pid), int(tid), int(seconds + fraction), kind, rest)
            for pid, tid, seconds, fraction, kind, rest in re.findall(pattern, text, re.M)
            if not re.search(r" ---p \[(?!args:)(\w+: |scripts\])", rest)]


def kernel_map_name():
    """It ends with the symbol that places the kernel, and some kernels do not list _text."""
    with open("/proc/kallsyms") as symbols:
        listed = any(line.endswith(" _text\n") for line in symbols)
    return "[kernel.kallsyms]" + ("_text" if listed else "_stext")


def top_symbol(some_samples):
    """The function that most of these samples hit."""
    if IN_GUEST:
        # Emulation inflates interrupts and the loader's run-once code far beyond their real share.
        some_samples = [sample for sample in some_samples if sample.frames[0].address < 1 << 63
                        and "/ld-linux" not in sample.frames[0].file] or some_samples
    assert some_samples, "there are no samples"
    return Counter(sample.symbol for sample in some_samples).most_common(1)[0][0]
