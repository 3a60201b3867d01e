"""A32 and T32: single branches packet by packet, and whole programs with their C library."""

import re
import struct
from collections import Counter

import pytest

from support.flow import Generated, assert_same
from support.hosted import rows, tool
from support.packets import BASE, RAW, Arm, Handmade, words

NOP, A32_NOP = 0xBF00, 0xE320F000


def halves(*instructions):
    """A 32-bit instruction is written with its first half on top."""
    return b"".join(struct.pack("<HH", word >> 16, word & 0xFFFF) if word >> 16
                    else struct.pack("<H", word) for word in instructions)


def thumb(offset, context=b""):
    ip = (BASE + offset) % 2**32
    return (bytes([0x83 if context else 0x9B, ip >> 1 & 0x7F]) + (ip >> 8).to_bytes(3, "little")
            + context)


def a32(offset):
    return Arm.address(BASE + offset)


def exception(number, address):
    return bytes([0x06, number << 1 | 1]) + address


ON = Arm.SYNC + Arm.TRACE_ON
IN_THUMB, IN_A32 = ON + thumb(0, b"\x20"), ON + Arm.address(BASE, aarch64=False)
atoms = Arm.atoms


@pytest.fixture
def decode(auxflow, tmp_path):
    def branches(code, trace, *options, kind="trbe", at=0, fields="kind,ip,to"):
        (tmp_path / "code").write_bytes(code)
        (tmp_path / "trace").write_bytes(trace)
        text = auxflow("decode", "--raw", kind, tmp_path / "trace", "--image",
                       f"{tmp_path}/code@{BASE + at}", "--fields", fields, *options,
                       status=None).stdout
        text = re.sub(r"^# gap (\w+).*", r"\1", text, flags=re.M)
        return [re.sub(r"\b1([0-9a-f]{3})\b", lambda m: f"{int(m[1], 16):x}", line)
                for line in text.replace("\t", " ").splitlines() if not line.startswith("begin")]
    return branches


INDIRECT = {
    "ret": ([0xE12FFF1E, 0xE1A0F00E, 0xE8BD8010, 0xE49DF004, 0xE91BA800],  # bx lr, mov, pop, ldmdb
            [0x4770, 0x46F7, 0x4774, 0xBD10, 0xE8BD8010, 0xF85DFB04]),
    "jmp": ([0xE12FFF13, 0xE12FFF23, 0xE08FF103, 0xE59CF000, 0xE8908006],  # bx, bxj, add, ldr, ldm
            [0x4718, 0x449F, 0xE8DFF000, 0xE8DFF010, 0xF8DCF000, 0xE8908006, 0xF3C38F00]),
    "call": ([0xE12FFF33], [0x4798, 0x479C]),
    "sysret": ([0xE160006E, 0xE25EF004, 0xE1B0F00E, 0xE8FD8001, 0xF8BD0A00],  # eret, subs, rfe
               [0xF3DE8F00, 0xF3DE8F04, 0xE9BDC000]),
}


@pytest.mark.parametrize("kind", INDIRECT)
def test_indirect_branches(decode, kind):
    for start, pack, nop, branches in zip((IN_A32, IN_THUMB), (words, halves), (A32_NOP, NOP),
                                          INDIRECT[kind]):
        for branch in branches:
            flow = decode(pack(branch, nop), start + atoms("E") + a32(0x40))
            assert flow == [f"{kind} 0 40"], hex(branch)


def test_instructions_that_only_look_like_branches(decode):
    # udiv, mul, pld, msr, cmp, str pc, wfi, dmb; clrm, dls, bf, pld, wfi, cmp, dmb, str
    plain = words(0xE731F110, 0xE00F0190, 0xF5D1F000, 0xE129F000, 0xE150F001, 0xE58DF000,
                  0xE320F003, 0xF57FF05B)
    assert decode(plain + words(0xEAFFFFFE), IN_A32 + atoms("E")) == ["jmp 20 20"]
    plain = halves(0xE89F8001, 0xF040E001, 0xF140E003, 0xF890F000, 0xBF30, 0x4587, 0xF3BF8F5B,
                   0xF8CDE000)
    assert decode(plain + halves(0xE7FE), IN_THUMB + atoms("E")) == ["jmp 1c 1c"]


