"""Every reader gets the exact count for each function from recordings whose events are known."""
import shutil
from collections import Counter

import pytest

from support.script import UNCERTAIN, Binary, Script

BASE = 0x7F0000000000


@pytest.fixture(scope="module")
def program():
    return Binary("busy")


@pytest.fixture(scope="module")
def library():
    return Binary("libbusy.so", BASE)


@pytest.fixture
def script(program):
    """Process 500 runs the program, and so does its parent, which has a library too."""
    script = Script()
    script.seed(1, "busy", program, Binary("libbusy-beta.so", BASE))
    script.seed(500, "busy", program)
    for tid in range(501, 700):
        script.fork(500, 500, tid)
        script.comm(500, "worker", tid)
    script.ksymbol(0xFFFFFFFFC0000000, 64, "bpf_prog_never_sampled")
    script.start()
    script.sample(500, program.inside("busy_alpha", "caller", "main"), count=40)
    script.hit(program.path, program.build_id)
    return script


def tops(reader, script):
    return Counter(stack[0] for stack in reader.read(script.write(reader.form)))


def test_the_seed_and_live_maps_resolve_with_their_callers(reader, script, library):
    script.flush()
    script.load(500, library)
    script.sample(500, library.inside("library_alpha", "enter"), tid=600, count=20)
    script.exit(500, tid=600)
    stacks = Counter(map(tuple, reader.read(script.write(reader.form))))
    depth = None if reader.has_stacks else 1
    assert stacks == {("busy_alpha", "caller", "main")[:depth]: 40,
                      ("library_alpha", "enter")[:depth]: 20}


def test_a_child_inherits_maps_and_an_exec_replaces_them(reader, script, program):
    other = Binary("busy-beta")
    script.fork(800, 500)
    script.sample(800, program.inside("caller", "main"), count=5)
    script.fork(801, 500)
    script.unmap(801, program.start, program.end, by_exec=True)
    script.comm(801, "busy-beta", exec=True)
    script.load(801, other)
    script.sample(801, other.inside("busy_beta", "caller"), count=7)
    assert tops(reader, script) == {"busy_alpha": 40, "caller": 5, "busy_beta": 7}


def test_a_library_in_the_place_of_another_gets_its_own_name(reader, script, library):
    other = Binary("libbusy-beta.so", BASE)
    script.load(500, library)
    script.sample(500, library.inside("library_alpha"), count=20)
    script.unmap(500, library.start, library.end)
    script.load(500, other)
    script.sample(500, other.inside("enter"), count=10)
    assert tops(reader, script) == {"busy_alpha": 40, "library_alpha": 20, "enter": 10}


def test_samples_between_a_loss_and_its_repair_have_no_name(reader, script, program):
    script.lost(3)
    script.lost(1, samples=True)
    script.map(500, program.start, program.end, "[uncertain]", prot=0, kind=UNCERTAIN)
    script.sample(500, program.inside("main"), count=2)
    script.load(500, program)
    script.sample(500, program.inside("caller"), count=9)
    # samply skips every mapping that is not executable, and goes on using the one before.
    stale = "main" if reader.name == "samply" else None
    assert tops(reader, script) == {"busy_alpha": 40, stale: 2, "caller": 9}


def test_another_build_at_the_recorded_path_lends_no_names(reader, script, tmp_path):
    # Not where the parent has a library: samply would show that through the mapping that it drops.
    replaced = Binary("libbusy.so", BASE + 0x100000)
    replaced.path = shutil.copy(Binary("libbusy-beta.so").path, str(tmp_path / "replaced.so"))
    script.load(500, replaced)
    script.sample(500, replaced.inside("library_alpha"), count=2)
    script.hit(replaced.path, replaced.build_id)
    # hotspot falls back on the path without checking its build-id.
    found = "library_beta" if reader.name == "hotspot" else None
    assert tops(reader, script) == {"busy_alpha": 40, found: 2}


def test_a_file_whose_writer_died_has_all_that_was_flushed(reader, script, program):
    script.flush()
    script.sample(500, program.inside("caller"), count=5)
    script.die()
    assert tops(reader, script) == {"busy_alpha": 40}
