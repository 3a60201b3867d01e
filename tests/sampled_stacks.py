"""sampled_stacks.py CAPTURE SYMFS: how often our stacks agree with those that perf sampled.

Record with -e cpu-clock/call-graph=dwarf/ (or fp) beside the trace. The kernel unwinds itself and
frame pointers; libdw unwinds the copies of the user's stack. Each sample's interrupt is in the
trace, and there every sampled address must lie in the function of our frame at that depth.

A sample is broken if it has a return address that follows no call. Those count as disagreements,
and a second rate leaves them out.
"""

import ctypes as c
import os
import re
import struct
import subprocess
import sys
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

Sample = namedtuple("Sample", "tid time ip addresses loose is_whole is_broken")
MMAP2, FORK, SAMPLE = 10, 7, 9
IP, TID, TIME, ADDR, CALLCHAIN, CPU, PERIOD, REGS_USER, IDENTIFIER = (
    1 << bit for bit in (0, 1, 2, 3, 5, 7, 8, 12, 16))
CONTEXT_KERNEL, CONTEXT_USER = 2**64 - 128, 2**64 - 512
X86_REGISTERS = (0, 3, 2, 1, 4, 5, 6, 7, *range(12, 20), 8)  # perf's, in DWARF's order
# How many of their callers frame pointers miss. morestack is called before a frame is made.
FRAMELESS = {"runtime.mcall": 1, "runtime.systemstack": 1, "runtime.morestack": 2}

libdw = c.CDLL("libdw.so.1")
libdw.dwfl_begin.restype = libdw.dwfl_report_elf.restype = c.c_void_p
Word, Pointer = c.c_uint64, c.c_void_p


class Unwinder:
    """One process's files, in libdw."""

    def __init__(self, maps, is_x86):
        self.is_x86 = is_x86
        self.no_debug_files = c.CFUNCTYPE(c.c_int)(lambda: -1)
        self.finders = (Pointer * 4)(None, c.cast(self.no_debug_files, Pointer), None, None)
        self.dwfl = Pointer(libdw.dwfl_begin(self.finders))
        for path, bias in maps:
            libdw.dwfl_report_elf(self.dwfl, bytes(path), bytes(path), -1, Word(bias), False)
        self.stubs = [] if is_x86 else [stubs_of(path, bias) for path, bias in maps]
        libdw.dwfl_report_end(self.dwfl, None, None)
        self.functions = (
            c.CFUNCTYPE(c.c_int)(lambda: 0), c.CFUNCTYPE(c.c_bool)(lambda: True),
            c.CFUNCTYPE(c.c_bool, Pointer, Word, c.POINTER(Word))(self.read),
            c.CFUNCTYPE(c.c_bool, Pointer)(self.set_registers))
        self.callbacks = (Pointer * 6)(*(c.cast(f, Pointer) for f in self.functions))
        libdw.dwfl_attach_state(self.dwfl, None, 1, self.callbacks, None)

    def read(self, _, address, result):
        offset = address - self.registers[7 if self.is_x86 else 31]
        self.is_whole &= offset + 8 <= len(self.stack)
        if 0 <= offset <= len(self.stack) - 8:
            result[0] = struct.unpack_from("<Q", self.stack, offset)[0]
            return True
        return False

    def set_registers(self, thread):
        registers = [self.registers[i] for i in (X86_REGISTERS if self.is_x86 else range(32))]
        libdw.dwfl_thread_state_register_pc(
            Pointer(thread), Word(self.registers[8 if self.is_x86 else 32]))
        return libdw.dwfl_thread_state_registers(
            Pointer(thread), 0, len(registers), (Word * len(registers))(*registers)) != 0

    def unwind(self, registers, stack):
        self.registers, self.stack, self.is_whole = registers, stack, True
        addresses = []
        # Arm's PLT has no unwind data. A stub has no frame, and leaves the link register alone.
        if any(registers[32] in stubs for stubs in self.stubs):
            addresses, self.registers = [registers[32]], (*registers[:32], registers[30])

        def add(frame):
            address = Word()
            libdw.dwfl_frame_pc(Pointer(frame), c.byref(address), None)
            addresses.append(address.value)
            return len(addresses) > 1000

        failed = libdw.dwfl_getthread_frames(self.dwfl, 1, c.CFUNCTYPE(c.c_int, Pointer)(add), None)
        return addresses, self.is_whole and not failed


def follows_call(address, files):
    """Only A64's calls can be told from the bytes before an address."""
    for start, end, offset, data in files:
        if start + 4 <= address <= min(end, start + len(data) - offset):
            (word,) = struct.unpack_from("<I", data, offset + address - start - 4)
            return word >> 26 == 0x25 or word & 0xfefff000 == 0xd63f0000
    return False


def stubs_of(path, start):
    text = subprocess.check_output(["readelf", "-SW", "-l", path], text=True)
    found = re.search(r" \.plt +PROGBITS +(\w+) \w+ (\w+)", text)
    first = start - int(re.search(r"LOAD +\w+ (\w+)", text)[1], 16)
    return range(at := first + int(found[1], 16), at + int(found[2], 16)) if found else ()


def first_address(path, start, offset):
    """Where the file's first segment is, if its byte at `offset` is mapped at `start`."""
    data = path.read_bytes()[:4096]
    segments = [struct.unpack_from("<IIQQQQ", data, 64 + 56 * i) for i in range(data[56])]
    loads = [segment for segment in segments if segment[0] == 1]
    text = next(segment for segment in loads if segment[1] & 1)
    return start - offset + text[2] - text[3] + loads[0][3]