@pytest.mark.parametrize("start, code", [(IN_A32, words(0xE320F003, 0xEAFFFFFE)),
                                         (IN_THUMB, halves(0xBF30, NOP, 0xE7FE))])
def test_traced_waits_take_an_atom(decode, start, code):
    assert decode(code, start + atoms("EE"), "--etm", "idr2=0x80001088") == ["jmp 4 4"]


@pytest.mark.parametrize("engine", ["fast", "library"])
def test_calls_and_returns_with_a_condition(decode, engine):
    code = words(0x0B000000, 0xEAFFFFFD, 0x112FFF1E, 0xE12FFF1E)  # bleq 8; b 0; bxne lr; bx lr
    assert decode(code, IN_A32 + atoms("NEENEEEEE"), "--etm", f"configr={Arm.RETURN_STACK}",
                  "--engine", engine) == ["jmp 4 0", "call 0 8", "ret c 4", "jmp 4 0", "call 0 8",
                                          "ret 8 4", "jmp 4 0"]


IT_BLOCK = halves(0xBF02, 0xF04F0001, 0x2102, 0x4770, 0xE7FE)  # ittt eq; mov.w; mov; bx lr; b .


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("entry", [0, 2, 6, 8])
def test_an_it_block_is_seen_from_its_middle(decode, entry, engine):
    assert decode(IT_BLOCK, ON + thumb(entry, b"\x20") + atoms("NE"), "--engine", engine,
                  fields="kind,ip") == ["jmp a"]


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("before", [(NOP, NOP), (0xF7FFBF08,), (0xBF08, NOP)],
                         ids=["none", "half of a branch", "ended"])
def test_a_return_without_a_condition_must_be_taken(decode, before, engine):
    assert decode(halves(*before, 0x4770, 0xE7FE), ON + thumb(4, b"\x20") + atoms("NE"),
                  "--engine", engine) == ["wrong_code"]


def test_assembly_has_the_conditions_of_it_and_every_profile(decode):
    code = halves(0xBF0C, 0x2001, 0x2002, 0x2003, 0xF3EF8009, 0xE8D10FAF, 0xE7FE)
    assert decode(code, ON + thumb(2, b"\x20") + atoms("E"), "--show", "instructions",
                  fields="asm")[:-1] == ["moveq r0, #1", "movne r0, #2", "movs r0, #3",
                                         "mrs r0, psp", "lda r0, [r1]"]


@pytest.mark.parametrize("at", [0, 2])
@pytest.mark.parametrize("stack", [True, False])
def test_changes_of_instruction_set(decode, at, stack):
    """The target of Thumb's BLX depends on its address, and a dump need not start at a word."""
    code = (halves(NOP, 0xF000E802, 0xE7FE)  # 2: blx 8; 6: b .
            + words(0xFB000000, 0xE12FFF1E) + halves(NOP, 0x4770))  # 8: blx 12; bx lr; 12: bx lr
    trace = atoms("EEEEE") if stack else atoms("EEE") + a32(0xC) + atoms("E") + thumb(6) + b"\xf7"
    assert decode(code[at:], ON + thumb(2, b"\x20") + trace, "--etm",
                  f"configr={Arm.RETURN_STACK * stack}", at=at) == [
        "call 2 8", "call 8 12", "ret 12 c", "ret c 6", "jmp 6 6"]


@pytest.mark.parametrize("back", [thumb(2, b"\x20"), thumb(2) + b"\x81\x20", b"\x91\x81\x20"],
                         ids=["with context", "before context", "repeated"])
def test_thumb_under_a_64_bit_kernel(auxflow, tmp_path, back):
    kernel = 0xFFFF800000002000
    if back[0] == 0x9B:  # without a context first, the address must be whole
        back = b"\x9e" + back[1:5] + bytes(4) + back[5:]
    (tmp_path / "kernel").write_bytes(words(0xD69F03E0))  # eret
    trace = (IN_THUMB + exception(Arm.CALL, thumb(2)) + Arm.address(kernel, aarch64=True)
             + atoms("E") + back + atoms("E") + bytes([0x70] * 20))
    capture = Handmade(tmp_path, halves(0xDF00, 0xE7FE), [trace], 0, RAW)
    assert capture.branches("--image", f"{tmp_path}/kernel@{kernel}")[1:] == [
        f"syscall 0 {kernel - BASE:x}", f"sysret {kernel - BASE:x} 2", "jmp 2 2"]


