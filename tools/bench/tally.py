"""Counts what a recording holds, to show that two tracers did the same work."""
import json
import mmap
import struct
from pathlib import Path
from typing import Dict, Optional

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, LOST_SAMPLES = 1, 2, 3, 4, 7, 9, 10, 13
MISC_EXEC = MISC_DATA = 1 << 13


def perf_data(path: Path, program: Optional[str] = None) -> Dict[str, int]:
    """
    `named` counts the threads and `maps` the executable mappings of `program`, or of everything.
    perf -a also sees tasks outside our PID namespace, as pid 0: those are left out.
    """
    name = Path(program).name.encode() if program else b""
    counts = dict.fromkeys(("samples", "lost", "maps", "execs"), 0)
    named = set()
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        at, size = struct.unpack_from("QQ", data, 40)
        end, header = at + size, struct.Struct("IHH").unpack_from
        while at < end:
            kind, misc, size = header(data, at)
            if kind == SAMPLE:
                counts["samples"] += 1
            elif kind in (LOST, LOST_SAMPLES):
                counts["lost"] += struct.unpack_from("Q", data, at + (16 if kind == LOST else 8))[0]
            elif kind == MMAP2 and not misc & MISC_DATA and data[at + 8:at + 12] != bytes(4):
                counts["maps"] += name in data[at + 72:at + size]
            elif kind == COMM and data[at + 8:at + 12] != bytes(4):
                if data[at + 16:at + size].startswith(name):
                    named.add(data[at + 12:at + 16])
                    counts["execs"] += bool(misc & MISC_EXEC)
            at += size
    return {**counts, "named": len(named)}


def samply_profile(path: Path) -> Dict[str, int]:
    """samply also makes up samples for the time that a thread sleeps; those used no CPU."""
    threads = json.loads(path.read_text())["threads"]
    return {"samples": sum(bool(used) for thread in threads
                           for used in thread["samples"]["threadCPUDelta"])}
