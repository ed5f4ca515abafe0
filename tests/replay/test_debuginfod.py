"""Symbols from elfutils' own server. It listens everywhere, so each test has only a loopback."""
import ctypes
import fcntl
import os
import pty
import re
import shutil
import signal
import socket
import struct
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support.harness import BUILD, SYNTHTRACE, need_program, run, spawn, synthtrace, wait_until
from support.report import leaves, report
from support.script import Binary
from support.stripped import BASE, PID, SOURCE, build_library, recording
from support.users import NOBODY

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]

URL = "http://127.0.0.1:8002"
CLONE_NEWNET, SIOCSIFFLAGS, IFF_UP = 0x40000000, 0x8914, 1


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    libc = ctypes.CDLL(None, use_errno=True)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with open("/proc/thread-self/ns/net") as before:
        assert libc.unshare(CLONE_NEWNET) == 0
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        yield
        assert libc.setns(before.fileno(), CLONE_NEWNET) == 0


def files_scanned():
    try:
        with urllib.request.build_opener().open(f"{URL}/metrics") as answer:
            return sum(map(int, re.findall(
                r'thread_work_total{role="scan"} (\d+)', answer.read().decode())))
    except OSError:
        return 0


def requested():
    return re.findall(r"GET /buildid/(\w+)/(\w+)", Path("server.log").read_text())


@pytest.fixture
def library():
    """Stripped. The folder "served" has it too, and its debug file."""
    binary = build_library()
    os.mkdir("served")
    run("objcopy", "--only-keep-debug", binary.path, "served/lib.debug")
    run("strip", binary.path)
    shutil.copy(binary.path, "served")
    return binary


@pytest.fixture
def server(library, monkeypatch):
    with open("server.log", "w") as log:
        process = spawn(need_program("debuginfod"), "-F", "-p8002", "-c1", "-d:memory:", "served",
                        stderr=log)
    wait_until(lambda: files_scanned() == len(os.listdir("served")), "the server's scan")
    monkeypatch.setenv("DEBUGINFOD_URLS", URL)
    return process


@pytest.fixture
def path(library):
    return recording(library, library.inside("first"))


def test_only_sampled_builds_are_fetched_and_only_once(library, server):
    idle = build_library("idle.so", SOURCE + "nop", BASE + 2**30)
    run("strip", idle.path)
    path = recording(library, library.inside("first"), others=[idle])
    assert leaves(path) == leaves("-", input=Path(path).read_bytes(), text=False) == {"first": 1}
    assert "\tsecond+" in synthtrace("lookup", "-i", path, "-p", PID,
                                     hex(library.symbols["second"])).stdout
    assert wait_until(requested) == [(library.build_id, "debuginfo")]


@pytest.mark.parametrize("keeps_home", [False, True], ids=["sudo", "sudo -E"])
@pytest.mark.parametrize("packs", [False, True], ids=["report", "archive"])
def test_under_sudo_downloads_go_to_the_callers_cache(library, server, account, home, keeps_home,
                                                      packs):
    os.replace(recording(library, library.inside("first")), "perf.data")
    passwd = account.home / "passwd"
    passwd.write_text(f"user:x:{NOBODY}:{NOBODY}::{account.home}:\n")
    sudo = ["unshare", "-m", "sh", "-ec", 'mount --bind "$0" /etc/passwd; exec env "$@"', passwd,
            f"HOME={account.home if keeps_home else home}", f"SUDO_UID={NOBODY}",
            f"SUDO_GID={NOBODY}", SYNTHTRACE]
    if packs:
        run(*sudo, "archive", "-o", "out.tar.zst")
        assert leaves("out.tar.zst", "--debuginfod-timeout", 0) == {"first": 1}
    else:
        assert "first" in run(*sudo, "report").stdout
    cache = account.home / ".cache"
    assert {entry.lstat().st_uid for entry in (cache, *cache.rglob("*"))} == {NOBODY}
    assert list(cache.rglob("debuginfo")) and not (home / ".cache").exists()


def test_a_binary_that_is_gone_is_fetched_too(library, path, server):
    os.unlink(library.path)
    assert leaves(path) == {"first": 1}
    wait_until(lambda: (library.build_id, "executable") in requested())


def test_nothing_is_asked_without_need_or_consent(library, path, server, monkeypatch):
    whole = build_library("whole.so", SOURCE + "nop")
    assert leaves(path, "--debuginfod-timeout", 0) == {"stripped": 1}
    monkeypatch.setenv("DEBUGINFOD_URLS", "")
    assert leaves(path) == {"stripped": 1}
    monkeypatch.setenv("DEBUGINFOD_URLS", URL)
    assert leaves(recording(whole, whole.inside("first"))) == {"first": 1}
    assert not requested()


