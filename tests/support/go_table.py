"""Go's table of functions, as its linker writes it for 64-bit programs."""

import struct

MAGIC = {16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1}


def go_table(version, text, functions, end):
    """`functions` maps offsets from `text` to names, and the last one ends at `end`."""
    field, base = ("Q", text) if version == 16 else ("I", 0)
    records_at = struct.calcsize(field) * (2 * len(functions) + 1)
    names = entries = records = b""
    for start, name in sorted(functions.items()):
        entries += struct.pack(f"<2{field}", base + start, records_at + len(records))
        records += struct.pack(f"<{field}I", base + start, len(names))
        names += name.encode() + b"\0"
    words = [len(functions), 0, *([] if version == 16 else [text]), 72, 0, 0, 0, 72 + len(names)]
    header = struct.pack(f"<IHBB{len(words)}Q", MAGIC[version], 0, 1, 8, *words)
    entries += struct.pack(f"<{field}", base + end)
    return header.ljust(72, b"\0") + names + entries + records
