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


def section_table(sections, at):
    """The contents and then the table of `sections`, for offset `at` of a file.

    Each is (name, type, flags, address, content or its offset and size, link, info, alignment).
    Returns the bytes, the table's offset and its length.
    """
    sections = [*sections, (".shstrtab", STRTAB, 0, 0, None, 0, 0, 1)]
    names = b"".join(b"\0" + name.encode() for name, *_ in sections) + b"\0"
    table, body = bytes(64), b""
    for name, kind, flags, address, content, link, info, alignment in sections:
        content = names if content is None else content
        place = content if isinstance(content, tuple) else (at + len(body), len(content))
        if isinstance(content, bytes):
            body += content + bytes(-len(content) % 8)
        table += struct.pack("<IIQQQQIIQQ", names.index(b"\0" + name.encode() + b"\0") + 1, kind,
                             flags, address, *place, link, info, alignment,
                             24 * (kind in (SYMTAB, RELA)))
    return body + table, at + len(body), len(sections) + 1


def symbol_sections(symbols, first):
    """`symbols` holds (name, section, value, size). Their table is section `first`."""
    table, names = bytes(24), b"\0"
    for name, section, value, size in symbols:
        table += struct.pack("<IBxHQQ", len(names), 0x12 if size else 0x10, section, value, size)
        names += name.encode() + b"\0"
    return [(".symtab", SYMTAB, 0, 0, table, first + 1, 1, 8),
            (".strtab", STRTAB, 0, 0, names, 0, 0, 1)]


def loadable(parts, kind=SHARED, machine=X86_64, build_id=b"", symbols=(), sections=()):
    """`parts` maps addresses to code. Each begins a page of the file, from the second page on.

    `symbols` holds (name, address, size), and `sections` (name, address, size), in the first part.
    """
    table, body = b"", b""
    for address, code in parts.items():
        table += struct.pack("<IIQQQQQQ", 1, 5, 4096 + len(body), address, 0, len(code), len(code),
                             4096)
        body += code + bytes(-len(code) % 4096)
    note = build_id_note(build_id) if build_id else b""
    table += struct.pack("<IIQQQQQQ", 4, 4, 2048, 0, 0, len(note), len(note), 4)
    base, code = next(iter(parts.items()))
    listed = [(".text", PROGBITS, 6, base, (4096, len(code)), 0, 0, 4)]
    listed += symbol_sections([(name, 1, *place) for name, *place in symbols], 2)
    listed += [(name, PROGBITS, 2, address, (4096 + address - base, size), 0, 0, 4)
               for name, address, size in sections]
    tail, *place = section_table(listed, 4096 + len(body)) if symbols else (b"",)
    body += tail
    start = header(kind, machine, len(parts) + 1, *place) + table
    return (start.ljust(2048, b"\0") + note).ljust(4096, b"\0") + body


def relocatable(sections, symbols, relocations):
    """An arm64 object. `sections` holds (name, is code, content, alignment), numbered from 1.

    `symbols` holds (name, section, value, size), and `relocations` maps a section's number to
    (offset, type, symbol's name, addend).
    """
    listed = [(name, PROGBITS, 6 if is_code else 2, 0, content, 0, 0, alignment)
              for name, is_code, content, alignment in sections]
    table, names = len(listed) + 1, [name for name, *_ in symbols]
    listed += symbol_sections(symbols, table)
    for number, entries in relocations.items():
        content = b"".join(struct.pack("<QIIq", offset, kind, names.index(name) + 1, addend)
                           for offset, kind, name, addend in entries)
        listed.append((".rela" + sections[number - 1][0], RELA, 0, 0, content, table, number, 8))
    tail, *place = section_table(listed, 64)
    return header(RELOCATABLE, AARCH64, 0, *place) + tail
