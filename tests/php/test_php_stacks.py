"""PHP frames on the system's php, held against the chain that PHP itself gives."""
import re
import shutil
import socket
import struct
from pathlib import Path

import pytest

from support.harness import Recording, need_program, run, spawn, wait_until
from support.interpreters import PHP
from support.python_stacks import record, samples_in
from tools.bench.sides import children_of

pytestmark = pytest.mark.privileged


@pytest.fixture
def php():
    return [need_program("php"), "-n"]


def test_a_plain_program_has_the_chain_that_php_gives(php):
    PHP.record(php, "callbacks")


@pytest.mark.host_only
def test_every_shape_has_the_chain_that_php_gives(php):
    PHP.assert_every_shape(php)


@pytest.mark.host_only
@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_compiled_code_has_its_frames_and_its_native_callers(php, mode):
    PHP.assert_jit([*php, "-dzend_extension=opcache"], mode)


@pytest.mark.host_only
def test_frames_take_the_place_of_the_loop_around_a_callback(php):
    PHP.assert_places(php)


@pytest.mark.host_only
def test_waits_have_their_frames_even_from_before_the_recording(php):
    early, late = PHP.waiting_chains(php)
    assert ["fgets", "Shop\\wait", "{main}"] in early
    assert ["usleep", "Shop\\napping", "Shop\\naps", "{main}"] in late


@pytest.mark.pidns
@pytest.mark.host_only
def test_a_running_process_has_its_stacks_among_all(php):
    PHP.record_running(php, lambda _: ["-a"], "callbacks")


def request(script):
    """One FastCGI request. Returns the bytes of the answer."""
    def message(kind, body):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    values = {b"SCRIPT_FILENAME": bytes(script), b"REQUEST_METHOD": b"GET"}
    pairs = b"".join(struct.pack(">II", len(name) | 1 << 31, len(value) | 1 << 31) + name + value
                     for name, value in values.items())
    with socket.socket(socket.AF_UNIX) as server:
        server.connect("fpm.sock")
        server.sendall(message(1, struct.pack(">H6x", 1)) + message(4, pairs) + message(4, b"") +
                       message(5, b""))
        return server.makefile("rb").read()


@pytest.mark.host_only
@pytest.mark.parametrize("opcache", [[], ["-dzend_extension=opcache"]], ids=["plain", "opcache"])
def test_requests_of_a_millisecond_keep_their_own_names(php, opcache):
    """Each page has the same shape, so its functions take the memory of the one before."""
    version = run(*php, "-r", "echo PHP_MAJOR_VERSION, '.', PHP_MINOR_VERSION;").stdout
    pages = [Path(f"page_{i}.php").resolve() for i in range(10)]
    for i, page in enumerate(pages):
        page.write_text(f"""<?php class Page{i} {{ function render_{i}() {{ leaf_{i}(); }} }}
            function leaf_{i}() {{ for ($n = 0; $n < 300000; $n++); echo "done"; }}
            (new Page{i})->render_{i}();""")
    Path("fpm.conf").write_text("[global]\nerror_log=/dev/null\n[www]\npm=static\n"
                                "pm.max_children=2\nlisten=fpm.sock\n")
    master = spawn(need_program(f"php-fpm{version}"), "-nFR", "-p", ".", "-y", "fpm.conf",
                   *opcache, "-dopcache.file_update_protection=0")
    # It forks them once it listens.
    workers = wait_until(lambda: len(pids := children_of(master.pid)) == 2 and pids, "workers")
    # Both workers start, and may find a page that the other has compiled.
    for page in 3 * pages:
        assert b"done" in request(page)
    with Recording("--format", "json", "-p", ",".join(workers)) as recording:
        for page in 50 * pages:
            request(page)
    stacks = [" ".join(f"{frame['name']}@{Path(frame['file']).name}" for frame in stack)
              for sample in samples_in(recording.path) if (stack := sample.get("php_stack"))]
    known = [stack for stack in stacks if "[unknown]" not in stack]
    assert len(known) > max(100, 0.9 * len(stacks))
    for stack in known:
        assert re.fullmatch(r"((leaf_(\d)@page_\d.php )?Page\d::render_\d@page_\d.php )?"
                            r"\{main\}@page_\d.php", stack)
        assert len(set(re.findall(r"\d", stack))) == 1, stack


def test_no_php_gives_native_stacks(php):
    samples, _ = record(*php, PHP.script, "names", options=["--no-php"])
    assert samples and not PHP.names(samples)


@pytest.mark.host_only
def test_an_unknown_version_gets_native_stacks_and_one_message(php):
    api = int(re.search(r"PHP Extension => (\d+)", run(*php, "-i").stdout)[1])
    program = Path(shutil.copy(php[0], "server"))
    program.write_bytes(program.read_bytes().replace(struct.pack("<II", 168, api),
                                                     struct.pack("<II", 168, 20300101)))
    PHP.assert_refused(["./server", "-n", PHP.script, "warm_up"], "an unknown version of PHP")
