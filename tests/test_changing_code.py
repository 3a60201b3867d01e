"""Code that no file at a recorded path holds: the kernel, what pokes make of it, and JIT code."""

import json
import random
import shutil

import pytest

from support import code
from support.code import Unaided, build_id, every_trace, objcopy, program
from support.flow import Generated, assert_flow_with_holes, gaps_in, has_libipt

home = code.home

VERSIONS = ("patched-0", "patched-3", "patched-6")


def assert_exact_in_both_engines(capture):
    capture.assert_exact()
    if capture.trace != "pt" or has_libipt():
        capture.assert_exact("--engine", "library")


@every_trace
@pytest.mark.parametrize("options", ["", "--cpus 2 --slice 20000 --interrupts 3000", "--no-timing"])
def test_kernel_and_modules_from_kcore(tmp_path, trace, options):
    capture = Unaided(tmp_path, trace, f"--code kernel {options}", ["search", "sorter"])
    assert [file["state"] for file in capture.files()] == ["found", "found"]
    assert_exact_in_both_engines(capture)
    functions = {(f["file"], f["name"]) for f in capture.stats()["functions"]}
    assert {file for file, _ in functions} == {"[kernel.kallsyms]_text",
                                               "/lib/modules/synth/sorter.ko"}
    assert all(name for _, name in functions)


def test_a_function_of_kallsyms_is_annotated_up_to_the_next(tmp_path):
    capture = Unaided(tmp_path, "pt", "--code kernel", ["search"])
    report = json.loads(capture.run("annotate", "[fm][la][oi]*", "--json").stdout)
    assert {row["function"] for row in report["instructions"]} == {"flood", "main"}


def test_kcore_in_the_build_id_cache_must_be_of_the_same_boot(tmp_path, home):
    programs = ["search", "sorter"]
    capture = Unaided(tmp_path / "one", options="--code kernel", programs=programs)
    other = Unaided(tmp_path / "other", options="--code kernel --seed 2", programs=programs)
    cache = home / ".debug/[kernel.kcore]" / build_id(program("search"))
    cache.mkdir(parents=True)
    (capture.path / "kcore_dir").rename(tmp_path / "kcore_dir")
    (other.path / "kcore_dir").rename(cache / "2024")
    assert "another boot" in capture.files()[0]["reason"]
    capture.assert_no_flow()
    (tmp_path / "kcore_dir").rename(cache / "2023")
    capture.assert_exact()
    (cache / "2023/modules").write_text("other 4096 0 - Live 0x1000\n")
    assert [file["state"] for file in capture.files()] == ["found", "missing"]


@pytest.mark.parametrize("place", [".", ".debug", "symfs", "symfs/.debug"])
@pytest.mark.parametrize("has_kcore", [True, False])
def test_kernel_files_are_found_in_every_cache(tmp_path, place, has_kcore):
    capture = Unaided(tmp_path, options="--code kernel", programs=["search"])
    id, symfs = build_id(program("search")), tmp_path / "symfs"
    entry = tmp_path / place / (f"[kernel.kcore]/{id}/2024" if has_kcore
                                else f".build-id/{id[:2]}/{id[2:]}")
    entry.parent.mkdir(parents=True)
    symfs.mkdir(exist_ok=True)
    (capture.path / "kcore_dir").rename(entry)
    (capture.path / "kcore_dir").mkdir()
    if has_kcore:
        capture.assert_exact("--symfs", symfs)
    else:
        assert "_start" in capture.run("decode", "--symfs", symfs, status=1).stdout


def test_kallsyms_alone_names_missing_code(tmp_path):
    capture = Unaided(tmp_path, options="--code kernel")
    (capture.path / "kcore_dir/kcore").unlink()
    assert "_start" in capture.run("decode", status=1).stdout


@every_trace
@pytest.mark.parametrize("options", ["--cpus 2", "--sample-time"])
def test_text_pokes(tmp_path, trace, options):
    capture = Unaided(tmp_path, trace, f"--code kernel --remap {options}", VERSIONS * 3)
    assert_exact_in_both_engines(capture)
    assert {"traced", "checked"} <= capture.functions()


@every_trace
@pytest.mark.parametrize("kind", ["kernel", "trampoline"])
def test_pokes_that_no_clock_places_are_gaps(tmp_path, trace, kind):
    capture = Unaided(tmp_path, trace, f"--code {kind} --remap --no-timing", VERSIONS)
    assert_flow_with_holes(capture.pieces()[4100], capture.flows[4100])
    assert "ambiguous_code" in {gap.cause for gap in gaps_in(capture.decode())}


@every_trace
@pytest.mark.parametrize("seed", [1, 2])
def test_vmlinux_is_moved_as_kaslr_moved_it(tmp_path, trace, seed):
    capture = Unaided(tmp_path, trace, f"--code kernel --remap --cpus 1 --seed {seed}", VERSIONS)
    shutil.rmtree(capture.path / "kcore_dir")
    capture.assert_no_flow()
    vmlinux = ("--vmlinux", program(VERSIONS[0], trace))
    capture.assert_exact(*vmlinux)
    assert {"traced", "checked"} <= capture.functions(*vmlinux)
    wrong = program(VERSIONS[1], trace)
    assert f"{wrong} has another build id" in capture.assert_no_flow("--vmlinux", wrong)


