"""
Checks the layout of src/ and bpf/: includes run one way, no two files or structs in src/ share a
name, and no folder there is too large. `python3 -m tools.layout [ROOT]` prints each fault, and
fails if there is one.
"""
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Dict, Iterator, List, Set

# Lowest first. A file includes only from its own folder or from earlier ones.
FOLDERS = ["vmlinux", "base", "event", "model", "elf", "procfs", "cache", "binary", "symbols",
           "archive", "unwind", "bpf", "runtime", "profile", "formats", "report", "collect",
           "capture", "track", "session", "push", "top", "cli"]
FOLDER_LINES_MAX = 5000  # of C in one folder of src/, without its subfolders

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]+["<]([^">]+)[">]', re.M)
STRUCT = re.compile(r"\b(?:struct|union)\s+(?:__attribute__\(\(.*?\)\)\s+)?(\w+)\s*\{")
COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)


def folder_of(path: Path) -> str:
    return path.parts[1] if path.parts[0] == "src" else path.parts[0]


def include_faults(root: Path, path: Path) -> Iterator[str]:
    folder = folder_of(path)
    if folder not in FOLDERS:
        yield f"{path}: its folder has no place in FOLDERS of tools/layout.py"
        return
    for name in INCLUDE.findall((root / path).read_text()):
        # The compiler's order of search. What is in none of them is the system's, or generated.
        places = [root / base / name for base in (str(path.parent), "src", ".")]
        found = [place for place in places if place.exists()]
        if not found:
            continue
        other = folder_of(found[0].resolve().relative_to(root))
        if other not in FOLDERS[:FOLDERS.index(folder) + 1]:
            yield f"{path}: includes {name}, but {other} is not below {folder}"


def name_faults(root: Path, paths: List[Path]) -> Iterator[str]:
    owners: Dict[str, Set[str]] = defaultdict(set)
    for path in paths:
        owners[f"the file name {path.stem}"].add(f"{path.parent}/")
        for name in STRUCT.findall(COMMENT_OR_STRING.sub("", (root / path).read_text())):
            owners[f"struct {name}"].add(str(path))
    for name, places in sorted(owners.items()):
        if len(places) > 1:
            yield f"{name} is in {' and '.join(sorted(places))}"


def size_faults(root: Path, paths: List[Path]) -> Iterator[str]:
    lines: Dict[Path, int] = defaultdict(int)
    for path in paths:
        lines[path.parent] += (root / path).read_bytes().count(b"\n")
    for folder, count in sorted(lines.items()):
        if count > FOLDER_LINES_MAX:
            yield f"{folder}/ has {count} lines, more than {FOLDER_LINES_MAX}; split it"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else ".").resolve()
    src, bpf = (sorted(path.relative_to(root) for path in (root / top).rglob("*.[ch]"))
                for top in ("src", "bpf"))
    faults = [fault for path in src + bpf for fault in include_faults(root, path)]
    faults += name_faults(root, src)
    faults += size_faults(root, src)
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
