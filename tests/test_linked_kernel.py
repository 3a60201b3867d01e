"""An arm64 kernel without kcore: its vmlinux and modules, and its patches by the trace."""

import random

import pytest

from support import code, linked_kernel, perf_data
from support.linked_kernel import LINKED
from support.packets import Arm
from support.programs import Program
from support.recorded import Recorded

home = code.home

KERNEL = LINKED + 0x1234000000
NEAR, FAR = KERNEL - 0x100000, KERNEL - 0x40000000


def record(folder, calls, module_at=NEAR, module=None, records=()):
    """`calls` holds (address, atoms), and the atoms end in an indirect branch."""
    capture = Recorded(folder, arm=True)
    modules = folder / "root/lib/modules/6.1/kernel"
    modules.mkdir(parents=True)
    (folder / "root/vmlinux").write_bytes(linked_kernel.vmlinux())
    (modules / "my-module.ko").write_bytes(module or linked_kernel.module())
    trace = Arm.start(calls[0][0]) + Arm.atoms(calls[0][1])
    trace += b"".join(Arm.address(address) + Arm.atoms(atoms) for address, atoms in calls[1:])
    capture.save([*records, capture.kernel_map("[kernel.kallsyms]_stext", KERNEL, 4096, KERNEL),
                  capture.kernel_map("[my_module]", module_at, 4096)], trace + Arm.address(KERNEL))
    return capture


def flow(capture, *options):
    """Offsets in the kernel, "m" and those in the module, and gaps."""
    def short(word):
        if "_" in word:
            return word
        address = int(word, 16)
        return f"{address - KERNEL:x}" if address >= KERNEL else f"m{address & 0xFFF:x}"

    return " ".join(map(short, capture.flow("ip", "--symfs", capture.folder / "root", *options)))


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("start, atoms, expected", [
    (0x00, "E", "0 4"), (0x00, "EE", "0 8 c"),
    (0x10, "E", "10 14"), (0x10, "EE", "10 18 1c"),
    (0x20, "E", "20 24"), (0x20, "EE", "20 28 2c"),
])
def test_atoms_tell_whether_a_site_is_patched(tmp_path, engine, start, atoms, expected):
    options = ["--engine", engine] * (engine == "library")
    assert flow(record(tmp_path, [(KERNEL + start, atoms)]), *options) == expected


@pytest.mark.parametrize("telling, site", [(0x00, 0x40), (0x20, 0x70)])
def test_sites_of_one_condition_tell_of_each_other(tmp_path, telling, site):
    """By itself, the jump at `site` looks like the branch after it."""
    for atoms, expected in ("E", [0, 4, 12]), ("EE", [0, 12]):
        capture = record(tmp_path / atoms, [(KERNEL + site, "EE"), (KERNEL + telling, atoms)])
        assert flow(capture).startswith(" ".join(f"{site + at:x}" for at in expected))


def test_site_that_the_trace_leaves_open_is_a_gap(tmp_path):
    assert flow(record(tmp_path, [(KERNEL + 0x50, "EE"), (KERNEL, "E")])) == "missing_code 0 4"


def test_key_that_changed_is_a_gap(tmp_path):
    capture = record(tmp_path, [(KERNEL, "E"), (KERNEL + 0x60, "E"), (KERNEL, "EE")])
    assert flow(capture) == "missing_code 60 missing_code"


def test_module_calls_the_kernel(tmp_path):
    assert flow(record(tmp_path / "near", [(NEAR, "EE"), (NEAR + 4, "E")])) == "m0 60 m4"
    capture = record(tmp_path / "far", [(FAR, "EE"), (KERNEL + 0x60, "E"), (FAR + 4, "E")], FAR)
    assert flow(capture) == "m0 m40 m44 m48 60 m4"


def test_call_to_an_unknown_address_is_a_gap(tmp_path):
    assert flow(record(tmp_path, [(NEAR + 8, "EE"), (NEAR + 12, "E")])) == "missing_code mc"


def test_module_shares_a_key_with_the_kernel(tmp_path):
    assert flow(record(tmp_path, [(NEAR + 0x10, "EE"), (KERNEL, "EE")])) == "m10 m1c 0 8 c"


def test_code_after_the_veneers_is_placed_by_kallsyms(tmp_path):
    capture = record(tmp_path, [(NEAR + 0x1C, "E")], module=linked_kernel.module(True))
    assert flow(capture) == "missing_code"
    (tmp_path / "kallsyms").write_text(
        f"{KERNEL:x} T _stext\n{NEAR + 0x18:x} t work\t[my_module]\n")
    assert flow(capture, "--kallsyms", tmp_path / "kallsyms") == "m1c"


def test_module_of_another_build_is_refused(tmp_path):
    wanted = perf_data.Recording().build_id("[my_module]", b"\2" * 20)
    capture = record(tmp_path, [(NEAR + 4, "E")], records=[wanted])
    assert "has another build id" in capture.run("decode", "--symfs", tmp_path / "root").stderr


def test_pack_and_profiles(tmp_path):
    capture = record(tmp_path, [(NEAR + 0x10, "EE"), (KERNEL, "EE")])
    capture.run("pack", "--symfs", tmp_path / "root", "-o", tmp_path / "pack")
    capture.path = tmp_path / "pack"

    def profile(binary):
        result = Program("auxflow")("export", "autofdo", capture.path, "--binary", binary)
        return [line for line in result.stdout.splitlines() if "->" in line]

    assert profile("[my_module]") == ["10->1c:1"]
    assert profile(tmp_path / "root/vmlinux")[0] == "1000->1008:1"


@pytest.mark.parametrize("name", ["vmlinux", "lib/modules/6.1/kernel/my-module.ko"])
def test_damage_is_no_crash(tmp_path, name):
    capture = record(tmp_path, [(FAR, "EE"), (KERNEL + 0x60, "E"), (KERNEL, "EE")], FAR)
    path, choice = tmp_path / "root" / name, random.Random(name)
    whole = path.read_bytes()
    for _ in range(60):
        at = choice.randrange(4096 * (name == "vmlinux"), len(whole) - 4)
        damage = choice.choice([b"\xff" * 4, choice.randbytes(4)])
        path.write_bytes(whole[:at] + damage + whole[at + 4:])
        assert capture.run("decode", "--symfs", tmp_path / "root").returncode in (0, 1)