def samples_of(capture, symfs):
    data = (capture / "data" if capture.is_dir() else capture).read_bytes()
    size, first, length, at, total = struct.unpack_from("<5Q", data, 16)
    attr = next(a for a in range(first, first + length, size)
                if struct.unpack_from("<Q", data, a + 24)[0] & CALLCHAIN)
    fields, mask = (struct.unpack_from("<Q", data, attr + offset)[0] for offset in (24, 80))
    is_x86 = b"intel_pt" in data[at + total:]
    maps, code, bodies, end = defaultdict(list), defaultdict(list), [], at + total
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == MMAP2:
            pid, _, start, length, offset = struct.unpack_from("<IIQQQ", data, at + 8)
            name = data[at + 72:data.index(0, at + 72)].decode()
            found = [path for path in (symfs / name[1:], capture.parent / Path(name).name)
                     if path.is_file()]
            if found:
                maps[pid].append((found[0], first_address(found[0], start, offset)))
                code[pid].append((start, start + length, offset, found[0].read_bytes()))
        elif kind == SAMPLE:
            bodies.append(data[at + 8:at + size])
        at += size + (struct.unpack_from("<Q", data, at + 8)[0] if kind == 71 else 0)
    unwinders = {pid: Unwinder(files, is_x86) for pid, files in maps.items()}
    for body in bodies:
        words = struct.unpack(f"<{len(body) // 8}Q", body)
        assert fields & IDENTIFIER and fields & (IP | TID | TIME) == IP | TID | TIME
        at = 4 + bin(fields & (ADDR | CPU | PERIOD)).count("1")
        addresses, loose, is_whole = [], set(), True
        for address in words[at + 1:at + 1 + words[at]]:
            # Frame pointers miss the caller of a function that has not made a frame.
            if address == CONTEXT_USER or (address == CONTEXT_KERNEL and not is_x86):
                loose.add(len(addresses) + 1)
            elif address < CONTEXT_USER:
                addresses.append(address)
        if CONTEXT_USER in words[at + 1:at + words[at] - 1]:
            addresses.pop()  # a goroutine's first frame seems to be called by runtime.goexit
        at += 1 + words[at]
        if fields & REGS_USER and words[at] and words[2] % 2**32 in unwinders:
            registers = words[at + 1:(at := at + 1 + bin(mask).count("1"))]
            used = words[at + 1 + words[at] // 8] if words[at] else 0
            user, is_whole = unwinders[words[2] % 2**32].unwind(
                registers, body[8 * at + 8:8 * at + 8 + used])
            addresses += user
        returns = [address for address in addresses if address < 1 << 48][1:]
        yield Sample(words[2] >> 32, words[3], words[1], addresses, loose,
                     is_whole and bool(fields & REGS_USER),
                     not is_x86 and not all(follows_call(address, code[words[2] % 2**32])
                                            for address in returns))


def difference(sample, frames):
    """None, or the depth and our function at which the two stacks part."""
    def holds(depth, address):
        return depth < len(frames) and frames[depth][0] <= address <= frames[depth][1]

    def compare(index, depth):
        while index < len(sample.addresses):
            callee = frames[depth - 1][2].removesuffix(".abi0") if 0 < depth <= len(frames) else ""
            if callee == "runtime.mstart":
                return None  # a new thread has the frame pointer of the one that made it
            for skipped in range(1, 1 + FRAMELESS.get(callee, index in sample.loose)):
                if (holds(depth + skipped, sample.addresses[index])
                        and not compare(index + 1, depth + skipped + 1)):
                    return None
            if not holds(depth, sample.addresses[index]):
                return depth, " < ".join(frame[2] for frame in frames[max(depth - 1, 0):depth + 1])
            index, depth = index + 1, depth + 1
        return (depth, "more: " + frames[depth][2]) if sample.is_whole and frames[depth:] else None

    return compare(0, 0)


def main(capture, symfs):
    driver = Path(os.environ.get("AUXFLOW_BUILD", "build")) / "tests" / "driver-interrupts"
    interrupts = defaultdict(list)
    for line in subprocess.check_output([driver, capture, symfs], text=True).splitlines():
        head, _, frames = line.partition("\t")
        tid, time, ip = head.split()
        interrupts[int(tid), int(ip, 16)].append((int(time), frames))
    outcomes, compared, broken = Counter(), 0, 0
    for sample in samples_of(capture, symfs):
        if (sample.tid, sample.ip) not in interrupts:
            outcomes["not in the trace"] += 1
            continue
        _, text = min(interrupts[sample.tid, sample.ip], key=lambda it: abs(it[0] - sample.time))
        frames = [(int(start, 16), int(end, 16), name)
                  for start, end, name in (frame.split(" ", 2) for frame in text.split("\t"))]
        found = difference(sample, frames)
        compared += len(sample.addresses)
        broken += bool(found and sample.is_broken)
        outcomes[found[1] if found else "agree"] += 1
        if found and os.environ.get("VERBOSE"):
            print(sample.tid, sample.time, found[0], *map(hex, sample.addresses), "\n", text)
    agree, total = outcomes.pop("agree", 0), sum(outcomes.values())
    print(f"{capture.name}: {agree} of {agree + total} agree, {agree / (agree + total):.2%}; "
          f"a sample has {compared / (agree + total):.1f} frames")
    print(f"without {broken} that are broken, {agree / (agree + total - broken):.2%}")
    for outcome, count in outcomes.most_common(6):
        print(f"{count:8}  {outcome}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
