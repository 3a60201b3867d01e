"""Who ran and when: in a traced kernel, without ids, without time, and across pauses."""

import re
import subprocess

import pytest

from support.flow import (
    SYMFS, Generated, assert_flow_with_holes, need_libipt, nonzero,
)

BUSY = "--cpus 2 --slice 8000"
ONE = ["machine"]


def assert_complete(capture, *options):
    capture.assert_exact(*options)
    stats = capture.stats("--strict", *options)
    assert ({thread["tid"]: thread["instructions"] for thread in stats["threads"]}
            == {thread["tid"]: thread["instructions"] for thread in capture.facts["threads"]})
    return stats


def assert_splits_add_up(capture, whole):
    def total(option, values):
        return sum(capture.stats(option, value)["instructions"] for value in values)

    assert total("--tid", capture.tids) == whole["instructions"]
    assert total("--pid", {thread["pid"] for thread in whole["threads"]}) == whole["instructions"]
    assert total("--cpu", [0, 1]) == whole["instructions"]


def assert_library_agrees(capture, trace):
    if trace == "pt":
        need_libipt()
    assert capture.run("verify").stdout.strip().endswith(
        f"agree on {capture.facts['instructions']:,} instructions.")


@pytest.mark.parametrize("trace, options", [
    ("pt", "--switch cpu-wide"), ("pt", "--signals 4"), ("pt", "--no-mtc --switch cpu-wide"),
    ("pt", "--no-mtc --sync-period 300"), ("pt", "--sync-period 200 --cyc sparse"),
    ("trbe", ""), ("etr", "--signals 4"), ("etr", "--context-ids none"),
])
def test_thread_changes_where_the_kernel_changes_it(tmp_path, trace, options):
    capture = Generated(tmp_path, trace, f"--enter-kernel {BUSY} --threads 3 {options}", ONE)
    assert_splits_add_up(capture, assert_complete(capture))
    assert_library_agrees(capture, trace)


@pytest.mark.parametrize("trace, options", [
    ("pt", "--no-timing --switch cpu-wide"), ("pt", "--no-timing"),
    ("pt", "--no-mtc --switch cpu-wide"), ("etr", "--no-timing"),
    ("etr", "--no-timing --switch cpu-wide"), ("etr", "--no-timing --switch none"),
    ("etr", "--no-timing --sink-cpus 1"), ("trbe", "--no-timing --switch cpu-wide"),
    ("etr", "--context-ids none"), ("trbe", "--context-ids none --switch cpu-wide"),
    ("etr", "--context-ids none --ts-source 0"), ("pt", "--switch cpu-wide --signals 2"),
    ("trbe", "--signals 2"),
])
def test_threads_that_the_trace_does_not_name_or_date(tmp_path, trace, options):
    capture = Generated(tmp_path, trace, f"{BUSY} {options}")
    assert_splits_add_up(capture, assert_complete(capture))
    assert_library_agrees(capture, trace)
    capture.assert_exact("--engine", "library")


def test_what_no_evidence_decides_is_a_gap(tmp_path):
    """A handler that runs between two slices may be the end of one or the start of the other."""
    capture = Generated(tmp_path, "pt", f"{BUSY} --no-timing --switch cpu-wide --signals 3")
    stats = capture.stats()
    assert set(nonzero(stats["gaps"])) == {"ambiguous_thread"}
    assert stats["instructions"] > 0.99 * capture.facts["instructions"]
    for tid, pieces in capture.pieces().items():
        assert_flow_with_holes(pieces, capture.flows[tid])


def function_starts(capture, program):
    file = next(SYMFS.glob(f"**/{capture.architecture}/**/{program}"))
    listing = subprocess.run(["readelf", "-sW", file], capture_output=True, text=True).stdout
    return {int(address, 16) for address in re.findall(r": (\w+) +\d+ FUNC", listing)}


@pytest.mark.parametrize("trace, rings", [
    ("pt", "--per-thread"), ("pt", BUSY), ("trbe", BUSY), ("etr", BUSY),
])
def test_pause_without_a_flag_is_a_gap(tmp_path, trace, rings):
    capture = Generated(tmp_path, trace, f"{rings} --threads 2 --interrupts 3000 --pauses 3",
                        ["sorter"])
    starts, gaps, shown = function_starts(capture, "sorter"), capture.gaps(), capture.pieces()
    assert {gap.cause for gap in gaps} == {"untraced"}
    assert capture.stats()["gaps"]["untraced"] == len(gaps)
    for tid in capture.tids:
        lines = capture.flows[tid].splitlines(True)
        pieces, before = [], None
        for first, end, _ in capture.stretches(tid, "kept"):
            # A thread that comes back at a function's start looks as if it had taken a signal.
            if before is None or (lines[first] != lines[before]
                                  and int(lines[first], 16) not in starts):
                pieces.append("")
            pieces[-1] += "".join(lines[first:end])
            before = end
        assert shown[tid] == pieces


@pytest.mark.parametrize("layout", ["--killed", "--pipe"])
def test_recording_that_ends_inside_a_round(tmp_path, layout):
    capture = Generated(tmp_path, "pt", f"{layout} --cpus 3 --slice 8000 --drain 4096")
    whole, dump = capture.path.read_bytes(), capture.run("dump").stdout
    records = re.findall(r"^0x(\w+) (\w+)", dump, re.M)
    ends = [int(after[0], 16) for (_, kind), after in zip(records, records[1:])
            if kind == "AUXTRACE"]
    assert len(ends) > 6
    for end in ends[3:-1]:
        capture.path.write_bytes(whole[:end])
        assert capture.stats()["gaps"]["cut_short"]
        for tid, pieces in capture.pieces().items():
            assert_flow_with_holes(pieces, capture.flows[tid])


def test_loss_in_a_shared_sink_spares_cpus_that_never_traced(tmp_path):
    capture = Generated(tmp_path, "etr", "--cpus 40 --slice 100000000 --fault truncated:1", ONE)
    used = {int(line.split()[1]) for line in capture.truth[capture.tids[0]].splitlines()}
    assert len(used) < 40
    assert set() < {gap.cpu for gap in capture.gaps()} <= used


@pytest.mark.parametrize("source", [0, 2])
def test_timestamps_of_another_counter_get_their_rate_from_the_records(tmp_path, source):
    capture = Generated(tmp_path, "trbe", f"--cpus 1 --ts-source {source} --repeat 200", ONE)
    true = Generated(tmp_path / "true", "trbe", "--cpus 1 --repeat 200", ONE).stats()
    stats = capture.stats()
    assert not stats["time_in_ticks"]
    for edge in "first_time", "last_time":
        assert abs(stats[edge] - true[edge]) < 0.0001


def test_ticks_of_an_unknown_rate_are_not_called_seconds(tmp_path):
    capture = Generated(tmp_path, "trbe", "--cpus 1 --ts-source 0", ONE)
    assert capture.stats()["time_in_ticks"]
    for command in ["stats"], ["latency"], ["decode", "--show", "calls"]:
        text = capture.run(*command).stdout
        assert "ticks" in text and not re.search(r"\d [mnuµ]?s\b", text)