def test_stripped_vmlinux_with_kallsyms(tmp_path):
    capture = Unaided(tmp_path, options="--code kernel", programs=VERSIONS[:1])
    (capture.path / "kcore_dir").rename(tmp_path / "copy")
    objcopy("--strip-all", program(VERSIONS[0]), tmp_path / "vmlinux")
    options = ("--vmlinux", tmp_path / "vmlinux", "--kallsyms", tmp_path / "copy/kallsyms")
    capture.assert_exact(*options)
    assert {"traced", "checked"} <= capture.functions(*options)


def test_kernel_file_that_cannot_be_read_is_an_error(tmp_path):
    capture = Unaided(tmp_path, options="--code kernel", programs=VERSIONS[:1])
    result = capture.run("stats", "--vmlinux", tmp_path / "absent", status=1)
    assert f"cannot read {tmp_path / 'absent'}" in result.stderr


def test_thousands_of_pokes(tmp_path, auxflow):
    capture = Unaided(tmp_path, options="--code kernel --remap --cpus 1", programs=VERSIONS * 400)
    assert auxflow.json("info", capture.path)["records"]["TEXT_POKE"] > 2000
    stats = capture.stats()
    assert stats["instructions"] == capture.facts["instructions"]
    assert not any(stats["gaps"].values())


@every_trace
@pytest.mark.parametrize("options", ["--cpus 2", "--cpus 2 --remap", "--no-timing"])
def test_trampolines_come_from_pokes_and_never_from_kcore(tmp_path, trace, options):
    capture = Unaided(tmp_path, trace, f"--code trampoline {options}", VERSIONS)
    assert_exact_in_both_engines(capture)
    assert capture.functions() == set(VERSIONS)


@every_trace
@pytest.mark.parametrize("options", ["--cpus 2 --copies 2", "--no-timing", "--monotonic --cpus 1"])
def test_jitdump(tmp_path, trace, options):
    capture = Unaided(tmp_path, trace, f"--code jit {options}", ["sorter", "machine"])
    assert_exact_in_both_engines(capture)
    assert "random_below" in capture.functions()


@every_trace
def test_jit_reuses_addresses(tmp_path, trace):
    capture = Unaided(tmp_path, trace, "--code jit --remap --cpus 2", ["sorter", "machine"] * 2)
    assert_exact_in_both_engines(capture)


@every_trace
def test_jit_on_the_clock_of_the_records_alone(tmp_path, trace):
    options = "--code jit --remap --monotonic --sample-time --fragment 512"
    capture = Unaided(tmp_path, trace, options, ["sorter", "machine"])
    assert_flow_with_holes(capture.pieces()[4100], capture.flows[4100])
    stats = capture.stats()
    assert stats["instructions"] > 0.8 * capture.facts["instructions"]
    assert sum(stats["gaps"].values()) == stats["gaps"]["ambiguous_code"]


def test_reused_addresses_without_a_clock_are_not_guessed(tmp_path):
    capture = Unaided(tmp_path, options="--code jit --remap --no-timing", programs=VERSIONS)
    assert "share addresses" in capture.assert_no_flow()


def test_jitdump_that_is_cut_anywhere_gives_no_wrong_flow(tmp_path):
    capture = Unaided(tmp_path, options="--code jit --cpus 1", programs=["patched-3"])
    dump = tmp_path / "jit-4100.dump"
    whole = dump.read_bytes()
    capture.status = None
    for size in range(0, len(whole), 53):
        dump.write_bytes(whole[:size])
        assert capture.run("decode").returncode in (0, 1)
        assert all(piece in capture.flows[4100] for piece in capture.pieces()[4100])


def test_perf_map_names_code_that_it_cannot_supply(tmp_path):
    capture = Unaided(tmp_path, options="--code jit")
    (tmp_path / "jit-4100.dump").unlink()
    assert capture.files()[0]["path"] == str(tmp_path / "perf-4100.map")
    assert "JIT _start" in capture.run("decode", status=1).stdout


@pytest.mark.parametrize("kind, name", [
    ("kernel", "generated.data/kcore_dir/kcore"), ("kernel", "generated.data/kcore_dir/kallsyms"),
    ("kernel", "generated.data/data"), ("trampoline", "generated.data/data"),
    ("jit", "jit-4100.dump"),
])
def test_damage_is_no_crash(tmp_path, kind, name):
    capture = Unaided(tmp_path, options=f"--code {kind} --remap --cpus 1", programs=VERSIONS)
    whole, choice = (tmp_path / name).read_bytes(), random.Random(name)
    for _ in range(25):
        damaged = bytearray(whole)
        for _ in range(3):
            at = choice.randrange(min(len(whole), choice.choice([200, 2000])))
            damaged[at:at + 4] = choice.choice([bytes(4), b"\xff" * 4, choice.randbytes(4)])
        (tmp_path / name).write_bytes(damaged)
        assert capture.run(choice.choice(["decode", "stats"]), status=None).returncode in (0, 1)


@every_trace
@pytest.mark.parametrize("change", ["--exec", "--remap"])
def test_user_code_that_changes_without_timestamps(tmp_path, trace, change):
    """A library that is added is exact. One over other code costs only the fragment around it."""
    options = f"{change} --no-timing --fragment 512"
    if change == "--remap":
        Generated(tmp_path, trace, options, ["sorter", "search"]).assert_exact()
    capture = Generated(tmp_path, trace, options, ["sorter", "machine"])
    assert_flow_with_holes(capture.pieces()[4100], capture.flows[4100])
    stats = capture.stats()
    assert stats["instructions"] > 0.8 * capture.facts["instructions"]
    assert sum(stats["gaps"].values()) == stats["gaps"]["ambiguous_code"]
