"""A file whose build ID is missing or shared has an alias, by which perf finds its own copy."""
import json
import os
import shutil
from pathlib import Path

import pytest

from support import perf, report
from support.harness import (SYNTHTRACE, Recording, need_program, run, synthtrace, wait_until,
                             workload)
from support.profile import assert_ran, finish, start

pytestmark = pytest.mark.pidns


def bare(name, path):
    run("objcopy", "-R", ".note.gnu.build-id", workload(name), path)
    return Path(path).absolute()


def sample(program):
    """Lets it end once the tracer has all that it needs of the file."""
    before = len(copies())
    process, pid = start(program, "say", 100, "wait")
    wait_until(lambda: len(copies()) >= before + 2, "both copies")
    finish(process)
    return pid


def copies():
    return [path for path in Path(os.environ["HOME"], ".debug").glob("**/elf")
            if path.parent.parent.name in ("app", "steady")]


CHANGES = {
    "renamed over": "cp next new; mv new app",
    "removed and made again": "rm app; cp next app",
    "overwritten": "cp next app",
    "overwritten with its old mtime": "touch -r app next; cp -p next app",
}


@pytest.mark.parametrize("change", CHANGES)
def test_each_build_that_ran_at_one_path_keeps_its_names(change):
    app = bare("busy", "app")
    bare("busy-beta", "next")
    with Recording("-a", "--no-python") as recording:
        old = sample(app)
        run("sh", "-ec", CHANGES[change])
        new = sample(app)
    app.unlink()
    samples = perf.samples("perf.data")
    for pid, function in (old, "busy_alpha"), (new, "busy_beta"):
        assert_ran(samples, pid, function)
        assert report.leaves("perf.data", "--pid", pid).most_common(1)[0][0] == function
    assert "build-id" not in recording.stderr


@pytest.mark.parametrize("form", ["file", "pipe", "converted"])
def test_perf_has_the_recorded_names_after_a_rebuild(form):
    command = ["--", bare("busy", "app"), 100]
    if form == "file":
        synthtrace("-o", "perf.data", *command)
    else:
        Path("perf.data").write_bytes(synthtrace(*command, text=False).stdout)
    if form == "converted":
        os.rename("perf.data", "pipe.data")
        synthtrace("convert", "-i", "pipe.data", "-o", "perf.data")
    bare("busy-beta", "app")
    assert_ran(perf.samples("perf.data"), None, "busy_alpha", never=["busy_beta"])
    frames = [frame for frame in report.profile("perf.data")["frames"]
              if frame["name"] == "busy_alpha"]
    assert frames and not any(frame.get("build_id") for frame in frames)


def test_perf_at_the_end_of_a_pipe_finds_the_copy_of_a_large_program_in_time():
    os.truncate(bare("busy", "app"), 100 << 20)
    script = '"$0" -q -- ./app 1000 | perf script -i - -F ip,sym -G'
    assert "busy_alpha" in run("sh", "-c", script, SYNTHTRACE).stdout


def test_without_a_cache_perf_goes_by_the_path():
    synthtrace("-N", "-o", "perf.data", "--", bare("busy", "app"), 100)
    assert_ran(perf.samples("perf.data"), None, "busy_alpha")


@pytest.mark.host_only
@pytest.mark.parametrize("runs", [["./p; ./q"], ["./q; ./p"], ["./p", "./q"]], ids=str)
@pytest.mark.parametrize("size", [8, 20])
def test_programs_that_share_a_build_id_keep_their_names_and_that_id(runs, size):
    source = """void %s(void) { for (volatile long i = 0; i < %d; i++); }
                int main(void) { %s(); }"""
    for name, count in ("p", 60_000_000), ("q", 60_000_001):
        run(need_program("cc"), "-xc", "-", "-o", name, "-Wl,--build-id=0x" + "5a" * size,
            input=source % (f"in_{name}", count, f"in_{name}"))
    for number, script in enumerate(runs):
        synthtrace("-o", f"{number}.data", "--", "sh", "-c", script)
    os.unlink("p")
    os.unlink("q")
    found, ids = set(), set()
    for path in Path().glob("?.data"):
        found |= {(sample.comm, sample.symbol) for sample in perf.samples(path)
                  if sample.symbol.startswith("in_")}
        ids |= {(frame["name"], frame["build_id"]) for frame in report.profile(path)["frames"]
                if frame["name"].startswith("in_")}
    assert found == {("p", "in_p"), ("q", "in_q")}
    assert ids == {("in_p", "5a" * size), ("in_q", "5a" * size)}


def test_a_stripped_copy_is_no_other_code_and_keeps_its_build_id():
    run("strip", "-o", "app", shutil.copy(workload("busy"), "steady"))
    synthtrace("-o", "perf.data", "--", "sh", "-c", "./steady 50; ./app 50")
    listed = dict(line.split()[::-1] for line in
                  perf.perf("buildid-list", "-i", "perf.data").stdout.splitlines())
    assert listed[os.path.abspath("app")] == listed[os.path.abspath("steady")]


def test_json_gives_no_build_id_to_a_file_that_has_none():
    app = bare("busy", "app")
    lines = synthtrace("--format", "json", "--", app, 1).stdout.splitlines()
    maps = [json.loads(line) for line in lines if json.dumps(str(app)) in line]
    assert maps and not any("build_id" in event for event in maps)
