"""Builds perf.data files field by field, so that a test knows all that is in one."""

import ctypes
import struct
from dataclasses import dataclass

MMAP, LOST, COMM, EXIT, FORK, SAMPLE, MMAP2, AUX, ITRACE_START = 1, 2, 3, 4, 7, 9, 10, 11, 12
SWITCH, SWITCH_CPU_WIDE, KSYMBOL, TEXT_POKE, HW_ID = 14, 15, 17, 20, 21
ATTR, BUILD_ID, FINISHED_ROUND, ID_INDEX, AUXTRACE_INFO, AUXTRACE = 64, 67, 68, 69, 70, 71
TIME_CONV, FEATURE, COMPRESSED, COMPRESSED2, BPF_METADATA = 79, 80, 81, 83, 84
KERNEL_SYMBOL, SPLIT, SPLIT_END, EVENT_ID = 32769, 32772, 32773, 32774

IP, TID, TIME, ADDR, READ, CALLCHAIN, ID, CPU, PERIOD, STREAM_ID, RAW = (1 << n for n in range(11))
BRANCH_STACK, REGS_USER, STACK_USER, WEIGHT, DATA_SRC, IDENTIFIER = (1 << n for n in range(11, 17))
SAMPLE_AUX, CGROUP = 1 << 20, 1 << 21

FEATURE_BUILD_ID, NRCPUS, CPUID, PMU_MAPPINGS, META_INFO, INIT_MAP = 2, 7, 9, 16, 129, 134

EXCLUDE_KERNEL, TRACKS_MAPS, SAMPLE_ID_ALL, USE_CLOCKID = 1 << 5, 1 << 8, 1 << 18, 1 << 25
KERNEL, USER, BIT_13, BIT_14 = 1, 2, 1 << 13, 1 << 14

TRACE_PMU = 8
PT_DEFAULT_CONFIG = 0x300E601
ETM3, ETM4, ETE = (0x0101010101010101 * byte for byte in (0x30, 0x40, 0x50))


@dataclass
class Event:
    type: int = TRACE_PMU
    config: int = PT_DEFAULT_CONFIG
    period: int = 1
    sample_type: int = IP | TID | TIME | CPU | IDENTIFIER
    flags: int = EXCLUDE_KERNEL | SAMPLE_ID_ALL
    precise: int = 0
    ids: tuple = (1,)
    read_format: int = 0
    branch_sample_type: int = 0
    user_registers: int = 0


def padded(text):
    data = text if isinstance(text, bytes) else text.encode()
    return data + bytes(8 - len(data) % 8)


