"""Runs cmocka programs side by side and counts their cases. Only a failure's output is shown."""
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from tools.test import programs, results

OUTCOMES = {"OK": "passed", "FAILED": "failed", "ERROR": "failed", "SKIPPED": "skipped"}
VERDICT = re.compile(r"\[ +(OK|FAILED|ERROR|SKIPPED) +\]")


def cases(output: str) -> list[tuple[str, str]]:
    """(outcome, name) for each case that began. One without a verdict took the program down."""
    found = []
    for part in output.split("[ RUN      ] ")[1:]:
        verdict = VERDICT.search(part)
        found.append((OUTCOMES[verdict[1]] if verdict else "failed", part.split("\n")[0]))
    return found


def report(program: str, status: int, output: str) -> bool:
    found = cases(output)
    if not found or (status and all(outcome != "failed" for outcome, _ in found)):
        found.append(("failed", f"(exit status {status})"))
    for outcome, name in found:
        results.note(outcome, f"{program} {name}")
    good = all(outcome != "failed" for outcome, _ in found)
    if not good:
        print(output)
    skipped = "".join(f", skipped {name}" for outcome, name in found if outcome == "skipped")
    print(f"{'ok  ' if good else 'FAIL'} {program} ({len(found)} cases{skipped})", flush=True)
    return good


def main(paths: list[str]) -> int:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = pool.map(lambda path: programs.run([os.path.abspath(path)], timeout=300), paths)
        return 0 if all([report(path, *run) for path, run in zip(paths, runs)]) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
