"""Kernel code that is not where the kernel's map says: generated, copied, or mapped twice."""

import pytest

from support import elf
from support.packets import Arm, Pt, words
from support.recorded import Recorded, addresses

TEXT, MODULES = 0xFFFFFFFF81000000, 0xFFFFFFFFC0000000
NOP, JUMP_RAX = b"\x90", b"\xff\xe0"
KALLSYMS = f"{TEXT:x} T _text\n"


def visit(*targets):
    """Each is left by an indirect jump."""
    low = [target % 2**48 for target in targets]
    return Pt.start(low[0]) + b"".join(map(Pt.tip, low[1:])) + Pt.DISABLE


def x86_kcore(modules=b""):
    return elf.loadable({TEXT: JUMP_RAX, MODULES: modules or bytes(4096)}, elf.CORE)


@pytest.mark.parametrize("size", [4096, 2**64 - 1 - TEXT])
def test_code_between_the_modules(tmp_path, size):
    capture = Recorded(tmp_path)
    pages = [NOP + JUMP_RAX, NOP + b"\xe9" + (-4102 % 2**32).to_bytes(4, "little"), JUMP_RAX]
    capture.save(
        [capture.kernel_map("[kernel.kallsyms]_text", TEXT, size, TEXT),
         capture.kernel_map("[one]", MODULES, 4096)],
        visit(TEXT, MODULES + 4096, MODULES + 8192),
        x86_kcore(b"".join(page.ljust(4096, b"\xcc") for page in pages)),
        KALLSYMS + f"{MODULES:x} t last\t[one]\n"
        f"{MODULES + 8192:x} t ftrace_trampoline\t[__builtin__ftrace]\n")
    assert capture.flow() == [f"{TEXT:x}"] + addresses(MODULES, 4096, 4097, 0, 1, 8192)
    names = capture.flow("sym")
    assert not any("last" in name for name in names[1:3])
    assert names[3:] == ["last", "last+0x1", "ftrace_trampoline"]


@pytest.mark.parametrize("fill", [b"\0", b"\xcc"])
def test_memory_that_was_free_when_kcore_was_copied_is_no_code(tmp_path, fill):
    capture = Recorded(tmp_path)
    capture.save([capture.kernel_map("[kernel.kallsyms]_text", TEXT, 4096, TEXT)],
                 visit(TEXT, MODULES + 64, MODULES, TEXT),
                 x86_kcore(fill * 64 + JUMP_RAX + bytes(8)), KALLSYMS)
    assert capture.flow() == [f"{TEXT:x}", f"{MODULES + 64:x}", "missing_code", f"{TEXT:x}"]


def test_kprobe_slots_are_filled_in_any_order(tmp_path):
    capture = Recorded(tmp_path)
    capture.save([capture.ksymbol("kprobe_insn_page", MODULES, 4096),
                  capture.poke(MODULES + 30, b"", NOP + JUMP_RAX),
                  capture.poke(MODULES, b"", JUMP_RAX)],
                 visit(MODULES + 30, MODULES, MODULES + 15))
    assert capture.flow() == addresses(MODULES, 30, 31, 0) + ["missing_code"]


@pytest.mark.parametrize("main_tag", [b"12345678", b"thewhole"])
def test_bpf_programs_that_perf_saved(tmp_path, main_tag):
    capture = Recorded(tmp_path)
    main, helper = (MODULES, b"12345678", NOP + JUMP_RAX), (MODULES + 64, b"abcdefgh", JUMP_RAX)
    capture.list_bpf_program([main, helper, (MODULES + 128, b"an older", JUMP_RAX)])
    announced = [(MODULES, main_tag, main[2]), helper, (MODULES + 128, b"the next", JUMP_RAX)]
    capture.save([capture.ksymbol(f"bpf_prog_{tag.hex()}_f", address, len(code))
                  for address, tag, code in announced],
                 visit(MODULES, MODULES + 64, MODULES + 128))
    assert capture.flow() == addresses(MODULES, 0, 1, 64) + ["missing_code"]
    assert capture.flow("sym")[2] == f"bpf_prog_{helper[1].hex()}_f"
    assert "was made during the recording" in capture.run("decode").stderr


ARM_TEXT, ALIAS = 0xFFFF800008000000, 0xFFFFFBFFFDBF6000
ERET, BR_X30, SAVE_X30 = 0xD69F03E0, 0xD61F03C0, 0xD51BD07E


def constant_in_x30(value):
    return [0x92C0001E | (~value >> 32 & 0xFFFF) << 5, 0xF2A0001E | (value >> 16 & 0xFFFF) << 5,
            0xF280001E | (value & 0xFFFF) << 5]


def page_in_x29(pages):
    return 0x9000001D | (pages & 3) << 29 | pages >> 2 << 5


@pytest.mark.parametrize("tables, exit_path", [
    # As Linux 5.4, 6.1 and 6.6 find the code that leaves the kernel.
    (1, constant_in_x30(ALIAS) + [0x912003DE]),
    (4, constant_in_x30(ALIAS) + [page_in_x29(4), 0x8B1D03DE, page_in_x29(2), 0xCB1D03DE]),
    (4, constant_in_x30(ALIAS + 0x2000)),
])
def test_arm64_entry_trampoline(tmp_path, tables, exit_path):
    capture = Recorded(tmp_path, arm=True)
    table = (bytes(0x400) + words(SAVE_X30, BR_X30)).ljust(0x800, b"\0")
    text = words(*exit_path, BR_X30).ljust(0x2000, b"\1") + table * tables + words(ERET)
    leave = ALIAS + 0x800 * tables
    trace = Arm.start(ALIAS + 0x400) + b"".join(
        Arm.atoms("E") + Arm.address(target) for target in (ARM_TEXT, leave)) + Arm.atoms("E")
    capture.save([capture.kernel_map("[kernel.kallsyms]_stext", ARM_TEXT, 0x5000, ARM_TEXT)], trace,
                 elf.loadable({ARM_TEXT: text.ljust(0x5000, b"\0")}, elf.CORE, elf.AARCH64),
                 f"{ARM_TEXT:x} T _stext\n{ARM_TEXT:x} t ret_to_user\n")
    in_kernel = addresses(ARM_TEXT, *range(0, 4 * len(exit_path) + 4, 4))
    assert capture.flow() == addresses(ALIAS, 0x400, 0x404) + in_kernel + [f"{leave:x}"]
    names = capture.flow("sym")
    assert (names[0], names[-1]) == ("tramp_vectors+0x400", "tramp_exit")