def zstd_pieces(pieces):
    """One zstd stream, flushed after each piece and never ended, as perf writes it."""

    class Buffer(ctypes.Structure):
        _fields_ = [("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("at", ctypes.c_size_t)]

    flush = 1
    zstd = ctypes.CDLL("libzstd.so.1")
    zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
    stream = ctypes.c_void_p(zstd.ZSTD_createCCtx())
    results = []
    for piece in pieces:
        room = ctypes.create_string_buffer(len(piece) * 2 + 1024)
        source = Buffer(piece, len(piece), 0)
        target = Buffer(ctypes.cast(room, ctypes.c_char_p), len(room), 0)
        assert not zstd.ZSTD_compressStream2(
            stream, ctypes.byref(target), ctypes.byref(source), flush
        )
        results.append(ctypes.string_at(room, target.at))
    zstd.ZSTD_freeCCtx(stream)
    return results


class Recording:
    """Methods that are named after a record return its bytes; file() and pipe() wrap those.

    The keywords pid, tid, time, cpu, id and event choose what a trailer or a sample says.
    """

    def __init__(self, *events, order="<", attr_size=128):
        self.events = events or (Event(),)
        self.order = order
        self.attr_size = attr_size
        self.features = {}

    def pack(self, layout, *values):
        return struct.pack(self.order + layout, *values)

    def words(self, *values):
        return self.pack(f"{len(values)}Q", *(value % 2**64 for value in values))

    def text(self, text):
        return self.pack("I", len(padded(text))) + padded(text)

    def record(self, kind, body=b"", misc=0):
        size = 8 + len(body)
        return self.pack("IHH", kind, misc | size >> 16, size & 0xFFFF) + body

    def fields(self, order, event=0, pid=10, tid=11, time=1000, cpu=0, id=None, ip=0, address=0):
        event = self.events[event]
        id = event.ids[0] if id is None else id
        values = {
            IDENTIFIER: self.words(id),
            IP: self.words(ip),
            TID: self.pack("ii", pid, tid),
            TIME: self.words(time),
            ADDR: self.words(address),
            ID: self.words(id),
            STREAM_ID: self.words(self.events[0].ids[0]),  # a trap: it names another event
            CPU: self.pack("iI", cpu, 0),
            PERIOD: self.words(event.period),
        }
        return b"".join(values[field] for field in order if event.sample_type & field)

    def kernel(self, kind, body=b"", misc=0, **origin):
        if self.events[origin.get("event", 0)].flags & SAMPLE_ID_ALL:
            body += self.fields((TID, TIME, ID, STREAM_ID, CPU, IDENTIFIER), **origin)
        return self.record(kind, body, misc)

    def sample(self, rest=b"", misc=USER, **origin):
        order = (IDENTIFIER, IP, TID, TIME, ADDR, ID, STREAM_ID, CPU, PERIOD)
        return self.record(SAMPLE, self.fields(order, **origin) + rest, misc)

    def raw(self, data):
        return self.pack("I", len(data)) + data

    def comm(self, name, misc=0, pid=10, tid=11, **origin):
        body = self.pack("ii", pid, tid) + padded(name)
        return self.kernel(COMM, body, misc, pid=pid, tid=tid, **origin)

    def mmap(self, name, misc=USER, pid=10):
        return self.kernel(MMAP, self.pack("iiQQQ", pid, pid, 4096, 4096, 0) + padded(name), misc)

    def mmap2(self, name, misc=USER, protection=5, build_id=b""):
        body = self.pack("iiQQQB3x20sII", 10, 11, 4096, 4096, 0, len(build_id), build_id,
                         protection, 2)
        return self.kernel(MMAP2, body + padded(name), misc | BIT_14 * bool(build_id))

    def build_id(self, name, build_id, sized=True):
        body = self.pack("i20sB3x", -1, build_id, len(build_id) * sized) + padded(name)
        return self.record(BUILD_ID, body, USER | sized << 15)

    def aux(self, offset=0, size=8, flags=0, **origin):
        return self.kernel(AUX, self.words(offset, size, flags), **origin)

    def auxtrace(self, payload=bytes(8), offset=0, cpu=0, tid=-1, size=None):
        size = len(payload) if size is None else size
        body = self.pack("QQQIiiI", size, offset, 0, 0, tid, cpu, 0)
        return self.record(AUXTRACE, body) + payload

    def auxtrace_info(self, kind, *words):
        return self.record(AUXTRACE_INFO, self.pack("II", kind, 0) + self.words(*words))

    def pt_info(self, length=17, per_cpu=1, switches=2):
        words = [TRACE_PMU, 31, 1 << 30, 5, 1, 1 << 10, 1 << 11, switches, 0, per_cpu]
        words += [1 << 9, 15 << 14, 200, 2, 1 << 1, 24, 0] + [0] * 8
        return self.auxtrace_info(1, *words[:length])

    def coresight_info(self, blocks, version=1):
        """`blocks` holds (magic, cpu, parameters)."""
        words = [version, TRACE_PMU << 32 | len(blocks), 0]
        for magic, cpu, parameters in blocks:
            words += [magic, cpu] + [len(parameters)] * bool(version) + list(parameters)
        return self.auxtrace_info(3, *words)

    def id_index(self, *entries):
        """`entries` holds (id, cpu, tid)."""
        words = [word for id, cpu, tid in entries for word in (id, 0, cpu, tid)]
        return self.record(ID_INDEX, self.words(len(entries), *words))

    def compressed(self, pieces, kind=COMPRESSED):
        bodies = zstd_pieces(pieces)
        if kind == COMPRESSED2:
            bodies = [self.words(len(body)) + body + bytes(-len(body) % 8) for body in bodies]
        return [self.record(kind, body) for body in bodies]

    def name_pmus(self, names):
        entries = [self.pack("I", type) + self.text(name) for type, name in names.items()]
        self.features[PMU_MAPPINGS] = self.pack("I", len(entries)) + b"".join(entries)

    def attr(self, event):
        flags = event.flags | event.precise << 15
        if self.order == ">":  # bit fields are laid out from the top
            flags = int(f"{event.flags:064b}"[::-1], 2) | event.precise << 47
        data = self.pack("II", event.type, self.attr_size) + self.words(
            event.config, event.period, event.sample_type, event.read_format, flags, 0, 0, 0,
            event.branch_sample_type, event.user_registers,
        )
        return data.ljust(self.attr_size, b"\0")[: self.attr_size]

    def magic(self):
        return self.words(int.from_bytes(b"PERFILE2", "little"))

    def data_offset(self):
        return 104 + sum(8 * len(event.ids) + self.attr_size + 16 for event in self.events)

    def file(self, *records, killed=False, data_size=None):
        data = b"".join(records)
        ids, attrs = b"", b""
        for event in self.events:
            attrs += self.attr(event) + self.words(104 + len(ids), 8 * len(event.ids))
            ids += self.words(*event.ids)
        table, contents = b"", b""
        start = self.data_offset() + len(data) + 16 * len(self.features)
        for _, content in sorted(self.features.items()):
            table += self.words(start + len(contents), len(content))
            contents += content
        bitmap = sum(1 << feature for feature in self.features)
        header = self.magic() + self.words(
            104, self.attr_size + 16, 104 + len(ids), len(attrs),
            self.data_offset(), 0 if killed else data_size or len(data), 0, 0,
            *(bitmap >> shift for shift in range(0, 256, 64)),
        )
        return header + ids + attrs + data + (b"" if killed else table + contents)

    def pipe(self, *records):
        start = [self.record(ATTR, self.attr(e) + self.words(*e.ids)) for e in self.events]
        start += [self.record(FEATURE, self.words(n) + data) for n, data in self.features.items()]
        return self.magic() + self.words(16) + b"".join(start + list(records))
