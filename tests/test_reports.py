"""What PT and SPE tell besides the flow: PTWRITE, power, events, transactions, cycles, samples."""

import csv
import json
import re

import pytest

from support import perf_data
from support.flow import Decodable, assert_account_adds_up, nonzero
from support.packets import BASE, COLLISION, OVERWRITE, PARTIAL, TRUNCATED, Handmade, Pt
from support.perf_tool import perf_script
from support.told import our_script

CODE = bytes.fromhex(
    "90"          # 0: nop
    "f3480faee0"  # 1: ptwrite %rax
    "90"          # 6: nop
    "75 f7"       # 7: jnz 0
    "0f 05"       # 9: syscall
)
END = Pt.tnt("N") + Pt.DISABLE


def little(value, size=8):
    return value.to_bytes(size, "little")


def rows(capture, *options):
    text = capture.instructions("ip,kind", "--format", "jsonl", *options)
    return [json.loads(line) for line in text.splitlines()]


def reports(capture):
    common = ("time", "cpu", "pid", "tid", "in")
    return [{key: value for key, value in row.items() if key not in common}
            for row in rows(capture) if "ip" not in row]


def outline(capture):
    return " ".join(f"{int(row['ip'], 16) - BASE:x}" if "ip" in row else row["kind"]
                    for row in rows(capture))


@pytest.mark.parametrize("with_fup", [False, True])
def test_ptwrite_follows_its_instruction(tmp_path, with_fup):
    def ptw(value):
        return bytes([2, 0x32 | with_fup << 7]) + little(value) + Pt.fup(BASE + 1) * with_fup

    capture = Handmade(tmp_path, CODE, [Pt.start() + ptw(0) + Pt.tnt("T") + ptw(2**63) + END])
    assert outline(capture) == "0 1 ptwrite 6 7 0 1 ptwrite 6 7 9"
    assert reports(capture) == [{"kind": "ptwrite", "address": "1001", "value": value, "size": 8}
                                for value in ("0", "8000000000000000")]
    stats = capture.stats()
    assert (stats["instructions"], nonzero(stats["reports"])) == (9, {"ptwrite": 2})
    assert "2 ptwrite" in capture.run("stats").stdout
    table = list(csv.DictReader(capture.decode("--format", "csv").splitlines()))
    assert [row["detail"].split()[-3] for row in table if row["kind"] == "ptwrite"] == [
        "0x0", "0x8000000000000000"]
    assert capture.decode("--show", "calls").count("# ptwrite") == 2
    assert capture.decode("--tid", 12).count("# ptwrite") == 0


def test_real_ptwrite_values_are_perfs(corpus):
    capture = Decodable(corpus / "public/pt/memgaze-ptwrite/perf.data", corpus / "no-code")
    ours = re.findall(r"^# ptwrite (\S+) .* address 0x(\w+) .* value 0x(\w+)", capture.decode(),
                      re.M)
    assert len(ours) == capture.stats()["reports"]["ptwrite"] == 85_859
    # perf also shows a value as text if it looks like some.
    theirs = re.findall(r"payload: (?:0x)?(\w+) .*? (\w{12}) \[unknown\]",
                        perf_script(capture, "--itrace=w"), re.S)
    assert all((value, ip) == other for (_, ip, value), other in zip(ours, theirs, strict=True))


def test_power_events(tmp_path):
    sleep = (b"\x02\xc2" + little(1 << 32 | 0x20) + b"\x02\x22\x00\x21" + b"\x02\xe2" +
             Pt.fup(BASE + 6) + b"\x02\xa2" + little(0x125, 5))
    capture = Handmade(tmp_path, CODE, [Pt.start() + sleep + END])
    assert outline(capture) == "0 1 power power power power 6 7 9"
    assert reports(capture) == [
        {"kind": "power", "type": "mwait", "address": "1006", "hints": "20", "extensions": "1"},
        {"kind": "power", "type": "sleep", "address": "1006", "c_state": 3, "sub_state": 1,
         "by_hardware": False},
        {"kind": "power", "type": "stop", "address": "1006"},
        {"kind": "power", "type": "wake", "deepest_c_state": 6, "last_c_state": 3,
         "woken_by": "interrupt"},
    ]


