"""
The JDKs that the heavy tests run, from conda-forge. They are kept in a cache folder and never
installed on the system. `python3 -m tools.jdks` fetches them.
"""
import sys
from pathlib import Path
from typing import Optional

from tools import conda

# Debian has 17.
FETCHED = ["8", "11", "21", "25"]


def java(version: str) -> Optional[Path]:
    return conda.program(f"jdk-{version}", "java")


if __name__ == "__main__":
    sys.exit(conda.fetch_all({f"jdk-{version}": f"openjdk={version}" for version in FETCHED}))
