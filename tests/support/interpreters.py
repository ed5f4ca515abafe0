"""Holds a recording's Ruby or PHP frames against what the language's shapes say of themselves."""
import bisect
import json
import re
import signal
from pathlib import Path

import pytest

from support.harness import ROOT, Recording, read_line, run, spawn, synthtrace
from support.python_stacks import record, samples_in
from support.report import folded
from tools import interpreters


def fetched(version):
    return interpreters.command(version) or pytest.skip(f"no {version}: run make interpreters")


class Language:
    """`clocks` are the chains that burn() itself adds, innermost first."""

    def __init__(self, key, script, clocks):
        self.key, self.field, self.script, self.clocks = key, f"{key}_stack", ROOT / script, clocks

    def plain_name(self, name):
        return name

    def is_frame(self, found, true):
        return [found["name"], found.get("file") or "", found.get("line") or 0] == true

    def check(self, found, truth):
        depth = len(truth["chain"])
        inner = [self.plain_name(frame["name"]) for frame in found[:-depth]]
        burn, *callers = found[-depth:]
        assert len(found) >= depth and all(map(self.is_frame, callers, truth["chain"][1:])), (
            found, truth)
        assert self.is_frame({**burn, "line": truth["chain"][0][2]}, truth["chain"][0]), burn
        assert not inner or any(chain[-len(inner):] == inner
                                for chain in self.clocks + truth["inner"]), inner
        return truth["lines"][0] <= (burn.get("line") or 0) <= truth["lines"][1]

    def assert_true_stacks(self, samples, printed, least=30, same_ids=True, whole_share=0.9,
                           exact_lines=True, may_be_unknown=False):
        """No sample has a wrong stack, and that share have the whole one. Returns those."""
        times = [sample["time"] for sample in samples]
        whole, count = [], 0
        for truth in filter(None, map(json.loads, printed.splitlines())):
            for sample in samples[bisect.bisect(times, truth["start"]):
                                  bisect.bisect(times, truth["end"])]:
                if same_ids and sample["tid"] != truth["tid"]:
                    continue
                count += 1
                found = sample.get(self.field)
                if found and not (may_be_unknown and "[unknown]" in str(found)):
                    assert self.check(found, truth) or not exact_lines, sample
                    whole += [] if sample.get("truncated") else [sample]
        assert len(whole) >= max(least, whole_share * count), (len(whole), count)
        return whole

    def record(self, command, *shapes, **bounds):
        return self.assert_true_stacks(*record(*command, self.script, "warm_up", *shapes), **bounds)

    def names(self, samples):
        return {frame["name"] for sample in samples for frame in sample.get(self.field, [])}

    def assert_order(self, command, shape, marker, pattern, hidden):
        """In the report, every stack with `marker` has its frames among the native ones so."""
        synthtrace("-o", "perf.data", "--", *command, self.script, "warm_up", shape)
        stacks = [";".join(stack) for stack in folded("perf.data")]
        stacks = [stack for stack in stacks if re.search(marker, stack)]
        assert stacks
        for stack in stacks:
            assert re.search(pattern, stack) and not re.search(hidden, stack), stack

    def assert_refused(self, command, words):
        result = synthtrace("--format", "json", "-o", "events.json", "--", *command)
        assert result.stderr.count("native stacks only") == 1 and words in result.stderr
        assert self.field not in Path("events.json").read_text()

    def assert_shapes(self, command, shapes, names, **bounds):
        whole = self.record(command, *shapes, least=900, whole_share=0.99, **bounds)
        assert names <= self.names(whole)
        assert sum("made_" in name for name in self.names(whole)) > 100
        assert sum(len(sample[self.field]) > 500 for sample in whole) > 100
        assert "must not be recorded" not in Path("events.json").read_text()

    def assert_compiled(self, command):
        whole = self.record(command, "callbacks", "short_calls", least=300, whole_share=0.97,
                            exact_lines=False)
        assert sum(sample.get("path") == "//anon" for sample in whole) > 50

    def record_running(self, command, target, *shapes):
        process = spawn(*command, self.script, "wait", "warm_up", *shapes, "wait")
        read_line(process)
        with Recording("--format", "json", *target(process.pid)) as recording:
            printed = process.communicate("\n\n")[0]
        return self.assert_true_stacks(samples_in(recording.path), printed)

    def assert_fork_needs_no_recorder(self, command):
        """The worker begins and ends while the recorder is stopped."""
        process = spawn(*command, self.script, "warm_up", "wait", "forks", "wait")
        while json.loads(read_line(process)):
            pass
        with Recording("--format", "json", "-p", process.pid) as recording:
            recording.process.send_signal(signal.SIGSTOP)
            printed = process.communicate("\n\n")[0]
            recording.process.send_signal(signal.SIGCONT)
        self.assert_true_stacks(samples_in(recording.path), printed)

    def waiting_chains(self, command):
        """Of a wait from before the recording, and of naps that it sees whole."""
        early = spawn(*command, self.script, "wait")
        late = spawn(*command, self.script, "wait", "warm_up", "naps", "wait")
        read_line(early), read_line(late)
        pids = f"{early.pid},{late.pid}"
        with Recording("--format", "json", "--off-cpu", "-p", pids) as recording:
            late.communicate("\n\n")
        events = [json.loads(line) for line in Path(recording.path).read_text().splitlines()]
        return [[[self.plain_name(frame["name"]) for frame in event.get(self.field, [])]
                 for event in events if event.get("pid") == process.pid and "user_stack" in event]
                for process in (early, late)]


