"""
The versions of Node that the heavy tests run, and tsc, from conda-forge. They are kept in a cache
folder and never installed on the system. `python3 -m tools.nodes` fetches them.
"""
import sys
from pathlib import Path
from typing import Optional

from tools import conda

SUPPORTED = ["18", "20", "22", "24", "26"]
UNSUPPORTED = "25"


def node(version: str) -> Optional[Path]:
    return conda.program(f"node-{version}", "node")


def tsc() -> Optional[Path]:
    """Its script, for any Node to run."""
    wrapper = conda.program("typescript", "tsc")
    return wrapper and wrapper.parents[1] / "lib/node_modules/typescript/lib/tsc.js"


if __name__ == "__main__":
    sys.exit(conda.fetch_all({"typescript": "typescript=5", **{
        f"node-{version}": f"nodejs={version}" for version in [*SUPPORTED, UNSUPPORTED]}}))
