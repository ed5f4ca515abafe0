"""Programs from conda-forge, each in a cache folder of its own."""
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Dict, Optional

from tools.guest import debian


def program(folder: str, name: str) -> Optional[Path]:
    path = debian.CACHE / folder / "bin" / name
    return path if path.exists() else None


def fetch(folder: str, package: str) -> bool:
    """Whether it is there now."""
    root = debian.CACHE / folder
    if not (root / "bin").exists() and shutil.which("micromamba"):
        print(f"fetching {package} from conda-forge into {root}", file=sys.stderr)
        subprocess.run(["micromamba", "create", "-qy", "-p", str(root), "--override-channels",
                        "-c", "conda-forge", *package.split()], check=True)
    return (root / "bin").exists()


def fetch_all(packages: Dict[str, str]) -> Optional[str]:
    """Takes the package for each folder. Returns what went wrong, if anything did."""
    if all(fetch(folder, package) for folder, package in packages.items()):
        return None
    return "cannot fetch from conda-forge: put micromamba on the PATH"
