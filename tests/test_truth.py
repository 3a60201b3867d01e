"""Complete captures decode to the flow that the generator knows."""

import re
import shutil
import subprocess

import pytest

from support.flow import (
    SYMFS, Generated, assert_account_adds_up, assert_flow_with_holes, assert_same, nanoseconds,
    need_libipt, nonzero, without_events,
)

TRACES = ["pt", "etr", "trbe", "mixed"]
BUSY = "--cpus 2 --slice 5000 --sync-period 1024 --fragment 3000 --drain 9000"
TWO = ("sorter", "machine")

ANY_TRACE = [
    "",
    "--no-timing",
    "--cpus 2 --per-thread --slice 9000",
    f"{BUSY} --interrupts 300",
    f"{BUSY} --switch cpu-wide",
    f"{BUSY} --copies 2 --fork",
    f"{BUSY} --threads 2",
    f"{BUSY} --exec",
    f"{BUSY} --remap",
    f"{BUSY} --max-payload 777 --pipe --compress 83",
    f"{BUSY} --big-endian --samples 5000 --id-field id --unknown-records",
    f"{BUSY} --info short --attr-size 96 --compress 81",
    f"{BUSY} --snapshot overlap",
    f"{BUSY} --fault empty-unflagged:2",
]
PT_ONLY = [
    "--exec --sample-time",
    "--no-retcomp --no-mtc",
    f"{BUSY} --deferred-tips --cyc sparse",
    f"{BUSY} --deferred-tips --long-tnt --interrupts 500",
    f"{BUSY} --cyc dense --no-mtc --short-psb-ip",
    f"{BUSY} --split-packets --max-payload 333",
    "--no-timing --snapshot overlap --drain 5000 --sync-period 1024",
]
ARM_ONLY = [
    f"{BUSY} --context-ids vmid --sync-at-indirect",
    f"{BUSY} --hw-id 0",
    f"{BUSY} --hw-id 1 --sink-cpus 1",
    f"{BUSY} --ts-source 0",
    f"{BUSY} --ts-source 2",
    "--context-ids none",
    f"{BUSY} --timestamp-period 20 --exec",
    f"{BUSY} --timestamp-period 20 --return-stack",
]
CASES = (
    [("pt", options) for options in ANY_TRACE + PT_ONLY]
    + [(trace, options) for trace in ("etr", "trbe") for options in ANY_TRACE + ARM_ONLY]
    + [("mixed", options) for options in (BUSY, f"{BUSY} --exec", f"{BUSY} --cpus 4 --hw-id 1")]
)


@pytest.mark.parametrize("trace, options", CASES)
def test_flow_and_counts_are_exact(tmp_path, trace, options):
    capture = Generated(tmp_path, trace, options, TWO)
    capture.assert_exact()
    stats = capture.stats()
    keys = ("pid", "tid", "comm", "instructions", "preempted")
    assert [[t[key] for key in keys + ("blocked",)] for t in stats["threads"]] == [
        [t[key] for key in keys + ("voluntary",)] for t in capture.facts["threads"]
    ]
    assert not nonzero(stats["gaps"])
    assert stats["aux_flags"] == capture.facts["aux_flags"]
    assert stats["trace_bytes"]["fast"] == capture.facts["trace_bytes"]
    assert_account_adds_up(stats)


def test_exec_that_no_time_places_is_a_gap_and_no_guess(tmp_path):
    capture = Generated(tmp_path, "pt", "--exec", TWO)
    (tid, pieces), = capture.pieces().items()
    assert_flow_with_holes(pieces, capture.flows[tid])
    assert pieces[0] and pieces[-1] and {gap.cause for gap in capture.gaps()} == {"ambiguous_code"}


@pytest.mark.parametrize("options", ["", "--deferred-tips"])
def test_changed_return_addresses(tmp_path, options):
    Generated(tmp_path, "pt", options, ["retpoline"]).assert_exact()


@pytest.mark.parametrize("trace", TRACES)
def test_library_engine_is_exact_and_verify_agrees(tmp_path, trace):
    if trace == "pt":
        need_libipt()
    capture = Generated(tmp_path, trace, f"{BUSY} --interrupts 700", TWO)
    capture.assert_exact("--engine", "library")
    assert capture.stats("--engine", "library")["trace_bytes"]["fast"] == 0
    branches = ("--fields", "cpu,tid,kind,ip,to", "--cpu", 1)
    assert_same(capture.decode(*branches, "--engine", "library"), capture.decode(*branches))
    assert f"{capture.kept:,}" in capture.run("verify").stdout


