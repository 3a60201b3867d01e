"""Intel PT packet by packet. A flow is written as offsets into the code, and causes of gaps."""

import re

import pytest

from support.flow import assert_account_adds_up, has_libipt, need_libipt, nonzero
from support.packets import BASE, COLLISION, PARTIAL, TRUNCATED, Handmade, Pt

CODE = bytes.fromhex(
    "90"           # 0:  nop
    "75 fd"        # 1:  jnz 0
    "e8 04000000"  # 3:  call c
    "ff e0"        # 8:  jmp *%rax
    "0f 05"        # a:  syscall
    "90"           # c:  nop
    "c3"           # d:  ret
    "90"           # e:  nop
    "eb fd"        # f:  jmp e, for ever
    "b8 0000"      # 11: mov $0, %ax, in 16-bit code
    "ff e0"        # 14: jmp *%ax
    "40"           # 16: inc %eax, in 32-bit code
    "ff e0"        # 17: jmp *%eax
    "e9 00100000"  # 19: jmp 101e, where there is no code
    "0f22d8"       # 1e: mov %rax, %cr3
    "0f22d8"       # 21: mov %rax, %cr3
    "75 f8"        # 24: jnz 1e
)
START = Pt.start()
EXIT = Pt.tip(BASE + 0xA) + Pt.DISABLE
WHOLE = START + Pt.tnt("TNT") + EXIT
WHOLE_FLOW = "0 1 0 1 3 c d 8 a"
RESUMED = Pt.sync(BASE + 8) + EXIT
INTERRUPT = Pt.fup(BASE + 1) + Pt.DISABLE


def at(offset):
    return BASE + offset


def decode(folder, fragments, **options):
    """The flow, of which `stats` must say the same."""
    capture = Handmade(folder, CODE, fragments if isinstance(fragments, list) else [fragments],
                       **options)
    flow, stats = capture.flow(), capture.stats()
    assert stats["instructions"] == len(re.findall(r"\b[0-9a-f]+\b", flow))
    assert sum(stats["gaps"].values()) == len(flow.split()) - stats["instructions"]
    assert_account_adds_up(stats)
    return flow


SOUND = {
    "compressed return": (WHOLE, WHOLE_FLOW),
    "plain return": (START + Pt.tnt("N") + Pt.tip(at(8)) + EXIT, "0 1 3 c d 8 a"),
    "long TNT": (START + Pt.tnt("TTTTTTTNT") + EXIT, "0 1 " * 8 + "3 c d 8 a"),
    "deferred TIP": (START + Pt.tnt("NTTNT") + Pt.tip(at(0)) + EXIT, "0 1 3 c d 8 " + WHOLE_FLOW),
    "interrupt": (START + INTERRUPT + Pt.enable(at(1)) + Pt.tnt("NT") + EXIT, "0 1 3 c d 8 a"),
    "PSB in a straight run": (
        START + Pt.tnt("N") + Pt.sync(at(0xD)) + Pt.tip(at(8)) + EXIT, "0 1 3 c d 8 a"),
    "32-bit code": (
        START + Pt.tnt("NT") + Pt.MODE_32 + Pt.tip(at(0x16)) + Pt.MODE_64 + EXIT,
        "0 1 3 c d 8 16 17 a"),
    "committed transaction": (
        START + Pt.TSX_BEGIN + Pt.fup(at(1)) + Pt.tnt("N") + Pt.TSX_COMMIT + Pt.fup(at(0xD))
        + Pt.tnt("T") + EXIT, "0 1 3 c d 8 a"),
    "aborted transaction": (
        START + Pt.TSX_BEGIN + Pt.fup(at(1)) + Pt.tnt("T") + Pt.TSX_ABORT + Pt.fup(at(1)) + EXIT,
        "0 1 0 a"),
    "PEBS items are no TNT": (
        START + b"\x02\x63\x81\x04\xfe\xfe\xfe\xfe\x02\x33" + WHOLE[len(START):], WHOLE_FLOW),
    "endless loop that is interrupted": (
        Pt.start(at(0xE)) + Pt.fup(at(0xF)) + Pt.DISABLE, "e"),
    "overflow": (START + Pt.tnt("T") + Pt.OVF + Pt.fup(at(8)) + EXIT, "0 1 overflow 8 a"),
    "overflow while off": (
        START + INTERRUPT + Pt.OVF + Pt.enable(at(8)) + EXIT, "0 overflow 8 a"),
}


@pytest.mark.parametrize("name", SOUND)
def test_both_engines_follow(tmp_path, name):
    trace, flow = SOUND[name]
    assert decode(tmp_path, trace) == flow
    if has_libipt():
        assert Handmade(tmp_path, CODE, [trace]).flow("--engine", "library") == flow


