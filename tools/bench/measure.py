"""Measuring whole processes from the outside: wall time, anonymous memory and serial time."""

import contextlib
import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import IO

Command = Sequence[str | int | Path]
Output = int | IO[bytes]

MOST_RUNS = 15
ENOUGH_SECONDS = 1.0


class BenchError(Exception):
    """A run failed or gave a wrong count, so there is no figure."""


@contextlib.contextmanager
def running(command: Command, stdin: Output | None = subprocess.DEVNULL,
            stdout: Output = subprocess.DEVNULL, check: bool = True
            ) -> Iterator[subprocess.Popen[bytes]]:
    """Start `command`. At the end wait for it and check it, or without `check` kill it."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(words, stdin=stdin, stdout=stdout, stderr=errors) as process:
            try:
                yield process
                if check:
                    process.wait()
            finally:
                process.kill()
        if check and process.returncode:
            errors.seek(0)
            raise BenchError(f"{shlex.join(words)} gave {process.returncode}:\n"
                             + errors.read(2000).decode(errors="replace"))


def run(command: Command, stdout: Output = subprocess.DEVNULL) -> None:
    with running(command, stdout=stdout):
        pass


def pipe_of(process: subprocess.Popen[bytes]) -> IO[bytes]:
    assert process.stdout
    return process.stdout


def output_of(command: Command, stdin: Output = subprocess.DEVNULL) -> str:
    with running(command, stdin=stdin, stdout=subprocess.PIPE) as process:
        return pipe_of(process).read().decode()


def pipe(source: Command, sink: Command, check_source: bool = True) -> str:
    """Run `source | sink`, and give the sink's output."""
    with running(source, stdout=subprocess.PIPE, check=check_source) as process:
        with pipe_of(process) as text:
            return output_of(sink, stdin=text)


def best_seconds(action: Callable[[], object], before: Callable[[], object] = lambda: None
                 ) -> float:
    """The fastest of as many runs as fit into a second. `before` is not timed."""
    times: list[float] = []
    while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
        before()
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def seconds(command: Command) -> float:
    return best_seconds(lambda: run(command))


def anonymous_bytes(pid: int) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith("RssAnon:"):
            return int(line.split()[1]) * 1024
    return 0


def peak_memory(command: Command) -> int:
    """Linux keeps no peak of anonymous memory alone, so it is sampled."""
    peak = 0
    with running(command) as process:
        while process.poll() is None:
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(0.002)
    return peak


def peak_memory_with_slow_reader(command: Command) -> int:
    """The reader takes 6 MB a second, for five seconds."""
    peak = 0
    with running(command, stdout=subprocess.PIPE, check=False) as process:
        for _ in range(500):
            if not pipe_of(process).read(1 << 16):
                raise BenchError("the output ended before the slow reader did")
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(0.01)
    return peak


def several_can_work(pid: int) -> bool:
    runnable = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            runnable += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
        if runnable > 1:
            return True
    return False


def serial_share(command: Command) -> float:
    """The time in which at most one thread can work, as a share of the CPU time of all.

    A thread that only waits for a CPU counts as able to work, so two cores can show what would
    hold back 32. That is only true as long as no thread waits by spinning.
    """
    serial = 0.0
    before = os.times()
    with running(command) as process:
        last = time.perf_counter()
        while process.poll() is None:
            alone = not several_can_work(process.pid)
            now = time.perf_counter()
            serial += (now - last) * alone
            last = now
            time.sleep(0.0005)
    after = os.times()
    cpu = after.children_user + after.children_system
    return serial / max(cpu - before.children_user - before.children_system, 0.01)
