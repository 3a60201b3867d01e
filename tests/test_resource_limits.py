"""Many jobs within little address space and few open files."""

import json
import os
import resource
import shutil
import struct

import pytest

from support.programs import TESTDATA, Program

SYMFS = ("--symfs", TESTDATA / "symfs")
BINARY = Program("auxflow").path.read_bytes()
needs_no_sanitizer = pytest.mark.skipif(b"__asan_init" in BINARY or b"__tsan_init" in BINARY,
                                        reason="a sanitizer reserves terabytes")


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


FOUR_GB = limited(resource.RLIMIT_AS, 4 * 10**9)


@pytest.fixture(scope="module")
def long(synth, tmp_path_factory):
    """It is long enough for 64 threads to be started."""
    path = tmp_path_factory.mktemp("long") / "long.data"
    synth("encode", "--trace", "pt", "--repeat", 1200, "-o", path,
          TESTDATA / "runs/x86_64/sorter.run")
    assert path.stat().st_size > 64 * 256 << 10
    return path


@needs_no_sanitizer
@pytest.mark.parametrize("command", [["stats"], ["export", "bolt"], ["export", "folded"],
                                     ["decode", "-o", os.devnull]], ids=lambda words: words[-1])
def test_64_jobs_in_4_gb(auxflow, long, command):
    # As on a machine with many CPUs, where glibc makes an arena for each thread.
    environment = {**os.environ, "MALLOC_ARENA_MAX": "512"}
    assert (auxflow(*command, long, *SYMFS, "-j64", env=environment, **FOUR_GB).stdout
            == auxflow(*command, long, *SYMFS).stdout)


@pytest.mark.parametrize("limit", [pytest.param(FOUR_GB, marks=needs_no_sanitizer),
                                   limited(resource.RLIMIT_NOFILE, 32),
                                   limited(resource.RLIMIT_NOFILE, 10)])
def test_batch_of_64_jobs(auxflow, tmp_path, limit):
    for number in range(80):
        folder = tmp_path / f"in/{number}"
        folder.mkdir(parents=True)
        shutil.copy(TESTDATA / "pt.data", folder / "data")
        # Those of perf record --threads need more descriptors than a batch reckons with.
        for thread in range(2 if number % 2 else 0):
            (folder / f"data.{thread}").touch()
    auxflow("convert", tmp_path / "in", *SYMFS, "--fields", "tid", "--out-dir", tmp_path / "out",
            "-j64", **limit)
    lines = (tmp_path / "out/manifest.jsonl").read_text().splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["ok"] * 80


@pytest.mark.parametrize("jobs", [1, 3])
def test_counts_of_more_blocks_than_a_worker_has_room_for_at_first(auxflow, tmp_path, jobs):
    blocks, rounds = 300_000, 12
    (tmp_path / "code").write_bytes(b"\x90\x75\x00" * blocks + b"\xff\xe0")
    one = (b"\x02\x82" * 8 + b"\x99\x01\x02\x23" + struct.pack("<BI", 0x51, 0x400000)
           + b"\xfe" * (blocks // 6) + b"\x01")
    (tmp_path / "trace").write_bytes(one * rounds)
    stats = auxflow.json("stats", tmp_path / "trace", "--raw", "pt", "--image",
                         f"{tmp_path}/code@0x400000", "-j", jobs)
    assert (sum(function["instructions"] for function in stats["functions"])
            == stats["instructions"] == rounds * (2 * blocks + 1))
