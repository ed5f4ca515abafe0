"""
The versions of Ruby and PHP that the heavy tests run, from conda-forge and a newer Debian. They are
kept in a cache folder and never installed on the system. `python3 -m tools.interpreters` fetches
them.
"""
import sys
from pathlib import Path
from typing import List, Optional

from tools import conda
from tools.guest import debian

CONDA = ["ruby-3.2", "ruby-3.3", "ruby-3.4", "ruby-4.0", "php-8.0", "php-8.1", "php-8.5"]
# These are stripped.
DEBIAN = {"ruby-3.3-debian": ["ruby3.3"], "php-8.4-debian": ["php8.4-cli", "php8.4-opcache"]}
VERSIONS = [*CONDA, *DEBIAN]


def root(version: str) -> Path:
    return debian.tool_root(version) / "usr" if version in DEBIAN else debian.CACHE / version


def command(version: str) -> Optional[List[str]]:
    language, number = version.split("-")[:2]
    if not (root(version) / "bin").exists():
        return None
    if version in CONDA:
        return [str(conda.program(version, language))]
    libraries = [root(version) / f"lib{part}/ruby/{number}.0"
                 for part in ("", f"/{debian.MACHINE}-linux-gnu")]
    return [*debian.tool_command(root(version).parent, language + number),
            *(f"-I{folder}" for folder in libraries if language == "ruby")]


if __name__ == "__main__":
    for name, packages in DEBIAN.items():
        debian.fetch_tool(name, *packages)
    sys.exit(conda.fetch_all({version: version.replace("-", "=") for version in CONDA}))