# How far a time may be from the truth: an MTC period, or the distance between timestamps.
@pytest.mark.parametrize("trace, options, tolerance", [
    ("pt", "", 1000), ("pt", "--cyc dense", 1000), ("etr", "", 2500), ("trbe", "", 2500),
    ("mixed", "", 2500), ("trbe", "--timestamp-period 64", 200),
])
def test_cpu_and_time_of_each_instruction(tmp_path, trace, options, tolerance):
    capture = Generated(tmp_path, trace, f"{BUSY} {options}", TWO)
    for tid in capture.tids:
        truth = capture.truth[tid].split()
        shown = without_events(capture.instructions("cpu,time", "--tid", tid)).split()
        assert_same("\n".join(shown[::2]), "\n".join(truth[1::4]))
        times = {time: nanoseconds(time) for time in set(shown[1::2])}
        assert max(abs(times[a] - int(b)) for a, b in zip(shown[1::2], truth[2::4])) <= tolerance
    times = without_events(capture.decode("--fields", "time")).split()
    assert_same("\n".join(times), "\n".join(sorted(times)))


@pytest.mark.parametrize("options", ["", "--return-stack"])
def test_a_count_that_passes_timestamps_has_the_times_of_the_flow(tmp_path, options):
    capture = Generated(tmp_path, "trbe", f"{BUSY} --timestamp-period 20 {options}", TWO)
    times = without_events(capture.instructions("time")).split()
    start, end = times[len(times) // 3], times[len(times) // 2]
    stats = capture.stats("--time", f"{start},{end}")
    assert stats["instructions"] == sum(start <= time <= end for time in times)
    assert [stats["first_time"], stats["last_time"]] == [float(start), float(end)]
    assert capture.stats()["last_time"] == float(times[-1])


@pytest.mark.parametrize("trace", ["pt", "trbe"])
def test_branches_are_the_breaks_in_the_true_flow(tmp_path, trace):
    capture = Generated(tmp_path, trace, f"{BUSY} --interrupts 900", ["machine"])
    flow = capture.flows[capture.tids[0]].split()
    code = dict(line.split() for line in set(
        without_events(capture.instructions("ip,bytes")).splitlines()
    ))
    follows = {ip: f"{int(ip, 16) + len(code[ip]) // 2:x}" for ip in code}
    rows = [row.split() for row in without_events(
        capture.decode("--fields", "kind,ip,to")
    ).splitlines()]
    assert {row[0] for row in rows} >= {"jmp", "jcc", "call", "ret", "syscall", "int", "begin"}
    taken = [f"{ip} {to}" for kind, ip, to in rows
             if kind in ("jmp", "jcc", "call", "ret") and follows[ip] != to]
    breaks = [f"{ip} {to}" for ip, to in zip(flow, flow[1:]) if follows[ip] != to]
    assert_same("\n".join(taken), "\n".join(breaks))


@pytest.mark.threads
@pytest.mark.parametrize("trace", TRACES)
@pytest.mark.parametrize("timing", ["--cpus 4 --slice 3000 --samples 9000", "--no-timing"])
def test_output_does_not_depend_on_jobs(tmp_path, trace, timing):
    options = f"{timing} --repeat 6 --fault truncated:9 --overflow 300000 --fragment 6000"
    capture = Generated(tmp_path, trace, options + " --cpus 4" * (trace == "mixed"))
    text, stats = capture.decode("--jobs", 1), capture.stats("--jobs", 1)
    assert "# gap " in text
    for jobs in (2, 7):
        assert_same(capture.decode("--jobs", jobs), text)
        assert capture.stats("--jobs", jobs) == stats


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_perf_sees_the_same_branches(tmp_path):
    capture = Generated(tmp_path, "pt", f"{BUSY} --deferred-tips --interrupts 900", TWO)
    theirs = subprocess.run(
        ["perf", "script", "-i", capture.path, "--symfs", SYMFS, "--itrace=b", "-F", "tid,ip,addr"],
        capture_output=True, text=True, check=True,
    ).stdout
    for tid in capture.tids:
        rows = re.findall(rf"^ *{tid} +(\w+) +(\w+) *$|^ *{tid} +(\w+) => +(\w+)", theirs, re.M)
        ours = without_events(capture.decode("--fields", "ip,to", "--tid", tid))
        expected = "".join(f"{row[2] or row[1]}\t{row[3] or row[0]}\n" for row in rows)
        assert rows
        assert_same(ours.replace("-", "0"), expected)
