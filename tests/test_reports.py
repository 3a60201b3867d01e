"""What PT and SPE tell besides the flow: PTWRITE, power, events, transactions, cycles, samples."""

import csv
import json
import re

import pytest

from support import perf_data
from support.flow import Decodable, assert_account_adds_up, nonzero
from support.packets import BASE, COLLISION, OVERWRITE, PARTIAL, TRUNCATED, Handmade, Pt
from support.perf_tool import perf_script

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


def test_pebs_samples_take_the_name_of_their_counters_event(tmp_path):
    recording = perf_data.Recording(perf_data.Event(config=0x2001),
                                    perf_data.Event(type=0, config=1, ids=(2,)))
    trace = Pt.sync() + b"\x02\x63\x04\x0c" + little(1 << 3) + b"\x02\x33"
    (tmp_path / "pebs.data").write_bytes(recording.file(
        recording.pt_info(), recording.kernel(perf_data.HW_ID, little(3), event=1),
        recording.aux(0, len(trace)), recording.auxtrace(trace + bytes(-len(trace) % 8))))
    (sample,) = reports(Decodable(tmp_path / "pebs.data", tmp_path))
    assert sample["event"].startswith("instructions")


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


@pytest.mark.parametrize("letters, advice", [("i", "use i1i"), ("i1ig", "leave g, l and s out")])
def test_script_says_what_spe_cannot_give(auxflow, tmp_path, letters, advice):
    capture = spe_capture(tmp_path, (spe_record(1), 0))
    assert advice in auxflow("script", "-i", capture.path, f"--itrace={letters}", status=2).stderr
