"""The one count of a test run. Every runner appends to it; run as a program, it prints the sum."""
import os
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SYNTHTRACE_BUILD", ROOT / "build"))


def note(outcome: str, name: str) -> None:
    """Counts one test as "passed", "failed" or "skipped"."""
    path = os.environ.get("SYNTHTRACE_RESULTS")
    if path:
        with open(path, "a", errors="backslashreplace") as results:
            print(outcome, " ".join(name.split()), file=results)


def main(broken_steps: list[str]) -> int:
    """A step can break with no failed test to show for it, as a build or a linter does."""
    path = Path(os.environ["SYNTHTRACE_RESULTS"])
    lines = path.read_text().splitlines() if path.exists() else []
    if not any(line.startswith("failed") for line in lines):
        lines += [f"failed {step}" for step in broken_steps]
    elif broken_steps:
        print("steps that failed:", ", ".join(broken_steps))
    counts = Counter(line.split()[0] for line in lines)
    for line in lines:
        if line.startswith("failed"):
            print(line)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
