"""Helpers for tests that act on a program while it runs."""

import os
import pty
import resource
import time

from support.programs import TIMEOUT_SECONDS


def wait_until(condition, process):
    """Poll while `process` runs. Its ending first is a failure."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert process.poll() is None, f"{process.args} ended with {process.returncode}"
        assert time.monotonic() < deadline
        time.sleep(0.002)


def file_size_limit(size):
    """A `preexec_fn` under which longer writes fail, as on a full disk."""
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


class Terminal:
    """A pseudo-terminal. Give `device` to a program, then read what it showed."""

    def __init__(self):
        self._screen, self.device = pty.openpty()
        os.set_blocking(self._screen, False)
        self._shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        os.close(self._screen)
        os.close(self.device)

    def shown(self):
        try:
            self._shown += os.read(self._screen, 1 << 16)
        except BlockingIOError:
            pass
        return self._shown.decode()