LOOP = halves(0xF040C005, NOP, NOP, 0xF00FC005, 0xE7FE)  # wls c; nop; nop; le 4; b .


def test_loops_of_armv8_1_m(decode):
    assert decode(LOOP, IN_THUMB + atoms("NEENE"), kind="cortex-m") == [
        "jcc 8 4", "jcc 8 4", "jmp c c"]
    assert decode(LOOP, IN_THUMB + atoms("EE"), kind="cortex-m") == ["jcc 0 c", "jmp c c"]


HANDLERS = halves(NOP, 0xE7FE, 0x4770, 0x4770)  # nop; b .; two handlers
SYSTICK, PENDSV, RETURNS = 15, 14, atoms("E") + b"\x07"
EXC_RETURN = thumb(0xFFFFFFF8 - BASE)


@pytest.mark.parametrize("leaving, flow", [
    (RETURNS + thumb(2), ["ret 4 2"]),
    (RETURNS + EXC_RETURN + thumb(2), ["ret 4 2"]),
    (RETURNS + exception(PENDSV, thumb(0xFFFFFFFE - BASE)) + thumb(6) + RETURNS + thumb(2),
     ["ret 4 0", "int 0 6", "ret 6 2"]),
], ids=["plain", "through the return value", "tail-chained"])
def test_a_cortex_m_returns_from_exceptions(decode, leaving, flow):
    trace = IN_THUMB + exception(SYSTICK, thumb(2)) + thumb(4) + leaving + atoms("E") + b"\x70" * 20
    assert decode(HANDLERS, trace, kind="cortex-m") == ["int 2 4", *flow, "jmp 2 2"]


def test_opencsd_is_not_shown_a_tail_chain(decode):
    trace = (IN_THUMB + exception(SYSTICK, thumb(2)) + thumb(4) + RETURNS
             + exception(PENDSV, thumb(0xFFFFFFFE - BASE)) + thumb(6) + RETURNS + thumb(2))
    assert decode(HANDLERS, trace, "--engine", "library", kind="cortex-m") == [
        "int 2 4", "ret 4 0", "unsupported"]


@pytest.mark.parametrize("leaving", [b"\x07", b"\x05"], ids=["exception", "function"])
def test_a_cortex_m_commits_its_returns_like_atoms(decode, leaving):
    trace = (IN_THUMB + exception(SYSTICK, thumb(2)) + thumb(4) + atoms("E") + leaving + thumb(2)
             + atoms("EE") + b"\x2d\x04")  # all but the last atom
    assert decode(HANDLERS, trace, "--etm", "idr8=8", kind="cortex-m") == [
        "int 2 4", "ret 4 2", "jmp 2 2"]


def test_a_cortex_m_can_be_interrupted_inside_an_instruction(decode):
    """The address is then that of its second half, and the instruction runs again."""
    code = halves(NOP, 0xE891000D, 0xE7FE, 0x4770)  # nop; ldm; b .; a handler
    trace = IN_THUMB + exception(SYSTICK, thumb(4)) + thumb(8) + RETURNS + thumb(2) + atoms("E")
    assert decode(code, trace, kind="cortex-m") == ["int 2 8", "ret 8 2", "jmp 6 6"]
    assert decode(code, trace, "--show", "instructions", kind="cortex-m", fields="ip") == [
        "0", "8", "2", "6"]


def test_an_exception_inside_an_instruction_is_a_contradiction(decode):
    assert decode(halves(NOP, 0xF04F0000, 0xE7FE), IN_THUMB + exception(Arm.IRQ, thumb(4))) == [
        "wrong_code"]


def test_flow_before_a_contradiction_is_withdrawn(decode):
    code = halves(0xD1FE, 0x4770)  # bne 0; bx lr
    assert decode(code, IN_THUMB + atoms("EENN") + IN_THUMB + atoms("E")) == [
        "wrong_code", "jcc 0 0"]


OLD_SYNC = bytes(5) + b"\x80\x08"


