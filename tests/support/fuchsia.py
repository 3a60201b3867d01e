"""A strict reader of the Fuchsia trace format. It shares nothing with the writer."""

import struct
from collections import defaultdict, namedtuple

Slice = namedtuple("Slice", "tid name depth start end arguments")
Instant = namedtuple("Instant", "tid name time")


def bits(word, low, high):
    return word >> low & (1 << high - low + 1) - 1


class Trace:
    """Asserts that references resolve, that slices nest and that no thread's time goes back."""

    def __init__(self, data):
        self.slices, self.instants, self.thread_names = [], [], {}
        self._strings, self._threads = {0: ""}, {}
        self._open, self._now = defaultdict(list), defaultdict(int)
        words = struct.unpack(f"<{len(data) // 8}Q", data)
        assert words[0] == 0x0016547846040010
        readers = {1: self._init, 2: self._string, 3: self._thread, 4: self._event, 7: self._object}
        at = 1
        while at < len(words):
            size = bits(words[at], 4, 15)
            assert 0 < size <= len(words) - at
            readers[bits(words[at], 0, 3)](*words[at:at + size])
            at += size
        assert not any(self._open.values())

    def _init(self, header, ticks):
        self.ticks_per_second = ticks

    def _string(self, header, *words):
        index, length = bits(header, 16, 30), bits(header, 32, 46)
        assert index and len(words) == (length + 7) // 8
        self._strings[index] = struct.pack(f"<{len(words)}Q", *words)[:length].decode()

    def _thread(self, header, pid, tid):
        assert bits(header, 16, 23)
        self._threads[bits(header, 16, 23)] = tid

    def _object(self, header, koid, *arguments):
        assert len(arguments) == 2 * bits(header, 40, 43)
        if bits(header, 16, 23) == 2:
            argument, pid = arguments
            assert (bits(argument, 0, 3), bits(argument, 4, 15)) == (8, 2)
            assert self._strings[bits(argument, 16, 31)] == "process"
            self.thread_names[pid, koid] = self._strings[bits(header, 24, 39)]

    def _event(self, header, time, *words):
        kind, tid = bits(header, 16, 19), self._threads[bits(header, 24, 31)]
        name, stack = self._strings[bits(header, 48, 63)], self._open[tid]
        assert time >= self._now[tid] and len(words) == bits(header, 20, 23)
        assert all(bits(word, 0, 15) == 6 | 1 << 4 for word in words)
        arguments = {self._strings[bits(word, 16, 31)]: self._strings[bits(word, 32, 47)]
                     for word in words}
        self._now[tid] = time
        if kind == 0:
            self.instants.append(Instant(tid, name, time))
        elif kind == 2:
            stack.append((name, time, arguments))
        else:
            begun, start, arguments = stack.pop()
            assert (kind, name) == (3, begun)
            self.slices.append(Slice(tid, name, len(stack), start, time, arguments))