def test_a_file_of_another_build_is_refused(library, path, server, home):
    assert leaves(path) == {"first": 1}
    (cached,) = home.glob(f"**/{library.build_id}/debuginfo")
    cached.unlink()
    shutil.copy(build_library("other.so", SOURCE.replace("first", "impostor")).path, cached)
    assert leaves(path) == {"stripped": 1}
    assert report(path).stderr.count("is not of the recorded build") == 1


def test_a_silent_server_shows_as_progress_and_is_given_up_on(path, server):
    server.send_signal(signal.SIGSTOP)
    terminal, stderr = pty.openpty()
    table = report(path, "--debuginfod-timeout", 0.5, stderr=stderr,
                   env={**os.environ, "TERM": "xterm"}).stdout
    os.close(stderr)
    shown = ""
    with open(terminal, "rb", buffering=0) as output, pytest.raises(OSError):
        while piece := output.read(65536):
            shown += piece.decode()
    assert "[lib.so+0x" in table and "debuginfod: lib.so" in shown
    assert shown.count("gave up on") == 1
    server.send_signal(signal.SIGCONT)
    assert leaves(path) == {"first": 1}


def test_a_server_that_is_down_gets_one_warning(path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", URL)
    assert report(path).stderr.count("cannot fetch") == 1


@pytest.mark.parametrize("fault, says", [
    ("cut", "partial file"), ("cut, no length", "not a whole"), ("page", "not a whole"),
    ("no answer", "returned nothing"), ("503", "503"), ("404", None)])
def test_a_download_that_fails_is_reported_and_tried_again(path, monkeypatch, fault, says):
    whole, faults = Path("served/lib.debug").read_bytes(), [fault]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if faults and fault.isdigit():
                self.send_error(int(fault))
            elif faults != ["no answer"]:
                self.send_response(200)
                if faults in ([], ["cut"]):
                    self.send_header("Content-Length", len(whole))
                self.end_headers()
                self.wfile.write(b"<html>" if faults == ["page"] else
                                 whole[:-100] if faults else whole)

    monkeypatch.setenv("DEBUGINFOD_URLS", URL)
    with HTTPServer(("127.0.0.1", 8002), Handler) as flaky:
        threading.Thread(target=flaky.serve_forever, args=[0.01], daemon=True).start()
        warnings = re.findall("debuginfod: .*", report(path).stderr)
        faults.clear()
        later = leaves(path)
        flaky.shutdown()
    if says:
        assert len(warnings) == 1 and says in warnings[0].lower() and later == {"first": 1}
    else:
        assert not warnings and later == {"stripped": 1}, "a true miss is remembered"


def test_a_static_build_says_why_it_cannot(path, monkeypatch):
    monkeypatch.setenv("DEBUGINFOD_URLS", URL)
    result = run(BUILD / "synthtrace-static", "report", "-i", path)
    assert "a static build cannot load libdebuginfod" in result.stderr
    assert "[lib.so+0x" in result.stdout


@pytest.fixture
def with_dwz_file(library):
    """A library in "served" whose inlined function is described only in a dwz file."""
    Path("a.c").write_text("struct s { long " + ",".join(f"m{i}" for i in range(99)) + "; } s;\n"
                           "static inline __attribute__((always_inline)) void tucked_in(void)"
                           ' { __asm__ volatile(".fill 64, 1, 0"); }\n'
                           "void caller(void) { tucked_in(); }\n")
    for name, build_id in ("a", "11"), ("b", "22"):
        run("gcc", "-g", "-O2", "-shared", "-fPIC", f"-Wl,--build-id=0x{build_id * 20}", "-o",
            f"served/{name}.so", "a.c")
    run(need_program("dwz"), "-m", "served/shared", "-M", "/nowhere", "served/a.so", "served/b.so")
    shutil.copy("served/a.so", "a.so")
    binary = Binary(os.path.abspath("a.so"), BASE)
    run("strip", "a.so")
    return binary


def test_lines_come_from_the_debug_file_and_its_dwz_file(with_dwz_file, server):
    address = hex(with_dwz_file.symbols["caller"] + 32)
    answer = synthtrace("lookup", "-i", recording(with_dwz_file), "-p", PID, "--lines", address)
    assert re.search(r"\ttucked_in\t\S*a.c:2\tinlined\n\tcaller\t\S*a.c:3", answer.stdout)
