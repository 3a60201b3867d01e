"""A tiny arm64 vmlinux and module, with the tables by which a kernel patches itself."""

import struct

from support import elf
from support.packets import words

LINKED = 0xFFFF800008000000
NOP, RET, CBZ_8 = 0xD503201F, 0xD65F03C0, 0xB4000040
CALL26, PREL32, PREL64 = 283, 261, 260
FEATURE = 7


def jump(distance, link=False):
    return 0x14000000 | link << 31 | distance >> 2 & 0x3FFFFFF


# By offset. Each site has a note.
CODE = {
    0x00: [NOP, RET, NOP, RET],           # a label of the first key, to 0x08
    0x10: [jump(8), RET, NOP, RET],       # an alternative that a function turns into a nop
    0x20: [NOP, RET, NOP, RET],           # an alternative, replaced by the code at 0x30
    0x30: [jump(-8)],
    0x40: [NOP, CBZ_8, NOP, RET],         # a label of the first key, to 0x4c
    0x50: [NOP, CBZ_8, NOP, RET],         # a label of the second key, to 0x5c
    0x60: [RET],                          # exported
    0x70: [NOP, CBZ_8, NOP, RET],         # an alternative of FEATURE, replaced by the code at 0x80
    0x80: [jump(-4)],
}
LABELS, ALTERNATIVES = 0x100, 0x200


def vmlinux():
    text = bytearray(0x300)
    for offset, code in CODE.items():
        text[offset:offset + 4 * len(code)] = words(*code)
    labels = [(0, 8, 0x280), (0x40, 0x4C, 0x281), (0x50, 0x5C, 0x290)]
    for i, (site, target, key) in enumerate(labels):
        at = LABELS + 16 * i
        struct.pack_into("<iiq", text, at, site - at, target - at - 4, key - at - 8)
    for i, (site, other, feature, size) in enumerate(
            [(0x10, 0x60, 0x8001, 0), (0x20, 0x30, FEATURE, 4), (0x70, 0x80, FEATURE, 4)]):
        at = ALTERNATIVES + 12 * i
        struct.pack_into("<iiHBB", text, at, site - at, other - at - 4, feature, 4, size)
    symbols = [("_stext", 0, 0), ("exported", 0x60, 4), ("key", 0x280, 0),
               ("__start___jump_table", LABELS, 0), ("__stop___jump_table", LABELS + 48, 0)]
    return elf.loadable({LINKED: bytes(text)}, machine=elf.AARCH64, build_id=b"\1" * 20,
                        symbols=[(name, LINKED + at, size) for name, at, size in symbols],
                        sections=[(".altinstructions", LINKED + ALTERNATIVES, 36)])


def module(veneers_first=False):
    """It calls `exported` at 0 and `unknown` at 8, and has a label of the first key at 0x10."""
    call = jump(0, link=True)
    text = (".text", True, words(call, RET, call, RET, NOP, CBZ_8, NOP, RET), 4)
    sections = [text, (".plt", True, b"\0", 1)][::-1 if veneers_first else 1]
    number = sections.index(text) + 1
    return elf.relocatable(
        sections + [("__jump_table", False, bytes(16), 8)],
        [("work", number, 0, 32), ("exported", 0, 0, 0), ("unknown", 0, 0, 0), ("key", 0, 0, 0)],
        {number: [(8, CALL26, "unknown", 0), (0, CALL26, "exported", 0)],
         3: [(0, PREL32, "work", 0x10), (4, PREL32, "work", 0x1C), (8, PREL64, "key", 0)]})
