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


def main(status: int) -> int:
    """A nonzero status with no failed test is a step that broke, such as the build."""
    path = Path(os.environ["SYNTHTRACE_RESULTS"])
    lines = path.read_text().splitlines() if path.exists() else []
    if status and not any(line.startswith("failed") for line in lines):
        lines.append("failed a step before the tests: see above")
    counts = Counter(line.split()[0] for line in lines)
    for line in lines:
        if line.startswith("failed"):
            print(line)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
