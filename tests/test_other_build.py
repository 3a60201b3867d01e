"""Programs that have no recorded build id: only the trace can tell that one is another build."""

import json
import random
import re
import shutil
import struct

import pytest

from support.flow import SYMFS, Generated, nonzero, without_events

TRACES = ["pt", "etr", "trbe"]


def generate(tmp_path, trace):
    """With a folder of its own for the code."""
    capture = Generated(tmp_path, trace, "--no-build-ids --cpus 2 --repeat 3", ["sorter", "search"])
    capture.symfs = tmp_path / "code"
    shutil.copytree(SYMFS / capture.architecture, capture.symfs / capture.architecture)
    return capture, capture.symfs / capture.architecture / "sorter"


def move_code(capture, program, chance):
    """As when one line grows: all code from some instruction that ran lies a little later."""
    data = program.read_bytes()
    offset, address = struct.unpack_from("<2Q", data, struct.unpack_from("<Q", data, 32)[0] + 8)
    ran = sorted({int(line, 16) for line in capture.flows[capture.tids[0]].split()})
    base = ran[0] & ~0xFFFF if address == 0 else address - offset
    at = chance.choice(ran[:len(ran) // 2]) - base
    nops = b"\x90" * 4 if capture.architecture == "x86_64" else b"\x1f\x20\x03\xd5"
    nops *= chance.randrange(1, 9)
    end = ran[-1] - base + 64
    program.write_bytes(data[:at] + (nops + data[at:end])[:end - at] + data[end:])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("trace", TRACES)
def test_another_build_is_refused_whole(auxflow, tmp_path, trace, seed):
    capture, program = generate(tmp_path, trace)
    move_code(capture, program, random.Random(seed))
    refused, spared = capture.tids
    assert without_events(capture.instructions("ip", "--tid", spared)) == capture.flows[spared]
    stats = capture.stats()
    assert {thread["tid"]: thread["instructions"] for thread in stats["threads"]}[refused] == 0
    assert set(nonzero(stats["gaps"])) == {"missing_code"}
    for options in [], ["--tid", refused], ["--last", 10]:
        result = capture.run("decode", "--show", "instructions", "--fields", "tid", *options,
                             status=None)
        assert f"{refused}\n" not in without_events(result.stdout)
        assert "is another build" in result.stderr
    export = auxflow("export", "autofdo", capture.path, "--symfs", capture.symfs, "--binary",
                     "sorter", status=1)
    assert "is another build" in export.stderr and not export.stdout


def test_the_right_build_in_a_later_folder_is_found(tmp_path):
    capture, program = generate(tmp_path, "pt")
    move_code(capture, program, random.Random(0))
    capture.assert_exact("--symfs", SYMFS)


@pytest.mark.parametrize("trace", TRACES)
def test_one_flipped_bit_condemns_no_file(tmp_path, trace):
    capture, _ = generate(tmp_path, trace)
    whole, chance = capture.path.read_bytes(), random.Random(1)
    payloads = [(int(at, 16) + 48, int(size, 0)) for at, size in
                re.findall(r"^0x(\w+) AUXTRACE .*?size=(\w+)", capture.run("dump").stdout, re.M)]
    noticed = 0
    for _ in range(60):
        start, size = chance.choice(payloads)
        data = bytearray(whole)
        data[start + chance.randrange(size)] ^= 1 << chance.randrange(8)
        capture.path.write_bytes(data)
        stats = capture.stats()
        assert {file["state"] for file in stats["files_with_gaps"]} <= {"found"}
        noticed += stats["gaps"]["wrong_code"] > 0
    assert noticed >= 10


def test_files_that_only_the_trace_checks_are_named(tmp_path):
    capture, program = generate(tmp_path, "pt")
    assert str(program) in capture.stats()["unchecked_files"]
    assert f"only the trace checks them\n  {program}" in capture.run("stats").stdout
    files = json.loads(capture.run("info", "--json").stdout)["files"]
    assert all("no recorded build id" in file["reason"] for file in files)
    assert Generated(tmp_path / "ids", "pt").stats()["unchecked_files"] == []


@pytest.mark.parametrize("source, is_gap", [(0x70, True), (0x7E, True), (0x7D, False)])
def test_bytes_under_a_reserved_source_id(tmp_path, source, is_gap):
    """0x7d is the formatter's mark of a trigger."""
    capture = Generated(tmp_path, "etr", "", ["machine"])
    at = int(re.search(r"^0x(\w+) AUXTRACE ", capture.run("dump").stdout, re.M)[1], 16) + 48 + 320
    data = bytearray(capture.path.read_bytes())
    data[at:at + 16] = bytes([source << 1 | 1]) + bytes(15)
    capture.path.write_bytes(data)
    assert (capture.stats()["undecoded_bytes"]["by_cause"]["unsupported"] > 0) == is_gap