HARMED = {
    "nothing is walked past the last packet": (START + Pt.tnt("TN"), "0 1 0 1"),
    "bytes before the first PSB": (Pt.tnt("TT") + WHOLE, "no_sync " + WHOLE_FLOW),
    "padding before the first PSB": (Pt.PAD * 5 + WHOLE, WHOLE_FLOW),
    "bad packet": (START + Pt.tnt("T") + Pt.BAD + EXIT + RESUMED, "corrupt 8 a"),
    "packet that swallows a PSB's start": (
        START + Pt.tnt("T") + b"\x02\x03" + Pt.sync(at(8)) + EXIT, "corrupt 8 a"),
    "overflow inside a PSB+": (
        START + Pt.tnt("T") + Pt.PSB + Pt.OVF + Pt.fup(at(8)) + EXIT, "0 1 overflow 8 a"),
    "return whose call was lost": (
        START + Pt.tnt("T") + Pt.OVF + Pt.fup(at(0xC)) + Pt.tnt("T") + EXIT,
        "0 1 overflow c d overflow a"),
    "return that is not taken": (START + Pt.tnt("NN") + RESUMED, "wrong_code 8 a"),
    "TIP for a conditional branch": (START + Pt.tnt("T") + EXIT, "wrong_code a"),
    "interrupt at an address off the path": (
        START + Pt.tnt("T") + Pt.fup(at(8)) + Pt.DISABLE + Pt.enable(at(8)) + EXIT,
        "wrong_code 8 a"),
    "PSB beyond an endless loop": (Pt.start(at(0xE)) + RESUMED, "wrong_code 8 a"),
    "jump to no code": (Pt.start(at(8)) + Pt.tip(0x5000) + EXIT, "8 missing_code a"),
    "direct jump to no code": (Pt.start(at(0x19)) + EXIT, "19 missing_code a"),
    "interrupt beyond a direct jump to no code": (
        Pt.start(at(0x19)) + Pt.fup(0x5000) + Pt.DISABLE, "19 missing_code"),
    "transaction at an address off the path": (
        START + Pt.TSX_BEGIN + Pt.fup(at(8)) + EXIT, "wrong_code 8 a"),
    "transaction in no code, and then nothing": (
        Pt.start(at(0x19)) + Pt.TSX_BEGIN + Pt.fup(0x5000), "19 missing_code"),
    "FUP of a mode says where flow resumes": (
        Pt.start(at(8)) + Pt.tip(0x5000) + Pt.MODE_64 + Pt.fup(at(8)) + EXIT,
        "8 missing_code 8 a"),
    "PSB in another mode": (
        START + Pt.tnt("NT") + Pt.sync(at(8), Pt.MODE_32) + Pt.MODE_64 + EXIT,
        "corrupt 8 a"),
    "trace that ends inside a packet": (WHOLE[:-4], "0 1 0 1 3 c d cut_short"),
    "packet across fragments": ([WHOLE[:-4], WHOLE[-4:]], WHOLE_FLOW),
    "empty fragment": ([WHOLE[:-4], b"", WHOLE[-4:]], WHOLE_FLOW),
    "truncated": (
        [(WHOLE[:-4], TRUNCATED), Pt.tnt("TT") + RESUMED], "0 1 0 1 3 c d truncated 8 a"),
    "empty and truncated": (
        [WHOLE[:-4], (b"", TRUNCATED), WHOLE[-4:] + RESUMED], "0 1 0 1 3 c d truncated 8 a"),
    "partial": ([START + Pt.tnt("T"), (Pt.tnt("NT") + EXIT, PARTIAL)], "0 1 partial 0 1 3 c d 8 a"),
    "collision": (
        [START + Pt.tnt("T"), (Pt.tnt("T") + RESUMED, COLLISION), WHOLE],
        "0 1 collision 8 a collision " + WHOLE_FLOW),
}


@pytest.mark.parametrize("name", HARMED)
def test_harm(tmp_path, name):
    trace, flow = HARMED[name]
    assert decode(tmp_path, trace) == flow


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("packet", [Pt.tnt("T"), Pt.tip(BASE)], ids=["TNT", "TIP"])
def test_endless_loop_ends_in_a_gap(tmp_path, packet, engine):
    if engine == "library":
        need_libipt()
    capture = Handmade(tmp_path, CODE, [Pt.start(at(0xE)) + packet + INTERRUPT + RESUMED])
    assert re.fullmatch("(e f )*wrong_code (0 )?8 a", capture.flow("--engine", engine))


