"""A pack decodes alone, and appears whole or not at all."""

import shutil

import pytest

from support import code, perf_data
from support.code import Unaided, build_id, cache_entry, every_trace, install, objcopy, program
from support.flow import SYMFS
from support.running import file_size_limit

home = code.home

SORTER = program("sorter")


def move_by_pack(capture, tmp_path, *options):
    """Afterwards nothing is left of the recording but the pack, which has a new path."""
    capture.run("pack", "-o", tmp_path / "pack", *options)
    shutil.rmtree(capture.path.parent)
    capture.path = (tmp_path / "pack").rename(tmp_path / "moved")


@every_trace
@pytest.mark.parametrize("options", [
    "--cpus 2", "--no-build-ids", "--pipe", "--compress 81", "--code kernel", "--code jit",
])
def test_pack_decodes_with_no_options(tmp_path, trace, options):
    capture = Unaided(tmp_path / "recorded", trace, options, ["sorter", "search"])
    move_by_pack(capture, tmp_path, "--symfs", SYMFS)
    capture.assert_exact()
    assert "random_below" in capture.functions()


def test_the_data_file_stands_for_its_folder(tmp_path):
    capture = Unaided(tmp_path / "recorded", options="--code kernel")
    capture.path /= "data"
    capture.assert_exact()


