"""What -p, -t, -G and a command follow, when the run ends, and with which status."""
import os
import signal

import pytest

from support import perf
from support.harness import (SYNTHTRACE, TIMEOUT, Recording, read_line, run, spawn, synthtrace,
                             tell, workload)

pytestmark = pytest.mark.privileged


def shell(script):
    """A shell that runs the script when told to. $0 and $1 are the two busy programs."""
    process = spawn("sh", "-c", f"echo; read _; {script}", workload("busy"), workload("busy-beta"))
    read_line(process)
    return process


def hot_functions(path):
    return {sample.symbol for sample in perf.samples(path)} & \
        {"busy_alpha", "busy_beta", "first_thread", "second_thread"}


def test_p_follows_all_threads_and_new_children_but_no_bystander():
    target, bystander = shell('"$0" start join 100; true'), shell('"$1" 100')
    recording = Recording("-p", target.pid)
    bystander.communicate("\n")
    tell(target)
    assert hot_functions(recording.wait()) == {"busy_alpha", "first_thread", "second_thread"}
    assert bystander.pid not in {record.pid for record in perf.records(recording.path)}


def test_p_leaves_out_children_from_before_the_start():
    target = spawn("sh", "-c", 'exec 3<&0; "$0" say wait 100 <&3 & wait', workload("busy"))
    child = int(read_line(target).split()[1])
    recording = Recording("-p", target.pid)
    tell(target)
    assert child not in {record.pid for record in perf.records(recording.wait())}
    assert not hot_functions(recording.path)


def test_descendants_takes_in_running_children_to_any_depth_and_ends_with_them():
    inner = 'exec 3<&0; "$0" say wait 100 <&3 & wait; "$1" 100'
    target = spawn("sh", "-c", 'exec 3<&0; sh -c "$2" "$0" "$1" <&3 & wait', workload("busy"),
                   workload("busy-beta"), inner)
    grandchild, bystander = int(read_line(target).split()[1]), shell("true")
    recording = Recording("-p", target.pid, "--descendants")
    target.kill()
    tell(target)
    assert hot_functions(recording.wait()) == {"busy_alpha", "busy_beta"}
    forks = [record.pid for record in perf.records(recording.path) if record.kind == "FORK"]
    assert forks.count(grandchild) == 1 and bystander.pid not in forks


def test_descendants_leaves_out_the_tracer():
    shell_pid, tracer_pid = map(int, run(
        "sh", "-c", '"$0" -p $$ --descendants --duration 0 -o perf.data & echo $$ $!; wait $!',
        SYNTHTRACE).stdout.split())
    pids = {record.pid for record in perf.records("perf.data")}
    assert shell_pid in pids and tracer_pid not in pids


def test_descendants_needs_p():
    assert "needs -p" in synthtrace("--descendants", "--", "true", status=2).stderr


@pytest.mark.parametrize("spelling", ["-p {},{}", "-p {} -p {}", "-p {0},{1},{0}", "-p {}\n{}\n"])
def test_p_ends_only_with_the_last_of_its_processes(spelling):
    first, second = shell('exec "$0" 100'), shell('exec "$1" 100')
    recording = Recording(*spelling.format(first.pid, second.pid).split(" "))
    first.communicate("\n")
    tell(second)
    assert hot_functions(recording.wait()) == {"busy_alpha", "busy_beta"}
    forks = [record.pid for record in perf.records(recording.path) if record.kind == "FORK"]
    assert sorted(forks) == sorted([first.pid, second.pid])


def test_t_takes_several_threads():
    target = spawn(workload("busy"), "start", "wait", 100, "join", "wait")
    recording = Recording("-t", ",".join(read_line(target).split()[1:]))
    tell(target)
    assert hot_functions(recording.wait()) == {"first_thread", "second_thread"}


@pytest.mark.guest
@pytest.mark.parametrize("by_full_path", [False, True])
def test_a_cgroup_takes_all_below_it_and_nothing_beside_it(by_full_path, cgroup):
    top = cgroup
    (top / "below").mkdir()
    member, joiner, outsider = shell('"$0" 100; true'), shell('exec "$0" start join'), \
        shell('"$1" 100')
    (top / "below/cgroup.procs").write_text(str(member.pid))
    with Recording("-G", top if by_full_path else top.name) as recording:
        (top / "cgroup.procs").write_text(str(joiner.pid))
        for process in member, joiner, outsider:
            process.communicate("\n")
    assert hot_functions(recording.path) == {"busy_alpha", "first_thread", "second_thread"}


