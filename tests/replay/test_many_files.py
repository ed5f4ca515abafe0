"""`report` on files, globs and folders, and --time as clock times and percentages."""
import os
import re
import resource
import shutil
import struct
from datetime import datetime
from pathlib import Path

import pytest

from support import perf, perfdata
from support.harness import ROOT, need_program, run, synthtrace
from support.preload import preloading
from support.reading import save
from support.report import folded, profile, report
from support.script import SECOND, Binary, Script

HOSTNAME, SAMPLE_TIME, CLOCK_DATA = 3, 21, 29
EVENT = perfdata.Event()


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    """Berlin's rules, which need no tzdata."""
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")


def recording(path, start, name=None, seconds=60, uptime=1000, host="web1", period=5,
              form=perfdata.file_form, without=(), extra=()):
    """A sample in each second from `start`, of a thread that is named after the file."""
    date = int(datetime.fromisoformat(start).timestamp()) * SECOND
    times = [(uptime + second) * SECOND for second in range(seconds)]
    features = {HOSTNAME: perfdata.string(host), SAMPLE_TIME: perfdata.words(times[0], times[-1]),
                CLOCK_DATA: struct.pack("<IIQQ", 1, 1, date, times[0])}
    records = [EVENT.comm(7, 1, name or Path(path).name), *extra,
               *(EVENT.sample(7, time, 1, period=period) for time in times)]
    Path(path).parent.mkdir(exist_ok=True)
    return save(form([EVENT], records, {bit: features[bit] for bit in features.keys() - without}),
                path)


def minutes(*numbers, **options):
    return [recording(f"day/m{minute}", f"2025-03-14T06:{minute}+01:00", uptime=60 * minute,
                      **options) for minute in numbers]


def counts(*arguments, **options):
    """Samples by thread name, and what was said."""
    done = synthtrace("report", "--format", "folded", *arguments, **options)
    found = re.findall(r"^(.*);\S+ (\d+)$", done.stdout, re.M)
    return {name: int(count) for name, count in found}, done.stderr


@pytest.mark.parametrize("line", ["day", "day/", "-i day", "day/m57 day/m58", "-i day/m57 day/m58",
                                  "day/m*", "-i day/m5[78]", "d?y"])
def test_files_globs_and_folders_add_up(line):
    minutes(57, 58)
    assert counts(*line.split())[0] == {"m57": 60, "m58": 60}


def test_a_file_with_a_star_in_its_name_is_no_glob():
    minutes(57)
    assert counts(recording("day/m*", "2025-03-14T06:00Z"))[0] == {"m*": 60}


def test_what_else_a_folder_holds_is_left_out_and_counted():
    minutes(57)
    shutil.copy("day/m57", "day/.staged")
    for name in "empty", "notes.txt", "m57.tar.zst":
        Path("day", name).write_text(name[5:])
    os.mkfifo("day/fifo")
    os.mkdir("day/older")
    found, said = counts("day")
    assert found == {"m57": 60} and "day/empty and 4 more are not perf.data files" in said


def test_a_folder_of_archives_is_read():
    os.mkdir("packed")
    for path in minutes(57, 58):
        synthtrace("archive", "-i", path, "-o", f"packed/{Path(path).name}.tar.zst")
    assert counts("packed", "--time", "06:57:50,06:58:05")[0] == {"m57": 10, "m58": 5}


def test_a_series_that_is_called_data_is_not_taken_for_one_recording():
    recording("day/data", "2025-03-14T06:00Z")
    recording("day/data.2025031406000000", "2025-03-14T05:59Z", "older")
    assert counts("day")[0] == {"data": 60, "older": 60}


@pytest.mark.parametrize("argument, said", [
    ("day/x*", "no file matches day/x*"), ("home", "holds no recording"), ("absent", "absent")])
def test_an_argument_that_names_nothing_is_refused(argument, said):
    done = synthtrace("report", *minutes(57), argument, status=1)
    assert said in done.stderr and not done.stdout


