"""The perf.data reader on files that are cut, corrupt, too large or something else."""

import random
import struct

import pytest

from support import perf_data as perf
from support.perf_data import Event, Recording
from support.reading import Reader, memory_cap, rings

R = Recording()
FRAME_WITH_A_GIGABYTE_WINDOW = bytes.fromhex("28b52ffd00a0") + bytes(9)


@pytest.fixture
def read(auxflow, tmp_path):
    return Reader(auxflow, tmp_path)


def busy_records():
    """Its payloads are like PT: small numbers among padding, which resemble record headers."""
    chance = random.Random(1)
    records = [R.pt_info()]
    for i in range(4):
        payload = bytes(chance.choice([0, 0, 0, 0, 2, 8, 9, 0x44]) for _ in range(600))
        records += [R.comm("a"), R.mmap2("/a"), R.aux(600 * i, 600), R.kernel(perf.SWITCH),
                    R.auxtrace(payload, 600 * i), R.record(perf.FINISHED_ROUND)]
    return records


def offsets_of(records):
    offsets = [R.data_offset()]
    for record in records:
        offsets.append(offsets[-1] + len(record))
    return offsets


def causes(info):
    return [damage["cause"] for damage in info["damage"]]


@pytest.mark.parametrize("data, message", [
    (b"", "is empty"),
    (b"PERF", "inside its header"),
    (R.file()[:50], "inside its header"),
    (R.file()[:200], "inside its header"),
    (R.pipe()[:16], "inside its header"),
    (R.pipe()[:60], "inside its header"),
    (b"PERFILE2" + b"\xff" * 200, "corrupt header"),
    (b"PERFFILE" + bytes(200), "legacy PERFFILE"),
    (b"hello\n", "not a capture"),
    (b"\x7fELF" + bytes(200), "it is a program"),
    (b"\x1f\x8b" + bytes(200), "gzip"),
], ids=lambda value: value if isinstance(value, str) else len(value))
def test_what_is_no_capture(read, data, message):
    assert message in read.refusal(data)


def test_what_cannot_be_opened(auxflow, tmp_path):
    assert "No such file" in auxflow("info", tmp_path / "absent", status=1).stderr
    assert "folder without a capture" in auxflow("info", tmp_path, status=1).stderr
    assert "standard input is empty" in auxflow("info", "-", input="", status=1).stderr
    with open("/dev/zero") as endless:
        assert "not a capture" in auxflow("info", "-", stdin=endless, status=1).stderr


@pytest.mark.parametrize("killed", [False, True])
def test_a_cut_keeps_all_before_it(read, killed):
    records = busy_records()
    offsets = offsets_of(records)
    whole = R.file(*records, killed=killed)
    for size in sorted({*range(offsets[0], offsets[-1], 37), *offsets[:-1]}):
        info = read.info(whole[:size])
        count, trace = 0, 0
        for record, offset in zip(records, offsets):
            is_trace = record[0] == perf.AUXTRACE
            count += offset + (48 if is_trace else len(record)) <= size
            trace += is_trace * max(0, min(size - offset, len(record)) - 48)
        assert (sum(info["records"].values()), info["trace_bytes"]) == (count, trace), size
        # Between two records, a killed recording shows its cut only by a round that is open.
        kinds = [record[0] for record, offset in zip(records, offsets) if offset < size
                 if record[0] in (perf.AUX, perf.AUXTRACE, perf.FINISHED_ROUND)]
        seems_whole = killed and size in offsets and kinds[-1:] in ([], [perf.FINISHED_ROUND])
        assert causes(info) == ([] if seems_whole else ["cut_short"]), size


def test_lost_features_cost_no_records(read):
    r = Recording()
    r.features[perf.CPUID] = r.text("GenuineIntel,6,85,4")
    info = read.info(r.file(*busy_records())[:-30])
    assert info["damage"] == [] and "end of the file" in info["warnings"][0]
    assert "killed" in read.info(r.file(*busy_records(), killed=True))["warnings"][0]


@pytest.mark.parametrize("at, damage", [
    (0, bytes(8)),
    (0, b"\xff" * 8),
    (2, b"\x55"),
    (6, struct.pack("<H", 4)),
    (6, struct.pack("<H", 47)),
    (6, struct.pack("<H", 128)),
    (6, struct.pack("<H", 0xFFF8)),
], ids=["zeros", "ones", "type", "too small", "odd", "too large", "past the end"])
def test_a_corrupt_header_costs_only_its_record(read, at, damage):
    records = busy_records()
    offsets = offsets_of(records)
    for victim in range(7, 13):
        data = bytearray(R.file(*records))
        data[offsets[victim] + at:offsets[victim] + at + len(damage)] = damage
        info = read.info(data)
        assert info["damage"] == [
            {"cause": "corrupt", "offset": offsets[victim], "size": len(records[victim])}
        ], victim
        assert sum(info["records"].values()) == len(records) - 1
    assert len(read.lines(data, "damage")) == 1 and len(read.lines(data)) == len(records) - 1


