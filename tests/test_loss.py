"""Each way to lose trace gives the true flow with holes, and a gap that says why and where."""

import re

import pytest

from support.flow import (
    SYMFS, Generated, assert_flow_with_holes, assert_same, gaps_in, nanoseconds, need_libipt,
    nonzero, without_events,
)

PER_CPU = "--cpus 2 --slice 9000 --sync-period 512 --fragment 1500 --drain 6000"
PER_THREAD = "--sync-period 512 --fragment 1500 --drain 6000"
TWO = ("sorter", "machine")
DRIVERS = ("pt", "etr", "trbe")

# The generator's fault, and the cause that its gaps must have.
FAULTS = [
    *((trace, flag, flag) for trace in DRIVERS for flag in ("truncated", "partial", "collision")),
    *((trace, "empty", "truncated") for trace in DRIVERS),
    *((trace, "no-payload", "no_payload") for trace in DRIVERS),
    *((trace, "no-record", "lost_records") for trace in DRIVERS),
    ("trbe", "truncated-with-data", "truncated"),
    ("etr", "cut-packet", "cut_short"),
    ("trbe", "cut-packet", "cut_short"),
    ("etr", "barrier", "overflow"),
    ("etr", "inner-barrier", "overflow"),
]
# A gap's times are those of the last and the next timing packets.
TOLERANCE = 3000


def assert_losses_are_placed(capture, gaps, cause):
    for loss in capture.facts["losses"]:
        assert not loss["instructions"] or any(
            gap.cause == cause
            and gap.cpu in (None, loss["cpu"])
            and gap.tid in (None, loss["tid"])
            for gap in gaps
        ), loss
    # The lost instructions lie within the times of a gap that their thread is told of.
    for tid in capture.tids if cause != "partial" else []:
        own = [gap for gap in gaps if gap.tid in (None, tid)]
        for _, _, time in capture.stretches(tid, "lost"):
            assert any(
                (gap.start or 0) - TOLERANCE <= time <= (gap.end or 2**64) + TOLERANCE
                for gap in own
            ), (tid, time)


@pytest.mark.parametrize("rings", [PER_CPU, PER_THREAD], ids=["cpus", "threads"])
@pytest.mark.parametrize("trace, fault, cause", FAULTS)
def test_fault_is_a_gap_at_its_place(tmp_path, trace, fault, cause, rings):
    capture = Generated(tmp_path, trace, f"{rings} --fault {fault}:5", TWO)
    assert capture.facts["losses"]
    if (trace, fault) == ("pt", "partial"):
        # The gap before such a fragment stands for all its holes. Most also show where they are.
        gaps = [gap for gap in capture.gaps() if gap.cause != "untraced"]
        assert 0 < len(capture.gaps()) - len(gaps) <= len(gaps)
        assert capture.stats()["instructions"] >= capture.kept
    elif fault == "no-record":
        # The lost flags may have said TRUNCATED, so the trace up to the next sync is given up.
        gaps = capture.gaps()
        for tid, pieces in capture.pieces().items():
            assert_flow_with_holes(pieces, capture.flows[tid])
        assert capture.stats()["instructions"] >= 0.8 * capture.kept
    else:
        gaps = capture.assert_exact_but_for_holes()
    assert {gap.cause for gap in gaps} == {cause}
    assert_losses_are_placed(capture, gaps, cause)
    stats = capture.stats()
    assert stats["aux_flags"] == capture.facts["aux_flags"]
    assert set(nonzero(stats["undecoded_bytes"]["by_cause"])) <= {cause}


@pytest.mark.parametrize("trace, flag", [
    ("pt", "truncated"), ("pt", "partial"), ("etr", "truncated"), ("trbe", "truncated"),
    ("trbe", "collision"),
])
def test_gap_names_the_offset_of_its_record(tmp_path, trace, flag):
    capture = Generated(tmp_path, trace, f"{PER_THREAD} --fault {flag}:5", ["machine"])
    bit = {"truncated": 1, "partial": 4, "collision": 8}[flag]
    records = re.findall(r"^0x(\w+) AUX .*flags=(\w+)", capture.run("dump").stdout, re.M)
    flagged = {int(offset, 16) for offset, flags in records if int(flags, 0) & bit}
    assert flagged and {gap.offset for gap in capture.gaps() if gap.cause == flag} == flagged