def test_a_file_that_is_named_twice_counts_once():
    os.symlink(minutes(57, 58)[0], "link")
    found, said = counts("day", "link", "./day/m58")
    assert found == {"m57": 60, "m58": 60} and "link and 1 more were given twice" in said


def test_a_report_does_not_replace_a_file_of_its_folder():
    minutes(57, 58)
    assert "itself" in report("day", "-o", "day/m58", status=2).stderr
    assert "day holds 2" in report("day", "-o", "a.firefox.json", status=2).stderr


@pytest.mark.parametrize("span", [(), ("--time", "06:00,07:00")])
def test_a_damaged_file_is_named_once_and_the_others_are_reported(span):
    minutes(57, 59)
    Path("day/m58").write_bytes(Path("day/m57").read_bytes()[:60])
    found, said = counts("day", *span, status=1)
    assert found == {"m57": 60, "m59": 60} and said.count("day/m58 is cut short") == 1


AT_NTH_READ = """
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
ssize_t pread(int fd, void *into, size_t size, off_t offset)
{
    static int calls;
    if (++calls == atoi(getenv("NTH")) && unsetenv("LD_PRELOAD") + system(getenv("DO")))
        abort();
    return syscall(SYS_pread64, fd, into, size, offset);
}"""


@pytest.mark.host_only
def test_a_file_that_grows_between_any_two_reads_is_whole():
    """New records take the place of the features, as in a running recorder's file."""
    recording("longer", "2025-03-14T06:58+01:00", "app", 60)
    environment, seen = preloading(AT_NTH_READ, DO="cat longer 1<>live"), set()
    for nth in range(1, 30):
        recording("live", "2025-03-14T06:58+01:00", "app", 30)
        whole = profile("live", "--time", "06:58", "-j1", env={**environment, "NTH": str(nth)})
        assert (whole["host"], whole["cut"]) == ("web1", False)
        seen.add(whole["events"][0]["samples"])
    assert seen == {30, 60}


@pytest.mark.host_only
def test_a_file_that_is_rotated_away_meanwhile_is_no_failure():
    minutes(57, 58)
    found, said = counts("day", env=preloading(AT_NTH_READ, NTH="7", DO="rm day/m57"))
    assert found == {"m58": 60} and "day/m57 was removed" in said


