"""However a program's DWARF is laid out, its lines, inlined calls and coverage are the same."""

import os
import re
import shutil
import subprocess

import pytest

from support.hosted import SOURCES, Traced, rows, tool
from support.programs import TIMEOUT_SECONDS

# It is linked first, so that the other unit's tables are not at the start of their sections.
FIRST = """
static volatile int sink;
static inline int twice(int n) { while (sink < n) sink += 2; return sink; }
__attribute__((used, constructor)) void early(void) { sink = twice(9); }
"""
FLAGS = ("-O2", "-ffunction-sections", "-fdata-sections", "-pthread")
OBJCOPY = "x86_64-linux-gnu-objcopy"


class Builds:
    """One run of a program, whose code is the same in each build."""

    def __init__(self, folder, compiler):
        self.folder, self.compiler = folder, compiler
        (folder / "first.c").write_text(FIRST)
        self.run = Traced(self.build("-g"), "x86_64")
        self.plain = shutil.copy(self.run.binary, folder / "plain")

    def build(self, *flags):
        for old in self.folder.rglob("*.dw[opz]"):
            old.unlink()
        tool(*self.compiler, *FLAGS, *flags, "-c", "first.c", SOURCES / "../search.c",
             "-ffreestanding", "-D_start=search", cwd=self.folder)
        tool(*self.compiler, "first.o", "search.o", "-nostdlib", "-static", "-Wl,-e,search",
             "-Wl,--build-id=0x" + "12" * 20, "-o", "program", cwd=self.folder)
        return self.folder / "program"

    def results_of_pack(self, auxflow):
        """The files that were made beside the program are gone by then."""
        pack = self.folder / "pack"
        shutil.rmtree(pack, ignore_errors=True)
        auxflow("pack", *self.run.capture(), "-o", pack)
        for part in self.folder.rglob("*.dw[opz]"):
            if pack not in part.parents:
                part.unlink()
        return self.results(auxflow, [pack])

    def results(self, auxflow, capture=None):
        capture = capture or self.run.capture()
        return [auxflow("decode", *capture, "--fields", "ip,src").stdout,
                auxflow("export", "folded", *capture).stdout,
                auxflow("export", "lcov", *capture).stdout]


@pytest.fixture(scope="module", params=["gcc", "clang"])
def builds(request, tmp_path_factory, auxflow):
    compiler = (["x86_64-linux-gnu-gcc"] if request.param == "gcc"
                else ["clang", "--target=x86_64-linux-gnu"])
    made = Builds(tmp_path_factory.mktemp("dwarf"), compiler)
    made.expected = made.results(auxflow)
    assert "_[i]" in made.expected[1] and "FNDA:0,early" in made.expected[2]
    return made


def test_the_plain_build_agrees_with_llvm(builds):
    ours = dict(row for row in rows(builds.expected[0]) if row[0] != "0")
    text = tool("llvm-addr2line-19", "-a", "-i", "-e", builds.plain, *ours)
    text = re.sub(r" \(discriminator \d+\)", "", text)
    assert list(ours.values()) == [" inlined at ".join(entry.split()[1:]).replace(":?", ":0")
                                   for entry in re.split(r"^0x", text, flags=re.M)[1:]]


@pytest.mark.parametrize("flags", ["-gdwarf-3", "-gdwarf-4", "-gdwarf-5 -gdwarf64",
                                   "-gdwarf-4 -gsplit-dwarf", "-gdwarf-5 -gsplit-dwarf"])
def test_versions_and_split_units(auxflow, builds, flags):
    shutil.copy(builds.build("-g", *flags.split()), builds.run.code)
    assert builds.results(auxflow) == builds.expected
    if "split" in flags:
        assert builds.results_of_pack(auxflow) == builds.expected


@pytest.mark.parametrize("version", [4, 5])
def test_a_package_of_split_units(auxflow, builds, version):
    shutil.copy(builds.build(f"-gdwarf-{version}", "-gsplit-dwarf"), builds.run.code)
    parts = sorted(builds.folder.glob("*.dwo"))
    tool("llvm-dwp-19", *parts, "-o", f"{builds.run.code}.dwp")
    for part in parts:
        part.unlink()
    assert builds.results(auxflow) == builds.expected
    assert builds.results_of_pack(auxflow) == builds.expected
    assert "_[i]" not in builds.results(auxflow)[1]


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(auxflow, builds, packing):
    tool(OBJCOPY, f"--compress-debug-sections={packing}", builds.plain, builds.run.code)
    assert builds.results(auxflow) == builds.expected


def test_what_dwz_shares_between_files(auxflow, builds):
    shutil.copy(builds.build("-gdwarf-4"), builds.run.code)
    twin, shared = shutil.copy(builds.run.code, builds.folder / "twin"), builds.folder / "all.dwz"
    tool("dwz", "-m", shared, builds.run.code, twin)
    assert builds.results(auxflow) == builds.expected
    assert builds.results_of_pack(auxflow) == builds.expected
    assert builds.results(auxflow) != builds.expected


@pytest.mark.parametrize("kind", ["dwo", "dwz"])
def test_cutting_a_part_that_is_in_use_is_an_error(auxflow, tmp_path, kind):
    # The names of the inlined functions are not needed until after much output.
    names = [f"late{number}_{'x' * 1000}" for number in range(300)]
    (tmp_path / "late.c").write_text(
        "volatile int sink;\n"
        + "".join(f"static inline void {name}(void) {{ sink++; }}\n" for name in names)
        + f"int main(void) {{ while (sink < 100000) sink++; {'(); '.join(names)}(); }}\n")
    tool("x86_64-linux-gnu-gcc", "-O2", "-static", "-gdwarf-4", "-o", "late", "late.c",
         *["-gsplit-dwarf"] * (kind == "dwo"), cwd=tmp_path)
    run = Traced(tmp_path / "late", "x86_64")
    if kind == "dwz":
        tool("dwz", "-m", tmp_path / "all.dwz", run.code, run.binary)
    (part,) = tmp_path.glob(f"*.{kind}")
    with auxflow.start("decode", *run.capture(), "--fields", "function,src", "-j1", "--show",
                       "instructions", stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                       text=True) as process:
        next(line for line in process.stdout if "late.c" in line)
        os.truncate(part, 0)
        messages = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert process.returncode == 1 and f"{part} changed while it was in use" in messages
