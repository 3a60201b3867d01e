"""Runs tests/drivers/feed.c, and takes the bare trace for it out of generated captures."""

import struct
from collections import defaultdict
from dataclasses import dataclass, field

from support.flow import SYMFS, Generated
from support.programs import Program

AUX, AUXTRACE = 11, 71


@dataclass
class Buffer:
    """What came of one buffer. A record is its line's words."""

    records: list = field(default_factory=list)
    edges: dict = field(default_factory=dict)  # (from, to) -> (kind, count)
    instructions: int = 0
    gaps: dict = field(default_factory=dict)
    memory: list = field(default_factory=list)

    def runs(self):
        """The offset of each run's start from 0x1000, and each gap's cause."""
        return [words[2] if words[0] == "gap" else int(words[3], 16) - 0x1000
                for words in self.records if words[0] == "gap" or words[4] != "0"]


def command(name, *arguments):
    return " ".join([name, *(f"{a:x}" if isinstance(a, int) else str(a) for a in arguments)])


def feed(kind, commands, mode="records", seed=0):
    text = Program("tests/driver-feed")(kind, mode, seed, input="\n".join(commands)).stdout
    buffers = [Buffer()]
    for words in map(str.split, text.splitlines()):
        last = buffers[-1]
        if words[0] == "edge":
            start, target, count = (int(word, 16) for word in words[2:])
            assert (start, target) not in last.edges
            last.edges[start, target] = (words[1], count)
        elif words[0] == "end":
            last.instructions = int(words[1], 16)
            last.gaps = {cause: int(n, 16) for cause, n in zip(words[3::2], words[4::2])}
            assert sum(last.gaps.values()) == int(words[2], 16)
            buffers.append(Buffer())
        elif words[0] == "memory":
            last.memory.append([int(word, 16) for word in words[1:]])
        else:
            last.records.append(words)
    return buffers[:-1]


def trace_and_records(data, per_cpu):
    """The rings' bytes one after another, and each AUX record's offset in them, size and flags."""
    rings, records = defaultdict(bytearray), []
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == AUX:
            time, ring = struct.unpack_from("<QI", data, at + 40) if per_cpu else (at, 0)
            records.append((time, ring, *struct.unpack_from("<QQQ", data, at + 8)))
        elif kind == AUXTRACE:
            length, offset, _, ring = struct.unpack_from("<QQQI", data, at + 8)
            rings[ring] = rings[ring][:offset].ljust(offset, b"\0") + data[at + size:][:length]
            size += length
        at += size
    return b"".join(rings[ring] for ring in sorted(rings)), [
        (sum(len(rings[lower]) for lower in range(ring)) + offset, size, flags)
        for _, ring, offset, size, flags in sorted(records)]


class Recorded(Generated):
    """A generated capture of one program in one ring or sink, as the commands that feed it."""

    def __init__(self, folder, trace, options="", program="sorter"):
        super().__init__(folder, trace, options, (program,))
        self.kind, self.program = trace, SYMFS / self.architecture / program
        self.bare = folder / "bare"
        trace, self.aux = trace_and_records(self.path.read_bytes(), "--cpus" in options)
        self.bare.write_bytes(trace)
        self.size = len(trace)
        self.image = [command("image", self.program, 0)]
        self.registers = [command("configr", 0x1841 if "--return-stack" in options else 0x841)]

    def code(self, piece=1 << 20):
        """Both architectures' programs have their code within the first two pages."""
        return [command("code", self.program, 0, 0x2000, 0x400000, piece)]

    def by_records(self):
        return [line for offset, size, flags in self.aux
                for line in (command("aux", flags), command("bytes", self.bare, offset, size, 1))]

    def all_bytes(self, times=1):
        return [command("bytes", self.bare, 0, self.size, times)]

    def feed(self, commands, **options):
        return feed(self.kind, self.registers + commands, **options)

    def pieces_of(self, buffer, tid):
        """Each instruction between two gaps. A run is so many neighbours among those that ran."""
        lines = sorted(set(self.flows[tid].splitlines(keepends=True)))
        index = {line[:-1]: i for i, line in enumerate(lines)}
        pieces = [[]]
        for words in buffer.records:
            if words[0] == "gap":
                pieces.append([])
            elif words[4] != "0" and words[6] in ("ffffffff", f"{tid:x}"):
                pieces[-1] += lines[index[words[3]]:][:int(words[4], 16)]
        return ["".join(piece) for piece in pieces]
