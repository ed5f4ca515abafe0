"""Ruby frames on the system's ruby, held against the chain that Ruby itself gives."""
import os
from pathlib import Path

import pytest

from support.harness import need_program, run
from support.interpreters import RUBY
from support.python_stacks import record

pytestmark = pytest.mark.privileged


@pytest.fixture
def ruby():
    return [need_program("ruby"), "--disable-gems"]


def test_a_plain_program_has_the_chain_that_ruby_gives(ruby):
    RUBY.record(ruby, "callbacks", "threads")


@pytest.mark.host_only
def test_every_shape_has_the_chain_that_ruby_gives(ruby):
    RUBY.assert_every_shape(ruby)


def test_a_forked_worker_has_its_frames_from_the_start(ruby):
    RUBY.assert_fork_needs_no_recorder(ruby)


@pytest.mark.host_only
def test_code_that_is_being_moved_has_its_own_name_or_none(ruby):
    RUBY.assert_compaction(ruby)


@pytest.mark.host_only
def test_compiled_code_has_its_frames_and_its_native_callers(ruby):
    RUBY.assert_yjit(ruby)


@pytest.mark.host_only
def test_frames_take_the_place_of_the_loop_around_a_callback(ruby):
    RUBY.assert_places(ruby)


@pytest.mark.host_only
def test_waits_have_their_frames_even_from_before_the_recording(ruby):
    early, late = RUBY.waiting_chains(ruby)
    assert ["gets", "wait", "<main>"] in early
    assert ["sleep", "napping", "block in naps", "times", "naps", "<main>"] in late


@pytest.mark.pidns
@pytest.mark.host_only
@pytest.mark.parametrize("target", ["-p", "-a"])
def test_a_running_process_has_its_stacks(ruby, target):
    RUBY.record_running(ruby, lambda pid: ["-p", pid] if target == "-p" else ["-a"], "threads")


@pytest.mark.host_only
def test_a_renamed_ruby_is_found_in_a_container(ruby):
    os.mkdir("root")
    RUBY.record([need_program("unshare"), "-pfm", "--mount-proc", "sh", "-c",
                 f'mount -t tmpfs none root && cp {ruby[0]} root/app && root/app "$@"', "-"],
                "callbacks", same_ids=False)


def test_no_ruby_gives_native_stacks(ruby):
    samples, _ = record(*ruby, RUBY.script, "names", options=["--no-ruby"])
    assert samples and not RUBY.names(samples)


@pytest.mark.host_only
def test_an_unknown_version_gets_native_stacks_and_one_message():
    Path("ruby.c").write_text("#include <time.h>\nconst int ruby_api_version[] = {4, 1, 0};\n"
                              "int main(void) { while (clock() < CLOCKS_PER_SEC / 4); }\n"
                              '__asm__(".text; .zero 65536");\n')
    run("cc", "-rdynamic", "ruby.c", "-o", "ruby")
    RUBY.assert_refused(["./ruby"], "an unknown version of Ruby")
