"""Runs libFuzzer programs: briefly and repeatably, or with --seconds on a corpus that is kept."""
import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.test import programs, results
from tools.test.results import BUILD, ROOT

SHORT_RUN = ["-seed=1", "-runs=30000", "-max_total_time=8"]


def fuzz(program: Path, seconds: int) -> bool:
    name = program.name
    seeds = [ROOT / "tests/fuzz/seeds" / name, BUILD / "seeds" / name]
    with tempfile.TemporaryDirectory() as scratch:
        corpus = BUILD / "corpus" / name if seconds else Path(scratch)
        corpus.mkdir(parents=True, exist_ok=True)
        status, output = programs.run(
            [str(program.resolve()), *([f"-max_total_time={seconds}"] if seconds else SHORT_RUN),
             "-timeout=25", f"-artifact_prefix={BUILD}/{name}-", str(corpus),
             *(str(folder) for folder in seeds if folder.is_dir())], timeout=seconds + 120)
    results.note("failed" if status else "passed", str(program))
    lines = output.splitlines()
    if status:
        print("\n".join([*lines[-80:], f"FAIL {program}"]), flush=True)
    else:
        print(f"ok   {program} ({lines[-1]})", flush=True)
    return not status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=0)
    parser.add_argument("programs", type=Path, nargs="*")
    args = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return 0 if all(list(pool.map(lambda path: fuzz(path, args.seconds), args.programs))) else 1


if __name__ == "__main__":
    sys.exit(main())
