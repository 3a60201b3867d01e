"""A JIT that reuses addresses and dates its functions by a clock of its own, as node does."""

import struct

import pytest

from support import code, perf_data
from support.packets import Pt
from support.recorded import Recorded

home = code.home

MS = 10**6
START, AHEAD = 5000 * MS, 1234 * MS  # perf's clock, and by how much it leads the JIT's
A, B = 0x10000, 0x20000
SYSCALL = b"\x0f\x05"


def jitdump(functions):
    """`functions` holds (perf's time, address, name, code)."""
    data = struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 10, 0, 0)
    for index, (time, address, name, body) in enumerate(functions):
        rest = struct.pack("<II4Q", 10, 11, address, address, len(body), index)
        rest += name.encode() + b"\0" + body
        data += struct.pack("<IIQ", 0, 16 + len(rest), time - AHEAD) + rest
    return data


def record(folder, functions, calls, mapped_at=START, timestamps=True):
    """`calls` holds (time, address). A tick of the trace is a nanosecond."""
    capture = Recorded(folder)
    event = capture.events[0]
    event.sample_type |= perf_data.TIME
    event.config |= timestamps * (1 << 10 | 1 << 9)  # TSC and MTC
    capture.info = capture.auxtrace_info(1, perf_data.TRACE_PMU, 0, 1, 0, 1, 1 << 10, 1 << 11,
                                         0, 0, 0, 1 << 9, 15 << 14, 2, 1)
    (folder / "jit-10.dump").write_bytes(jitdump(functions))
    trace = b"".join(
        Pt.PSB + (b"\x19" + time.to_bytes(7, "little")) * timestamps + Pt.PSBEND + Pt.MODE_64
        + Pt.enable(address) + Pt.DISABLE for time, address in calls)
    capture.end = {"time": START + 1000 * MS}
    capture.save([capture.map("/gone/jit-10.dump", 0x7000, time=mapped_at)], trace)
    return capture


FUNCTIONS = [
    (START + 5 * MS, B, "first", SYSCALL),
    (START + 10 * MS, A, "old", b"\x90" + SYSCALL),
    (START + 50 * MS, A, "new", b"\x66\x90" + SYSCALL),
]
OLD, NEW = ["old", "old+0x1"], ["new", "new+0x2"]


def test_the_trace_tells_the_clocks_apart(tmp_path):
    """The new function runs sooner after it was made than any before it."""
    calls = [(START + 10 * MS + 90_000, A), (START + 40 * MS, A), (START + 50 * MS + 40_000, A)]
    capture = record(tmp_path, FUNCTIONS, calls)
    assert capture.flow("sym") == OLD + OLD + NEW
    assert not capture.run("decode").stderr


def test_time_that_the_bounds_leave_open_is_a_gap(tmp_path):
    """The file was mapped 5 ms before its first function, so `new` may be that much earlier."""
    calls = [(START + 11 * MS, A), (START + 47 * MS, A), (START + 52 * MS, A)]
    assert record(tmp_path, FUNCTIONS, calls).flow("sym") == OLD + ["ambiguous_code"] + NEW


def test_jit_that_ran_before_the_recording(tmp_path):
    """Nothing says how early the new function came, but from some time on it had."""
    calls = [(START + 11 * MS, A), (START + 12 * MS, B), (START + 52 * MS, A)]
    flow = record(tmp_path, FUNCTIONS, calls, mapped_at=0).flow("sym")
    assert flow == ["ambiguous_code", "first"] + NEW


@pytest.mark.parametrize("mapped_at", [0, START])
def test_without_timestamps_nothing_is_guessed(tmp_path, mapped_at):
    capture = record(tmp_path, FUNCTIONS, [(0, A), (0, B)], mapped_at, timestamps=False)
    assert capture.flow("sym") == ["ambiguous_code", "first"]
    assert "2 functions in /gone/jit-10.dump share addresses" in capture.run("decode").stderr
