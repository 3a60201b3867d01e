"""Whatever stops a command that has -o or --out-dir, it leaves no half-written output."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.programs import TESTDATA, TIMEOUT_SECONDS
from support.running import file_size_limit, wait_until

PT = TESTDATA / "pt.data"
SYMFS = ("--symfs", TESTDATA / "symfs")
PROFILES = ["autofdo", "llvm-profgen", "bolt", "drcov"]
ON_A_CAPTURE = [
    "info", "info --json", "decode", "decode --compress", "decode --show calls", "stats", "verify",
    "dump", "latency", "export folded", "export flamegraph", "export perfetto",
    *(f"export {name} --binary sorter" for name in PROFILES),
]
TO_A_FILE = [*ON_A_CAPTURE, "merge"]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


@pytest.fixture(scope="module")
def words(auxflow, tmp_path_factory):
    """The arguments with which a command succeeds, up to the name of its output."""
    profile = tmp_path_factory.mktemp("merge") / "profile"
    auxflow("export", "bolt", PT, *SYMFS, "--binary", "sorter", "-o", profile)
    special = {
        "merge": ["merge", profile, "-o"],
        "convert": ["convert", PT, *SYMFS, "--out-dir"],
        "verify": ["verify", TESTDATA / "etr.data", *SYMFS, "-o"],  # not every build has libipt
    }
    return lambda command: special.get(command) or [*command.split(), PT, *SYMFS, "-o"]


def obey_permissions():
    """A `preexec_fn` that takes from root its right to write anywhere."""
    drop_from_bounding_set, dac_override = 24, 1
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(drop_from_bounding_set, dac_override, 0, 0, 0) == 0


def interrupt(auxflow, arguments, number, is_writing, **options):
    def prepare():
        signal.signal(number, signal.SIG_DFL)
        file_size_limit(4 << 30)()

    with auxflow.start(*arguments, preexec_fn=prepare, stderr=subprocess.PIPE,
                       **options) as process:
        wait_until(is_writing, process)
        process.send_signal(number)
        assert process.wait(TIMEOUT_SECONDS) == -number
        assert process.stderr.read() == b""


@pytest.mark.parametrize("command", TO_A_FILE)
def test_full_device_is_an_error(auxflow, words, command):
    assert "No space left" in auxflow(*words(command), "/dev/full", status=1).stderr


@pytest.mark.parametrize("command", TO_A_FILE)
def test_failed_write_leaves_the_old_file(auxflow, words, tmp_path, command):
    target = tmp_path / "out"
    auxflow(*words(command), target)
    size = target.stat().st_size
    for limit in (0, size - 1):
        target.write_text("old")
        result = auxflow(*words(command), target, status=1, preexec_fn=file_size_limit(limit))
        assert str(target) in result.stderr and "too large" in result.stderr
        assert target.read_text() == "old"
        assert os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("limit", [0, PT.stat().st_size - 1])
def test_failed_write_leaves_no_pack(auxflow, words, tmp_path, limit):
    result = auxflow(*words("pack"), tmp_path / "out", status=1, preexec_fn=file_size_limit(limit))
    assert "too large" in result.stderr
    assert os.listdir(tmp_path) == []


def test_failed_write_leaves_only_the_manifest(auxflow, words, tmp_path):
    auxflow(*words("convert"), tmp_path, status=1, preexec_fn=file_size_limit(4096))
    assert os.listdir(tmp_path) == ["manifest.jsonl"]
    assert json.loads((tmp_path / "manifest.jsonl").read_text())["status"] == "failed"


@pytest.mark.parametrize("command", [*TO_A_FILE, "pack", "convert"])
def test_folder_that_cannot_be_written_is_named(auxflow, words, tmp_path, command):
    tmp_path.chmod(0o500)
    result = auxflow(*words(command), tmp_path / "out", status=1, preexec_fn=obey_permissions)
    assert str(tmp_path / "out") in result.stderr and "Permission denied" in result.stderr
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.parametrize("command", [
    "info", "decode", "stats", "verify", "dump", "latency", "export folded",
])
def test_signal_leaves_no_file(auxflow, tmp_path, command, number):
    interrupt(auxflow, [*command.split(), "-", "-o", tmp_path / "out"], number,
              lambda: os.listdir(tmp_path), stdin=subprocess.PIPE)
    assert os.listdir(tmp_path) == []


def test_second_writer_waits_and_its_signal_spares_the_first(auxflow, tmp_path):
    def holds_or_awaits_lock(process):
        return f" {process.pid} " in Path("/proc/locks").read_text()

    arguments = ["stats", "-", *SYMFS, "-o", tmp_path / "out"]
    with auxflow.start(*arguments, stdin=subprocess.PIPE) as first:
        wait_until(lambda: holds_or_awaits_lock(first), first)
        with auxflow.start(*arguments, stdin=subprocess.PIPE) as second:
            wait_until(lambda: holds_or_awaits_lock(second), second)
            second.terminate()
            assert second.wait(TIMEOUT_SECONDS) == -signal.SIGTERM
        first.communicate(PT.read_bytes(), TIMEOUT_SECONDS)
    assert first.returncode == 0 and os.listdir(tmp_path) == ["out"]


@pytest.mark.parametrize("number", SIGNALS)
def test_signal_leaves_no_merged_file(auxflow, words, tmp_path, number):
    many = [words("merge")[1].name] * 50000
    interrupt(auxflow, ["merge", *many, "-o", tmp_path / "out"], number,
              lambda: os.listdir(tmp_path), cwd=words("merge")[1].parent)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("number", SIGNALS)
def test_signal_leaves_no_pack(auxflow, tmp_path, number):
    capture = shutil.copy(PT, tmp_path / "in")
    os.truncate(capture, 8 << 30)  # a hole, which takes long to copy
    interrupt(auxflow, ["pack", capture, *SYMFS, "-o", tmp_path / "out"], number,
              lambda: any(tmp_path.glob("out*/*")))
    assert os.listdir(tmp_path) == ["in"]
