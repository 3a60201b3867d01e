"""auxflow script against the installed perf, over the table in tools/bench/script_options.txt."""

import re
import shutil
import subprocess
import warnings
from collections import defaultdict
from itertools import zip_longest

import pytest

from support.packets import BASE, Handmade, Pt
from support.programs import ROOT, TESTDATA

SYMFS = TESTDATA / "symfs"
TABLE = [line.split()
         for line in (ROOT / "tools/bench/script_options.txt").read_text().splitlines()
         if not line.startswith("#")]
MTC_PERIOD = 334  # nanoseconds, in generated captures


@pytest.fixture(scope="module")
def both(auxflow):
    """Gives perf's text and ours."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    version = subprocess.run(["perf", "--version"], capture_output=True, text=True).stdout
    if not version.startswith("perf version 6.1."):
        warnings.warn(f"script prints the text of perf 6.1, and is compared with {version.strip()}")

    def run(capture, options, symfs=SYMFS):
        arguments = ["script", "-i", capture, "--symfs", symfs, *options]
        theirs = subprocess.run(["perf", *arguments], capture_output=True, text=True, check=True,
                                stdin=subprocess.DEVNULL).stdout
        assert theirs
        return theirs, auxflow(*arguments).stdout

    return run


@pytest.fixture(scope="module")
def encode(synth, tmp_path_factory):
    def make(trace, program, *options):
        path = tmp_path_factory.mktemp("script") / "perf.data"
        runs = TESTDATA / "runs" / ("x86_64" if trace == "pt" else "aarch64")
        synth("encode", "--trace", trace, *options, "-o", path, runs / f"{program}.run")
        return path

    return make


@pytest.fixture(scope="module")
def per_thread(encode):
    return encode("pt", "sorter", "--interrupts", 20000)


def assert_same(theirs, ours):
    """pytest's own account of how such long texts differ would take minutes."""
    for number, (expected, got) in enumerate(zip_longest(theirs, ours), 1):
        assert got == expected, f"line {number}"


def assert_same_text(theirs, ours):
    assert_same(theirs.split("\n"), ours.split("\n"))


def by_thread(text):
    """Each thread's lines, as their time and the rest without the padding."""
    threads = defaultdict(list)
    for head, tid, time, rest in re.findall(r"^(.*?(\d+) +(?:\[\d+\])?) +(\d+\.\d{9}):(.*)$", text,
                                            re.MULTILINE):
        threads[tid].append((int(time.replace(".", "")), head + rest.rstrip()))
    return threads


def test_the_table_is_large_enough():
    assert len(TABLE) >= 20


@pytest.mark.parametrize("options", TABLE, ids=" ".join)
def test_per_thread_pt_is_the_same_byte_for_byte(both, per_thread, options):
    assert_same_text(*both(per_thread, options))


@pytest.mark.parametrize("options", ["--itrace=b -F+flags", "--itrace=i1000tg", "--call-trace"])
@pytest.mark.parametrize("recording", ["--no-timing", "--no-retcomp --deferred-tips"])
def test_other_packets_make_no_difference(both, encode, recording, options):
    assert_same_text(*both(encode("pt", "search", *recording.split()), options.split()))


@pytest.mark.parametrize("options", ["--itrace=b -F+flags", "--call-ret-trace", "--itrace=i1usg"])
def test_shared_libraries_have_perfs_names(both, generated, options):
    assert_same_text(*both(generated / "pt-thread.data", options.split(), generated / "x86"))


@pytest.mark.parametrize("options", [
    "--itrace=b",
    "--itrace=i1i --tid 4101",
    "--itrace=b --pid 4100,4102 -F+flags",
    "--itrace=cr --comms search",
    "--itrace=b -C 1",
    "--itrace=b -C 0-1",
    "--itrace=i100i",
    "--insn-trace",
])
def test_per_cpu_pt_has_the_same_lines_for_each_thread(both, options):
    theirs, ours = map(by_thread, both(TESTDATA / "pt.data", ["--ns", *options.split()]))
    assert theirs and ours.keys() == theirs.keys()
    for tid, expected in theirs.items():
        assert_same([line for _, line in expected], [line for _, line in ours[tid]])
        assert max(abs(a - b) for (a, _), (b, _) in zip(expected, ours[tid])) <= MTC_PERIOD


