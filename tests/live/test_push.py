"""What `push` sends, judged by a stand-in for the stores and by what the workloads run."""
import os
import re
import shutil
import socket
from pathlib import Path

import pytest

from support.harness import (BUILD, TIMEOUT, need_program, read_line, run, spawn, synthtrace, tell,
                             workload)
from support.profile import in_container
from support.push import Push, push
from support.store import Store

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]

PROTO = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")
STORES = ["pyroscope", "parca"]
CONTAINER = "0123456789abcdef" * 4


def hide_cgroups():
    """Returns a prefix under which no cgroup names a service, wherever the tests run."""
    run("umount", "-l", "/sys/fs/cgroup", status=None)
    return ["unshare", "-C"]


def in_function(stacks, name):
    return sum(count for stack, count in stacks.items() if name in stack)


@pytest.mark.parametrize("kind", STORES)
def test_every_sample_arrives_once_with_its_whole_stack_and_its_time(kind):
    with Store(prefix="/some/prefix") as store:
        done = push(store, "--store", kind, "--label", "env=prod", "--tenant", "team-a", "--",
                    workload("busy"), 400, workload("libbusy.so"))
    assert store.samples == done.stats["samples"] and not store.refusals
    assert done.stats["bytes"] == sum(len(request.body) for request in store.requests)
    assert {request.headers["X-Scope-OrgID"] for request in store.requests} == {"team-a"}
    whole = sum(count for stack, count in store.stacks().items()
                if stack[:2] + stack[-3:] == ("busy", "_start", "main", "caller", "busy_alpha"))
    assert whole > in_function(store.stacks(), "busy_alpha") / 2
    for profile in store.profiles:
        assert profile.labels.items() >= {"env": "prod", "host": socket.gethostname()}.items()
        assert profile.types == [("samples", "count")] + [("cpu", "nanoseconds")] * 2
        assert profile.nanoseconds == profile.samples * (10**9 // 499)
        for name, file in ("main", "busy"), ("enter", "libbusy.so"):
            assert Path(profile.files.get(name, file)).name == file
    spans = sorted({(profile.time, profile.duration) for profile in store.profiles})
    assert len(spans) > 3
    assert all(time + duration < later + 5 * 10**7
               for (time, duration), (later, _) in zip(spans, spans[1:]))


def test_protoc_and_pprof_read_what_is_sent():
    with Store() as store:
        push(store, "--interval", 1000, "--label", "service_name=api", "--", workload("busy"), 200)
    profile, = store.profiles
    assert profile.service == "api"
    Path("cpu.pb.gz").write_bytes(profile.packed)
    text = run(need_program("protoc"), "-I", PROTO.parent, "--decode=perftools.profiles.Profile",
               PROTO, input=run("zcat", "cpu.pb.gz", text=False).stdout, text=False).stdout.decode()
    ids = re.findall(r"^mapping {\n  id: (\d+)", text, re.M)
    assert len(ids) > 2 and ids == [str(n + 1) for n in range(len(ids))]
    assert not re.search(r"^ *\d+[: ]", text, re.M), "a field that profile.proto does not have"
    top = run(need_program("go"), "tool", "pprof", "-top", "-unit=ns", "cpu.pb.gz").stdout
    assert "Type: cpu" in top and f"of {profile.nanoseconds}ns total" in top
    assert re.search(r"flat%.*\n.* busy_alpha\n", top)


@pytest.mark.pidns
def test_the_whole_machine_has_one_series_for_each_program_up_to_a_limit():
    names = [shutil.copy(workload("busy"), f"./app{n}") for n in range(7)]
    with Store() as store:
        running = Push(store.url, "--max-services", 5, "--finish-timeout", TIMEOUT,
                       prefix=hide_cgroups())
        for name in names:
            run(name, 40)
            run(name, 40)
        running.stop()
    services = {profile.service for profile in store.profiles}
    assert len(services) == 6 and {"other", "app0"} <= services and "kernel" not in services
    assert {stack[0] for stack in store.stacks("app0")} == {"app0"}
    assert "app6" in {stack[0] for stack in store.stacks("other")}
    assert running.stderr.count("--max-services") == 1 and running.delivered == store.samples


@pytest.mark.pidns
def test_a_host_with_only_cgroup_v1_has_its_services_too():
    listings = {"web.service": "1:name=systemd:/system.slice/web.service\n0::/\n",
                "container-0123456789ab": f"4:memory:/docker/{CONTAINER}\n1:cpu:/\n"}
    programs = [spawn(workload("busy"), "say", "wait", 100, "say", "wait") for _ in listings]
    for program, (service, listing) in zip(programs, listings.items()):
        read_line(program)
        Path(service).write_text(listing)
        run("mount", "--bind", service, f"/proc/{program.pid}/cgroup")
    with Store() as store:
        running = Push(store.url, "--finish-timeout", TIMEOUT, "-p",
                       ",".join(str(program.pid) for program in programs), prefix=hide_cgroups())
        for program in programs:
            tell(program)
            read_line(program)
        running.stop()
    assert {profile.service for profile in store.profiles} == set(listings)


def test_one_option_takes_a_list_of_labels():
    with Store() as store:
        push(store, "--store", "parca", "--label", "a=1,b=2, service_name=api,", "--label",
             r"zones=x,y,dn=cn=a\,ou=b,host=h", "--", workload("busy"), 50)
    assert store.profiles[0].labels == {"a": "1", "b": "2", "service_name": "api", "zones": "x,y",
                                        "dn": "cn=a,ou=b", "host": "h"}


@pytest.mark.pidns
@pytest.mark.parametrize("kind, name", [
    ("pyroscope", r'\x20é\x2c=\x7d\x7b&%"\xff\x1b\n'),
    ("parca", r' é,=}{&%"\xff\x1b\n')])
def test_odd_bytes_stay_text_in_labels(kind, name):
    odd = " é,=}{&%\"".encode() + b"\xff\x1b\n"
    shutil.copy(workload("busy"), os.fsdecode(odd))
    with Store() as store:
        push(store, "--store", kind, "--label", b"note=" + odd, "--", b"./" + odd, 100,
             prefix=hide_cgroups())
    assert in_function(store.stacks(name), "busy_alpha") and not store.refusals
    for profile in store.profiles:
        assert profile.labels.keys() == {"service_name", "host", "note"}
        assert profile.labels["note"] == name


@pytest.mark.pidns
def test_a_program_in_a_container_is_named_though_it_ends_before_the_recorder_looks():
    os.mkdir("image")
    container = spawn(*in_container(
        'mount -t tmpfs none image; cp "$1" image/brief; cp /bin/sh image; '
        'exec image/sh -c "echo; read go; image/brief 30 say; read go"', workload("busy")))
    read_line(container)
    with Store() as store:
        running = Push(store.url, "--finish-timeout", TIMEOUT)
        tell(container)
        read_line(container)
        running.stop()
    assert in_function(store.stacks(), "busy_alpha")


def test_sigterm_sends_the_last_interval():
    busy = spawn(workload("busy"), "wait", 100, "say", "wait")
    with Store() as store:
        running = Push(store.url + "/ingest/", "--interval", 1000, "--finish-timeout", TIMEOUT,
                       "-p", busy.pid)
        tell(busy)
        read_line(busy)
        assert not store.requests
        running.stop()
    assert store.samples == running.stats["samples"] and in_function(store.stacks(), "busy_alpha")


def test_the_commands_exit_status_is_kept():
    with Store() as store:
        push(store, "--", "sh", "-c", f"{workload('busy')} 50; exit 7", status=7)


@pytest.mark.parametrize("arguments, message", [
    ([], "needs the server's URL"),
    (["127.0.0.1:{port}"], "must start with http"),
    (["http://me:hunter2@127.0.0.1:{port}"], "--password-file"),
    (["http://127.0.0.1:{port}/?token=hunter2"], "query"),
    (["{url}", "--username", "me:hunter2"], "--password-file"),
    (["{url}", "--username", "me"], "together"),
    (["{url}", "--tenant", "a\r\nX: y"], "the tenant 'a\\x0d\\nX: y' must"),
    (["{url}", "--label", "a-b=c"], "needs a key"),
    (["{url}", "--label", "a=1,b-c=2"], "'b-c=2' needs a key"),
    (["{url}", "--label", "a="], "KEY=VALUE"),
    (["{url}", "--label", "__name__=c"], "keeps for itself"),
    (["{url}", "--label", "a=b", "--label", "a=c"], "twice"),
    (["{url}", *(f"--label=k{n}=v" for n in range(21))], "at most 20"),
    (["{url}", "--interval", "0"], "seconds from 0.1"),
    (["{url}", "--call-graph", "dwarf"], "takes auto, fp or none")])
def test_a_bad_command_line_is_refused_without_repeating_a_secret(arguments, message):
    with Store() as store:
        result = synthtrace("push", "-p", os.getpid(), status=2, *(
            word.format(url=store.url, port=store.server_port) for word in arguments))
    assert message in result.stderr and "hunter2" not in result.stderr


def test_a_static_build_says_why_it_cannot_push():
    if not (BUILD / "synthtrace-static").exists():
        pytest.skip("run make static")
    with Store() as store:
        result = run(BUILD / "synthtrace-static", "push", store.url, "--", "touch", "ran", status=1)
    assert "static build" in result.stderr and not Path("ran").exists()
