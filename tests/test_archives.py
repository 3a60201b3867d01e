"""Captures and code in compressed files and tar files."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import signal
import subprocess
import tarfile

import pytest

from support.programs import TESTDATA, TIMEOUT_SECONDS

PT, SYMFS = TESTDATA / "pt.data", TESTDATA / "symfs"
FIELDS = ("--fields", "tid,ip,sym")
COMPRESSORS = {
    "gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress,
    "zst": lambda data: subprocess.check_output(["zstd", "-c"], input=data),
}


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch):
    """Every test also shows that nothing is left in TMPDIR."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture(scope="module")
def flow(auxflow):
    return auxflow("decode", PT, "--symfs", SYMFS, *FIELDS).stdout


def tar_of(*members):
    """Each is a name, and then bytes, a path to copy, or a type and the target of a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content, *target in members:
            info = tarfile.TarInfo(name)
            if target:
                info.type, info.linkname = content, str(target[0])
                tar.addfile(info)
            elif isinstance(content, bytes):
                info.size = len(content)
                tar.addfile(info, io.BytesIO(content))
            else:
                tar.add(content, name)
    return packed.getvalue()


def written(path, data):
    path.write_bytes(data)
    return path


def perf_archive():
    """Laid out as perf archive does it, with relative links from the build ids."""
    members = []
    for program in (SYMFS / "x86_64").iterdir():
        data = program.read_bytes()
        note = data.index(b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0") + 16
        build_id = data[note:note + 20].hex()
        folder = f"x86_64/{program.name}/{build_id}"
        link = f".build-id/{build_id[:2]}/{build_id[2:]}"
        members += [(link, tarfile.SYMTYPE, f"../../{folder}"), (f"{folder}/elf", data)]
    return bz2.compress(tar_of(*members))


@pytest.mark.parametrize("form", [*COMPRESSORS, "tar", *(f"tar.{name}" for name in COMPRESSORS)])
def test_capture_as_a_file_and_from_a_pipe(auxflow, flow, tmp_path, form):
    data = tar_of(("née/perf.data", PT), ("née/perf.data.old", TESTDATA / "etr.data")) \
        if "tar" in form else PT.read_bytes()
    data = COMPRESSORS.get(form.split(".")[-1], bytes)(data)
    path = written(tmp_path / "any name", data)
    result = auxflow("decode", path, "--symfs", SYMFS, *FIELDS)
    assert (result.stdout, result.stderr) == (flow, "")
    assert auxflow("decode", "-", "--symfs", SYMFS, *FIELDS, input=data,
                   text=False).stdout.decode() == flow


@pytest.mark.parametrize("name", [".", "bug-1234"])
def test_tar_of_a_pack_needs_no_options_and_packs_again(auxflow, flow, tmp_path, name):
    auxflow("pack", PT, "--symfs", SYMFS, "-o", tmp_path / "pack")
    path = written(tmp_path / "pack.tgz", gzip.compress(tar_of((name, tmp_path / "pack"))))
    assert auxflow("decode", path, *FIELDS).stdout == flow
    assert f"{path}/" in auxflow("info", path, "--json").stdout
    auxflow("pack", path, "-o", tmp_path / "again")
    assert auxflow("decode", tmp_path / "again", *FIELDS).stdout == flow


@pytest.mark.parametrize("name", ["perf.data.tar.bz2", "perf.symbols.tar.bz2"])
def test_tar_of_a_capture_and_its_perf_archive(auxflow, flow, tmp_path, name):
    path = written(tmp_path / "all.tar", tar_of(("perf.data", PT), (name, perf_archive())))
    assert auxflow("decode", path, *FIELDS).stdout == flow


def test_symfs(auxflow, flow, tmp_path):
    sysroot = tar_of(("real", SYMFS / "x86_64"), ("x86_64", tarfile.SYMTYPE, "/real"))
    for data in perf_archive(), lzma.compress(tar_of(("top", SYMFS))), sysroot:
        result = auxflow("decode", PT, "--symfs", written(tmp_path / "code", data), *FIELDS)
        assert (result.stdout, result.stderr) == (flow, "")
    singles = [word for program in (SYMFS / "x86_64").iterdir() for word in (
        "--symfs", written(tmp_path / f"{program.name}.gz", gzip.compress(program.read_bytes())))]
    assert auxflow("decode", PT, *singles, *FIELDS).stdout == flow


def test_no_name_leads_out(auxflow, tmp_path):
    outside = tmp_path / "outside"
    shutil.copytree(SYMFS / "x86_64", outside)
    before = {path: path.read_bytes() for path in outside.iterdir()}
    up = "../" * 12 + str(outside)
    path = written(tmp_path / "code.tar", tar_of(
        (f"{up}/new", b"x"), (f"{outside}/sorter", b"x"),
        ("link", tarfile.SYMTYPE, outside), ("link/through", b"x"),
        ("hard", tarfile.LNKTYPE, outside / "search"), ("hard", b"x"),
        ("x86_64/sorter", tarfile.SYMTYPE, outside / "sorter"),
        ("x86_64/search", tarfile.SYMTYPE, f"{up}/search"),
        ("x86_64/machine", tarfile.LNKTYPE, f"{up}/machine"), ("fifo", tarfile.FIFOTYPE, "")))
    assert "no instructions could be" in auxflow("stats", PT, "--symfs", path, status=1).stderr
    assert {path: path.read_bytes() for path in outside.iterdir()} == before


def test_limits(auxflow, tmp_path):
    zeros = COMPRESSORS["zst"](bytes(16 << 20))
    header = tarfile.TarInfo("large")
    header.size = 64 << 30
    for start in PT.read_bytes(), header.tobuf():
        bomb = written(tmp_path / "bomb.zst", COMPRESSORS["zst"](start) + zeros * 4096)
        assert "unpacks to more than the limit" in auxflow("stats", bomb, status=1).stderr
    deep = written(tmp_path / "deep.tar", tar_of(("a/" * 65 + "perf.data", PT)))
    assert "limit of 64 folders" in auxflow("stats", deep, status=1).stderr


@pytest.mark.parametrize("form", ["gz", "xz", "zst", "tar"])
def test_cut_archive_gives_what_is_left(auxflow, synth, tmp_path, form):
    synth("encode", "--trace", "pt", "--repeat", 150, "--timestamps", "-o", tmp_path / "whole",
          TESTDATA / "runs/x86_64/sorter.run")
    data = (tmp_path / "whole").read_bytes()
    data = tar_of(("perf.data", data)) if form == "tar" else COMPRESSORS[form](data)
    result = auxflow("stats", written(tmp_path / "cut", data[:len(data) * 3 // 4]), "--json",
                     "--symfs", SYMFS)
    assert "the archive ends too early" in result.stderr
    assert 0 < json.loads(result.stdout)["instructions"] < auxflow.json(
        "stats", tmp_path / "whole", "--symfs", SYMFS)["instructions"]


@pytest.mark.parametrize("form", COMPRESSORS)
@pytest.mark.parametrize("in_tar", [False, True])
def test_flipped_bit_is_not_decoded(auxflow, tmp_path, form, in_tar):
    data = bytearray(COMPRESSORS[form](tar_of(("perf.data", PT)) if in_tar else PT.read_bytes()))
    data[len(data) // 2] ^= 4
    result = auxflow("decode", written(tmp_path / "bad", data), "--symfs", SYMFS, status=1)
    assert "it is damaged" in result.stderr and not result.stdout


@pytest.mark.parametrize("members, advice", [
    ([("notes", b"text")], "give it to --symfs"),
    ([("a/perf.data", PT), ("b/perf.data", PT)], "2 captures, such as ./a/perf.data and ./b/perf")])
def test_tar_without_one_capture(auxflow, tmp_path, members, advice):
    assert advice in auxflow("stats", written(tmp_path / "x", tar_of(*members)), status=1).stderr


def test_without_libarchive(auxflow, tmp_path):
    (tmp_path / "libarchive.so.13").write_text("broken")
    result = auxflow("stats", written(tmp_path / "x.xz", lzma.compress(PT.read_bytes())), status=1,
                     env={**os.environ, "LD_LIBRARY_PATH": str(tmp_path)})
    assert "libarchive.so.13 cannot be loaded" in result.stderr


def test_interrupted_run_leaves_nothing(auxflow, tmp_path, temporary):
    path = written(tmp_path / "x.tar", tar_of(("perf.data", PT)))
    with auxflow.start("decode", path, "--symfs", SYMFS, "--show", "instructions",
                       stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert list(temporary.rglob("perf.data"))
        process.terminate()
        assert process.wait(TIMEOUT_SECONDS) == -signal.SIGTERM


def test_convert(auxflow, flow, tmp_path):
    fleet, out = tmp_path / "fleet", tmp_path / "out"
    fleet.mkdir()
    written(fleet / "a.data.gz", gzip.compress(PT.read_bytes()))
    written(fleet / "b.tar.xz", lzma.compress(tar_of(("notes", b"text"), ("perf.data", PT))))
    written(fleet / "log.gz", gzip.compress(b"text"))
    code = written(fleet / "perf.data.tar.bz2", perf_archive())
    arguments = ("convert", fleet, "--out-dir", out, "--symfs", code, *FIELDS)
    printed = auxflow(*arguments, "--list-passed-over").stdout.splitlines()
    assert sorted(printed[:2]) == [f"passed over {fleet}/log.gz", f"passed over {code}"]
    assert {path.name: path.read_text() for path in out.glob("*.txt")} == {
        "a.data.gz.txt": flow, "b.tar.xz.txt": flow}
    assert "0 done now, 2 up to date" in auxflow(*arguments).stdout
    written(code, tar_of(("top", SYMFS)))
    assert "2 done now" in auxflow(*arguments).stdout