@pytest.mark.parametrize("trace, flag", [
    ("pt", "collision"), ("etr", "partial"), ("etr", "collision"), ("trbe", "partial"),
])
def test_flag_that_the_driver_never_sets_is_warned_of(tmp_path, trace, flag):
    capture = Generated(tmp_path, trace, f"{PER_THREAD} --fault {flag}:5", ["machine"])
    assert re.search(f"{flag.upper()}, which the .* driver never sets", capture.run("stats").stderr)
    assert len(capture.gaps()) == 2 * capture.facts["aux_flags"][flag]


@pytest.mark.parametrize("trace", DRIVERS)
def test_unknown_format_byte_is_an_error_after_the_rest_is_shown(tmp_path, trace):
    capture = Generated(tmp_path, trace, f"{PER_THREAD} --fault unknown-format:5", ["machine"])
    capture.status = 1
    assert "format byte 0x7f" in capture.run("decode").stderr
    (tid, pieces), = capture.pieces().items()
    assert_flow_with_holes(pieces, capture.flows[tid])
    assert "".join(pieces).count("\n") >= capture.kept


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("rings", [PER_CPU, PER_THREAD], ids=["cpus", "threads"])
@pytest.mark.parametrize("trace", DRIVERS)
def test_overflow(tmp_path, trace, rings, engine):
    if (trace, engine) == ("pt", "library"):
        need_libipt()
    capture = Generated(tmp_path, trace, f"{rings} --overflow 20000", TWO)
    gaps = capture.assert_exact_but_for_holes("--engine", engine)
    assert {gap.cause for gap in gaps} == {"overflow"}
    assert_losses_are_placed(capture, gaps, "overflow")


@pytest.mark.parametrize("rings", [PER_CPU, PER_THREAD], ids=["cpus", "threads"])
@pytest.mark.parametrize("snapshot", ["wrap", "both"])
@pytest.mark.parametrize("trace", DRIVERS)
def test_wrapped_snapshots_show_nothing_twice(tmp_path, trace, snapshot, rings):
    capture = Generated(tmp_path, trace, f"{rings} --drain 3000 --snapshot {snapshot}", TWO)
    assert {gap.cause for gap in capture.assert_exact_but_for_holes()} == {"overwritten"}


@pytest.mark.parametrize("size", [800, 8000])
@pytest.mark.parametrize("rings", [PER_CPU, PER_THREAD], ids=["cpus", "threads"])
def test_trace_inside_samples(tmp_path, rings, size):
    capture = Generated(tmp_path, "pt", f"{rings} --samples 15000 --aux-samples {size}", TWO)
    assert {gap.cause for gap in capture.assert_exact_but_for_holes()} == {"overwritten"}


@pytest.mark.parametrize("trace", DRIVERS)
def test_killed_recording(tmp_path, trace):
    Generated(tmp_path, trace, f"{PER_CPU} --killed", TWO).assert_exact_but_for_holes()