def test_more_files_than_descriptors_are_read_and_have_a_short_title():
    paths = [recording(f"day/{number}", "2025-03-14T06:00Z", "app", 1) for number in range(300)]
    done = synthtrace("report", *paths, "--format", "svg",
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
    assert "300 samples" in done.stdout and "<title>day/0 and 299 more</title>" in done.stdout


def test_recordings_of_different_rates_are_added_up_by_time():
    minutes(57, period=10**6)
    minutes(58, period=10**7)
    assert counts("day")[0] == {"m57": 60 * 10**6, "m58": 60 * 10**7}
    assert re.search(r"90.91% +600.0 +m58", report("day", "-s", "comm").stdout)
    assert counts("day", "--weight", "samples")[0] == {"m57": 60, "m58": 60}


def test_a_folder_s_compressed_recordings_count_once():
    for number, path in enumerate(minutes(57, 58)):
        os.rename(path, f"day/perf.data.{number}")
    run("gzip", "day/perf.data.0")
    run("gzip", "-k", "day/perf.data.1")
    assert counts("day")[0] == {"m57": 60, "m58": 60}
    assert counts("day", "--time", "06:57:50,06:58:05")[0] == {"m57": 10, "m58": 5}


@pytest.mark.parametrize("span, wanted", [
    ("06:58,06:59", {"m58": 60}), ("06:58", {"m58": 60}), ("6:58:30", {"m58": 1}),
    (" 06:57:50 , 06:58:05.5", {"m57": 10, "m58": 6}), ("06:58:30,", {"m58": 30, "m59": 60}),
    (",06:57:10", {"m57": 10}), ("05:58,05:59 UTC", {"m58": 60}), ("05:58Z,05:59", {"m58": 60}),
    ("11:28+05:30,11:29", {"m58": 60}), ("21:58 -0800,21:59", {"m58": 60}),
    ("05:58Z,06:59+01", {"m58": 60}), ("2025-03-14 06:58,06:59", {"m58": 60}),
    ("06:58,2025-03-14 06:59", {"m58": 60}), ("2025-03-14 06:58:00 +0100,06:59", {"m58": 60}),
    ("2025-03-13T21:58:00-08:00,2025-03-14T05:59:00Z", {"m58": 60}),
    ("2025-03-14", {"m57": 60, "m58": 60, "m59": 60}), ("2025-03-13,2025-03-14", {}),
    ("06:00,", {"m57": 60, "m58": 60, "m59": 60}), ("08:00,", {}),
    ("3480,3490", {"m58": 11}), ("3420,3421 3540:,", {"m57": 2, "m59": 60}),
    ("50%/2", {"m58": 30, "m59": 60}), ("1s,", {"m57": 59, "m58": 60, "m59": 60}),
    ("0,1.5s", {"m57": 2}), (",10000ms", {"m57": 10}), ("1m, 2m", {"m58": 60}),
    ("-20s", {"m59": 21}), ("-20s,", {"m59": 21}), ("-20s,-10s", {"m59": 10}),
    ("110s,-55s", {"m58": 10, "m59": 4}), ("-1h", {"m57": 60, "m58": 60, "m59": 60})])
def test_a_span_takes_its_samples_from_a_folder(span, wanted):
    minutes(57, 58, 59)
    assert counts("day", "--time", span)[0] == wanted


@pytest.mark.parametrize("span", ["40s,-40s", "1m,", ",-1h"])
def test_offsets_that_leave_nothing_are_told_the_length(span):
    assert "leaves nothing of the 59.000 s" in \
        report(minutes(58)[0], "--time", span, status=1).stderr


def test_the_span_and_its_zone_are_said():
    minutes(58)
    assert "--time is from 2025-03-14 06:58:00 +0100 until 2025-03-14 06:59:00 +0100, " \
        "in the local zone (CET)\n" in counts("day", "--time", "06:58")[1]
    assert "until 2025-03-14 05:59:00 +0000\n" in counts("day", "--time", "05:58Z")[1]
    assert "from 2025-03-14 06:58:00 +0100 to 2025-03-14 06:58:59 +0100" in \
        counts("day", "--time", "12:00")[1]


@pytest.mark.parametrize("span", [
    "06:58-06:59", "06:60,", "25:00,", "06:59,06:58", "06:58,06:58", "06:58,8123", "6:5,",
    "2025-02-30", "14/03/2025 06:58,", "06:58 CET,06:59", "2025-03-14 06:58,2025-03-13 06:59",
    "2025-03-30 02:30,", "06:58,06:59,07:00", "0%", "10%/0", "10%/11", "101%", "30%-10%", "nan%",
    "10%,", "10%-", "%", "", "1s", "2s,1s", "-1s,-2s", "1s,8123", "1s,06:58", "--1s,", "1x,"])
def test_a_span_that_means_nothing_is_refused(span):
    done = report(minutes(58)[0], "--time", span, status=2)
    assert f"'{span}'" in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.parametrize("span", ["06:58", "3480,3539", "34%-66%"])
def test_only_the_headers_of_files_outside_the_span_are_read(span):
    minutes(57, 59, extra=[perfdata.record(perfdata.COMM)])
    minutes(58)
    assert "corrupt" in counts("day", status=1)[1]
    assert counts("day", "--time", span)[0].keys() == {"m58"}


def test_each_file_has_its_own_clock():
    """Another host, and the same one after a reboot or a suspend."""
    recording("day/a", "2025-03-14T06:57:30+01:00", uptime=900000)
    recording("day/b", "2025-03-14T06:58:50+01:00", uptime=3)
    recording("day/c", "2025-03-14T06:58:00+01:00", uptime=77, host="web2")
    assert counts("day", "--time", "06:58")[0] == {"a": 30, "b": 10, "c": 60}
    assert counts("day", "--time", "0%-10%")[0] == {"a": 14}
    assert profile("day", "--time", "06:58")["host"] == "web1, web2"


def test_a_span_passes_midnight():
    recording("day/a", "2025-03-14T23:59+01:00")
    recording("day/b", "2025-03-15T00:00+01:00")
    assert counts("day", "--time", "23:59:50,00:00:05")[0] == {"a": 10, "b": 5}
    assert counts("day", "--time", "23:59,24:00")[0] == {"a": 60}


@pytest.mark.parametrize("first, second, span, picks_first", [
    ("2025-03-13T06:58+01:00", "2025-03-14T06:58+01:00", "06:58", "2025-03-13 06:58"),
    ("2025-10-26T02:30+02:00", "2025-10-26T02:30+01:00", "2025-10-26 02:30,02:31",
     "2025-10-26 02:30+02")], ids=["two days", "end of daylight saving"])
def test_a_time_that_occurs_twice_is_the_later_and_says_so(first, second, span, picks_first):
    recording("day/a", first)
    recording("day/b", second)
    recording("day/c", "2025-12-01T12:00Z")
    found, said = counts("day", "--time", span)
    assert found == {"b": 60} and "occurs earlier" in said
    found, said = counts("day", "--time", picks_first)
    assert found == {"a": 60} and "occurs earlier" not in said


def test_a_day_may_have_25_hours():
    recording("day/a", "2025-10-26T23:59:30+01:00")
    assert counts("day", "--time", "2025-10-26")[0] == {"a": 30}


@pytest.mark.parametrize("options", [{"without": [SAMPLE_TIME]}, {"form": perfdata.pipe_form}])
@pytest.mark.parametrize("span, wanted", [("06:58:10,06:58:30", 20), ("50%", 30)])
def test_times_that_no_header_gives_are_found_in_a_file_or_a_pipe(options, span, wanted):
    path, = minutes(58, **options)
    assert counts(path, "--time", span)[0] == {"m58": wanted}
    done = report("-", "--time", span, input=Path(path).read_bytes(), text=False)
    assert done.stdout.startswith(b"%d samples" % wanted)
    with open(path) as file:
        assert counts("-", "--time", span, stdin=file)[0] == {"m58": wanted}


def test_a_recording_without_clock_data_has_no_clock_times():
    path, = minutes(57, without=[CLOCK_DATA])
    done = report(path, "--time", "06:57", status=1)
    assert "-k monotonic" in done.stderr and not done.stdout
    minutes(58)
    found, said = counts("day", "--time", "06:00,", status=1)
    assert found == {"m58": 60} and "day/m57 has no clock times" in said


@pytest.mark.parametrize("span", ["10%/2", "0%-10%", "50%", "10%/10", "10%/1,10%/3", "12.5%/3",
                                  "0%-10%,30%-40%", "90%-100%", "100%"])
def test_percentages_pick_the_samples_that_perf_does(span):
    need_program("perf")
    busy, script = Binary("busy"), Script()
    script.seed(7, "app", busy)
    script.start()
    for index in range(201):
        script.sample(7, busy.inside("caller") * (1 + index % 50))
    path = script.write("file")
    ours = sum(len(stack[1:]) * count for stack, count in folded(path, "--time", span).items())
    assert ours == perf.perf("script", "-i", path, "-F", "ip,sym", "--time", span) \
        .stdout.count("caller") > 0


def test_the_gaps_of_a_list_are_no_part_of_the_duration():
    whole = profile(recording("a", "2025-03-14T06:00Z", seconds=101), "--time", "10%/1,10%/3")
    assert whole["duration_ns"] == pytest.approx(20 * SECOND)


@pytest.mark.parametrize("name", ["file.data", "pipe.data"])
def test_the_first_release_s_files_have_clock_times(name):
    path = ROOT / "tests/fixtures/0.1.0" / name
    whole = profile(path)
    before, after = (profile(path, "--time", span)["events"][0]["samples"]
                     for span in (f",{whole['date']}", f"{whole['date']},"))
    assert (before, after) == (0, whole["samples"])
