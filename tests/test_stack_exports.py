"""Folded stacks, timelines and latency."""

import json
import re
from collections import Counter

import pytest

from support.fuchsia import Trace
from support.hosted import ARCHITECTURES, rows
from support.packets import Handmade, Pt
from support.programs import TESTDATA

SYMFS = ("--symfs", TESTDATA / "symfs")
SWITCHING = ("--cpus", 2, "--copies", 3, "--slice", 5000)


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("counts.c", request.param, "-O0", "-g")


def folded(auxflow, *arguments):
    weights = Counter()
    for line in auxflow("export", "folded", *arguments).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        weights[tuple(stack.split(";"))] += int(weight)
    return weights


def timeline(auxflow, *arguments):
    return Trace(auxflow("export", "perfetto", *arguments, text=False).stdout)


def latencies(auxflow, *arguments):
    table = auxflow("latency", *arguments).stdout.partition("\n\n")[0]
    return {line.split()[-1]: [None if cell == "-" else int(cell) for cell in line.split()[:-1]]
            for line in table.splitlines() if line[0] != "#"}


@pytest.mark.threads
@pytest.mark.parametrize("trace", ["pt", "etr", "trbe"])
def test_folded_weights_are_those_of_stats(auxflow, trace):
    capture = (TESTDATA / f"{trace}.data", *SYMFS)
    ours, theirs = Counter(), Counter()
    for stack, weight in folded(auxflow, *capture, "--no-inline", "--jobs", 3).items():
        ours[stack[-1]] += weight
    for function in auxflow.json("stats", *capture)["functions"]:
        theirs[function["name"]] += function["instructions"]
    assert ours == theirs


def test_a_start_in_mid_stack_is_put_under_its_callers(auxflow, program):
    capture = program.capture(*SWITCHING[:2])
    (slow,) = (s for s in timeline(auxflow, *capture).slices if s.name == "rebuild")
    stacks = folded(auxflow, *capture, "--time", f"{(slow.start + slow.end) / 2e9:.9f},")
    assert [stack[-3:] for stack in stacks if stack[-1] == "rebuild"] == [
        ("main", "handle", "rebuild")]


def test_folded_keeps_everything_around_gaps(auxflow, lossy):
    assert (sum(folded(auxflow, lossy, *SYMFS).values())
            == auxflow.json("stats", lossy, *SYMFS)["instructions"])


def test_time_on_and_off_the_cpu_add_up(auxflow, program):
    capture = program.capture(*SWITCHING)
    on_cpu = folded(auxflow, *capture, "--function", "handle", "--weight", "time")
    off_cpu = latencies(auxflow, *capture)["handle"][6]
    slices = timeline(auxflow, *capture, "--function", "handle").slices
    assert {stack[:2] for stack in on_cpu} == {("counts", "handle")}
    assert 0 < off_cpu == sum(s.end - s.start for s in slices if not s.depth) - sum(on_cpu.values())


def test_timeline_has_every_call_and_switch(auxflow, program):
    capture = program.capture(*SWITCHING)
    trace = timeline(auxflow, *capture)
    threads = json.loads(capture[0].with_suffix(".data.json").read_text())["threads"]
    assert trace.ticks_per_second == 10**9
    assert trace.thread_names == {(t["pid"], t["tid"]): "counts" for t in threads}
    calls = Counter((s.tid, s.name) for s in trace.slices)
    marks = Counter((mark.tid, mark.name) for mark in trace.instants)
    for thread in threads:
        tid = thread["tid"]
        assert [calls[tid, name] for name in ("handle", "rare", "rebuild")] == [1000, 100, 1]
        assert marks[tid, "switch: preempted"] == thread["preempted"]
        assert marks[tid, "switch: blocked"] == thread["voluntary"]
    short = timeline(auxflow, *capture, "--min-duration", "1.5us")
    assert short.slices == [s for s in trace.slices if s.end - s.start >= 1500]
    assert sorted(short.instants) == sorted(trace.instants)


def test_timeline_marks_gaps(auxflow, lossy):
    marks = Counter(mark.name for mark in timeline(auxflow, lossy, *SYMFS).instants)
    assert marks["gap: truncated"] == auxflow.json("stats", lossy, *SYMFS)["gaps"]["truncated"] > 0


def test_timeline_marks_ptwrite_values(auxflow, tmp_path):
    nop, ptwrite_eax, syscall = b"\x90", b"\xf3\x0f\xae\xe0", b"\x0f\x05"
    packet = b"\x02\x12" + (42).to_bytes(4, "little")
    capture = Handmade(tmp_path, nop + ptwrite_eax + syscall, [Pt.start() + packet + Pt.DISABLE])
    assert timeline(auxflow, capture.path, "--symfs", tmp_path).instants == [
        (11, "ptwrite: 0x2a", 2)]


def test_latency_has_the_percentiles_of_the_call_tree(auxflow, program):
    capture = program.capture(*SWITCHING)
    calls = auxflow("decode", *capture, "--show", "calls", "--fields", "kind,sym,instructions")
    lengths = sorted(int(row[2]) for row in rows(calls.stdout) if row[:2] == ["ret", "handle"])
    times = sorted(s.end - s.start for s in timeline(auxflow, *capture).slices
                   if s.name == "handle")
    ranks = (0, 1499, 2969, 2999)
    row = latencies(auxflow, *capture)["handle"]
    assert row[:6] == [3000, 0, *(times[rank] for rank in ranks)]
    assert row[9:] == [lengths[rank] for rank in ranks]


def test_latency_shows_why_the_slowest_call_was_slow(auxflow, program):
    capture = program.capture(*SWITCHING[:2])
    text = auxflow("latency", *capture, "handle").stdout
    assert re.search(r"Time resolution: about \d+ ns", text)
    assert sum(map(int, re.findall(r"^ *\d+ \.\. +\d+ +(\d+)", text, re.M))) == 1000
    assert re.search(r"^ +[1-9]\d* +1 +0 +0    rebuild$", text, re.M)
    command = re.search(r"slowest:.*\n  auxflow (.*)", text)[1].split()
    assert "rebuild" in auxflow(*command).stdout


def test_without_time_there_are_only_instructions(auxflow, program):
    capture = program.capture("--no-timing")
    calls, left_out, _, _, least, median, _, most = latencies(auxflow, *capture)["handle"]
    assert (calls, left_out) == (1000, 0) and least <= median < 100 < 7000 < most
    assert most == max(s.end - s.start for s in timeline(auxflow, *capture).slices
                       if s.name == "handle")
    assert "no timestamps" in auxflow("export", "folded", *capture, "--weight=time",
                                      status=2).stderr


def test_latency_leaves_out_calls_that_span_a_gap(auxflow, program):
    table = latencies(auxflow, *program.capture("--overflow", 5000))
    assert table["rebuild"][0] == 0 and table["rebuild"][1] > 0
    assert 0 < table["handle"][0] < 1000 and table["handle"][-1] < 100


@pytest.mark.parametrize("name", ["perfetto", "folded", "drcov"])
def test_a_full_disk_is_an_error(auxflow, name):
    assert "No space" in auxflow("export", name, TESTDATA / "pt.data", *SYMFS, "-o", "/dev/full",
                                 status=1).stderr
