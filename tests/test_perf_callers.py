"""Tools that run perf themselves, and perf itself on recordings of a whole machine."""

import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from itertools import zip_longest

import pytest

from support.hosted import tool
from support.programs import Program


@pytest.fixture
def both_ways(tmp_path):
    """Runs a tool with perf, then with auxflow-perf as perf, and gives the two files it made."""
    tool("perf", "--version")
    (tmp_path / "ours").mkdir()
    (tmp_path / "ours/perf").symlink_to(Program("auxflow-perf").path)
    # It stands before the real perf, and notes what auxflow-perf hands on.
    (tmp_path / "spy").mkdir()
    (tmp_path / "spy/perf").write_text(
        f'#!/bin/sh\necho "$@" >>{tmp_path}/handed\nexec {shutil.which("perf")} "$@"\n')
    (tmp_path / "spy/perf").chmod(0o755)
    (tmp_path / "handed").touch()

    def run(*command):
        made = []
        for first in "", f"{tmp_path}/ours:{tmp_path}/spy:":
            tool(*command, tmp_path / "made",
                 env={**os.environ, "PATH": first + os.environ["PATH"]})
            made.append(sorted((tmp_path / "made").read_text().splitlines()))
            (tmp_path / "made").unlink()
        assert "script" not in (tmp_path / "handed").read_text()
        return made
    return run


@pytest.fixture(scope="module")
def program(traced, synth, tmp_path_factory):
    """A program and its capture, which names it by its real path as these tools expect."""
    binary = traced("counts.c", "x86_64", "-O1", "-g", "-static", "-Wl,-q").binary
    folder = tmp_path_factory.mktemp("callers")
    synth("record", "-o", folder / "run", "--symfs", folder / "symfs", "--as", binary, "--", binary)
    synth("encode", "--trace", "pt", "-o", folder / "perf.data", folder / "run")
    synth("encode", "--trace", "pt", "--cpus", 2, "--threads", 3, "--slice", 3000, "-o",
          folder / "cpus.data", folder / "run")
    return binary, folder / "perf.data"


@pytest.mark.parametrize("name", ["perf.data", "cpus.data"])
def test_perf2bolt_makes_the_same_profile(both_ways, program, name):
    binary, capture = program[0], program[1].with_name(name)
    theirs, ours = both_ways("perf2bolt-19", binary, "--aggregate-only", "-p", capture,
                             "--itrace=i100il64", "-o")
    assert ours == theirs and any("handle" in line for line in ours)


def test_llvm_profgen_makes_the_same_profile(both_ways, program, tmp_path):
    """With --perfdata it would pass no --itrace, and so get no branch stacks from either."""
    binary, capture = program
    (tmp_path / "profile.sh").write_text(
        f"perf script -i {capture} --itrace=i100il32 -F ip,brstack --show-mmap-events"
        f" >{tmp_path}/text"
        f' && llvm-profgen-19 --perfscript={tmp_path}/text --binary={binary} --format=text -o "$1"')
    tool("llvm-profgen-19", "--version")
    theirs, ours = both_ways("sh", tmp_path / "profile.sh")
    assert ours == theirs and any(line.startswith("handle:") for line in ours)


@pytest.fixture(scope="module")
def machine(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("machine")
    tool("tar", "--zstd", "-xf", corpus / "machine/captures.tar.zst", "-C", folder, "--wildcards",
         "*pt-user/*", "*pt-kernel/*")
    return folder


def both(auxflow, machine, name, options):
    (folder,) = machine.rglob(name)
    arguments = ["script", "-f", "-i", folder / "perf.data", *options.split()]
    return (tool("perf", "--buildid-dir", folder / ".debug", *arguments, stdin=subprocess.DEVNULL),
            auxflow(*arguments).stdout)


@pytest.mark.parametrize("options", ["--itrace=cr -F tid,flags,ip,addr",
                                     "--no-itrace --show-task-events -F tid,time --ns"])
def test_threads_of_a_machine_have_perfs_lines(auxflow, machine, options):
    def by_thread(text):
        threads = defaultdict(list)
        # perf shows the name that it gives a program before its start under thread 0.
        for line in re.findall(r"^(?!.*perf-exec).+", text, re.M):
            threads[line.split()[0]].append(line)
        return threads

    theirs, ours = map(by_thread, both(auxflow, machine, "pt-user", options))
    assert ours.keys() == theirs.keys() and len(ours) > 1
    for tid in theirs:
        pairs = zip_longest(ours[tid], theirs[tid])
        assert next((pair for pair in pairs if pair[0] != pair[1]), None) is None


def test_kernel_of_a_machine_has_perfs_lines(auxflow, machine):
    """Without the threads: perf gives what the idle task runs to one of the program's."""
    theirs, ours = (Counter(text.splitlines())
                    for text in both(auxflow, machine, "pt-kernel", "--itrace=cr -F flags,ip,addr"))
    assert theirs and not theirs - ours and not ours - theirs