def test_a_size_that_swallows_whole_records_is_noticed(read):
    records = [R.aux(8 * i) for i in range(8)]
    records[2] = records[2][:6] + struct.pack("<H", 3 * len(records[2])) + records[2][8:]
    info = read.info(R.file(R.pt_info(), *records))
    assert info["records"]["AUX"] == 7 and causes(info) == ["corrupt"]


@pytest.mark.parametrize("size", [104, 700, 2**40, 2**64 - 8])
def test_a_wrong_payload_size_costs_no_other_record(read, size):
    records = busy_records()
    records[5] = R.auxtrace(records[5][48:], size=size)
    info = read.info(R.file(*records))
    assert causes(info) == ["corrupt"] and info["records"]["AUX"] == info["records"]["COMM"] == 4


def test_a_record_with_an_impossible_cpu_is_damage(read):
    info = read.info(R.file(R.pt_info(), R.aux(cpu=1 << 20), R.aux(), R.aux(), R.auxtrace()))
    assert causes(info) == ["corrupt"] and rings(info) == [(0, None, 2, 8)]


def test_a_broken_zstd_stream_is_never_guessed_at(read):
    first, second, third = R.compressed([R.aux(8 * i) for i in range(3)])
    plain = R.auxtrace() * 3
    info = read.info(R.file(R.pt_info(), first, plain, bytes(len(second)), plain, third, plain))
    assert rings(info) == [(0, None, 1, 72)] and causes(info) == ["corrupt"] * 2
    info = read.info(R.file(R.pt_info(), *R.compressed([R.aux() + R.aux()[:20]])))
    assert info["records"]["AUX"] == 1 and causes(info) == ["cut_short"]


@pytest.mark.parametrize("kept", [1, 2, 3, 4, -1])
def test_a_zstd_block_that_is_never_finished_is_a_loss(read, kept):
    first, second = R.compressed([R.aux(), R.aux(8) * 9])
    info = read.info(R.file(R.pt_info(), first, R.record(perf.COMPRESSED, second[8:][:kept])))
    assert info["records"]["AUX"] == 1 and causes(info) == ["cut_short"]


def test_searching_much_garbage_is_quick(read):
    lookalike = R.record(perf.FINISHED_ROUND) * 2 + b"\xff" * 8
    info = read.info(R.file(b"\xff", lookalike * 300000, *busy_records()), timeout=30)
    assert info["records"]["AUX"] == 4


def test_a_huge_file_opens_in_little_memory(auxflow, tmp_path):
    size, count = 1 << 20, 4096
    with open(tmp_path / "sparse.data", "wb") as file:
        file.write(R.pipe(R.pt_info()))
        for i in range(count):
            file.write(R.aux(i * size, size) + R.auxtrace(b"", i * size, size=size))
            file.seek(size, 1)
        file.truncate()
    info = auxflow.json("info", file.name, **memory_cap(auxflow))
    assert rings(info) == [(0, None, count, count * size)]


def bomb(record, count):
    """Two thousand million bytes or so, from records that repeat."""
    first, second = R.compressed([record * count] * 2)
    return R.file(first, second * (2000000000 // (len(record) * count)))


def patched_header(offset, value):
    data = R.file(R.comm("a"))
    return data[:offset] + R.words(value) + data[offset + 8:]


def too_many_cpus():
    r = Recording()
    r.features[perf.NRCPUS] = r.pack("II", 8193, 8193)
    return r.file(r.comm("a"))


def too_many_maps():
    first, second = R.compressed([R.mmap("/a") * 10000] * 2)
    return R.file(first, second * 220)


LIMITS = {
    "CPUs": too_many_cpus,
    "8192 CPUs": lambda: R.file(R.auxtrace_info(3, 1, 8 << 32 | 1 << 30, 0)),
    "events": lambda: patched_header(32, 1 << 40),
    "65536 events": lambda: R.pipe(R.pipe()[16:] * 65536),
    "event ids": lambda: patched_header(R.data_offset() - 8, 1 << 40),
    "AUX rings": lambda: R.file(*(R.auxtrace(cpu=-1, tid=tid) for tid in range(65537))),
    "executable maps": too_many_maps,
    "bytes in a record": lambda: R.file(R.record(perf.SPLIT, bytes(65000)) * 1040),
    "decompressed records": lambda: bomb(R.kernel(perf.SWITCH), 25000),
    "decompressed bytes": lambda: bomb(R.record(perf.FEATURE, bytes(65000)), 64),
    "zstd window": lambda: R.file(R.record(perf.COMPRESSED, FRAME_WITH_A_GIGABYTE_WINDOW)),
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits_are_refused_within_a_gigabyte(auxflow, read, limit):
    message = read.refusal(LIMITS[limit](), timeout=60, **memory_cap(auxflow))
    assert "past the limit" in message and limit in message


def test_many_events_and_rings_are_fine(read):
    r = Recording(*(Event(ids=tuple(range(1 + 64 * i, 65 + 64 * i))) for i in range(300)))
    info = read.info(r.file(r.pt_info(), *(r.auxtrace(cpu=cpu) for cpu in range(8192))))
    assert (len(info["events"]), len(info["rings"])) == (300, 8192)
