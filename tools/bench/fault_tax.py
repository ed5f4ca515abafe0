"""
What the hooks add to a page fault on each guest's kernel. Before Linux 6.6 faults take the mmap
lock, and so fire its tracepoint. Emulated time is unlike real time, so this counts instructions.
"""
import sys
import tempfile
from pathlib import Path

from tools.guest import qemu
from tools.test.results import BUILD

TRACER = BUILD / "synthtrace-static"
FAULTS = BUILD / "tools/bench/page_faults"
HOOKS = ["auto", "portable"]
SCRIPT = f"""
set -e
{FAULTS} >/out/untraced
for hooks in {" ".join(HOOKS)}; do
    {TRACER} -q -N -a -F 0 --hooks $hooks -o /tmp/perf.data -- {FAULTS} >/out/$hooks
done
"""


def costs(path: Path) -> list[float]:
    return [float(word) for word in path.read_text().split()]


def main(kernels: list[str]) -> int:
    print("instructions for a page fault, under -a -F 0")
    print(f"{'kernel':8}{'hooks':10}{'read of the zero page':>24}{'write to a new page':>24}")
    for kernel in kernels:
        with tempfile.TemporaryDirectory() as out:
            if qemu.run(kernel, SCRIPT, [TRACER, FAULTS], Path(out), qemu.COUNTING_CPU):
                return 1
            untraced = costs(Path(out, "untraced"))
            for side in ["untraced", *HOOKS]:
                cells = [f"{cost:.0f} ({cost / base:.3f} x)"
                         for cost, base in zip(costs(Path(out, side)), untraced)]
                print(f"{kernel:8}{side:10}{cells[0]:>24}{cells[1]:>24}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
