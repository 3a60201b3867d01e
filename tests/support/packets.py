"""Trace packets written out one by one, and a capture of them over a few bytes of code."""

import re

from support import perf_data
from support.flow import Decodable

BASE = 0x1000  # where the code is mapped
TRUNCATED, OVERWRITE, PARTIAL, COLLISION, RAW = 1, 2, 4, 8, 0x100


class Pt:
    PAD, PSB, PSBEND, OVF = b"\0", b"\x02\x82" * 8, b"\x02\x23", b"\x02\xf3"
    MODE_16, MODE_64, MODE_32 = b"\x99\x00", b"\x99\x01", b"\x99\x02"
    TSX_COMMIT, TSX_BEGIN, TSX_ABORT = b"\x99\x20", b"\x99\x21", b"\x99\x22"
    BAD = b"\x02\xff"
    DISABLE = b"\x01"  # TIP.PGD without an address

    @staticmethod
    def with_ip(header, ip):
        return bytes([header | 3 << 5]) + ip.to_bytes(6, "little")

    @staticmethod
    def tip(ip):
        return Pt.with_ip(0x0D, ip)

    @staticmethod
    def fup(ip):
        return Pt.with_ip(0x1D, ip)

    @staticmethod
    def enable(ip):
        return Pt.with_ip(0x11, ip)

    @staticmethod
    def tnt(results):
        bits = int("1" + results.replace("T", "1").replace("N", "0"), 2)
        return bytes([bits << 1]) if len(results) <= 6 else b"\x02\xa3" + bits.to_bytes(6, "little")

    @staticmethod
    def sync(ip=None, mode=MODE_64):
        """A PSB+, while tracing is off or at `ip`."""
        return Pt.PSB + (b"" if ip is None else mode + Pt.fup(ip)) + Pt.PSBEND

    @staticmethod
    def start(ip=BASE):
        return Pt.sync() + Pt.MODE_64 + Pt.enable(ip)


class Arm:
    SYNC = bytes(11) + b"\x80\x01\x01\x00"  # A-sync and Trace Info
    TRACE_ON, OVERFLOW, BAD = b"\x04", b"\x00\x05", b"\x00\x7f"
    BARRIER = b"\xff\xff\xff\x7f" * 4
    CALL, IRQ = 2, 14
    BRANCH_BROADCAST, RETURN_STACK = 1 << 3, 1 << 12

    @staticmethod
    def address(ip, aarch64=None):
        """With a context, if it is said which kind of code runs there."""
        payload = bytes([ip >> 2 & 0x7F, ip >> 9 & 0x7F]) + (ip >> 16).to_bytes(6, "little")
        if aarch64 is None:
            return b"\x9d" + payload
        return b"\x85" + payload + bytes([0x20 | aarch64 << 4])

    @staticmethod
    def atoms(results):
        return bytes(0xF7 if result == "E" else 0xF6 for result in results)

    @staticmethod
    def exception(kind, ip):
        return bytes([0x06, kind << 1 | 1]) + Arm.address(ip)

    @staticmethod
    def start(ip=BASE):
        return Arm.SYNC + Arm.TRACE_ON + Arm.address(ip, aarch64=True)

    @staticmethod
    def frames(trace, trace_id=0x10):
        """Formatter frames that each name the id, and end in the padding id where bytes are few."""
        frames = b""
        for at in range(0, len(trace), 7):
            data = trace[at:at + 7]
            frame = b"".join(bytes([trace_id << 1 | 1, byte]) for byte in data)
            frames += frame.ljust(14, b"\x01") + b"\x01\x00"
        return frames


def words(*instructions):
    return b"".join(word.to_bytes(4, "little") for word in instructions)


class Handmade(Decodable):
    """One thread's recording. A fragment is its bytes, or a pair of them and the record's flags."""

    def __init__(self, folder, code, fragments, arm_config=None, flags=0, cpu_id=None, status=0,
                 comm="test"):
        super().__init__(folder / "handmade.data", folder, status)
        recording = perf_data.Recording(perf_data.Event(
            config=0x2001 if arm_config is None else 0,
            sample_type=perf_data.IP | perf_data.TID | perf_data.IDENTIFIER,
        ))
        if cpu_id:
            recording.features[perf_data.CPUID] = recording.text(cpu_id)
        if arm_config is None:
            info = recording.pt_info(per_cpu=0, switches=0)
        else:
            registers = [arm_config | 1, 0x10, 0x2841CEA1, 0x4100FFF0, 0x1088, 0, 0x88, 0x47705A13]
            info = recording.coresight_info([(perf_data.ETE, 0, registers)])
        records, payload = [info, recording.comm(comm), recording.mmap("/code")], b""
        for fragment in fragments:
            data, more_flags = fragment if isinstance(fragment, tuple) else (fragment, 0)
            records.append(recording.aux(len(payload), len(data), flags | more_flags))
            payload += data
        self.trace_offset = recording.data_offset() + len(b"".join(records)) + 48
        records.append(recording.auxtrace(payload + bytes(-len(payload) % 8), cpu=-1, tid=11))
        self.path.write_bytes(recording.file(*records))
        (folder / "code").write_bytes(code)

    def flow(self, *options):
        """Each instruction's offset from BASE in hex, and each gap's cause."""
        text = without_reports(self.instructions("ip", *options))
        text = re.sub(r"^# gap (\w+).*", r"\1", text, flags=re.M)
        return " ".join(offset_from_base(word) for word in text.split())

    def branches(self, *options):
        lines = without_reports(self.decode("--fields", "kind,ip,to", *options)).splitlines()
        return [" ".join(map(offset_from_base, line.split()[:3])) for line in lines]


def without_reports(text):
    return re.sub(r"^# (?!gap).*\n", "", text, flags=re.M)


def offset_from_base(word):
    if word == "0":
        return "-"  # outside the trace
    return f"{int(word, 16) - BASE:x}" if re.fullmatch("[0-9a-f]{4,}", word) else word