@pytest.mark.parametrize("trace", DRIVERS)
def test_damaged_record_is_a_gap_near_its_place(tmp_path, trace):
    capture = Generated(tmp_path, trace, f"{PER_CPU} --samples 5000", TWO)
    samples = re.findall(r"^0x(\w+) SAMPLE .*time=([\d.]+)", capture.run("dump").stdout, re.M)
    offset, time = int(samples[len(samples) // 2][0], 16), samples[len(samples) // 2][1]
    data = bytearray(capture.path.read_bytes())
    data[offset:offset + 8] = bytes(8)
    capture.path.write_bytes(data)
    gaps = capture.assert_exact_but_for_holes()
    assert {(gap.cause, gap.offset) for gap in gaps} == {("corrupt", offset)}
    # Rings are drained in turn, so the place in another ring is known only to a round.
    assert all(abs(gap.start - nanoseconds(time)) < 60000 for gap in gaps)
    assert any(abs(gap.start - nanoseconds(time)) < 20000 for gap in gaps)


@pytest.mark.parametrize("trace", DRIVERS)
def test_gaps_alone_are_those_of_the_flow(tmp_path, trace):
    options = f"{PER_CPU} --fault truncated:7 --overflow 50000 --samples 9000"
    capture = Generated(tmp_path, trace, options)
    alone = capture.decode("--show", "gaps")
    assert alone and alone == "".join(re.findall(r"^# gap .*\n", capture.decode(), re.M))


@pytest.mark.parametrize("trace", DRIVERS)
def test_samples_and_switches_are_in_their_place(tmp_path, trace):
    capture = Generated(tmp_path, trace, f"{PER_CPU} --samples 7000", TWO)
    text = capture.decode("--fields", "time")
    shown = re.findall(r"^# sample \S+ (\S+) cpu (\d+) tid (\d+) address 0x(\w+) in \S+ (\w+)",
                       text, re.M)
    assert sorted(
        (nanoseconds(time), int(cpu), int(tid), int(ip, 16), exact == "exact")
        for time, cpu, tid, ip, exact in shown
    ) == sorted(
        (s["time"], s["cpu"], s["tid"], int(s["ip"], 16), s["exact"])
        for s in capture.facts["samples"]
    )
    for thread in capture.facts["threads"]:
        kinds = re.findall(rf"^# switch out .* tid {thread['tid']} (\w+)", text, re.M)
        assert kinds.count("preempted") == thread["preempted"]
        assert kinds.count("blocked") == thread["voluntary"]
    times = re.findall(r"\d+\.\d{9}", text)
    assert_same("\n".join(times), "\n".join(sorted(times)))


def code_folder(folder, architecture, name, change):
    (folder / architecture).mkdir(parents=True)
    for file in (SYMFS / architecture).iterdir():
        data = change(file.read_bytes()) if file.name == name else file.read_bytes()
        if data:
            (folder / architecture / file.name).write_bytes(data)
    return folder


@pytest.mark.parametrize("trace", DRIVERS)
def test_missing_file_costs_only_its_own_flow(tmp_path, trace):
    capture = Generated(tmp_path, trace, PER_CPU, TWO)
    architecture = capture.architecture
    capture.symfs = code_folder(tmp_path / "code", architecture, "machine", lambda data: None)
    sorter, machine = capture.tids
    pieces = capture.pieces()
    assert_flow_with_holes(pieces[sorter], capture.flows[sorter])
    assert len(pieces[sorter]) == 1 and not "".join(pieces[machine])
    assert {(gap.cause, gap.tid) for gap in capture.gaps()} == {("missing_code", machine)}
    assert f"file /{architecture}/machine" in capture.decode()


@pytest.mark.parametrize("trace, options", [
    ("pt", ""), ("pt", "--deferred-tips"), ("pt", "--deferred-tips --long-tnt --interrupts 400"),
    ("trbe", ""),
])
def test_no_wrong_instruction_after_missing_code(tmp_path, trace, options):
    """The map is cut short, so the flow keeps leaving the code and coming back."""
    capture = Generated(tmp_path, trace, f"{PER_THREAD} {options}", ["sorter"])
    (tid, flow), = capture.flows.items()
    addresses = sorted({int(ip, 16) for ip in flow.split()})
    record = re.search(r"^0x(\w+) MMAP2 .*start=(\w+)", capture.run("dump").stdout, re.M)
    size_at, start = int(record[1], 16) + 24, int(record[2], 0)
    data = bytearray(capture.path.read_bytes())
    for end in addresses[len(addresses) // 2::len(addresses) // 9]:
        data[size_at:size_at + 8] = (end - start).to_bytes(8, "little")
        capture.path.write_bytes(data)
        capture.status = None
        assert_flow_with_holes(capture.pieces()[tid], flow)
        assert {gap.cause for gap in capture.gaps()} == {"missing_code"}


@pytest.mark.parametrize("trace", ["pt", "trbe"])
def test_code_of_another_program_is_noticed(tmp_path, trace):
    capture = Generated(tmp_path, trace, "--compress 81", ["sorter"])  # no build ids
    architecture = capture.architecture
    other = (SYMFS / architecture / "machine").read_bytes()
    capture.symfs = code_folder(tmp_path / "code", architecture, "sorter", lambda data: other)
    capture.status = None
    text = capture.instructions("ip")
    assert not without_events(text) and {gap.cause for gap in gaps_in(text)} == {"missing_code"}


@pytest.mark.parametrize("trace", DRIVERS)
def test_without_code_no_byte_counts_as_decoded(tmp_path, trace):
    capture = Generated(tmp_path, trace, PER_CPU, TWO)
    capture.symfs, capture.status = tmp_path, 1
    stats = capture.stats()
    assert nonzero(stats["undecoded_bytes"]["by_cause"]) == {
        "missing_code": stats["trace_bytes"]["total"]
    }