def test_event_trace_and_trace_stop(tmp_path):
    fault = b"\x02\x53\x00" + little(0xBAD) + b"\x02\x13\x01\x0e" + Pt.fup(BASE + 6) + Pt.DISABLE
    capture = Handmade(tmp_path, CODE, [Pt.start() + fault + b"\x02\x83"])
    assert reports(capture) == [
        {"kind": "event", "type": "fault_address", "address": "1006", "value": "bad"},
        {"kind": "event", "type": "interrupt", "address": "1006", "vector": 14},
        {"kind": "event", "type": "trace_stop"}]
    assert outline(capture) == "0 1 event event event"
    assert capture.flow() == "0 1"


def interrupt_flag_capture(folder):
    """By CLI, by an IRET, by an interrupt, and while tracing is off."""
    (folder / "code").write_bytes(bytes.fromhex("90 fa 90 48cf 90 90 90 0f05 0f05"))
    cleared, set_ = Pt.MODE_64, b"\x99\x05"
    trace = (Pt.sync(BASE, set_) + cleared + Pt.fup(BASE + 1) + set_ + Pt.tip(BASE + 5) +
             Pt.fup(BASE + 6) + cleared + Pt.tip(BASE + 7) + Pt.DISABLE +
             set_ + Pt.enable(BASE + 10) + Pt.DISABLE)
    r = perf_data.Recording(perf_data.Event(
        config=1 << 31 | 0x2001, sample_type=perf_data.IP | perf_data.TID | perf_data.IDENTIFIER))
    words = [perf_data.TRACE_PMU, 31, 1 << 30, 5, 1, 1 << 10, 1 << 11, 0, 0, 0, 1 << 9, 15 << 14,
             200, 2, 1 << 1, 24, 0, 1]  # the last says that the CPU has Event Trace
    (folder / "flag.data").write_bytes(r.file(
        r.auxtrace_info(1, *words), r.comm("test"), r.mmap("/code"), r.aux(0, len(trace)),
        r.auxtrace(trace + bytes(-len(trace) % 8), cpu=-1, tid=11)))
    return Decodable(folder / "flag.data", folder)


def test_changes_of_the_interrupt_flag(tmp_path):
    capture = interrupt_flag_capture(tmp_path)
    assert outline(capture) == "0 event 1 2 event 3 5 event 7 8 event a"
    assert [(row["type"], row["value"], row.get("address"), row.get("to"))
            for row in reports(capture)] == [("interrupt_flag", *facts) for facts in [
                (0, "1001", None), (1, "1003", "1005"), (0, "1006", "1007"), (1, None, "100a")]]
    assert "iflag" not in our_script(capture, "--itrace=b")


@pytest.mark.parametrize("options", ["I", "I -F synth:event,synth,ip", "Ib -F event,ip",
                                     "Ii1i -F event,ip"])
def test_script_has_perfs_iflag_lines(tmp_path, options):
    capture, options = interrupt_flag_capture(tmp_path), f"--itrace={options}".split()
    theirs = perf_script(capture, *options)
    assert theirs.count("iflag:") == 4
    # perf makes up another name for the nameless trace event, which sets a column's width.
    assert re.sub(" +", " ", our_script(capture, *options)) == re.sub(" +", " ", theirs)


def test_transactions_say_how_they_will_end(tmp_path):
    begin = Pt.TSX_BEGIN + Pt.fup(BASE + 1)
    capture = Handmade(tmp_path, CODE, [
        Pt.start() + begin + Pt.TSX_ABORT + Pt.fup(BASE + 7) + Pt.tip(BASE) +
        begin + Pt.TSX_COMMIT + Pt.fup(BASE + 6) + END])
    assert outline(capture) == "0 transaction 1 6 0 transaction 1 transaction 6 7 9"
    assert [row.get("outcome") for row in reports(capture)] == ["aborts", "commits", None]


def test_cycles_count_only_while_tracing_is_on(tmp_path):
    def cyc(count):
        return bytes([count << 3 | 3])

    trace = Pt.sync() + cyc(31) + Pt.MODE_64 + Pt.enable(BASE) + cyc(8) + Pt.tnt("T") + cyc(10)
    capture = Handmade(tmp_path, CODE, [trace + END])
    assert reports(capture) == [{"kind": "cycles", "cycles": 18, "instructions": 9, "ipc": 0.5}]
    assert "Cycles: 18, at 0.50 instructions each" in capture.run("stats").stdout


