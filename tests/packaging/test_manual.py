"""The man page and the completions say what --help says, command by command."""
import re

import pytest

from support.harness import ROOT, SYNTHTRACE, need_program, run, synthtrace

PACKAGING = ROOT / "build"
MAN_PAGE = PACKAGING / "synthtrace.1"
COMMANDS = [name.replace("_", "-") for name in
            re.findall(r"&(\w+)_subcommand", (ROOT / "src/cli/commands.c").read_text())]
OPTION = r"(?<![\w-])(--[a-z][a-z-]+|-[A-Za-z])\b"


@pytest.fixture(scope="module", autouse=True)
def manual():
    run("make", "-C", ROOT, "manual")


def options_in_help(command):
    heads = re.findall(r"^ +(-.*?)  \S", synthtrace(command, "--help").stdout, re.M)
    return set(re.findall(OPTION, " ".join(heads)))


def items_in_man_page(command):
    """The spellings of each option, from the sections that say that they serve the command."""
    items = []
    for section in re.split(r"^\.S[hs] ", MAN_PAGE.read_text(), flags=re.M):
        served = re.search(r'^\.\\" options of: (.*)', section, re.M)
        if served and command in served[1].split():
            items += [{f"-{name}" for name in re.findall(r"Fl (\S+)", head)}
                      for head in re.findall(r"^\.It (Fl .*)", section, re.M)]
    return items


def complete_in_bash(*words):
    script = (f"source {PACKAGING}/completion.bash; COMP_WORDS=(\"$0\" \"$@\"); COMP_CWORD=$#;"
              '_synthtrace; printf "%s\\n" "${COMPREPLY[@]}"')
    return set(run("bash", "-c", script, SYNTHTRACE, *words).stdout.split())


def options_in_zsh(command):
    """What the completion hands to zsh's _arguments."""
    script = ('_arguments() { print -rl -- "$@" }; words=(synthtrace $1 -); CURRENT=3;'
              f"complete() {{ source {PACKAGING}/completion.zsh }}; complete")
    specs = run(need_program("zsh"), "-fc", script, "zsh", command).stdout
    return set(re.findall(r"^(?:\(.*?\))?\*?(--?[\w-]*\w)(?:=-?|\+)?\[", specs, re.M))


def test_the_man_page_is_clean_under_mandoc():
    assert run(need_program("mandoc"), "-Tlint", "-Wwarning", MAN_PAGE).stdout == ""


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_the_options_of_help(command):
    items, in_help = items_in_man_page(command), options_in_help(command)
    assert set().union(*items) == in_help
    # The first may be taken as a value, and `top` needs nothing more to start tracing.
    for spelling in in_help:
        assert f"unknown option '{spelling}'" not in synthtrace(
            command, spelling, "--no-such-option", "--no-such-option", status=None).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_bash_completes_the_options_of_help(command):
    assert complete_in_bash(command, "-") == options_in_help(command)


@pytest.mark.parametrize("command", COMMANDS)
def test_zsh_completes_the_options_of_the_man_page(command):
    assert options_in_zsh(command) == set().union(*items_in_man_page(command))


def test_bash_completes_commands_and_values():
    assert complete_in_bash("") == set(COMMANDS) > {"record", "check"}
    assert complete_in_bash("-a", "--format", "") == {"perf", "text", "json"}
    assert complete_in_bash("report", "--format", "=", "f") == {"folded", "firefox"}
    assert "1" in complete_in_bash("-p", "")


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_is_declared_twice(command):
    spellings = [spelling for item in items_in_man_page(command) for spelling in item]
    assert len(spellings) == len(set(spellings))


def test_help_says_what_the_tool_is_and_gives_each_subcommand_a_job():
    text = synthtrace("--help").stdout
    assert "profiler" in text.splitlines()[0]
    assert all(re.search(rf"^  {command} +\w+ \w+", text, re.M) for command in COMMANDS)


def test_an_ambiguous_start_of_an_option_names_what_it_could_mean():
    said = synthtrace("--de", "5", status=2).stderr
    assert "option '--de' is ambiguous" in said and "--delay" in said and "--descendants" in said
