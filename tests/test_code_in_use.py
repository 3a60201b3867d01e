"""Code files that change while they are in use, or cannot be read, and libraries likewise."""

import ctypes
import os
import resource
import shutil
import signal
import subprocess

import pytest

from support.hosted import tool
from support.programs import TESTDATA, TIMEOUT_SECONDS
from support.running import wait_until

PT = TESTDATA / "pt.data"
SORTER = TESTDATA / "symfs/x86_64/sorter"


@pytest.fixture
def symfs(tmp_path):
    return shutil.copytree(TESTDATA / "symfs", tmp_path / "symfs")


@pytest.fixture
def large(traced, tmp_path):
    """A capture whose large program goes on to new code after much output, and that program."""
    run = traced("stacks.cpp", "x86_64", "-O2", "-static", "-pthread")
    symfs = shutil.copytree(run.symfs, tmp_path / "symfs")
    return (run.capture()[0], "--symfs", symfs), symfs / "bin/stacks"


def decode_around(auxflow, arguments, change):
    """Calls `change` when the decoder has begun, and its reader keeps it from going on."""
    with auxflow.start("decode", *arguments, "-j1", "--show", "instructions",
                       "--fields", "ip,bytes", stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                       text=True) as process:
        first = process.stdout.readline()
        change()
        return first + process.stdout.read(), process.stderr.read(), process.wait(TIMEOUT_SECONDS)


def overwrite(path):
    status = path.stat()
    path.write_bytes(b"\xc3" * status.st_size)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("change", [lambda path: os.truncate(path, 0), overwrite])
def test_file_that_changes_is_an_error_and_gives_no_false_flow(auxflow, large, change):
    arguments, program = large
    whole = decode_around(auxflow, arguments, lambda: None)[0]
    text, messages, status = decode_around(auxflow, arguments, lambda: change(program))
    assert status == 1 and f"{program} changed while it was in use" in messages
    assert {line for line in text.splitlines() if line[0] != "#"} < set(whole.splitlines())


@pytest.mark.parametrize("change", [os.unlink, lambda path: os.link(path, f"{path}.link"),
                                    lambda path: os.replace(shutil.copy(SORTER, f"{path}~"), path)])
def test_file_that_only_loses_or_gains_a_name_is_still_read(auxflow, large, change):
    arguments, program = large
    whole = decode_around(auxflow, arguments, lambda: None)
    assert decode_around(auxflow, arguments, lambda: change(program)) == whole


def test_cut_file_costs_a_batch_only_its_own_capture(auxflow, large, tmp_path):
    (capture, *options), program = large
    out, partial = tmp_path / "out", tmp_path / f"out/.{capture.name}.txt.partial"
    with auxflow.start("convert", capture, PT, *options, "--symfs", TESTDATA / "symfs", "-j1",
                       "--show", "instructions", "--out-dir", out) as process:
        wait_until(lambda: partial.exists() and partial.stat().st_size, process)
        process.send_signal(signal.SIGSTOP)
        os.truncate(program, 0)
        process.send_signal(signal.SIGCONT)
        assert process.wait(TIMEOUT_SECONDS) in (0, 1)
    assert (out / "pt.data.txt").exists()
    assert len((out / "manifest.jsonl").read_text().splitlines()) == 2


def obey_permissions():
    """A `preexec_fn` that takes from root its right to read any file."""
    capbset_drop, dac_override, dac_read_search = 24, 1, 2
    for capability in dac_override, dac_read_search:
        ctypes.CDLL(None).prctl(capbset_drop, capability, 0, 0, 0)


@pytest.mark.parametrize("closed, reason", [("x86_64/sorter", "permission denied; get"),
                                            ("x86_64", "permission denied by a folder")])
def test_code_without_permission(auxflow, symfs, closed, reason):
    (symfs / closed).chmod(0)
    result = auxflow("stats", PT, "--symfs", symfs, preexec_fn=obey_permissions, status=None)
    described = auxflow("info", PT, "--symfs", symfs, "--json", preexec_fn=obey_permissions)
    (symfs / closed).chmod(0o755)
    assert f"{symfs}/x86_64/sorter cannot be read: {reason}" in result.stdout + result.stderr
    assert "not found" not in result.stdout + result.stderr
    assert '"unreadable"' in described.stdout


def test_debug_file_without_permission(auxflow, symfs):
    program = symfs / "x86_64/sorter"
    program.with_suffix(".debug").write_bytes(program.read_bytes())
    program.with_suffix(".debug").chmod(0)
    tool("x86_64-linux-gnu-strip", program)
    result = auxflow("stats", PT, "--symfs", symfs, preexec_fn=obey_permissions)
    assert f"the debug file {program}.debug cannot be read: permission denied" in result.stderr


def test_code_without_a_descriptor(auxflow):
    result = auxflow("stats", PT, "--symfs", TESTDATA / "symfs", status=None,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (4, 4)))
    assert result.returncode == 1 and "Too many open files" in result.stderr
    assert "ulimit -n" in result.stderr and "not found" not in result.stderr


@pytest.mark.parametrize("libraries, arguments, status", [
    ([f"libcapstone.so.{major}" for major in (4, 5, 6)],
     ["decode", TESTDATA / "trbe.data", "--last", 1, "--fields", "asm"], 0),
])
def test_library_that_cannot_be_loaded(auxflow, tmp_path, libraries, arguments, status):
    for name in libraries:
        (tmp_path / name).write_text("broken")
    result = auxflow(*arguments, "--symfs", TESTDATA / "symfs", status=status,
                     env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert f"cannot be loaded ({tmp_path}/lib" in result.stderr
