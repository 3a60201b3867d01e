"""Frames as a TPIU or a probe delivers them, and the bare buffers of embedded boards."""

import random

import pytest

from support.flow import SYMFS, Generated
from support.packets import BASE, Arm, words

FULL, HALF = b"\xff\xff\xff\x7f", b"\xff\x7f"
LOOP = words(0xD503201F, 0x54FFFFE1)  # nop; b.ne 0


def period(rounds):
    return Arm.frames(Arm.SYNC + Arm.address(BASE, aarch64=True) + Arm.atoms("E" * rounds))


def through_port(frames, seed=1, full_syncs=True):
    chance = random.Random(seed)
    sent = bytearray()
    for at in range(0, len(frames), 2):
        if full_syncs and at % 16 == 0 and chance.random() < 0.2:
            sent += FULL * chance.choice([1, 1, 4])
        sent += HALF * chance.choice([0, 0, 0, 1, 3]) + frames[at:at + 2]
    return bytes(sent)


def in_dstream_blocks(data):
    blocks = [data[at:at + 504] for at in range(0, len(data) + 504, 504)]
    return b"".join(block.ljust(508, b"\0") + bytes([len(block) // 4, 0x10, 0xFD, 0x0F])
                    for block in blocks)


def outcome(stats):
    return stats["instructions"], {cause: count for cause, count in stats["gaps"].items() if count}


@pytest.fixture
def bare(auxflow, tmp_path):
    def stats(trace, *options, kind="etr", code=LOOP):
        (tmp_path / "trace").write_bytes(trace)
        (tmp_path / "code").write_bytes(code)
        return auxflow.json("stats", "--raw", kind, tmp_path / "trace", "--image",
                            f"{tmp_path}/code@{BASE}", *options)
    return stats


@pytest.mark.parametrize("full_syncs", [True, False])
def test_syncs_carry_no_data(bare, full_syncs):
    assert outcome(bare(through_port(period(100) * 3, full_syncs=full_syncs))) == (600, {})


def test_syncs_across_the_pieces_that_are_read(bare):
    once = through_port(period(1000))
    times = 3 * 2**20 // len(once)
    assert outcome(bare(b"\0" + FULL + once * times)) == (2000 * times, {})


@pytest.mark.parametrize("start", [1, 2, 7, 15])
def test_a_probe_starts_at_any_byte(bare, start):
    lead = Arm.frames(bytes(7))[start:]
    trace = lead + through_port(period(10), full_syncs=False) + FULL + period(10)
    assert outcome(bare(trace)) == (40, {})


@pytest.mark.parametrize("lost", [1, 2, 5])
def test_bytes_that_the_probe_lost_are_a_gap(bare, lost):
    harmed = period(40)[:70] + period(40)[70 + lost:]
    assert outcome(bare(FULL + period(10) + FULL + harmed + FULL + period(5))) == (
        30, {"overflow": 1})


def test_a_barrier_in_memory_is_still_a_loss(bare):
    assert outcome(bare(period(10) + Arm.BARRIER + period(5))) == (30, {"overflow": 1})


def test_only_syncs(auxflow, tmp_path):
    (tmp_path / "trace").write_bytes(FULL * 7)
    auxflow("dump", "--raw", "etr", tmp_path / "trace")
    assert auxflow("stats", "--raw", "etr", tmp_path / "trace", status=1).stderr


@pytest.mark.parametrize("form, wrap", [("coresight", bytes), ("DSTREAM_CoreSight",
                                                               in_dstream_blocks)])
def test_snapshot_of_a_port_in_two_files(auxflow, tmp_path, form, wrap):
    sent = FULL + through_port(period(300) * 2)
    data = wrap(sent + HALF * (len(sent) // 2 % 2))
    files = {
        "snapshot.ini": "[device_list]\na=cpu.ini\nb=etm.ini\n[trace]\nmetadata=trace.ini\n",
        "cpu.ini": f"[device]\nname=cpu\nclass=core\n[dump]\nfile=code\naddress={BASE}\n",
        "etm.ini": "[device]\nname=etm\nclass=trace_source\ntype=ETM4\n[regs]\nTRCCONFIGR=1\n"
                   "TRCTRACEIDR=0x10\nTRCIDR0=0x28000ea1\nTRCIDR2=0x1088\n",
        "trace.ini": f"[trace_buffers]\nbuffers=b\n[b]\nname=b\nfile=one,two\nformat={form}\n"
                     "[core_trace_sources]\ncpu=etm\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name, content in {"code": LOOP, "one": data[:701], "two": data[701:]}.items():
        (tmp_path / name).write_bytes(content)
    assert outcome(auxflow.json("stats", tmp_path)) == (1200, {})


def nameless_frames(trace):
    """As a formatter writes them while the id stays the same."""
    frames = bytearray()
    for at in range(0, len(trace), 15):
        data = trace[at:at + 15].ljust(15, b"\x70")
        flags = sum((byte & 1) << number for number, byte in enumerate(data[::2]))
        frames += bytes(byte & ~(1 - number % 2) for number, byte in enumerate(data))
        frames.append(flags)
    return bytes(frames)


@pytest.mark.parametrize("options", [[], ["--trace-id", "0x10"]])
@pytest.mark.parametrize("lead", [b"", Arm.BARRIER], ids=["plain", "barrier"])
def test_frames_that_name_no_id_are_the_only_source_s(bare, options, lead):
    trace = nameless_frames(Arm.start() + Arm.atoms("E" * 20000))
    assert bare(lead + trace, *options)["instructions"] == 40000


@pytest.mark.parametrize("options", [[], ["--trace-id", "0x10"]])
def test_frames_that_name_no_id_are_nobody_s_among_several(bare, options):
    trace = nameless_frames(Arm.start() + Arm.atoms("E" * 50))
    assert bare(trace + period(1) + Arm.frames(Arm.SYNC, 0x12), *options)["instructions"] == 2


def payloads(capture):
    """The trace of a generated capture, without its records."""
    data, found = capture.path.read_bytes(), b""
    for line in capture.run("dump").stdout.splitlines():
        if " AUXTRACE " in line:
            start = int(line.split()[0], 16) + 48
            found += data[start:start + int(line.split("size=")[1].split()[0], 16)]
    return found


ONE_FRAGMENT = "--fragment 10000000 --drain 10000000 --slice 10000000"


@pytest.mark.parametrize("protocol", ["etm3", "ptm"])
def test_bare_frames_of_the_older_protocols(auxflow, tmp_path, protocol):
    capture = Generated(tmp_path, "etr", f"--protocol {protocol} --context-ids none {ONE_FRAGMENT}",
                        ("../arm/modes",))
    (tmp_path / "trace").write_bytes(through_port(payloads(capture)))
    text = auxflow("decode", "--raw", f"etr-{protocol}", tmp_path / "trace", "--image",
                   f"{SYMFS}/arm/modes@0", "--etm", "etmcr=0x10000000", "--show", "instructions",
                   "--fields", "ip").stdout
    assert [text] == list(capture.flows.values())


def test_bare_spe(auxflow, tmp_path):
    capture = Generated(tmp_path, "spe", f"--timestamps {ONE_FRAGMENT}", ("sorter",))
    (tmp_path / "trace").write_bytes(payloads(capture))
    stats = auxflow.json("stats", "--raw", "spe", tmp_path / "trace")
    assert stats["reports"] == capture.stats()["reports"] and stats["reports"]["arm_spe"] > 100


@pytest.mark.parametrize("kind, word", [("pt", "PSBFreq"), ("trbe", "TRCSYNCPR"),
                                        ("cortex-m", "TRCSYNCPR"), ("ptm", "ETMSYNCFR")])
def test_advice_fits_the_protocol(auxflow, tmp_path, kind, word):
    (tmp_path / "trace").write_bytes(b"\x55" * 100)
    told = auxflow("decode", "--raw", kind, tmp_path / "trace", status=1).stderr
    assert word in told and "psb_period" not in told


def test_trace_ids_need_frames(auxflow, tmp_path):
    (tmp_path / "trace").write_bytes(b"\x55")
    assert "etr-ptm" in auxflow("stats", "--raw", "ptm", "--trace-id", 16, tmp_path / "trace",
                                status=2).stderr


def test_a_port_that_sent_only_syncs_has_no_trace(auxflow):
    result = auxflow("stats", "--raw", "etr", "-", input=FULL * 3 + HALF, text=False, status=1)
    assert b"holds no trace" in result.stderr
