"""The screen of `top`, through a real terminal."""
import os
import re
import shutil
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.harness import SYNTHTRACE, read_line, spawn, tell, wait_until, workload
from support.tmux import Terminal, quoted

pytestmark = [pytest.mark.privileged, pytest.mark.host_only]

FOREVER = 100000


def top(*arguments, before="", **size):
    """Notes top's PID, and the terminal's modes before and after it."""
    command = quoted("sh", "-c", 'echo $$ >pid; exec "$@"', "sh", SYNTHTRACE, "top", "--interval",
                     0.1, *arguments)
    return Terminal(f"trap : INT; ulimit -c 0; stty -g >before; echo earlier text; {before} "
                    f"{command}; status=$?; stty -g >after; echo status $status.; read line",
                    **size)


def top_pid():
    return int(Path("pid").read_text())


def assert_restored(terminal, status):
    text = terminal.wait_for(lambda text: re.search(r"status \d+\.", text))
    assert f"status {status}." in text and "1 symbols" not in text
    assert Path("before").read_text() == Path("after").read_text()
    assert [terminal.ask(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")
            ] == ["0", "1", "0"]
    return text


def names(text):
    """Those of the rows, from the top."""
    return re.findall(r"^ +\d+\.\d\d% +\d+\.\d\d%? +[█-▏#]* +(\S+)", text, re.M)


@pytest.fixture
def busy():
    return spawn(workload("busy"), FOREVER)


def test_keys_switch_between_symbols_binaries_processes_and_cgroups(busy):
    terminal = top("-p", busy.pid)
    text = terminal.wait_for(lambda text: names(text)[:1] == ["busy_alpha"])
    assert re.search(r"self +total +symbol +binary", text) and f"PID {busy.pid}" in text
    cgroup = re.search(r"^0::(.*)", Path(f"/proc/{busy.pid}/cgroup").read_text(), re.M)
    for key, row in [("2", r"busy +/"), ("3", rf"busy +{busy.pid}\n"),
                     ("4", re.escape(cgroup[1][:40]) if cgroup else ""),
                     ("Tab", rf"busy +{busy.pid}\n"), ("1", "busy_alpha")]:
        terminal.press(key)
        terminal.wait_for(lambda text: re.search(f"█ {row}", text))
    terminal.press("q")
    assert "earlier text" in assert_restored(terminal, 0)


def test_a_row_opens_into_callers_and_callees_and_a_filter_finds_it(busy):
    terminal = top("-p", busy.pid)
    terminal.wait_for("busy_alpha")
    terminal.press("/", "CALLERq", "BSpace", "Enter")
    terminal.wait_for(lambda text: names(text) == ["caller"])
    terminal.press("Enter")
    text = terminal.wait_for("callees")
    assert names(text)[:3] == ["main", "caller", "busy_alpha"]
    assert text.index("callers") < text.index("main") < text.index("callees")
    terminal.press("Down", "Enter")
    terminal.wait_for(lambda text: names(text)[:2] == ["caller", "busy_alpha"])
    terminal.press("Left", "Left", "Left")
    terminal.wait_for(lambda text: ">" not in text.splitlines()[0] and "callees" not in text)


def test_a_pause_holds_the_screen_and_the_flame_graph_has_what_is_shown(busy):
    other = spawn(workload("busy-beta"), FOREVER)
    terminal = top("-p", f"{busy.pid},{other.pid}")
    terminal.wait_for(lambda text: {"busy_alpha", "busy_beta"} <= set(names(text)))
    terminal.press("p", "3", "/", "beta", "Enter", "Enter")
    paused = terminal.wait_for(lambda text: f"({other.pid})" in text and "busy_beta" in text)
    assert "PAUSED" in paused and "busy_alpha" not in paused
    spawn(workload("busy"), 100).wait()
    terminal.press("f")
    text = terminal.wait_for("saved")
    assert text.splitlines()[:-2] == paused.splitlines()[:-2]
    graph = "".join(ElementTree.parse(re.search(r"saved (\S+)", text)[1]).getroot().itertext())
    assert "busy_beta" in graph and "busy_alpha" not in graph
    assert re.search(r"\d+ samples", text)[0] + " of" in graph
    other.kill()
    terminal.press("p")
    terminal.wait_for("No samples")


def test_the_screen_hides_frames_and_saves_an_inverted_graph(busy):
    terminal = top("-p", busy.pid, "--hide", "busy_alpha", "--invert")
    assert "busy_alpha" not in terminal.wait_for(lambda text: "caller" in names(text))
    terminal.press("f")
    graph = Path(re.search(r"saved (\S+)", terminal.wait_for("saved"))[1]).read_text()
    rows = dict(re.findall(r'<title>(\w+) \([^<]*</title><rect x="[^"]*" y="(\d+)"', graph))
    assert int(rows["caller"]) < int(rows["_start"])


def test_a_burst_of_keys_is_taken_in_order_before_its_q(busy):
    terminal = top("-p", busy.pid)
    terminal.wait_for("busy_alpha")
    terminal.press("-l", "tlh" * 300 + "3l/q\x15busy_\rfq")
    assert_restored(terminal, 0)
    graph, = Path().glob("flame-*.svg")
    assert f"({busy.pid}) &gt; /busy_<" in graph.read_text()


def test_it_follows_a_resize_down_to_one_cell(busy):
    terminal = top("-p", busy.pid)
    terminal.wait_for("busy_alpha")
    terminal.press("Enter")
    for width, height in (1, 1), (20, 5), (40, 9), (150, 40):
        terminal.tmux("resize-window", "-x", width, "-y", height)
        if height > 8:
            terminal.wait_for(lambda text: "Enter open" in text.splitlines()[height - 1])
    terminal.press("?")
    terminal.wait_for("save what is shown")
    terminal.press("q")
    assert_restored(terminal, 0)


@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("QUIT", 131),
                                          ("SEGV", 139), ("USR1", 138)])
