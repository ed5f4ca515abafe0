"""Live bytes over time on the page, judged by what the workload holds between its steps."""
import os
import re
import time
from pathlib import Path

import pytest

from support import perf
from support.harness import BUILD, Recording, read_line, spawn, tell, workload
from support.page import Page
from support.report import report

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]


def test_the_strip_shows_the_live_bytes_and_a_range_what_is_live_at_its_end(tmp_path):
    process = spawn(workload("heap_user"), *"ask keep ask family ask release grow ask".split(),
                    env={**os.environ, "LD_PRELOAD": str(BUILD / "libsynthtrace-heap.so")})
    read_line(process)
    with Recording("--heap", "-p", process.pid):
        times = []
        for _ in range(3):
            tell(process)
            times.append(float(read_line(process)))
            time.sleep(0.03)  # gives each level some of the page's milliseconds
    sampled = perf.perf("script", "-i", "perf.data", "-F", "time").stdout
    first = min(map(float, re.findall(r"[\d.]+", sampled)))
    early, most = (round((moment - first) * 1000) + 15 for moment in times[:2])
    report("perf.data", "-o", "page.html")
    page = Page(tmp_path)

    def owners():
        return {name: own for _, own, _, _, name in page.cells("functions")
                if own.endswith("MiB") and float(own.split()[0]) > 8}

    try:
        page.resize(1366, 700)
        page.load(Path("page.html"), kind="heap-live")
        assert owners() == {"keep": "16.0 MiB", "grow_map": "16.0 MiB"}
        for step, level in (early, "16"), (most, "160"):
            page.load(Path("page.html"), kind="heap-live", range=f"0-{step}",
                      window=f"{step - 5}-{step + 5}")
            assert re.search(rf"\n{level}(\.\d)? MiB", page.tip(*page.strip(0.5)))
        assert owners() == {"keep": "16.0 MiB", "family": "144 MiB"}
        assert not page.errors()
    finally:
        page.close()
