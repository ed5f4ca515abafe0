"""
The versions of CPython that the heavy tests run, and py-spy, from conda-forge. They are kept in a
cache folder and never installed on the system. `python3 -m tools.pythons` fetches them.
"""
import sys
from pathlib import Path
from typing import Optional

from tools import conda

WITH_GIL = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
FREE_THREADED = ["3.13t", "3.14t"]
SUPPORTED = WITH_GIL + FREE_THREADED
PACKAGES = {**{f"python-{version}": f"python={version}" for version in ["3.8", *WITH_GIL]},
            **{f"python-{version}": f"python={version[:-1]}.*=*_cp{version.replace('.', '')}"
               for version in FREE_THREADED},
            "py-spy": "py-spy",
            "python-3.10-greenlet": "python=3.10 greenlet"}
# Some seconds of pure Python, which every machine that runs the tests has.
REAL_PROGRAM = ["/usr/bin/python3", "-m", "flake8", "--isolated", "--exit-zero", "-qq", "-j1",
                *(str(path) for package in ("email", "asyncio", "unittest", "xml")
                  for path in Path("/usr/lib").glob(f"python3.*/{package}"))]


def interpreter(version: str) -> Optional[Path]:
    return conda.program(f"python-{version}", "python")


def py_spy() -> Optional[Path]:
    return conda.program("py-spy", "py-spy")


if __name__ == "__main__":
    sys.exit(conda.fetch_all(PACKAGES))
