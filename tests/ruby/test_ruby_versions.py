"""The versions of Ruby that conda-forge and a newer Debian have. `make interpreters` gets them."""
import json
from collections import Counter
from pathlib import Path

import pytest

from support.harness import ROOT, need_program, run
from support.interpreters import RUBY, assert_same_shares, fetched
from support.python_stacks import record
from tools import interpreters

pytestmark = [pytest.mark.privileged, pytest.mark.host_only, pytest.mark.heavy]
VERSIONS = [version for version in interpreters.VERSIONS if version.startswith("ruby")]
each_version = pytest.mark.parametrize("version", VERSIONS)


def ruby(version):
    return [*fetched(version), "--disable-gems"]


@each_version
def test_every_shape_has_the_chain_that_ruby_gives(version):
    RUBY.assert_every_shape(ruby(version))


@each_version
def test_code_that_is_being_moved_has_its_own_name_or_none(version):
    RUBY.assert_compaction(ruby(version))


@each_version
def test_compiled_code_has_its_frames_and_its_native_callers(version):
    RUBY.assert_yjit(ruby(version))


@each_version
def test_frames_take_the_place_of_the_loop_around_a_callback(version):
    RUBY.assert_places(ruby(version))


def test_a_stripped_4_0_has_its_loop_and_its_c_methods():
    command = ruby("ruby-4.0")
    run("strip", "-o", "libruby.so", interpreters.root("ruby-4.0") / "lib/libruby.so")
    libraries = interpreters.root("ruby-4.0") / "lib"
    RUBY.assert_yjit(["env", f"LD_PRELOAD={Path.cwd()}/libruby.so", f"LD_LIBRARY_PATH={libraries}",
                      *command, *(f"-I{path}" for path in libraries.glob("ruby/4.0.0/*-linux")),
                      f"-I{libraries}/ruby/4.0.0"])


def test_an_exec_goes_from_each_version_into_the_next():
    steps = [word for version in VERSIONS if version in interpreters.CONDA
             for word in ("exec", *fetched(version), "warm_up", "callbacks")]
    RUBY.record([need_program("ruby")], *steps, least=400)


@pytest.mark.parametrize("minor", [1, 2])
def test_the_offsets_are_those_of_the_header(minor):
    root = Path("/usr") if minor == 1 else interpreters.root("ruby-3.2")
    header = next(root.glob(f"include/*/*/rb_mjit_min_header-3.{minor}.*"), None)
    run("cc", "-w", "-O", f"-DMINOR={minor}", f"-I{ROOT}", "-include",
        header or pytest.skip("its header is not installed"),
        ROOT / "tests/ruby/ruby_layout_check.c", "-o", "check", "-no-pie",
        "-Wl,--unresolved-symbols=ignore-all")
    run("./check")


RDOC = """
    require "json"; require "rdoc"; require "stackprof"
    texts = %w[optparse set fileutils].map do |name|
      File.read("#{RbConfig::CONFIG["rubylibdir"]}/#{name}.rb").scan(/^ *# ?(.*\\n)/).join
    end
    def measured(texts)
      until Process.times.utime > 4
        GC.disable
        texts.each { |text| RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text) }
        GC.start
      end
    end
    profile = StackProf.run(mode: :cpu, interval: 1000) { measured(texts) }
    puts JSON.generate(profile[:frames].values.map { |frame| [frame[:name], frame[:samples]] })"""


def test_the_top_ten_functions_have_the_shares_that_stackprof_gives():
    """Both watch one run of RDoc. stackprof counts the collector apart, so both leave it out."""
    if run(need_program("ruby"), "-rstackprof", "-e0", status=None).returncode:
        pytest.skip("no stackprof: install ruby-stackprof")
    samples, printed = record("ruby", "-e", RDOC)
    ours = Counter(sample["ruby_stack"][0]["name"].split(" in ")[-1] for sample in samples
                   if "Object#measured" in RUBY.names([sample]))
    theirs = Counter()
    for name, count in json.loads(printed):
        theirs[name.split(" in ")[-1]] += count
    for name in "GC.start", "(marking)", "(sweeping)", "(garbage collection)":
        del ours[name], theirs[name]
    assert_same_shares(ours, theirs)