def ptm_start(offset=0):
    return OLD_SYNC + (BASE + offset).to_bytes(4, "little") + b"\x20"


def old_address(offset):
    return bytes([offset >> 1 | 1])


def test_ranges_of_ptm_are_checked_against_the_code(decode):
    taken, not_taken = b"\x84", b"\x86"
    code = words(0xE160006E, 0xE12FFF1E, 0xEAFFFFFE)  # eret; bx lr; b .
    assert decode(code, ptm_start(4) + old_address(8) + taken, kind="ptm") == ["ret 4 8", "jmp 8 0"]
    assert decode(code, ptm_start(4) + not_taken + taken + old_address(8) + taken,
                  kind="ptm") == ["wrong_code", "jmp 8 0"]
    # An OpenCSD that knows ERET has no gap, and none may walk through it.
    assert decode(code, ptm_start() + old_address(8) + taken, kind="ptm")[0] in (
        "unsupported", "sysret 0 8")


def test_etm3_cannot_jump_where_the_code_has_no_branch(decode):
    one = b"\x84"
    trace = OLD_SYNC + b"\x20" + BASE.to_bytes(4, "little") + one + old_address(8) + one
    assert decode(words(A32_NOP) * 4, trace, "--show", "instructions", kind="etm3",
                  fields="ip") == ["0", "wrong_code", "8"]


def test_verify_says_when_it_has_no_second_opinion(tmp_path):
    for protocol, verdict in (("etm4", "agree on {:,} instructions.\n"),
                              ("ptm", "{:,} instructions were not checked: there is no second")):
        capture = Generated(tmp_path, "etr", f"--protocol {protocol}", ("../arm/modes",))
        text = capture.run("verify").stdout
        assert verdict.format(capture.kept) in text and text.count("\n") == 1


@pytest.mark.parametrize("sigreturn", [halves(0x2777, 0xDF00), halves(0xF04F07AD, 0xDF00),
                                       words(0xE3A07077, 0xEF000000)])
def test_a_thread_may_resume_anywhere_after_sigreturn(tmp_path, sigreturn):
    source = tmp_path / "code.s"
    source.write_text(f".byte {', '.join(map(str, sigreturn))}\n.balign 16\n.type f, %function\n"
                      "f: nop\nb .\n.size f, 8\n")
    tool("arm-linux-gnueabihf-gcc", "-marm", "-nostdlib", "-static", "-Wl,-N,--build-id=none",
         f"-Wl,-Ttext={BASE + 0x100:x},-e0", "-o", tmp_path / "elf", source)
    elf = (tmp_path / "elf").read_bytes()
    at = elf.index(sigreturn)

    def gaps(skipped):
        start = (Arm.address(BASE + at, aarch64=False) if len(sigreturn) == 8
                 else thumb(at, b"\x20"))
        end = thumb(at + len(sigreturn) - skipped)
        trace = (ON + start + exception(Arm.CALL, end) + Arm.TRACE_ON + a32(at + 20) + atoms("E"))
        return [gap.cause for gap in Handmade(tmp_path, elf, [trace], 0, RAW).gaps()]

    assert gaps(0) == []
    assert gaps(4 if len(sigreturn) == 8 else 2) == ["untraced"]


# ---- Whole programs ----

SETS = ["-mthumb", "-marm"]


@pytest.mark.parametrize("flag", SETS)
@pytest.mark.parametrize("options", [(), ("--return-stack", "--interrupts", 37)])
def test_a_program_and_its_libraries_are_exact(auxflow, synth, traced, tmp_path, flag, options):
    program = traced("counts.c", "arm", "-O2", "-g", flag)
    capture = (tmp_path / "a.data", "--symfs", program.symfs)
    synth("encode", "--trace", "etr", *options, "--truth", tmp_path, "-o", capture[0],
          program.folder / "run")
    truth = next(tmp_path.glob("[0-9]*.tsv")).read_text().split()[::4]
    assert_same(auxflow("decode", *capture, "--show", "instructions", "--fields", "ip").stdout,
                "\n".join(truth) + "\n")
    stats = auxflow.json("stats", *capture)
    assert (stats["instructions"], stats["trace_bytes"]["library"]) == (len(truth), 0)
    assert f"agree on {len(truth):,}" in auxflow("verify", *capture).stdout