def test_a_time_range_differs_only_at_its_edges(both):
    start, end = 5001_234600000, 5001_234650000
    theirs, ours = map(by_thread, both(TESTDATA / "pt.data",
                                       ["--ns", "--itrace=b", "--time", "5001.2346,5001.23465"]))
    for tid, lines in ours.items():
        assert start <= lines[0][0] and lines[-1][0] <= end
    for tid, lines in theirs.items():
        inner = [line for time, line in lines if start + MTC_PERIOD < time < end - MTC_PERIOD]
        found = "\n".join(inner) in "\n".join(line for _, line in ours[tid])
        assert inner and found


@pytest.mark.parametrize("switch", ["task", "cpu-wide"])
def test_sideband_records_are_the_same(both, encode, switch):
    capture = encode("pt", "search", "--cpus", 2, "--copies", 2, "--fork", "--switch", switch)
    texts = both(capture, ["--itrace=e", "--ns", "-F-comm", "--show-switch-events",
                           "--show-task-events", "--show-mmap-events"])
    assert_same_text(*texts)


def test_kernel_code_is_the_same(both, encode):
    capture = encode("pt", "sorter", "--code", "kernel", "--symfs", SYMFS)
    assert_same_text(*both(capture, ["--itrace=b", "-F+flags"]))


@pytest.mark.parametrize("options", [
    "--itrace=w -F event,synth,ip", "--itrace=p -F event,synth", "--itrace=bx -F event,ip",
])
def test_reports_are_the_same(both, tmp_path, options):
    ptwrite, nop, syscall = b"\xf3\x48\x0f\xae\xe7", b"\x90", b"\x0f\x05"
    trace = b"".join([
        Pt.PSB, b"\x02\x03\x1e\0", Pt.PSBEND, Pt.MODE_64, Pt.enable(BASE),  # with a CBR
        b"\x02\xb2" + b"Hi there", Pt.fup(BASE),  # PTW, with its address
        b"\x02\xb2" + (0x1234567890ABCDEF).to_bytes(8, "little"), Pt.fup(BASE + 5),
        Pt.TSX_BEGIN, Pt.fup(BASE + 11), Pt.TSX_COMMIT, Pt.fup(BASE + 12),
        b"\x02\xc2\x60\0\0\0\x01\0\0\0", b"\x02\x22\x80\x21",  # MWAIT, PWRE
        b"\x02\xe2", Pt.fup(BASE + 13), b"\x02\xa2\x23\x04\0\0\0",  # EXSTOP, PWRX
        Pt.TSX_BEGIN, Pt.fup(BASE + 14), Pt.TSX_ABORT, Pt.fup(BASE + 15), Pt.tip(BASE + 16),
        Pt.DISABLE,
    ])
    capture = Handmade(tmp_path, ptwrite * 2 + nop * 6 + syscall, [trace]).path
    # perf makes these events only if the recording turned their packets on.
    plain, with_reports = (config.to_bytes(8, "little") for config in (0x2001, 0x3031))
    capture.write_bytes(capture.read_bytes().replace(plain, with_reports, 1))
    # The event has no recorded name, so the column of names is as wide as one that is made up.
    assert_same(*([line.lstrip() for line in text.splitlines()]
                  for text in both(capture, options.split(), tmp_path)))


@pytest.mark.parametrize("trace", ["etr", "trbe"])
@pytest.mark.parametrize("options", ["--itrace=i1i -F tid,ip,sym", "--itrace=b -F tid,ip,addr"])
def test_arm_has_the_same_addresses(both, encode, trace, options):
    """perf dates a stop of tracing one instruction early, and loses a branch taken just before."""
    theirs, ours = both(encode(trace, "sorter", "--no-timing"), options.split())
    ours = re.sub(r"^.* => +(\w+)\n.* \1 => +0\n", "", ours, flags=re.MULTILINE)
    theirs, ours = ([line for line in text.splitlines() if "0" not in line.split()]
                    for text in (theirs, ours))
    assert theirs
    assert_same(theirs, ours)
