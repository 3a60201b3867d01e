"""The rarer features of PT in generated captures, against the truth, libipt and perf."""

import re

import pytest

from support.flow import (SYMFS, Generated, assert_same, has_libipt, need_libipt, nonzero,
                          without_events)
from support.perf_tool import perf_script
from support.told import our_script, shown_reports, true_reports

BUSY = "--cpus 2 --copies 2 --slice 9000 --sync-period 512 --fragment 3000 --interrupts 300"
HELD_BACK = "--deferred-tips --long-tnt --cyc sparse --interrupts 900 --sync-period 999"
LEDGER, SORTER = ("ledger",), ("sorter",)
MODES, MODES_16 = ("../i386/modes",), ("../i386/modes-16",)
FILTER = f"--symfs {SYMFS} --filter merge_sort,by_last_digit"


def perfs_flow(capture):
    text = perf_script(capture, "--itrace=i1ie", "-F", "ip")
    return "".join(line.strip() + "\n" for line in text.splitlines())


def kept_flow(capture, tid):
    return "".join(ip + "\n" for ip in re.findall(r"^(\w+)\t.*\tkept$", capture.truth[tid], re.M))


REPORTING = {
    "transactions": ("", LEDGER), "ptwrite": ("--ptwrite on", LEDGER),
    "ptwrite with FUP": ("--ptwrite fup", LEDGER), "power": ("--power 500", SORTER),
    "PEBS": ("--pebs 400", SORTER), "Event Trace": ("--event-trace --interrupts 200", SORTER),
}


@pytest.mark.parametrize("shape", ["", BUSY, HELD_BACK], ids=["plain", "busy", "held back"])
@pytest.mark.parametrize("name", REPORTING)
def test_reports_have_their_true_values_and_places(tmp_path, name, shape):
    options, programs = REPORTING[name]
    capture = Generated(tmp_path, "pt", f"{shape} {options}", programs)
    capture.assert_exact()
    truth = [report for report in true_reports(capture) if not report[2].startswith("abort")]
    assert len(truth) > 100
    assert_same(*("".join(f"{report}\n" for report in reports)
                  for reports in (shown_reports(capture), truth)))
    stats = capture.stats()
    assert (stats["instructions"], stats["trace_bytes"]["library"]) == (capture.kept, 0)
    if has_libipt():
        assert f"agree on {capture.kept:,} instructions" in capture.run("verify").stdout


@pytest.mark.parametrize("options, programs", [*REPORTING.values(), ("", MODES)],
                         ids=[*REPORTING, "32-bit"])
def test_perf_has_the_same_flow(tmp_path, options, programs):
    capture = Generated(tmp_path, "pt", options, programs)
    assert_same(without_events(capture.instructions("ip")), perfs_flow(capture))


def test_each_transaction_has_its_true_outcome(tmp_path):
    capture = Generated(tmp_path, "pt", "--sync-period 256", LEDGER)
    ends = [text.split() for _, _, text in true_reports(capture) if "begin" not in text]
    text = capture.decode("--fields", "kind,ip")
    assert re.findall(r"outcome (\w+)", text) == [
        "aborts" if kind == "abort" else "commits" for kind, _ in ends]
    aborts = re.findall(r"^abort\t(\w+)", text, re.M)
    assert aborts == [ip for kind, ip in ends if kind == "abort"] and len(aborts) > 50


@pytest.mark.parametrize("name, letters, fields", [
    ("transactions", "x", "comm,tid,event,ip,addr"), ("ptwrite with FUP", "w", None),
    ("power", "p", "synth:event,synth"), ("PEBS", "o", "comm,tid,event,ip,sym,symoff,addr"),
    ("PEBS", "o", None), ("PEBS", "ob", "event,ip"), ("PEBS", "o", "ip,weight"),
    ("Event Trace", "I", None),
])
def test_script_shows_reports_as_perf_does(tmp_path, name, letters, fields):
    capture = Generated(tmp_path, "pt", *REPORTING[name])
    options = [f"--itrace={letters}", *(["-F", fields] if fields else [])]
    theirs = perf_script(capture, *options)
    assert theirs.count("\n") > 100
    # Without a FUP, perf 6.1 repeats the values of the last sleep that had one.
    assert_same(*(re.sub(r"pwre:.*(?=\n +exstop: +IP: 0)", "", text)
                  for text in (our_script(capture, *options), theirs)))