@pytest.mark.parametrize("engine", ["fast", "library"])
def test_script_shows_an_interrupted_instruction_in_its_own_set(auxflow, traced, engine):
    program = traced("counts.c", "arm", "-O2", "-g", "-marm")  # its C library is T32
    capture = program.capture("--interrupts", 37)
    ran = {ip: (code, asm.partition(" <")[0]) for ip, code, asm in rows(auxflow(
        "decode", *capture, "--show", "instructions", "--fields", "ip,bytes,asm").stdout)}
    text = auxflow("script", "-i", *capture, "--engine", engine, "--itrace=b", "-F",
                   "flags,ip,insn,disasm").stdout
    shown = re.findall(r"(?:async|hw int) +(\w+) insn: (.*)\t\t(.*)", text)
    assert {len(code.split()) for _, code, _ in shown} == {2, 4}
    if engine == "fast":  # OpenCSD does not always tell the set of an exception's address
        assert [(code.replace(" ", ""), asm) for _, code, asm in shown] == [
            ran[ip] for ip, _, _ in shown]


@pytest.mark.parametrize("flags", [("-mthumb",), ("-marm", "-DBY_LONGJMP")])
def test_stacks_are_those_that_the_program_printed(auxflow, traced, flags):
    program = traced("switches.cpp", "arm", "-O2", "-rdynamic",
                     "-fno-reorder-blocks-and-partition", *flags)
    ours = {"main", "descend", "probe", "shared_step", "own_step", "first_task", "second_task",
            "third_task"}
    printed = Counter(tuple(name for name in line.split() if name in ours)
                      for line in program.printed.splitlines())
    decoded = Counter()
    for line in auxflow("export", "folded", "--no-inline", *program.capture()).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        if stack.endswith(";count"):
            decoded[tuple(name for name in stack.split(";") if name in ours)] += int(weight)
    assert decoded == printed and len(printed) == 12


@pytest.mark.parametrize("flags", [("-mthumb",), ("-marm", "-Wl,--long-plt"),
                                   ("-mthumb", "-fuse-ld=lld")])
def test_stubs_are_named_after_where_they_lead(auxflow, traced, flags):
    program = traced("counts.c", "arm", "-O2", *flags, clang="-fuse-ld=lld" in flags)
    flow = rows(auxflow("decode", *program.capture(), "--fields", "kind,asm,to_sym").stdout)
    calls = [(asm, to) for _, asm, to in flow if "@plt" in to and re.match(r"\w+(\.w)? #", asm)]
    assert "__libc_start_main@plt" in {to for _, to in calls}
    assert [(asm, to) for asm, to in calls if not asm.endswith(f"<{to}>")] == []


def test_a_stub_begins_with_its_prefix_for_thumb(auxflow, traced):
    program = traced("stacks.cpp", "arm", "-O2", "-g", "-rdynamic")
    flow = rows(auxflow("decode", *program.capture(), "--fields", "asm,sym").stdout)
    prefixes = {sym for asm, sym in flow if asm.startswith("bx pc") and "plt" in sym}
    assert prefixes and all(sym.endswith("@plt") for sym in prefixes)


def test_annotate_leaves_out_constants(auxflow, traced):
    program = traced("counts.c", "arm", "-O0", "-g", "-mthumb")
    listing = tool("arm-linux-gnueabihf-objdump", "--disassemble=rare", program.binary)
    theirs = re.findall(r"^ *(\w+):\t.*?\t(\S+)", listing, re.M)
    capture, *symfs = program.capture()
    ours = auxflow.json("annotate", capture, "rare", *symfs)["instructions"]
    assert ".word" in dict(theirs).values()
    assert len(ours) == sum(name[0] != "." for _, name in theirs)


@pytest.mark.parametrize("flag", SETS)
def test_coverage_has_no_branches_from_constants(auxflow, traced, flag):
    program = traced("counts.c", "arm", "-O0", "-g", flag)
    info = auxflow("export", "lcov", *program.capture()).stdout
    assert sorted(map(int, re.findall(r"^BRDA:.*,(\d+)$", info, re.M))) == [
        0, 1, 1, 1, 999, 1000, 1000, 7000]
