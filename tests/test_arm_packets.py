"""ETE packet by packet, raw and in frames. A flow is offsets into the code, and causes of gaps."""

import re

import pytest

from support.flow import assert_account_adds_up, nonzero
from support.packets import BASE, COLLISION, RAW, TRUNCATED, Arm, Handmade, words

CODE = words(
    0xD503201F,  # 0:  nop
    0x54FFFFE1,  # 4:  b.ne 0
    0x94000003,  # 8:  bl 14
    0xD61F0000,  # c:  br x0
    0xD4000001,  # 10: svc 0
    0xD503201F,  # 14: nop
    0xD65F03C0,  # 18: ret
    0x14000000,  # 1c: b 1c
    0xE320F000,  # 20: nop, in A32
    0x1AFFFFFD,  # 24: bne 20
    0xE12FFF10,  # 28: bx r0
)


def at(offset):
    return Arm.address(BASE + offset)


START = Arm.start()
EXIT = Arm.atoms("E") + at(0x10) + Arm.exception(Arm.CALL, BASE + 0x14)
WHOLE = START + Arm.atoms("ENEE") + at(0xC) + EXIT
WHOLE_FLOW = "0 4 0 4 8 14 18 c 10"
RESUMED = Arm.SYNC + Arm.address(BASE + 0xC, aarch64=True) + EXIT
TO_A32 = Arm.address(BASE + 0x20, aarch64=False)


def record(folder, fragments, sink="trbe", config=0):
    fragments = fragments if isinstance(fragments, list) else [fragments]
    if sink == "etr":
        fragments = [Arm.frames(fragment) for fragment in fragments]
    return Handmade(folder, CODE, fragments, config, flags=RAW * (sink == "trbe"))


def flow_of(capture, *options):
    """The flow, of which `stats` must say the same."""
    flow, stats = capture.flow(*options), capture.stats(*options)
    assert stats["instructions"] == len(re.findall(r"\b[0-9a-f]+\b", flow))
    assert sum(stats["gaps"].values()) == len(flow.split()) - stats["instructions"]
    assert_account_adds_up(stats)
    return flow


CASES = {
    "call and return": (WHOLE, WHOLE_FLOW),
    "nothing is walked past the last atom": (START + Arm.atoms("EN"), "0 4 0 4"),
    "interrupt": (
        START + Arm.exception(Arm.IRQ, BASE + 4) + Arm.TRACE_ON + at(4) + Arm.atoms("N"), "0 4"),
    "sync between a branch and its target": (
        START + Arm.atoms("NEE") + RESUMED, "0 4 8 14 18 c 10"),
    "loop of one instruction": (Arm.start(BASE + 0x1C) + Arm.atoms("EEE"), "1c 1c 1c"),
    "bytes before the first sync": (Arm.atoms("EE") + WHOLE, "no_sync " + WHOLE_FLOW),
    "overflow": (START + Arm.atoms("E") + Arm.OVERFLOW + RESUMED, "0 4 overflow c 10"),
    "bad packet": (START + Arm.atoms("E") + Arm.BAD + EXIT + RESUMED, "(0 4 )corrupt c 10"),
    "call that is not taken": (
        START + Arm.atoms("NNE") + at(0xC) + EXIT, "(0 4 )wrong_code c 10"),
    "jump to no code": (
        Arm.start(BASE + 0xC) + Arm.atoms("E") + Arm.address(0x5000) + Arm.atoms("E") + at(0xC)
        + EXIT, "c missing_code c 10"),
    "fragment that ends inside a packet": (
        [START + Arm.atoms("E") + at(0)[:4], RESUMED], "0 4 cut_short c 10"),
    "fragments stand alone": (
        [START + Arm.atoms("E"), Arm.atoms("E") + RESUMED], "0 4 no_sync c 10"),
    "A32 in the middle": (
        START + Arm.atoms("ENEE") + TO_A32 + Arm.atoms("ENE")
        + Arm.address(BASE, aarch64=True) + Arm.atoms("NEE") + RESUMED,
        "0 4 0 4 8 14 18 20 24 20 24 28 0 4 8 14 18 c 10"),
    "sync inside A32": (
        START + Arm.atoms("NEE") + TO_A32 + Arm.atoms("E") + Arm.SYNC + TO_A32 + Arm.atoms("NE")
        + RESUMED, "0 4 8 14 18 20 24 20 24 28 c 10"),
}


