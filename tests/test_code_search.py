"""The search for user code, and what it refuses."""

import os
import platform
import shutil
import socket
import subprocess
import urllib.request

import pytest

from support import code, perf_data
from support.code import Unaided, build_id, cache_entry, every_trace, install, objcopy, program
from support.flow import SYMFS
from support.running import wait_until

home = code.home

SORTER = program("sorter")


@pytest.fixture
def capture(tmp_path):
    return Unaided(tmp_path / "recorded")


def test_code_that_is_nowhere_is_missing(capture):
    assert capture.only_file()["state"] == "missing"
    assert "/x86_64/sorter was not found" in capture.assert_no_flow()


@pytest.mark.parametrize("root", ["home/.debug", "recorded", "recorded/.debug"])
@pytest.mark.parametrize("file", ["elf", ""], ids=["new layout", "old layout"])
def test_build_id_cache_and_unpacked_archive(capture, tmp_path, root, file):
    path = install(SORTER, cache_entry(tmp_path / root, SORTER) / file)
    assert capture.only_file()["path"] == str(path)
    capture.assert_exact()


def test_perf_buildid_dir_moves_the_cache(capture, tmp_path, monkeypatch):
    install(SORTER, cache_entry(tmp_path / "elsewhere", SORTER) / "elf")
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "elsewhere"))
    capture.assert_exact()


@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_cache_that_perf_itself_made(capture, home):
    home.mkdir()
    subprocess.run(["perf", "buildid-cache", "--add", SORTER], check=True)
    capture.assert_exact()


def test_binary_cache_by_path(capture):
    install(SORTER, capture.path.parent / "binary_cache/x86_64/sorter")
    capture.assert_exact()


def test_binary_cache_by_its_list(capture):
    cache = capture.path.parent / "binary_cache"
    install(SORTER, cache / "renamed")
    (cache / "build_id_list").write_text(f"0x{'1' * 40}=other\n0x{build_id(SORTER)}=renamed\n")
    capture.assert_exact()


def test_symfs_by_base_name_needs_a_build_id(capture, tmp_path):
    capture.assert_exact("--symfs", SORTER.parent)
    bare = Unaided(tmp_path / "bare", options="--no-build-ids")
    assert bare.only_file("--symfs", SORTER.parent)["state"] == "missing"


def test_search_goes_on_past_a_wrong_file(capture, tmp_path, home):
    wrong = install(program("machine"), tmp_path / "symfs/x86_64/sorter")
    options = ("--symfs", tmp_path / "symfs")
    assert capture.only_file(*options)["state"] == "wrong_build_id"
    assert f"{wrong} has another build id" in capture.assert_no_flow(*options)
    install(SORTER, cache_entry(home / ".debug", SORTER) / "elf")
    capture.assert_exact(*options)


def test_other_architecture_is_refused(tmp_path):
    capture = Unaided(tmp_path, options="--no-build-ids")
    wrong = install(program("sorter", "etr"), tmp_path / "binary_cache/x86_64/sorter")
    assert f"{wrong} is for another architecture" in capture.assert_no_flow()


def test_debug_file_is_never_code(capture, home):
    path = install(SORTER, cache_entry(home / ".debug", SORTER) / "elf")
    objcopy("--only-keep-debug", path)
    file = capture.only_file()
    assert (file["state"], file["reason"]) == ("missing", "has debug information, but no code")
    capture.assert_no_flow()


@every_trace
@pytest.mark.parametrize("ids", ["", "--no-build-ids"])
def test_rebuilt_at_the_recorded_path(tmp_path, trace, ids):
    original = program("patched-0", trace)
    path = install(original, tmp_path / "root" / original.relative_to(SYMFS))
    capture = Unaided(tmp_path, trace, f"--root {tmp_path / 'root'} {ids}", ["patched-0"])
    capture.assert_exact()
    install(program("patched-3", trace), tmp_path / "new").replace(path)
    assert capture.only_file()["state"] == ("changed" if ids else "wrong_build_id")
    assert str(path) in capture.assert_no_flow()


def test_written_in_place_after_the_recording(tmp_path):
    path = install(program("patched-0"), tmp_path / "root/x86_64/patched-0")
    capture = Unaided(tmp_path, options=f"--root {tmp_path / 'root'} --no-build-ids",
                      programs=["patched-0"])
    install(program("patched-3"), path)
    later = capture.path.stat().st_mtime + 1
    os.utime(path, (later, later))
    assert "after the recording" in capture.only_file()["reason"]


