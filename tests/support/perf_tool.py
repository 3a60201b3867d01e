"""perf as a second opinion."""

import shutil
import subprocess

import pytest


def perf_script(capture, *options):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    return subprocess.run(["perf", "script", "-f", "-i", capture.path, "--symfs", capture.symfs,
                           *options], capture_output=True, text=True, check=True).stdout