def test_pebs_records_are_samples(tmp_path):
    def block(kind, items):
        return bytes([2, 0x63, kind]) + b"".join(bytes([item << 3 | 4]) + little(value)
                                                 for item, value in items.items())

    record = (block(4, {0: BASE + 1, 1: 2}) + block(1, {2: 7, 17: 0}) +
              block(5, {0: 0xDA7A, 2: 33}) + b"\x02\xb3" + Pt.fup(BASE + 6))
    capture = Handmade(tmp_path, CODE, [Pt.start() + record + END])
    assert reports(capture) == [{
        "kind": "sample", "event": "pebs", "address": "1001", "exact": True, "data": "da7a",
        "latency": 33, "counters": "2", "rax": "7", "r15": "0"}]
    assert capture.flow() == "0 1 6 7 9"


SAMPLE_OF_COUNTER_3 = b"\x02\x63\x04\x0c" + little(1 << 3) + b"\x02\x33"
ONE_SAMPLE = (Pt.sync() + SAMPLE_OF_COUNTER_3).ljust(40, Pt.PAD)
CYCLES, INSTRUCTIONS = 1, 2


def pebs_recording(events=2, **trace_event):
    aux_output = 1 << 31 | perf_data.SAMPLE_ID_ALL
    return perf_data.Recording(perf_data.Event(**trace_event), *(
        perf_data.Event(type=0, config=config, ids=(2 + config,), flags=aux_output)
        for config in range(events)))


def sample_events(folder, recording, *records):
    (folder / "pebs.data").write_bytes(recording.file(*records))
    return [(row["cpu"], re.match(r"\w+", row["event"])[0])
            for row in rows(Decodable(folder / "pebs.data", folder)) if row["kind"] == "sample"]


def assign(recording, event, **origin):
    return recording.kernel(perf_data.HW_ID, little(3), event=event, **origin)


@pytest.mark.parametrize("events, name", [(1, "cycles"), (2, "pebs")])
def test_pebs_without_hardware_ids_belongs_to_the_only_event(tmp_path, events, name):
    r, trace = pebs_recording(events, config=0x2001), ONE_SAMPLE
    assert sample_events(tmp_path, r, r.pt_info(), r.aux(0, 40), r.auxtrace(trace)) == [(0, name)]


def test_pebs_counters_differ_by_cpu_and_over_time(tmp_path):
    def samples(*times):
        """The recording's clock takes two ticks for a nanosecond, from 5."""
        return b"".join(Pt.PSB + b"\x19" + little(2 * (time - 5), 7) + b"\x02\x73" + bytes(5) +
                        Pt.PSBEND + SAMPLE_OF_COUNTER_3 for time in times).ljust(256, Pt.PAD)

    r = pebs_recording()
    shown = sample_events(
        tmp_path, r, r.pt_info(), assign(r, CYCLES, time=1000),
        assign(r, INSTRUCTIONS, time=1000, cpu=1), assign(r, CYCLES, time=20_100),
        assign(r, INSTRUCTIONS, time=30_100), r.aux(0, 256, time=50_000),
        r.aux(0, 256, time=50_000, cpu=1), r.auxtrace(samples(10_000, 20_000, 30_000, 40_000)),
        r.auxtrace(samples(15_000), cpu=1))
    # The fourth is within an MTC period of the change, and so may be either event's.
    assert shown == [(0, "cycles"), (1, "instructions"), (0, "cycles"), (0, "pebs"),
                     (0, "instructions")]


def test_pebs_counters_of_a_thread_change_between_its_fragments(tmp_path):
    r, trace = pebs_recording(config=0x2001), ONE_SAMPLE
    shown = sample_events(
        tmp_path, r, r.pt_info(per_cpu=0, switches=0),
        assign(r, CYCLES, time=1), assign(r, INSTRUCTIONS, time=2, tid=12), r.aux(0, 40, time=3),
        r.aux(0, 40, time=4, tid=12), assign(r, INSTRUCTIONS, time=5), r.aux(40, 40, time=6),
        r.auxtrace(trace * 2, cpu=-1, tid=11), r.auxtrace(trace, cpu=-1, tid=12))
    assert [name for _, name in shown] == ["cycles", "instructions", "instructions"]


