"""What each reader shows of Java frames after the JVM has gone, and when there are none."""
import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest

from support import users
from support.harness import (ROOT, TIMEOUT, Recording, need_program, read_line, run, spawn,
                             synthtrace, tell, wait_until)
from support.java_stacks import frames_of, java, shown, start
from support.push import Push
from support.python_stacks import samples_in
from support.report import folded, profile, report
from support.store import Store

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]
SOURCE = ROOT / "tests/java/Shapes.java"
# From the root: the launcher, Java, C, the VM, and Java again.
IN_ORDER = (r"JavaMain;.*;Shapes.main;.*;Shapes.jni;Shapes.throughC;Java_Shapes_throughC;call_back;"
            r".*JavaCalls::call_helper;Shapes.calledFromC;Shapes.burn")


def record_until_linger(command, *options):
    """Into perf.data, which has the name of a function once it has a sample of it."""
    with Recording(*options, "--", *command, "linger") as recording:
        wait_until(lambda: b"Shapes.linger" in recording.path.read_bytes(), "the last shape")
        recording.process.communicate(b"\n")
    return recording


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("java"))
    return record_until_linger([*java(), "-Dsecret=must not be recorded", "Shapes", 40, "jni",
                                "overloads", "library"]).path


def assert_in_order(stacks):
    inside = [stack for stack in stacks if "calledFromC" in stack and "Shapes.spin" in stack]
    assert inside and all(re.search(IN_ORDER, stack) for stack in inside), inside


def test_perf_shows_the_names(recorded):
    script = run(need_program("perf"), "script", "-i", recorded, "-F", "ip,sym", "--no-inline")
    assert_in_order(
        [";".join(line.split(None, 1)[1] for line in reversed(sample.splitlines()) if line)
         for sample in script.stdout.split("\n\n")])


def test_reports_have_names_files_and_lines(recorded):
    stacks = folded(recorded)
    assert_in_order([";".join(stack) for stack in stacks])
    assert {"Shapes.work(int)", "Shapes.work(java.lang.String[], long)",
            "Shapes$$Lambda.accept"} <= {name for stack in stacks for name in stack}
    line = SOURCE.read_text().splitlines().index("        throughC();") + 1
    assert f"Shapes.java:{line}\n" in report(recorded, "-s", "line", "--children").stdout
    listing = synthtrace("annotate", "-i", recorded, "Shapes.jni", cwd=SOURCE.parent).stdout
    assert re.search(rf"%.* {line} +throughC\(\);", listing), listing
    report(recorded, "--format", "pprof", "-o", "out.pb.gz")
    assert b"java/util/stream/IntPipeline.java" in gzip.decompress(Path("out.pb.gz").read_bytes())
    assert "has no names" not in report(recorded).stderr
    assert b"must not be recorded" not in recorded.read_bytes()


def test_a_narrow_box_keeps_the_class_and_the_method(recorded):
    boxes = re.findall(r'"java[^>]*><title>(\S+)[^<]*</title><rect[^>]*/><text[^>]*>([^<]*)',
                       report(recorded, "--format", "svg").stdout)
    assert any(text != name for name, text in boxes)
    for name, text in boxes:
        assert "." not in name or name.split("(")[0].endswith(text.lstrip("…").split("(")[0])


def test_top_and_push_name_java_methods():
    """Names are read after the sample, so the JVM lives until they have been seen."""
    process = spawn(*java(), "Shapes", 1000 * TIMEOUT, "plain")
    with Store() as store:
        pushing = Push(store.url, "-p", process.pid)
        wait_until(lambda: any("Shapes.plain" in stack for stack in store.stacks()), "a profile")
        pushing.stop()
    wait_until(lambda: "Shapes.spin" in synthtrace("top", "--stdio", "--duration", 0.3, "-p",
                                                   process.pid).stdout, "a table")


def test_a_thread_that_was_blocked_before_the_attach_has_its_frames():
    process, printed = start(*java(), "Shapes", 0, "unload", "blocked")
    with Recording("--format", "json", "--off-cpu", "-p", process.pid) as recording:
        wait_until(lambda: b'"waiter"' in recording.path.read_bytes().partition(b'"sample"')[2])
    stacks = [shown(frames_of(sample)) for sample in samples_in("perf.data")
              if sample["comm"] == "waiter"]
    assert stacks and all(stack == shown(json.loads(printed)["chain"]) for stack in stacks), stacks


def test_a_jvm_that_is_killed_leaves_true_names_or_none():
    """The recorder has read plain()'s frames, but nothing of compiled()."""
    process, _ = start(*java(), "Shapes", 30, "pause", "plain", "pause", "compiled", "pause")
    with Recording("-p", process.pid) as recording:
        tell(process)
        read_line(process), read_line(process)
        recording.process.send_signal(signal.SIGSTOP)
        tell(process)
        read_line(process)
        process.kill()
        process.wait()
        recording.process.send_signal(signal.SIGCONT)
    stacks = folded("perf.data")
    assert any(frame.get("unknown") == "code-changed" for frame in profile("perf.data")["frames"])
    assert not any("Shapes.compiled" in stack for stack in stacks)
    assert all("Shapes.burn" in stack or "[unknown]" in stack or "[truncated]" in stack
               for stack in stacks if "Shapes.spin" in stack)


def record_plain(*options, recorder=Recording):
    """Returns what the recorder said, and the names of the Java frames."""
    process, _ = start(*java(), "Shapes", 60, "pause", "plain", "pause")
    with recorder("--format", "json", "-p", process.pid, *options) as recording:
        tell(process)
        read_line(process)
    samples = samples_in("perf.data")
    assert len(samples) > 10
    return recording.stderr, {frame[0] for sample in samples for frame in frames_of(sample)}


def replace_libjvm(change):
    path = Path(need_program("java")).resolve().parents[1] / "lib/server/libjvm.so"
    change(path, Path("libjvm.so"))
    run("mount", "--bind", "libjvm.so", path)


def test_no_java_leaves_native_stacks():
    assert record_plain("--no-java")[1] == set()


@pytest.mark.pidns
def test_an_unknown_jvm_gets_one_message_and_no_java_frames():
    replace_libjvm(lambda old, new: new.write_bytes(
        old.read_bytes().replace(b"_scopes_pcs_offset\0", b"_scopes_pcs_OFFSET\0")))
    said, names = record_plain()
    assert said.count("unknown JVM, which lacks nmethod::_scopes_pcs_offset") == 1 and not names


@pytest.mark.pidns
def test_a_stripped_jvm_still_has_names():
    replace_libjvm(lambda old, new: run(need_program("strip"), "-o", new, old))
    assert {"Shapes.spin", "Shapes.plain"} <= record_plain()[1]


def test_without_the_right_to_read_a_jvm_the_capability_is_named(account):
    said, names = record_plain(recorder=lambda *options: account.record(users.LEAST, *options))
    assert said.count("reading its frames needs CAP_SYS_PTRACE") == 1 and not names