def test_the_terminal_is_restored_after_a_signal(name, status):
    terminal = top("-p", spawn("sleep", 600).pid)
    terminal.wait_for("No samples")
    assert terminal.ask("alternate_on") == "1"
    os.kill(top_pid(), signal.Signals["SIG" + name])
    assert_restored(terminal, status)


def test_a_closed_terminal_ends_it_even_if_hangups_are_ignored():
    terminal = top("-p", spawn("sleep", 600).pid, before="trap '' HUP;")
    terminal.wait_for("No samples")
    terminal.tmux("kill-server")
    wait_until(Path("after").exists)


def test_an_error_is_readable_afterwards():
    assert "cannot run '/no/such'" in assert_restored(top("--", "/no/such"), 127)


def test_a_command_gets_no_keys_and_its_output_waits_for_the_end():
    os.mkfifo("go")
    script = ("cat; printf '\\033[2Jhello\\n'; read line <go; stty -echo </dev/tty; "
              f"echo scribble >/dev/tty; echo second >&2; {workload('busy')} 100; exit 3")
    terminal = top("--", "sh", "-c", script, height=70)
    assert "1 symbols" in terminal.wait_for(r"output: \x1b[2Jhello")
    Path("go").write_text("\n")
    text = assert_restored(terminal, 3)
    assert "hello\nsecond\n" in text and "busy_alpha" in text


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "é界"), ("C", r"\xc3\xa9\xe7\x95\x8c")])
def test_names_stay_text(locale, shown):
    path = os.fsencode(os.getcwd()) + "/\033]2;x\a%n\né界".encode() + b"\xff"
    terminal = top("-p", spawn(shutil.copy(workload("busy"), path), FOREVER).pid,
                   before=f"LC_ALL={locale}", width=250)
    terminal.wait_for(rf"\x1b]2;x\x07%n\n{shown}\xff")
    assert terminal.ask("pane_title") != "x"


def test_loss_is_shown():
    storm = spawn(workload("reload"), "wait", "storm", "wait")
    terminal = top("-p", storm.pid, "--buffer", "32K")
    terminal.wait_for("lost 0 ")
    os.kill(top_pid(), signal.SIGSTOP)
    tell(storm)
    read_line(storm), read_line(storm)
    os.kill(top_pid(), signal.SIGCONT)
    terminal.wait_for(lambda text: re.search(r"lost [1-9]", text))


@pytest.mark.parametrize("arguments, before", [(["--stdio"], ""), ([], "TERM=dumb"),
                                               ([], "TERM=no-such-terminal")])
def test_tables_are_printed_where_a_screen_is_not_wanted_or_possible(busy, arguments, before):
    terminal = top("-p", busy.pid, "--top", 3, *arguments, before=before)
    terminal.wait_for("busy_alpha")
    assert terminal.ask("alternate_on") == "0"
    terminal.press("C-c")
    assert_restored(terminal, 0)


def test_o_shows_where_threads_wait():
    stuck = spawn(workload("waits"), "deadlock")
    read_line(stuck)
    terminal = top("--off-cpu", "--children", "-p", stuck.pid, height=50)
    terminal.wait_for(lambda text: "cpu-clock in" in text)
    terminal.press("o")
    terminal.wait_for(lambda text: "wants_second_lock" in text and "threads waiting" in text)
