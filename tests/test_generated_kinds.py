"""Generated BTS and SPE, and the rarer features of Arm trace, against the truth and others."""

import json
import re

import pytest

from support import perf_data
from support.flow import (SYMFS, Decodable, Generated, assert_account_adds_up, assert_same,
                          nanoseconds, nonzero, without_events)
from support.packets import BASE
from support.perf_tool import perf_script
from support.told import our_script, true_reports

BUSY = "--cpus 2 --slice 5000 --sync-period 1024 --fragment 3000 --interrupts 700"


@pytest.mark.parametrize("feature", ["--return-stack", "--branch-broadcast", "--cycle-counts"])
@pytest.mark.parametrize("trace, options", [("trbe", ""), ("etr", BUSY)])
def test_arm_features_stay_on_the_fast_engine(tmp_path, trace, options, feature):
    capture = Generated(tmp_path, trace, f"{options} {feature}", ("sorter", "machine"))
    capture.assert_exact()
    stats = capture.stats()
    assert (stats["instructions"], stats["trace_bytes"]["library"]) == (capture.kept, 0)
    if feature == "--cycle-counts":
        # The generator's CPU runs one instruction in each cycle, and rounds the counts down.
        assert 1 <= stats["timed_instructions"] / stats["cycles"] < 1.3
        assert capture.stats("--jobs", 1) == capture.stats("--jobs", 3)
    assert f"agree on {capture.kept:,} instructions" in capture.run("verify").stdout


@pytest.mark.parametrize("shape", ["", f"{BUSY} --copies 2"], ids=["plain", "busy"])
@pytest.mark.parametrize("trace, options", [
    ("etr", ""), ("trbe", "--return-stack"), ("etr", "--protocol etm3"), ("etr", "--protocol ptm")])
def test_a32_and_t32(tmp_path, trace, options, shape):
    capture = Generated(tmp_path, trace, f"{options} {shape}", ("../arm/modes",))
    capture.assert_exact()
    assert capture.stats()["instructions"] == capture.kept
    kinds = capture.decode("--fields", "kind").split()
    assert kinds.count("syscall") == 9 * len(capture.tids)
    assert kinds.count("call") == kinds.count("ret") > 1000


@pytest.mark.parametrize("protocol", ["etm3", "ptm"])
def test_older_protocols_need_no_context_id(tmp_path, protocol):
    """Linux's driver traces none."""
    Generated(tmp_path, "etr", f"--protocol {protocol} --context-ids none --copies 2",
              ("../arm/modes",)).assert_exact()


@pytest.mark.parametrize("protocol", ["etm4", "etm3", "ptm"])
def test_opencsd_never_keeps_other_code_for_an_address(tmp_path, protocol):
    Generated(tmp_path, "etr", f"--protocol {protocol} --cpus 2 --copies 2 --slice 5000",
              ("../arm/modes", "../arm/modes-a32")).assert_exact()


@pytest.mark.parametrize("options", ["", "--protocol etm3", "--protocol ptm"])
def test_32_bit_arm_code_resumes_after_a_loss(tmp_path, options):
    capture = Generated(tmp_path, "etr", f"{options} --sync-period 300 --fragment 2000 "
                        "--fault truncated:3", ("../arm/modes",))
    assert {gap.cause for gap in capture.assert_exact_but_for_holes()} == {"truncated"}