@pytest.mark.parametrize("writes, then, flow", [
    (1, b"", "101e"), (2, b"", "101e 1021"), (3, b"", "wrong_code"),
    (0, Pt.DISABLE, "101e"), (1, Pt.DISABLE, "101e 1021"),
])
def test_each_pip_proves_one_write_to_cr3(auxflow, tmp_path, writes, then, flow):
    (tmp_path / "code").write_bytes(CODE)
    (tmp_path / "trace").write_bytes(Pt.start(at(0x1E)) + (b"\x02\x43" + bytes(6)) * writes + then)
    text = auxflow("decode", "--raw", "pt", tmp_path / "trace", "--show", "instructions",
                   "--image", f"{tmp_path}/code@{BASE}", "--fields", "ip",
                   status=int(flow == "wrong_code")).stdout
    assert " ".join(re.findall(r"^(?:# gap )?(\w+)", text, re.M)) == flow


@pytest.mark.parametrize("model, flow", [(0x8F, "8 missing_code a"), (0xAF, "8 missing_code")])
def test_after_missing_code_an_atoms_tip_may_be_deferred(tmp_path, model, flow):
    trace = Pt.start(at(8)) + Pt.tip(0x5000) + Pt.tnt("T") + EXIT
    assert decode(tmp_path, trace, cpu_id=f"GenuineIntel,6,{model},0") == flow


def test_jmpabs_takes_a_tip(tmp_path):
    jump = b"\xd5\x00\xa1" + (BASE + 12).to_bytes(8, "little")
    capture = Handmade(tmp_path, jump + b"\xf4\x0f\x05", [START + Pt.tip(at(12)) + Pt.DISABLE])
    assert capture.branches() == ["begin - 0", "jmp 0 c", "syscall c -"]


def test_kinds_of_events(tmp_path):
    trace = START + INTERRUPT + Pt.enable(at(1)) + SOUND["aborted transaction"][0][len(START):]
    assert Handmade(tmp_path, CODE, [trace]).branches() == [
        "begin - 0", "int 1 -", "begin - 1", "jcc 1 0", "abort 1 a", "syscall a -",
    ]


def test_16_bit_code_is_handed_over_with_nothing_twice(tmp_path):
    trace = (
        START + INTERRUPT + Pt.enable(at(1)) + Pt.tnt("TNT") + Pt.MODE_16 + Pt.tip(at(0x11))
        + Pt.MODE_64 + Pt.tip(at(0)) + Pt.tnt("T") + Pt.sync(at(1)) + Pt.tnt("NT") + EXIT
    )
    middle = "11 14 0 1 0" if has_libipt() else "unsupported"
    assert decode(tmp_path, trace) == f"0 1 0 1 3 c d 8 {middle} 1 3 c d 8 a"
    account = Handmade(tmp_path, CODE, [trace]).stats()["trace_bytes"]
    assert account["fast"] and bool(account["library"]) == has_libipt()


def test_abort_on_a_cpu_with_the_erratum_is_handed_over(tmp_path):
    need_libipt()
    trace, flow = SOUND["aborted transaction"]
    assert decode(tmp_path, trace, cpu_id="GenuineIntel,6,61,4") == flow


def test_gap_has_the_offset_of_the_damage_and_its_bytes(tmp_path):
    before, damaged = START + Pt.tnt("T"), Pt.BAD + EXIT
    capture = Handmade(tmp_path, CODE, [before + damaged + RESUMED])
    (gap,) = capture.gaps()
    assert (gap.tid, gap.offset) == (11, capture.trace_offset + len(before))
    withdrawn = len(before) - len(START)
    assert nonzero(capture.stats()["undecoded_bytes"]["by_cause"]) == {
        "corrupt": withdrawn + len(damaged)}


def test_bytes_on_both_sides_of_a_loss_are_charged_to_it(tmp_path):
    capture = Handmade(tmp_path, CODE, [(WHOLE[:-4], TRUNCATED), Pt.tnt("TT") + RESUMED])
    assert nonzero(capture.stats()["undecoded_bytes"]["by_cause"]) == {"truncated": 4 + 1}


def test_jump_to_address_0_names_no_other_address(tmp_path):
    capture = Handmade(tmp_path, CODE, [Pt.start(at(8)) + Pt.tip(0) + EXIT])
    assert [(gap.cause, gap.address) for gap in capture.gaps()] == [("missing_code", None)]


def test_dump_goes_past_damage(tmp_path):
    capture = Handmade(tmp_path, CODE, [START + Pt.BAD + RESUMED])
    packets = re.findall(r"^ +0x(\w+) +pt +(\S+)", capture.run("dump").stdout, re.M)
    assert [name for _, name in packets][3:8] == ["TIP.PGE", "bad", "PSB", "MODE.Exec", "FUP"]
    assert int(packets[4][0], 16) == capture.trace_offset + len(START)