def spe_record(number):
    return (b"\xb0" + little(BASE + 4 * (number % 64) | 1 << 63) + b"\x64" + little(11, 4) +
            b"\x49\x00" + b"\x52" + little(0x0E, 2) + b"\x98" + little(1 + number, 2) +
            b"\x99\x03\x00" + b"\xb2" + little(0x7000 + number) + bytes(number % 3) + b"\x01")


def spe_capture(folder, *fragments):
    recording = perf_data.Recording(perf_data.Event(config=0))
    records = [recording.auxtrace_info(4, perf_data.TRACE_PMU, 1), recording.comm("test"),
               recording.mmap("/code")]
    payload = b""
    for data, flags in fragments:
        records.append(recording.aux(len(payload), len(data), flags))
        payload += data
    records.append(recording.auxtrace(payload + bytes(-len(payload) % 8), tid=11))
    (folder / "spe.data").write_bytes(recording.file(*records))
    return Decodable(folder / "spe.data", folder)


def test_spe_records_are_samples(tmp_path):
    capture = spe_capture(tmp_path, (spe_record(1), 0))
    assert reports(capture) == [{
        "kind": "sample", "event": "arm_spe", "address": "1004", "exact": True, "data": "7001",
        "latency": 2, "operation": "load", "events": "retired,l1d_access,l1d_refill",
        "issue_latency": 3}]
    assert "spe  address 2 0x7001" in capture.run("dump").stdout
    assert "no library" in capture.run("verify", status=1).stderr


@pytest.mark.parametrize("jobs", [1, 3])
def test_long_spe_fragments_give_each_record_once(tmp_path, jobs):
    capture = spe_capture(tmp_path, *((b"".join(map(spe_record, range(first, first + 20_000))), 0)
                                      for first in (0, 20_000)))
    assert [row["latency"] for row in rows(capture, "--jobs", jobs)] == list(range(1, 40_001))
    assert_account_adds_up(capture.stats("--jobs", jobs))


@pytest.mark.parametrize("data, flags, expected", [
    (spe_record(0), COLLISION, "sample sample"),
    (spe_record(0), TRUNCATED, "sample truncated sample"),
    (spe_record(0) + spe_record(0)[:12], TRUNCATED | PARTIAL, "sample truncated sample"),
    (spe_record(0)[:9] + b"\xff" + spe_record(0)[9:], 0, "corrupt sample"),
], ids=["collision", "truncated", "partial", "corrupt"])
def test_spe_loss(tmp_path, data, flags, expected):
    capture = spe_capture(tmp_path, (data, flags), (spe_record(1), 0))
    assert " ".join(row.get("cause", row["kind"]) for row in rows(capture)) == expected


def test_spe_snapshot_that_begins_inside_a_record_invents_no_sample(tmp_path):
    # The end of a data address reads as the address of an instruction.
    torn = b"\xb0" + little(0xBAD0) + b"\x01"
    payload = (torn + spe_record(1)).ljust(64, b"\0")
    recording = perf_data.Recording(perf_data.Event(config=0))
    (tmp_path / "spe.data").write_bytes(recording.file(
        recording.auxtrace_info(4, perf_data.TRACE_PMU, 1), recording.comm("test"),
        recording.aux(1064, 1064, OVERWRITE), recording.auxtrace(payload, offset=1000, tid=11)))
    shown = rows(Decodable(tmp_path / "spe.data", tmp_path))
    assert [row.get("cause") or row["address"] for row in shown] == ["overwritten", "1004"]


@pytest.mark.parametrize("letters, advice", [("i", "use i1i"), ("i1ig", "leave g, G, L and s out")])
def test_script_says_what_spe_cannot_give(auxflow, tmp_path, letters, advice):
    capture = spe_capture(tmp_path, (spe_record(1), 0))
    assert advice in auxflow("script", "-i", capture.path, f"--itrace={letters}", status=2).stderr