@pytest.mark.parametrize("options", ["", "--interrupts 50 --fragment 1000", "--fragment 1000000"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_bts_is_expanded_to_the_true_flow(tmp_path, options, jobs):
    capture = Generated(tmp_path, "bts", options, ("sorter",))
    (truth,) = capture.flows.values()
    flow = capture.instructions("ip", "--jobs", jobs)
    # No record follows what a thread runs after its last branch.
    assert truth.startswith(flow) and truth[len(flow):].count("\n") < 10
    stats = capture.stats("--jobs", jobs)
    assert stats["instructions"] == flow.count("\n") and not nonzero(stats["gaps"])
    assert_account_adds_up(stats)


def test_bts_loses_what_follows_a_truncated_record(tmp_path):
    capture = Generated(tmp_path, "bts", "--fragment 9000 --fault truncated:5", ("sorter",))
    (truth,) = capture.flows.values()
    pieces = re.split(r"# gap truncated.*\n", capture.instructions("ip"))
    assert len(pieces) - 1 == capture.facts["aux_flags"]["truncated"] > 0
    assert all(piece in truth for piece in pieces)


@pytest.mark.parametrize("second, repeated, more", [
    (range(3, 9), 2, [6, 7, 8]), (range(0, 6), 6, []), (range(7, 9), 0, [8])])
def test_bts_snapshots_show_no_branch_twice(tmp_path, second, repeated, more):
    (tmp_path / "code").write_bytes(b"\xeb\x00" * 10)  # each jumps to the next
    r = perf_data.Recording()
    snapshots = [b"".join(r.words(BASE + 2 * i, BASE + 2 * i + 2, 0) for i in jumps)
                 for jumps in (range(6), second)]
    capture = Decodable(tmp_path / "bts.data", tmp_path)
    capture.path.write_bytes(r.file(
        r.auxtrace_info(2, perf_data.TRACE_PMU, 0, 0, 0, 0, 1), r.comm("test"), r.mmap("/code"),
        *(r.auxtrace(snapshot, cpu=-1, tid=11) for snapshot in snapshots)))
    flow = without_events(capture.instructions("ip")).split()
    assert [(int(ip, 16) - BASE) // 2 for ip in flow] == [1, 2, 3, 4, 5, *more]
    assert capture.stats()["repeated_bytes"] == 24 * repeated


def test_bts_of_the_kernel_alone_leaves_by_its_return(tmp_path):
    kernel, exclude_user = 0xffffffff81000000, 1 << 4
    (tmp_path / "code").write_bytes(bytes.fromhex("eb00 7401 90 480f07"))  # jmp, jz, nop, sysret
    r = perf_data.Recording(perf_data.Event(flags=exclude_user | perf_data.SAMPLE_ID_ALL))
    trace = (r.words(BASE, kernel, 0) + r.words(kernel, kernel + 2, 0)) * 2
    capture = Decodable(tmp_path / "bts.data", tmp_path)
    capture.path.write_bytes(r.file(
        r.auxtrace_info(2, perf_data.TRACE_PMU, 0, 0, 0, 0, 0), r.comm("test"),
        r.kernel(perf_data.MMAP, r.pack("iiQQQ", 10, 10, kernel, 4096, 0) + b"/code\0\0\0",
                 perf_data.USER),
        r.aux(0, len(trace)), r.auxtrace(trace, cpu=-1, tid=11)))
    assert [int(ip, 16) - kernel for ip in capture.instructions("ip").split()] == [0, 2, 4, 5, 0]


def test_bts_with_other_code_is_noticed(tmp_path):
    capture = Generated(tmp_path, "bts", "--no-build-ids", ("sorter",))
    (tmp_path / "x86_64").mkdir()
    (tmp_path / "x86_64/sorter").write_bytes((capture.symfs / "x86_64/machine").read_bytes())
    capture.symfs, capture.status = tmp_path, None
    stats = capture.stats()
    assert (stats["instructions"], stats["files_with_gaps"][0]["state"]) == (0, "changed")


def test_bts_branches_are_perfs(tmp_path):
    capture = Generated(tmp_path, "bts", "--fragment 10000000 --drain 10000000", ("sorter",))
    ours = [line.split()[1:] for line in
            without_events(capture.decode("--fields", "kind,ip,to")).splitlines()
            if not line.startswith(("begin", "syscall", "int"))]
    theirs = [line.split()[::2] for line in
              perf_script(capture, "--itrace=b", "-F", "ip,addr").splitlines()]
    theirs = [pair for pair in theirs if len(pair[0]) < 16]
    # perf leaves out the last record of a payload.
    assert len(theirs) > 1000 and ours[:len(theirs)] == theirs and len(ours) - len(theirs) <= 1
    assert f"bts  0x{ours[0][0]} -> 0x{ours[0][1]}" in capture.run("dump").stdout


@pytest.mark.parametrize("options", ["", "--fragment 500"])
def test_spe_samples_are_perfs(tmp_path, options):
    capture = Generated(tmp_path, "spe", options, ("sorter",))
    ours = re.findall(r"^# sample arm_spe .* address 0x(\w+) .* latency (\d+) operation branch",
                      capture.decode(), re.M)
    assert len(ours) == capture.stats()["reports"]["arm_spe"] > 100
    assert {ip for ip, _ in ours} <= set(capture.flows[capture.tids[0]].split())
    theirs = perf_script(capture, "--itrace=i1i", "-F", "ip,weight")
    # perf 6.1 begins with a sample that is all zero.
    pairs = [tuple(line.split()[::-1]) for line in theirs.splitlines()]
    assert ours == [pair for pair in pairs if pair != ("0", "0")]


def test_bts_threads_of_per_cpu_rings(tmp_path):
    capture = Generated(tmp_path, "bts", "--cpus 2 --copies 3 --slice 9000", ("sorter",))
    pieces = capture.pieces()
    assert sum(part.count("\n") for parts in pieces.values() for part in parts) > (
        0.99 * capture.facts["instructions"])
    assert all(part in capture.flows[tid] for tid, parts in pieces.items() for part in parts)


@pytest.mark.parametrize("options", ["", "--cpus 2 --copies 2 --slice 9000"])
def test_bts_ring_that_wraps(tmp_path, options):
    capture = Generated(tmp_path, "bts", f"--ring 32768 --fragment 3000 --drain 9000 {options}",
                        ("sorter",))
    (tmp_path / "roomy").mkdir()
    roomy = Generated(tmp_path / "roomy", "bts", f"--fragment 3000 --drain 9000 {options}",
                      ("sorter",))
    assert capture.facts["payload_bytes"] > roomy.facts["payload_bytes"] > 10 * 32768
    assert capture.pieces() == roomy.pieces()
    assert_account_adds_up(capture.stats())


@pytest.mark.parametrize("shape", ["--interrupts 300", "--interrupts 20",
                                   "--cpus 2 --copies 2 --slice 9000"])
def test_bts_without_the_kernels_code_misses_only_system_calls(tmp_path, shape):
    """Their records could be those of interrupts."""
    branches = Generated(tmp_path, "pt", "", ("sorter",)).decode("--fields", "kind,ip")
    calls = set(re.findall(r"^syscall\t(\w+)", branches, re.M))
    capture = Generated(tmp_path, "bts", f"--with-kernel {shape}", ("sorter",))
    assert list(nonzero(capture.stats()["gaps"])) == ["missing_code"]
    for tid, pieces in capture.pieces().items():
        assert_same("".join(pieces),
                    "".join(f"{ip}\n" for ip in capture.flows[tid].split() if ip not in calls))


def kernel_bts(folder, handler, stubs=False, interrupts=100):
    """A capture whose kallsyms has this name for the interrupt handler, and its true flow."""
    capture = Generated(folder, "bts", f"--code kernel --symfs {SYMFS} --interrupts {interrupts}",
                        ("sorter",))
    kallsyms = capture.path / "kcore_dir/kallsyms"
    text = kallsyms.read_text().replace("asm_common_interrupt", handler)
    kallsyms.write_text(text + f"{int(text[:16], 16) + 0xff0:x} t irq_entries_start\n" * stubs)
    return capture, capture.truth[capture.tids[0]].split()[::4]


@pytest.mark.parametrize("handler, stubs", [
    ("asm_common_interrupt", False), ("apic_timer_interrupt", True)], ids=["Linux 5.8", "older"])
def test_bts_tells_an_interrupt_in_the_kernel_from_an_indirect_branch(tmp_path, handler, stubs):
    capture, truth = kernel_bts(tmp_path, handler, stubs)
    lines = capture.instructions("ip,sym").splitlines()
    flow = [line.split()[0] for line in lines if not re.search(f"{handler}|entry_", line)]
    assert len(lines) - len(flow) > 1000
    assert_same("\n".join(flow), "\n".join(truth))


def test_bts_tells_an_interrupt_at_a_system_call_from_the_call(tmp_path):
    capture, truth = kernel_bts(tmp_path, "asm_common_interrupt", interrupts=5)
    rows = [line.split() for line in capture.decode("--fields", "kind,ip").splitlines()]
    calls = {row[1] for row in rows if row[0] == "syscall"}
    assert any(row[0] == "int" and row[1] in calls for row in rows)
    assert sum(row[0] == "syscall" for row in rows) == sum(ip in calls for ip in truth)


def test_bts_without_names_for_handlers_shows_no_branch_twice(tmp_path):
    capture, truth = kernel_bts(tmp_path, "nameless")
    at, may_lack_one = 0, False
    for line in capture.instructions("ip,sym").splitlines():
        if line.startswith("#"):
            assert line.startswith("# gap unsupported")
            may_lack_one = True
        elif not re.search("nameless|entry_", line):
            at += may_lack_one and line.split()[0] != truth[at]
            assert line.split()[0] == truth[at]
            at, may_lack_one = at + 1, False
    assert at == len(truth) - 1  # the system call that ends it


@pytest.mark.parametrize("options", ["", "--cpus 2 --copies 3 --slice 9000 --fragment 500"])
def test_spe_samples_have_their_true_values_and_times(tmp_path, options):
    capture = Generated(tmp_path, "spe", f"--timestamps --loads {options}", ("sorter",))
    rows = [json.loads(line, parse_float=str)
            for line in capture.decode("--format", "jsonl").splitlines() if "arm_spe" in line]
    times = [nanoseconds(row["time"]) for row in rows]
    assert times == sorted(times)
    shown = [(row["tid"], f"{row['operation']} {row['address']} {row.get('to') or row['data']} "
              f"{row['latency']} {time}") for row, time in zip(rows, times)]
    assert sorted(shown) == sorted((tid, text) for tid, _, text in true_reports(capture))


@pytest.mark.parametrize("trace, recording, options", [
    ("bts", "", ""), ("bts", "", "--itrace=b -F comm,tid,event,ip,sym,addr"),
    ("spe", "--loads", ""), ("spe", "--loads", "--itrace=i1i"),
    ("spe", "--loads", "--itrace=fMb -F tid,event,ip,addr,weight"),
    ("spe", "--loads --timestamps --cpus 1", "--ns --itrace=mtai1i"),
])
def test_script_shows_bts_and_spe_as_perf_does(tmp_path, trace, recording, options):
    capture = Generated(tmp_path, trace, f"--fragment 10000000 --drain 10000000 {recording}",
                        ("sorter",))
    theirs = perf_script(capture, *options.split())
    assert theirs.count("\n") > 1000
    # perf shows BTS's returns from the kernel, and auxflow the edges of the trace.
    ours, theirs = (re.sub(r".*\[unknown\].*\n|.*trace error.*\n", "", text)
                    for text in (our_script(capture, *options.split()), theirs))
    # It also leaves out the last record of BTS.
    assert ours[len(theirs):].count("\n") <= (trace == "bts")
    assert_same(ours[:len(theirs)], theirs)