@pytest.mark.parametrize("shape", ["", BUSY, HELD_BACK], ids=["plain", "busy", "held back"])
@pytest.mark.parametrize("programs", [MODES, MODES_16, MODES + SORTER], ids=["32", "16", "mixed"])
def test_narrow_code(tmp_path, programs, shape):
    need_libipt()
    capture = Generated(tmp_path, "pt", shape, programs)
    capture.assert_exact()
    capture.assert_exact("--engine", "library")
    assert bool(capture.stats()["trace_bytes"]["library"]) == (programs == MODES_16)


@pytest.mark.parametrize("options", [
    FILTER, f"{FILTER} {BUSY}", f"--symfs {SYMFS} --stop print_number --slice 9000",
], ids=["filter", "busy filter", "stop"])
def test_filters_show_what_they_let_through(tmp_path, options):
    capture = Generated(tmp_path, "pt", options, SORTER)
    assert 0 < capture.kept < capture.facts["instructions"]
    for engine in ["fast"] + ["library"] * has_libipt():
        for tid, (flow,) in capture.pieces("--engine", engine).items():
            assert_same(flow, kept_flow(capture, tid))
    if "--stop" in options:
        assert capture.stats()["reports"]["trace_stop"] == len(true_reports(capture)) > 3
    if BUSY not in options:
        assert_same(perfs_flow(capture), kept_flow(capture, capture.tids[0]))


@pytest.mark.parametrize("shape", ["--interrupts 2000", BUSY], ids=["plain", "busy"])
def test_a_guest_is_a_gap_although_the_hosts_code_would_fit(tmp_path, shape):
    capture = Generated(tmp_path, "pt", f"--guest 5 {shape}", SORTER)
    assert {gap.cause for gap in capture.assert_exact_but_for_holes()} == {"unsupported"}
    assert capture.stats()["instructions"] == capture.kept < capture.facts["instructions"]


def test_a_stray_fup_in_a_psb_is_no_loss(tmp_path):
    capture = Generated(tmp_path, "pt", f"--erratum bdm70 {BUSY}", SORTER)
    for engine in ["fast"] + ["library"] * has_libipt():
        capture.assert_exact("--engine", engine)


@pytest.mark.parametrize("engine", ["fast", "library"])
def test_an_overflow_inside_a_cyc_is_seen(tmp_path, engine):
    if engine == "library":
        need_libipt()
    capture = Generated(tmp_path, "pt", "--erratum skd007 --cyc sparse --overflow 9000", SORTER)
    gaps = capture.assert_exact_but_for_holes("--engine", engine)
    assert [gap.cause for gap in gaps] == ["overflow"] * len(capture.facts["losses"])


@pytest.mark.parametrize("options", [
    FILTER, f"{FILTER} {BUSY}", f"--symfs {SYMFS} --stop print_number --slice 9000",
], ids=["filter", "busy filter", "stop"])
def test_the_filters_ranges_tell_an_exit_without_an_address(tmp_path, options):
    capture = Generated(tmp_path, "pt", f"--erratum skl014 {options}", SORTER)
    for engine in ["fast"] + ["library"] * has_libipt():
        pieces = capture.pieces("--engine", engine)
        assert sorted(pieces) == sorted(capture.tids)
        for tid, (flow,) in pieces.items():
            assert_same(flow, kept_flow(capture, tid))
    if options == FILTER:
        assert_same(perfs_flow(capture), kept_flow(capture, capture.tids[0]))


@pytest.mark.parametrize("old, new", [(b",filter 0x", b",future 0x"), (b"@/", b"@_")],
                         ids=["unreadable", "of another file"])
def test_a_filter_exit_without_an_address_is_never_guessed(tmp_path, old, new):
    capture = Generated(tmp_path, "pt", f"--erratum skl014 {FILTER}", SORTER)
    capture.path.write_bytes(re.sub(rb"filter 0x[ -~]*", lambda text: text[0].replace(old, new),
                                    capture.path.read_bytes()))
    kept = iter(kept_flow(capture, capture.tids[0]).split())
    assert all(ip in kept for ip in without_events(capture.instructions("ip")).split())
    assert list(nonzero(capture.stats()["gaps"])) == ["unsupported"]