def test_without_an_inode_the_layout_tells(tmp_path):
    capture = Unaided(tmp_path, options=f"--root {tmp_path / 'root'} --no-build-ids")
    path = install(SORTER, tmp_path / "root/x86_64/sorter")
    capture.assert_exact()
    install(program("patched-0"), path)
    assert "has its code elsewhere" in capture.only_file()["reason"]
    capture.assert_no_flow()


@every_trace
def test_file_that_the_trace_contradicts_is_named(tmp_path, trace):
    capture = Unaided(tmp_path, trace, "--no-build-ids")
    path = tmp_path / "binary_cache" / program("sorter", trace).relative_to(SYMFS)
    install(program("machine", trace), path)
    complaint = capture.run("decode", status=None).stderr
    assert f"{path} is another build than the one that ran" in complaint


def files_of(auxflow, path, recording, *records, options=()):
    path.write_bytes(recording.file(*records))
    return auxflow.json("info", path, *options)["files"]


def test_name_cannot_leave_a_search_folder(auxflow, tmp_path):
    recording = perf_data.Recording()
    install(SORTER, tmp_path / "outside")
    inside = install(SORTER, tmp_path / "symfs/inside")
    files = files_of(auxflow, tmp_path / "perf.data", recording, recording.mmap("/../outside"),
                     recording.mmap("/a/../../inside"), options=("--symfs", tmp_path / "symfs"))
    assert [file["path"] for file in files] == [None, str(inside)]


@every_trace
def test_vdso_from_the_cache(tmp_path, trace, home):
    capture = Unaided(tmp_path, trace, "--code vdso", ["search"])
    assert "[vdso] was not found" in capture.assert_no_flow()
    vdso = program("search", trace)
    install(vdso, cache_entry(home / ".debug", vdso) / "vdso")
    capture.assert_exact()


@pytest.mark.parametrize("host, release, id, state", [
    (platform.node(), platform.release(), b"", "found"),
    (platform.node(), platform.release(), b"\1" * 20, "wrong_build_id"),
    (platform.node(), "0.1", b"", "missing"),
    ("another machine", platform.release(), b"", "missing"),
], ids=["same", "other id", "other kernel", "other host"])
def test_own_vdso_only_for_own_captures(auxflow, tmp_path, host, release, id, state):
    recording = perf_data.Recording()
    recording.features = {3: recording.text(host), 4: recording.text(release)}
    body = recording.pack("iiQQQ", 10, 10, 0x7FFF00000000, 8192, 0) + perf_data.padded("[vdso]")
    (file,) = files_of(auxflow, tmp_path / "perf.data", recording,
                       recording.kernel(perf_data.MMAP, body, perf_data.USER),
                       recording.build_id("[vdso]", id))
    assert file["state"] == state


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A debuginfod that has sorter, stripped, and its debug file."""
    if not shutil.which("debuginfod"):
        pytest.skip("debuginfod is not installed")
    served = install(SORTER, tmp_path / "served/sorter")
    objcopy("--only-keep-debug", served, f"{served}.debug")
    objcopy("--strip-all", served)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        url = f"http://127.0.0.1:{probe.getsockname()[1]}"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def has_both():
        try:
            for kind in ("executable", "debuginfo"):
                direct.open(f"{url}/buildid/{build_id(SORTER)}/{kind}").close()
        except OSError:
            return False
        return True

    command = ["debuginfod", "-p", url.split(":")[-1], "-d", tmp_path / "index", "-c1", "-F",
               served.parent]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(has_both, process)
            monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "downloads"))
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            yield url
        finally:
            process.kill()


def test_debuginfod(capture, server, tmp_path, monkeypatch):
    assert capture.only_file()["state"] == "missing"
    monkeypatch.setenv("DEBUGINFOD_URLS", server)
    assert capture.only_file()["path"].startswith(str(tmp_path / "downloads"))
    capture.assert_exact()
    capture.run("pack", "-o", tmp_path / "pack")
    packed = cache_entry(tmp_path / "pack", SORTER) / "debug"
    assert packed.read_bytes() == (tmp_path / "served/sorter.debug").read_bytes()