def test_pack_of_a_pack_is_the_same(tmp_path):
    capture = Unaided(tmp_path / "recorded", options="--code kernel")
    move_by_pack(capture, tmp_path)
    capture.run("pack", "-o", tmp_path / "again")

    def contents(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    assert contents(tmp_path / "again") == contents(capture.path)


def test_vmlinux_and_vdso(tmp_path):
    capture = Unaided(tmp_path / "a/recorded", options="--code kernel", programs=["patched-0"])
    shutil.rmtree(capture.path / "kcore_dir")
    move_by_pack(capture, tmp_path / "a", "--vmlinux", program("patched-0"))
    capture.assert_exact()

    capture = Unaided(tmp_path / "b/recorded", options="--code vdso", programs=["search"])
    install(program("search"), cache_entry(capture.path.parent, program("search")) / "vdso")
    move_by_pack(capture, tmp_path / "b")
    capture.assert_exact()


def test_cached_kcore(tmp_path, home):
    capture = Unaided(tmp_path / "recorded", options="--code kernel", programs=["search", "sorter"])
    cache = home / ".debug/[kernel.kcore]" / build_id(program("search"))
    cache.mkdir(parents=True)
    (capture.path / "kcore_dir").rename(cache / "2024")
    move_by_pack(capture, tmp_path)
    shutil.rmtree(home)
    capture.assert_exact()


def test_from_standard_input(auxflow, tmp_path):
    capture = Unaided(tmp_path, options="--pipe")
    auxflow("pack", "-", "--symfs", SYMFS, "-o", tmp_path / "pack", text=False,
            input=capture.path.read_bytes())
    capture.path = tmp_path / "pack"
    capture.assert_exact()


@pytest.mark.parametrize("place", [
    "x86_64/sorter.dbg", "x86_64/.debug/sorter.dbg", "usr/lib/debug/x86_64/sorter.dbg",
])
@pytest.mark.parametrize("has_id", [True, False], ids=["by id", "by checksum"])
def test_debug_file_comes_along_if_it_fits(tmp_path, place, has_id):
    capture = Unaided(tmp_path, options="--no-build-ids")
    binary = install(SORTER, tmp_path / "symfs/x86_64/sorter")
    if not has_id:
        objcopy("--remove-section=.note.gnu.build-id", binary)
    debug = install(binary, tmp_path / "symfs" / place)
    objcopy("--only-keep-debug", debug)
    objcopy("--strip-all", f"--add-gnu-debuglink={debug}", binary)
    packed = "binary_cache/x86_64/sorter.debug"
    capture.run("pack", "--symfs", tmp_path / "symfs", "-o", tmp_path / "right")
    assert (tmp_path / "right" / packed).read_bytes() == debug.read_bytes()
    objcopy("--only-keep-debug", program("machine"), debug)
    capture.run("pack", "--symfs", tmp_path / "symfs", "-o", tmp_path / "wrong")
    assert not (tmp_path / "wrong" / packed).exists()


def test_debug_file_beside_the_recorded_path_of_cached_code(tmp_path, home):
    capture = Unaided(tmp_path, options=f"--root {tmp_path / 'root'}")
    debug = install(SORTER, tmp_path / "root/x86_64/sorter.dbg")
    objcopy("--only-keep-debug", debug)
    binary = install(SORTER, cache_entry(home / ".debug", SORTER) / "elf")
    objcopy("--strip-all", f"--add-gnu-debuglink={debug}", binary)
    capture.run("pack", "-o", tmp_path / "pack")
    assert (cache_entry(tmp_path / "pack", SORTER) / "debug").read_bytes() == debug.read_bytes()


def test_missing_code_is_listed(tmp_path):
    told = Unaided(tmp_path).run("pack", "-o", tmp_path / "pack").stderr
    assert "0 of its 1 code file" in told and "/x86_64/sorter was not found" in told


def test_names_stay_inside(auxflow, tmp_path):
    recording = perf_data.Recording()
    (tmp_path / "perf.data").write_bytes(recording.file(recording.mmap("/../../../code")))
    install(SORTER, tmp_path / "symfs/code")
    (tmp_path / "a/b").mkdir(parents=True)
    auxflow("pack", tmp_path / "perf.data", "--symfs", tmp_path / "symfs", "-o",
            tmp_path / "a/b/pack")
    assert set(tmp_path.rglob("code")) == {tmp_path / "symfs/code",
                                           tmp_path / "a/b/pack/binary_cache/code"}


def test_failure_leaves_nothing(tmp_path):
    capture = Unaided(tmp_path / "recorded", programs=["patched-0"])
    (tmp_path / "out").mkdir()
    result = capture.run("pack", "--symfs", SYMFS, "-o", tmp_path / "out/pack", status=1,
                         preexec_fn=file_size_limit(capture.path.stat().st_size))
    assert f"cannot write {tmp_path / 'out/pack'}" in result.stderr
    assert not list((tmp_path / "out").iterdir())


def test_folder_must_be_named_and_new(tmp_path):
    capture = Unaided(tmp_path)
    assert "-o DIR" in capture.run("pack", status=2).stderr
    assert "already exists" in capture.run("pack", "-o", tmp_path, status=1).stderr


def test_snapshot_directory(auxflow, corpus, tmp_path):
    snapshot = corpus / "public/coresight/src_addr"
    auxflow("pack", snapshot, "-o", tmp_path / "pack")
    assert auxflow("decode", tmp_path / "pack").stdout == auxflow("decode", snapshot).stdout != ""


def test_bare_buffer_is_refused_and_its_neighbours_are_not_copied(auxflow, tmp_path):
    (tmp_path / "trace").write_bytes(bytes(16))
    result = auxflow("pack", "--raw", "pt", "trace", "-o", "pack", cwd=tmp_path, status=1)
    assert "trace is a bare buffer" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["trace"]


def test_code_by_address_is_refused_and_not_dropped(tmp_path):
    result = Unaided(tmp_path / "recorded").run("pack", "--image", f"{SORTER}@0", "-o",
                                                tmp_path / "pack", status=1)
    assert "leave out --image" in result.stderr and not list(tmp_path.glob("pack*"))


def test_snapshot_with_folders_and_links_packed_into_itself(auxflow, corpus, tmp_path):
    snapshot = shutil.copytree(corpus / "public/coresight/src_addr", tmp_path / "snapshot")
    snapshot.chmod(0o755)
    install(SORTER, snapshot / "a/b/file")
    (snapshot / "to_file").symlink_to("a/b/file")
    files = {path.relative_to(snapshot): path.read_bytes()
             for path in snapshot.rglob("*") if path.is_file()}
    (snapshot / "to_folder").symlink_to("a")
    (snapshot / "to_nothing").symlink_to("absent")
    pack = snapshot / "pack"
    auxflow("pack", snapshot, "-o", pack)
    assert files == {path.relative_to(pack): path.read_bytes()
                     for path in pack.rglob("*") if path.is_file()}