@pytest.mark.parametrize("sink, engine", [("trbe", "fast"), ("etr", "fast"), ("trbe", "library")])
@pytest.mark.parametrize("name", CASES)
def test_flow(tmp_path, name, sink, engine):
    trace, flow = CASES[name]
    # The fast engine withdraws what is in brackets.
    flow = re.sub(r"\((.*?)\)", "" if engine == "fast" else r"\1", flow)
    assert flow_of(record(tmp_path, trace, sink), "--engine", engine) == flow


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("config, trace, flow", [
    (Arm.RETURN_STACK, START + Arm.atoms("NEE") + EXIT, "0 4 8 14 18 c 10"),
    (Arm.BRANCH_BROADCAST, START + Arm.atoms("E") + at(0xC) + EXIT, "0 4 c 10"),
])
def test_settings(tmp_path, config, trace, flow, engine):
    assert flow_of(record(tmp_path, trace, config=config), "--engine", engine) == flow


def test_a32_stays_on_the_fast_engine(tmp_path):
    account = record(tmp_path, CASES["A32 in the middle"][0]).stats()["trace_bytes"]
    assert account["fast"] == account["total"]


def test_indirect_branch_without_an_address_blames_the_file(tmp_path):
    capture = record(tmp_path, START + Arm.atoms("NEEE") + RESUMED)
    assert flow_of(capture) == "wrong_code c 10"
    assert capture.gaps()[0].address is None and "file /code" in capture.decode()


def test_same_flag_is_a_loss_at_both_ends_on_etr_and_after_on_trbe(tmp_path):
    first, second = START + Arm.atoms("E"), RESUMED
    etr = [Arm.frames(first), (Arm.BARRIER + Arm.frames(second), TRUNCATED), Arm.frames(first)]
    assert flow_of(Handmade(tmp_path, CODE, etr, 0)) == "0 4 truncated c 10 truncated 0 4"
    for flag, cause in ((TRUNCATED, "truncated"), (COLLISION, "collision")):
        assert flow_of(record(tmp_path, [first, (second, flag), first])) == f"0 4 c 10 {cause} 0 4"


def test_barrier_inside_a_packet(tmp_path):
    frames = Arm.frames(START + Arm.atoms("E") + at(0)[:4]) + Arm.BARRIER + Arm.frames(RESUMED)
    capture = Handmade(tmp_path, CODE, [frames], 0)
    assert flow_of(capture) == "0 4 overflow c 10"
    assert set(nonzero(capture.stats()["undecoded_bytes"]["by_cause"])) == {"overflow"}


def test_trace_id_that_no_source_has(tmp_path):
    capture = Handmade(tmp_path, CODE, [Arm.frames(WHOLE) + Arm.frames(WHOLE, 0x33)], 0)
    assert flow_of(capture) == WHOLE_FLOW + " unsupported"


@pytest.mark.parametrize("sink", ["trbe", "etr"])
def test_dump_goes_past_damage_at_the_offset_of_the_gap(tmp_path, sink):
    capture = record(tmp_path, CASES["bad packet"][0], sink)
    text = capture.run("dump").stdout
    bad = re.search(r"^ +0x(\w+) +(?:raw|id 0x10) +bad", text, re.M)
    assert "A-sync" in text[bad.end():] and "exception" in text[bad.end():]
    assert [gap.offset for gap in capture.gaps()] == [int(bad[1], 16)]


def test_context_ids_that_were_asked_for_but_not_traced(tmp_path):
    """The driver leaves them out in a PID namespace, and the recording does not say so."""
    trace = (Arm.start() + Arm.atoms("E")) * 2
    capture = Handmade(tmp_path, words(0x14000000), [trace], arm_config=1 << 6, flags=RAW)
    assert capture.flow() == "0 0"


@pytest.mark.parametrize("engine", ["fast", "library"])
def test_speculation_deeper_than_the_unit_has_is_corrupt(tmp_path, engine):
    too_deep = bytes(11) + b"\x80\x01\x04\x05" + Arm.exception(Arm.IRQ, BASE)
    capture = record(tmp_path, too_deep + TO_A32 + Arm.atoms("E") + RESUMED)
    assert flow_of(capture, "--engine", engine) == "corrupt c 10"


def test_an_exception_without_an_address_is_kept_from_opencsd(tmp_path):
    exception, commit = bytes([0x06, Arm.IRQ << 1 | 1, 0x70]), b"\x2d\x01"
    capture = record(tmp_path, START + Arm.atoms("E") + exception + commit + RESUMED)
    assert flow_of(capture, "--engine", "library") == "0 4 unsupported c 10"


@pytest.mark.parametrize("engine", ["fast", "library"])
def test_the_last_address_has_no_code(tmp_path, engine):
    leap = Arm.atoms("E") + Arm.address(2**64 - 4) + Arm.atoms("E")
    capture = record(tmp_path, Arm.start(BASE + 0xC) + leap + RESUMED)
    assert flow_of(capture, "--engine", engine) == "c missing_code c 10"