class Ruby(Language):
    def plain_name(self, name):
        return re.sub(r"[\w:]+[#.]", "", name)

    def is_frame(self, found, true):
        """Ruby names owners from 3.4, and puts its own methods at the line that called them."""
        file = found.get("file") or "<internal:"
        # From 3.4, a backtrace names evaluated code after the code around it.
        name = true[0] if found["name"] + file == "<compiled>/evaluated.rb" else found["name"]
        return true[0] in (name, self.plain_name(name)) and (
            file.startswith("<internal:") or [file, found.get("line")] == true[1:])

    def assert_every_shape(self, command):
        self.assert_shapes(
            command, ["plain", "deep", "callbacks", "threads", "fibers", "forks", "names", "long",
                      "reuse", "short_calls"],
            {"Shop::Service.build", "Shop::Service#initialize", "Shop::Audit#audited",
             "Shop::Audit.report", "block (2 levels) in Shop::Service#handle", "Shop::Late#run",
             "nameless", "Hash#each_pair", "Process.clock_gettime", "Object#処理", "<main>"})

    def assert_compaction(self, command):
        """The collector makes a page unreadable while it moves the objects on it, classes too."""
        samples, printed = record(*command, self.script, "warm_up", "compaction")
        truths = [json.loads(line) for line in printed.splitlines()]
        for frame in (frame for truth in truths for frame in truth["chain"]):
            frame[0] = self.plain_name(frame[0])
        whole = self.assert_true_stacks(samples, "\n".join(map(json.dumps, truths)),
                                        whole_share=0.5, may_be_unknown=True)
        for name in self.names(whole):
            assert len(set(re.findall(r"[Mm]oved_?(\d+)", name))) <= 1
        assert {"Moved0#moved_0", "Moved11#moved_11"} <= self.names(whole)

    def assert_yjit(self, command):
        if "+YJIT" not in run(*command, "--yjit", "-v").stdout:
            pytest.skip("this Ruby was built without YJIT")
        self.assert_compiled([*command, "--yjit", "--yjit-call-threshold=1"])

    def assert_places(self, command):
        self.assert_order(command, "callbacks", r"qsort.*#burn",
                          r"ruby_run_node;(.*;)?<main> [^;]*;Object#callbacks \(shapes.rb\);"
                          r"Array#sort;.*qsort.*;block in Object#callbacks [^;]*;Object#burn",
                          "vm_exec")


class Php(Language):
    def assert_every_shape(self, command):
        self.assert_shapes(
            command, ["plain", "deep", "callbacks", "generators", "fibers", "names", "reuse",
                      "short_calls"],
            {"Shop\\Service::build", "Shop\\Service::__call", "class@anonymous::run", "usort",
             "Shop\\middle_generator", "Shop\\größe", "{main}"})

    def assert_jit(self, command, mode):
        self.assert_compiled([*command, "-dopcache.enable_cli=1", f"-dopcache.jit={mode}",
                              "-dopcache.jit_buffer_size=16M",
                              "-dopcache.file_update_protection=0"])

    def assert_places(self, command):
        self.assert_order(command, "callbacks", r"usort.*burn",
                          r"zend_execute;\{main\} [^;]*;Shop..callbacks \(shapes.php\);usort;"
                          r".*zend_call_function;[^;]*closure[^;]*;array_filter;"
                          r".*zend_call_function;[^;]*closure[^;]*;Shop..burn", "execute_ex")


RUBY = Ruby("ruby", "tests/ruby/shapes.rb",
            [["clock_gettime", "cpu"], ["clock_gettime", "now"], ["block_given?"], ["<"]])
PHP = Php("php", "tests/php/shapes.php", [["getrusage", "Shop\\cpu"], ["hrtime"]])


def assert_same_shares(ours, theirs, counts=None):
    """Each is a Counter of samples by function. The top ten agree within three points."""
    counts = counts or [sum(side.values()) for side in (ours, theirs)]
    assert min(counts) > 500
    for name in {name for side in (ours, theirs) for name, _ in side.most_common(10)}:
        shares = [100 * side[name] / count for side, count in zip((ours, theirs), counts)]
        print(f"{shares[0]:5.1f} {shares[1]:5.1f} {name}")
        assert abs(shares[0] - shares[1]) <= 3, name