@pytest.mark.guest
def test_a_threaded_cgroup_is_traced_too(cgroup):
    threaded = cgroup / "threaded"
    threaded.mkdir()
    (threaded / "cgroup.type").write_text("threaded")
    member = shell('exec "$0" 100')
    (threaded.parent / "cgroup.procs").write_text(str(member.pid))
    (threaded / "cgroup.threads").write_text(str(member.pid))
    with Recording("-G", threaded) as recording:
        member.communicate("\n")
    assert hot_functions(recording.path) == {"busy_alpha"}


def test_a_command_is_traced_from_before_its_exec():
    pid = int(synthtrace("-o", "perf.data", "--", workload("busy"), "say").stdout.split()[1])
    its = [record for record in perf.records("perf.data") if record.pid == pid and record.time]
    steps = [record.kind + record.text.split(":")[0] * (record.kind == "COMM") for record in its]
    assert steps.count("COMM exec") == 1 and steps[-1] == "EXIT"
    assert any(record.text.endswith("/busy") for record in its[steps.index("COMM exec"):])


@pytest.mark.parametrize("script, status", [("true", 0), ("exit 7", 7), ("kill -9 $$", 128 + 9)])
def test_the_exit_status_is_the_commands(script, status):
    synthtrace("-o", "perf.data", "--", "sh", "-c", script, status=status)
    assert perf.records("perf.data")[-1].kind == "EXIT"


def test_a_command_keeps_stdin_stdout_and_its_own_options():
    result = synthtrace("-o", "perf.data", "--", "tr", "-d", "a", input="banana")
    assert result.stdout == "bnn"


@pytest.mark.parametrize("output", [[], ["-o", "-"], ["-o", "/dev/stdout"], ["--format", "text"]])
def test_a_commands_stdout_goes_to_stderr_while_the_trace_has_stdout(output):
    result = synthtrace(*output, "--", "echo", "greeting")
    assert "greeting\n" in result.stderr and "greeting" not in result.stdout
    assert "echo" in result.stdout


def test_a_command_beside_another_target_only_sets_the_length():
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    synthtrace("-o", "perf.data", "-p", target.pid, "--", workload("busy-beta"), 200)
    assert hot_functions("perf.data") == {"busy_alpha"}
    assert target.poll() is None


def test_a_command_that_leaves_a_daemon_behind_ends_the_run():
    synthtrace("-o", "perf.data", "--", "sh", "-c", "sleep 600 >/dev/null 2>&1 & exit 3", status=3)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_finishes_the_file_and_leaves_the_target_running(how):
    target = spawn(workload("busy"), "say", "wait", 100, "say", "wait")
    read_line(target)
    recording = Recording("-p", target.pid)
    tell(target)
    read_line(target)
    assert hot_functions(recording.stop(how=how)) == {"busy_alpha"}
    assert str(workload("busy")) in perf.perf("buildid-list", "-i", recording.path).stdout
    assert target.poll() is None


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_ends_the_command_too_and_exits_with_zero(how):
    recording = Recording("--", workload("busy"), 100, "say", "wait")
    pid = int(read_line(recording.process).split()[1])
    assert hot_functions(recording.stop(how=how)) == {"busy_alpha"}
    assert not os.path.exists(f"/proc/{pid}")


def test_a_duration_ends_the_run_no_sooner_than_asked():
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    synthtrace("-o", "perf.data", "-p", target.pid, "--duration", "0.5")
    times = [sample.time for sample in perf.samples("perf.data")]
    assert times[-1] - times[0] > 0.25e9


def test_a_duration_of_zero_writes_only_the_seed():
    target = spawn(workload("busy"), "say", 600000)
    read_line(target)
    synthtrace("-o", "perf.data", "-p", target.pid, "--duration", 0)
    assert {record.time for record in perf.records("perf.data")} == {0}
    assert not perf.samples("perf.data")


@pytest.mark.parametrize("form", ["perf", "text", "json"])
def test_a_closed_pipe_ends_even_an_idle_run(form):
    recording = Recording("-p", shell("true").pid, "--format", form, output="-")
    assert os.read(recording.process.stdout.fileno(), 1 << 20)
    recording.process.stdout.close()
    assert recording.process.wait(TIMEOUT) >= 0


def test_head_ends_a_pipeline_around_a_command():
    result = run("sh", "-c", '"$0" --format text -- "$1" 600000 | head -3', SYNTHTRACE,
                 workload("busy"))
    assert len(result.stdout.splitlines()) == 3


def test_the_pids_of_an_unquoted_pidof_are_all_traced():
    shells = [shell('"$0" 100'), shell('"$1" 100')]
    recording = Recording("-p", *(one.pid for one in shells), "-F", 499)
    for one in shells:
        tell(one)
    assert hot_functions(recording.wait()) == {"busy_alpha", "busy_beta"}
    pids = {sample.pid for sample in perf.samples(recording.path)}
    assert synthtrace("report", "-p", *pids).stdout == \
        synthtrace("report", "-p", ",".join(map(str, pids))).stdout
