"""Small ELF files, written field by field."""

import struct

X86_64, AARCH64 = 62, 183
RELOCATABLE, EXECUTABLE, SHARED, CORE = 1, 2, 3, 4
PROGBITS, SYMTAB, STRTAB, RELA, NOTE = 1, 2, 3, 4, 7


def header(kind, machine, segments=0, sections_at=0, sections=0):
    return b"\x7fELF\2\1\1" + bytes(9) + struct.pack(
        "<HHIQQQIHHHHHH", kind, machine, 1, 0, 64 * bool(segments), sections_at, 0, 64, 56,
        segments, 64, sections, max(sections - 1, 0))


def build_id_note(build_id):
    return struct.pack("<III4s", 4, len(build_id), 3, b"GNU") + build_id


def loadable(parts, kind=SHARED, machine=X86_64, build_id=b""):
    """`parts` maps addresses to code. Each begins a page of the file, from the second page on."""
    table, body = b"", b""
    for address, code in parts.items():
        table += struct.pack("<IIQQQQQQ", 1, 5, 4096 + len(body), address, 0, len(code), len(code),
                             4096)
        body += code + bytes(-len(code) % 4096)
    note = build_id_note(build_id) if build_id else b""
    table += struct.pack("<IIQQQQQQ", 4, 4, 2048, 0, 0, len(note), len(note), 4)
    start = header(kind, machine, len(parts) + 1) + table
    return (start.ljust(2048, b"\0") + note).ljust(4096, b"\0") + body
