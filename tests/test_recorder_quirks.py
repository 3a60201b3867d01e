"""What real recorders leave unsaid, or say wrongly, about code files and trace sources."""

import os

import pytest

from support import code, elf, perf_data
from support.packets import BASE, Arm, Pt, words
from support.recorded import ETE_REGISTERS, Recorded, addresses

home = code.home

SYSCALL = b"\x0f\x05"
RUN = Pt.start() + Pt.DISABLE
ONE, TWO = b"\1" * 20, b"\2" * 20
HOST, CONTAINER = (250, 1, 100, 7), (250, 2, 200, 8)
TRUE_FLOW = addresses(BASE, 0, 1)


def library(build_id, size=3):
    start = b"\x90" if build_id == ONE else b"\x66\x90"
    return elf.loadable({BASE: (start + SYSCALL).ljust(size, b"\xcc")}, build_id=build_id)


def inode_of(path, generation=0):
    status = path.stat()
    return os.major(status.st_dev), os.minor(status.st_dev), status.st_ino, generation


def with_namesake(folder, listed, other_size=4096, name="/lib/c.so", ours=CONTAINER, other=HOST,
                  trace=RUN):
    """The traced process maps ONE. Another mapped a file of that name before."""
    capture = Recorded(folder)
    for build_id in listed:
        entry = folder / ".build-id" / build_id.hex()[:2] / build_id.hex()[2:]
        entry.mkdir(parents=True, exist_ok=True)
        (entry / "elf").write_bytes(library(build_id, 4 if build_id == ONE else other_size))
    capture.list_build_ids(*((name, build_id) for build_id in listed))
    capture.save([capture.map(name, BASE, other_size, 4096, other, pid=20),
                  capture.map(name, BASE, 4096, 4096, ours)], trace)
    return capture


@pytest.mark.parametrize("listed", [(ONE, TWO), (TWO, ONE), (TWO,), (ONE,)])
def test_files_of_one_path_that_nothing_tells_apart_are_gaps(tmp_path, listed):
    capture = with_namesake(tmp_path, listed)
    assert capture.flow() == ["missing_code"]
    assert "record with --buildid-mmap" in capture.run("decode").stderr


@pytest.mark.parametrize("listed", [(ONE, TWO), (TWO, ONE), (ONE,)])
def test_files_of_one_path_are_told_by_their_mapped_pages(tmp_path, listed):
    capture = with_namesake(tmp_path, listed, other_size=8192)
    assert capture.flow() == TRUE_FLOW
    capture.run("pack", "-o", tmp_path / "pack")
    capture.path = tmp_path / "pack"
    assert capture.flow() == TRUE_FLOW


def test_files_of_one_path_are_told_by_inode(tmp_path):
    (tmp_path / "c.so").write_bytes(library(ONE))
    ours = inode_of(tmp_path / "c.so")
    capture = with_namesake(tmp_path, (TWO,), name=str(tmp_path / "c.so"), ours=ours)
    assert capture.flow() == TRUE_FLOW


def test_equal_files_of_one_path(tmp_path):
    assert with_namesake(tmp_path, (ONE, ONE)).flow() == TRUE_FLOW


def test_id_of_the_hosts_file_that_perf_lists_for_a_container_too(tmp_path):
    """The process took a conditional branch, which the listed file does not have."""
    capture = with_namesake(tmp_path, (ONE, ONE), trace=Pt.start() + Pt.tnt("T") + Pt.DISABLE)
    assert capture.flow() == ["missing_code"]
    assert "record with --buildid-mmap" in capture.run("decode").stderr


@pytest.mark.parametrize("other", [(0, 0, 0, 0), (0, 40, CONTAINER[2], 0)])
def test_one_file_that_proc_describes_differently(tmp_path, other):
    assert with_namesake(tmp_path, (ONE,), other=other).flow() == TRUE_FLOW


def test_file_of_perf_inject_has_a_made_up_generation(tmp_path):
    path = tmp_path / "jitted-10-0.so"
    path.write_bytes(library(ONE))
    capture = Recorded(tmp_path)
    capture.save([capture.map(str(path), BASE, 4096, 4096, inode_of(path, 1))], RUN)
    assert capture.flow() == TRUE_FLOW


@pytest.mark.parametrize("lost, cause", [(False, "missing_code"), (True, "lost_records")])
def test_map_whose_record_was_lost(tmp_path, lost, cause):
    capture = Recorded(tmp_path)
    (tmp_path / "code").write_bytes(b"\xff\xe0")
    loss = capture.kernel(perf_data.LOST, capture.words(1, 3), pid=20, tid=20)
    capture.save([capture.map(str(tmp_path / "code"), BASE), loss * lost],
                 Pt.start() + Pt.tip(0x8000) + Pt.tip(BASE) + Pt.DISABLE)
    gaps = [line for line in capture.run("decode").stdout.splitlines() if "address 0x8000" in line]
    assert [line.split()[2] for line in gaps] == [cause]


@pytest.mark.parametrize("name, build_id, advice", [
    ("[vdso]", None, "perf saves no vDSO with a pipe"),
    ("[vdso]", ONE, "with sudo if perf had it"),
    ("//anon", None, "node --perf-prof"),
])
def test_missing_code_says_why(tmp_path, name, build_id, advice):
    capture = Recorded(tmp_path)
    capture.list_build_ids(*[(name, build_id)] * bool(build_id))
    capture.save([capture.map(name, BASE)], RUN)
    assert advice in capture.run("decode").stderr


ERET, NOP, BR = 0xD69F03E0, 0xD503201F, 0xD61F0000
ETM4_REGISTERS = [1, 0x10, 0x28000EA1, 0x4100F423, 0x1088, 0, 0x88, 0x47724A13]


@pytest.mark.parametrize("magic, registers, protocol", [
    (perf_data.ETE, ETM4_REGISTERS, "ETMv4"), (perf_data.ETM4, ETE_REGISTERS[:7], "ETE"),
])
def test_registers_say_what_a_trace_source_is(tmp_path, magic, registers, protocol):
    capture = Recorded(tmp_path, arm=True)
    capture.info = capture.coresight_info([(magic, 0, registers)])
    (tmp_path / "code").write_bytes(words(ERET, NOP, BR))
    exception_return = b"\x07" * (protocol == "ETMv4")
    capture.save([capture.map(str(tmp_path / "code"), BASE)],
                 Arm.start() + Arm.atoms("E") + exception_return + Arm.address(BASE + 4)
                 + Arm.atoms("E"))
    assert f"{protocol} on CPU 0" in capture.run("info").stdout
    assert capture.flow() == addresses(BASE, 0, 4, 8)


def test_trace_ids_that_are_announced_without_a_cpu(tmp_path):
    capture = Recorded(tmp_path, arm=True)
    capture.flags = 0
    capture.info = capture.coresight_info(
        [(perf_data.ETM4, cpu, [1, 0x10 + 2 * cpu] + ETM4_REGISTERS[2:7]) for cpu in (0, 1)])
    (tmp_path / "code").write_bytes(words(NOP, BR))
    capture.save([capture.map(str(tmp_path / "code"), BASE),
                  capture.kernel(perf_data.HW_ID, capture.words(0x12))],
                 Arm.frames(Arm.start() + Arm.atoms("E"), 0x12))
    assert capture.flow() == addresses(BASE, 0, 4)
    assert not capture.run("decode").stderr
