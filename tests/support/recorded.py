"""A recording of packets that are written out one by one, with any maps and records around them."""

import struct

from support import perf_data
from support.packets import RAW
from support.perf_data import IDENTIFIER, IP, KERNEL, SAMPLE_ID_ALL, TID, USER
from support.programs import Program

ETE_REGISTERS = [1, 0x10, 0x2841CEA1, 0x4100FFF0, 0x1088, 0, 0x88, 0x47705A13]
NO_INODE = (0, 0, 0, 0)


class Recorded(perf_data.Recording):
    """One thread's, with the kernel. Its folder is laid out as by `perf record --kcore`."""

    def __init__(self, folder, arm=False):
        super().__init__(perf_data.Event(config=0 if arm else 0x2001, flags=SAMPLE_ID_ALL,
                                         sample_type=IP | TID | IDENTIFIER))
        self.folder, self.flags = folder, RAW * arm
        self.end = {}  # the origin of the AUX record
        self.path = folder / "perf.data"
        self.info = (self.coresight_info([(perf_data.ETE, 0, ETE_REGISTERS)]) if arm
                     else self.pt_info(per_cpu=0, switches=0))

    def map(self, name, start, size=4096, offset=0, inode=NO_INODE, pid=10, **origin):
        body = self.pack("iiQQQIIQQII", pid, pid + 1, start, size, offset, *inode, 5, 2)
        return self.kernel(perf_data.MMAP2, body + perf_data.padded(name), USER, pid=pid, **origin)

    def kernel_map(self, name, start, size, offset=0):
        body = self.pack("iiQQQ", -1, 0, start, size, offset) + perf_data.padded(name)
        return self.kernel(perf_data.MMAP, body, KERNEL)

    def ksymbol(self, name, start, size):
        body = self.pack("QIHH", start, size, 1, 0) + perf_data.padded(name)
        return self.kernel(perf_data.KSYMBOL, body)

    def poke(self, address, old, new):
        body = self.pack("QHH", address, len(old), len(new)) + old + new
        return self.kernel(perf_data.TEXT_POKE, body + bytes(-len(body) % 8))

    def list_build_ids(self, *entries):
        self.features[perf_data.FEATURE_BUILD_ID] = b"".join(self.build_id(*e) for e in entries)

    def list_bpf_program(self, functions):
        """`functions` holds (address, tag, code). The whole program's tag is "thewhole"."""
        addresses, tags, codes = zip(*functions)
        arrays = [b"".join(codes), self.words(*addresses),
                  self.pack(f"{len(codes)}I", *map(len, codes)), b"".join(tags)]
        info, data = bytearray(232), b""
        for field, array in zip((24, 112, 120, 184), arrays):
            struct.pack_into("<Q", info, field, len(data))
            data += array
        info[8:16] = b"thewhole"
        for field, value in (16, len(arrays[0])), (104, len(codes)), (180, len(codes)):
            struct.pack_into("<I", info, field, value)
        self.features[25] = self.pack("IIIQ", 1, len(info), len(data), 0x119) + info + data

    def save(self, records, trace, kcore=None, kallsyms=""):
        data = self.file(self.info, self.comm("test"), *records,
                         self.aux(0, len(trace), self.flags, **self.end),
                         self.auxtrace(trace + bytes(-len(trace) % 8), cpu=-1, tid=11))
        if kcore is None:
            self.path.write_bytes(data)
            return
        (self.path / "kcore_dir").mkdir(parents=True, exist_ok=True)
        (self.path / "data").write_bytes(data)
        (self.path / "kcore_dir/kcore").write_bytes(kcore)
        (self.path / "kcore_dir/kallsyms").write_text(kallsyms)

    def run(self, command, *options):
        return Program("auxflow")(command, self.path, *options, status=None)

    def flow(self, fields="ip", *options):
        """These fields of each instruction, joined by colons, and each gap's cause."""
        text = self.run("decode", "--show", "instructions", "--fields", fields, *options).stdout
        return [line.split()[2] if line.startswith("# gap") else line.replace("\t", ":")
                for line in text.splitlines() if line.startswith("# gap") or line[0] != "#"]


def addresses(start, *offsets):
    return [f"{start + offset:x}" for offset in offsets]
