"""Each reader, on each form that it takes."""
import functools
from collections import namedtuple

import pytest

from support import readers
from support.harness import workload

Reader = namedtuple("Reader", "name form read has_stacks")


def quipper(path):
    names = "busy", "busy-beta", "libbusy.so", "libbusy-beta.so"
    return readers.quipper(path, [workload(name) for name in names])


def all_readers():
    both, file_only = ("file", "pipe"), ("file",)
    table = [(f"perf-{version}-{verb}", forms, functools.partial(read, version=version), stacks)
             for version in ("system", "current") for verb, forms, read, stacks in (
                 ("script", both, readers.perf_script, True),
                 ("report", both, readers.perf_report, False),
                 ("inject", both, readers.perf_inject, True),
                 ("json", file_only, readers.perf_json, True))]
    table += [("samply", file_only, readers.samply, True), ("hotspot", both, readers.hotspot, True),
              ("quipper", both, quipper, False)]
    return [pytest.param(Reader(name, form, read, stacks), id=f"{name}-{form}",
                         marks=[] if name.startswith("perf-system") else [pytest.mark.heavy])
            for name, forms, read, stacks in table for form in forms]


@pytest.fixture(params=all_readers())
def reader(request):
    return request.param
