"""Compiler profiles and coverage, against the true flow and through their real consumers."""

import json
import re
import struct
from collections import Counter

import pytest

from support.hosted import ARCHITECTURES, SOURCES, rows, tool
from support.packets import BASE, RAW, Arm, Handmade
from support.programs import TESTDATA

SYMFS = ("--symfs", TESTDATA / "symfs")
CALLS = {"handle": 1000, "common": 900, "rare": 100, "rebuild": 1}


@pytest.fixture(params=[(arch, pie, linker) for arch in ARCHITECTURES
                        for pie in ("-pie", "-no-pie") for linker in ("bfd", "lld")], ids="".join)
def program(request, traced):
    arch, pie, linker = request.param
    return traced("counts.c", arch, "-O1", "-gdwarf-4", "-fpie", pie, f"-fuse-ld={linker}",
                  "-Wl,-q", clang=True)


def export(auxflow, name, program, *options):
    path = program.folder / f"export.{name}"
    auxflow("export", name, *program.capture(), *options, "-o", path)
    return path


def assert_sample_profile(text):
    """LLVM's text format: `function:total:calls`, then `line: count callee:count...`."""
    calls = dict(re.findall(r"^(\w+):\d+:(\d+)$", text, re.M))
    assert {name: int(calls[name]) for name in CALLS} == CALLS
    assert re.search(r"^ 2(\.\d+)?: 1000 common:900 rare:100$", text, re.M)
    assert re.search(r"^ 3(\.\d+)?: 7000$", text, re.M)


def test_llvm_profgen(auxflow, program):
    profile = export(auxflow, "llvm-profgen", program)
    assert_sample_profile(tool("llvm-profgen-19", f"--unsymbolized-profile={profile}",
                               f"--binary={program.binary}", "--format=text", "--output=-"))


def test_create_llvm_prof(auxflow, program):
    profile = export(auxflow, "autofdo", program, "--autofdo-base=load")
    out = program.folder / "out"
    tool("create_llvm_prof", "--profiler=text", f"--profile={profile}",
         f"--binary={program.binary}", "--format=text", f"--out={out}")
    assert_sample_profile(out.read_text())


def test_perf2bolt(auxflow, program):
    out = program.folder / "out.fdata"
    tool("perf2bolt-19", program.binary, "--aggregate-only", "--pa",
         "-p", export(auxflow, "bolt", program), "-o", out)
    calls = Counter()
    for _, caller, _, _, callee, offset, _, count in map(str.split, out.read_text().splitlines()):
        if offset == "0" and caller != callee:
            calls[callee] += int(count)
    assert {name: calls[name] for name in [*CALLS, "main"]} == {**CALLS, "main": 1}


def test_perf2bolt_takes_every_range_but_those_of_plt_stubs(auxflow, program):
    """BOLT builds no graph for a stub, and so calls any range in one mismatching."""
    profile = export(auxflow, "bolt", program)
    sections = re.findall(r" \.plt\S* +PROGBITS +(\w+) \w+ (\w+)",
                          tool("readelf", "-SW", program.binary))
    in_stubs = sum(count for (first, _), count in read_bolt(profile.read_text())[0].items()
                   for start, size in sections if 0 <= first - int(start, 16) < int(size, 16))
    report = tool("perf2bolt-19", program.binary, "--aggregate-only", "--pa", "-p", profile,
                  "-o", program.folder / "out.fdata")
    assert f"mismatching disassembled function contents: {in_stubs} " in report


def test_autofdo_has_file_offsets_by_default(auxflow, program):
    listing = tool(f"{program.arch}-linux-gnu-objdump", "-dF", program.binary)
    (offset,) = re.findall(r"^\w+ <rare> \(File Offset: 0x(\w+)\):", listing, re.M)
    assert re.search(rf"^\w+->{offset}:100$", export(auxflow, "autofdo", program).read_text(), re.M)


def read_bolt(text):
    entries = {"F": Counter(), "B": Counter()}
    for kind, start, end, count, *_ in map(str.split, text.splitlines()):
        entries[kind][tuple(int(a.split(":")[-1], 16) for a in (start, end))] += int(count)
    return entries["F"], entries["B"]


@pytest.mark.threads
@pytest.mark.parametrize("trace, run, options", [
    ("pt", "x86_64/machine", ()),
    ("pt", "x86_64/sorter", ("--no-retcomp", "--deferred-tips", "--interrupts", 100)),
    ("pt", "x86_64/machine", ("--deferred-tips", "--long-tnt", "--cyc", "dense")),
    ("pt", "x86_64/retpoline", ("--cpus", 2, "--slice", 1000)),
    ("trbe", "aarch64/machine", ("--sync-at-indirect",)),
    ("etr", "aarch64/sorter", ("--cpus", 2, "--slice", 1000, "--interrupts", 100))])
def test_profiles_have_the_counts_of_the_flow(auxflow, synth, tmp_path, trace, run, options):
    capture = (tmp_path / "a.data", *SYMFS)
    synth("encode", "--trace", trace, "--sync-period", 256, "--copies", 2, *options, "--truth",
          tmp_path, "-o", capture[0], TESTDATA / "runs" / f"{run}.run")
    ran = Counter(int(line.split()[0], 16) for path in tmp_path.glob("*.tsv")
                  for line in path.read_text().splitlines())
    taken = Counter((int(ip, 16), int(to, 16)) for kind, ip, to in
                    rows(auxflow("decode", *capture, "--fields", "kind,ip,to").stdout)
                    if kind in ("call", "ret", "jmp", "jcc"))
    text = auxflow("export", "bolt", *capture, "--jobs", 1).stdout
    ranges, branches = read_bolt(text)
    assert branches == taken
    assert ran == {ip: sum(count for (first, last), count in ranges.items() if first <= ip <= last)
                   for ip in ran}
    assert auxflow("export", "bolt", *capture, "--jobs", 3).stdout == text


@pytest.mark.parametrize("trace", ["pt", "etr"])
def test_both_engines_give_one_profile(auxflow, trace):
    arguments = ("export", "bolt", TESTDATA / f"{trace}.data", *SYMFS, "--binary", "machine")
    library = auxflow(*arguments, "--engine", "library", status=None)
    if "without libipt" in library.stderr:
        pytest.skip("built without libipt")
    assert read_bolt(library.stdout)[1] == read_bolt(auxflow(*arguments).stdout)[1]


def test_choosing_the_binary(auxflow):
    arguments = ("export", "bolt", TESTDATA / "pt.data", *SYMFS)
    assert "/x86_64/sorter /x86_64/machine" in auxflow(*arguments, status=2).stderr
    names = ("sorter", "/x86_64/sorter", TESTDATA / "symfs/x86_64/sorter")
    assert len({auxflow(*arguments, "--binary", name).stdout for name in names}) == 1
    other_build = auxflow(*arguments, "--binary", TESTDATA / "symfs/aarch64/sorter", status=2)
    assert "no binary of that name or build" in other_build.stderr and not other_build.stdout
    assert "--weight does not go with bolt" in auxflow(*arguments, "--weight=time", status=2).stderr


@pytest.mark.parametrize("code, run, suffix",
                         [("kernel", "patched-0", "k"), ("jit", "sorter", "j")])
def test_kernel_and_jit_code_get_stacks_but_no_profile(auxflow, synth, tmp_path, code, run, suffix):
    capture = tmp_path / "a.data"
    synth("encode", "--trace", "pt", "--code", code, *SYMFS, "-o", capture,
          TESTDATA / f"runs/x86_64/{run}.run")
    assert "kernel or JIT code" in auxflow("export", "autofdo", capture, status=1).stderr
    assert f";main_[{suffix}] " in auxflow("export", "folded", capture).stdout


@pytest.mark.parametrize("name", ["autofdo", "llvm-profgen", "bolt"])
def test_merge_adds_up(auxflow, synth, tmp_path, name):
    for copies in (1, 2, 3):
        synth("encode", "--trace", "pt", "--copies", copies, "-o", tmp_path / f"{copies}.data",
              TESTDATA / "runs/x86_64/sorter.run")
    auxflow("convert", tmp_path, "--to", name, *SYMFS, "--out-dir", tmp_path / "out")
    one, two, three = sorted((tmp_path / "out").glob("*.data.*"))
    assert auxflow("merge", one, two).stdout == three.read_text()
    two.write_text(two.read_text()[:200].rstrip())
    assert "line" in auxflow("merge", one, two, "-o", tmp_path / "sum", status=1).stderr
    assert not (tmp_path / "sum").exists()


@pytest.mark.parametrize("name", ["autofdo", "llvm-profgen", "bolt"])
def test_merge_reads_what_an_editor_saved(auxflow, tmp_path, name):
    text = auxflow("export", name, TESTDATA / "pt.data", *SYMFS, "--binary=sorter").stdout
    (tmp_path / "a").write_text(text)
    (tmp_path / "b").write_bytes(("\ufeff" + text.replace("\n", " \r\n\r\n")).encode())
    assert (auxflow("merge", tmp_path / "a", tmp_path / "b").stdout
            == auxflow("merge", tmp_path / "a", tmp_path / "a").stdout)


@pytest.mark.parametrize("note", ["build_id: 0xab/ :", "build_id: 0xab", "base: lo\n"])
def test_merge_refuses_a_damaged_note(auxflow, tmp_path, note):
    (tmp_path / "a").write_text("0\n0\n0\n// " + note)
    assert "line 4" in auxflow("merge", tmp_path / "a", status=1).stderr


def test_merge_refuses_two_builds_in_one_file(auxflow, tmp_path):
    (tmp_path / "a").write_text("".join(
        auxflow("export", "bolt", TESTDATA / "pt.data", *SYMFS, "--binary", binary).stdout
        for binary in ("sorter", "machine")))
    assert "several builds" in auxflow("merge", tmp_path / "a", status=1).stderr


@pytest.mark.parametrize("first, second, complaint", [
    ("autofdo --binary=sorter", "autofdo --binary=machine", "another build"),
    ("bolt --binary=sorter", "bolt --binary=machine", "another build"),
    ("autofdo --binary=sorter", "autofdo --binary=sorter --autofdo-base=load", "address base"),
    ("autofdo --binary=sorter", "llvm-profgen --binary=sorter", "another format")])
def test_merge_refuses_to_mix(auxflow, tmp_path, first, second, complaint):
    for name, options in (("a", first), ("b", second)):
        auxflow("export", *options.split(), TESTDATA / "pt.data", *SYMFS, "-o", tmp_path / name)
    assert complaint in auxflow("merge", tmp_path / "a", tmp_path / "b", status=1).stderr


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_lcov_agrees_with_gcov(auxflow, traced, arch):
    info = export(auxflow, "lcov", traced("counts.c", arch, "-O0", "-g")).read_text()
    ours = {int(line): int(count) for line, count in re.findall(r"^DA:(\d+),(\d+)$", info, re.M)}
    instrumented = traced("counts.c", arch, "-O0", "--coverage")
    (data,) = instrumented.folder.glob("*.gcda")
    (file,) = json.loads(tool(f"{arch}-linux-gnu-gcov", "--json-format", "--stdout", data))["files"]
    theirs = {line["line_number"]: line["count"] for line in file["lines"]}
    # gcov gives a function's entry to the line of its name, and DWARF to the brace below.
    for function in file["functions"]:
        theirs[function["start_line"] + 1] = theirs.pop(function["start_line"])
        assert f"FNDA:{function['execution_count']},{function['name']}\n" in info
    source = (SOURCES / "counts.c").read_text().splitlines()
    assert {line: count for line, count in ours.items()
            if line in theirs or source[line - 1] != "}"} == theirs
    assert sorted(map(int, re.findall(r"^BRDA:.*,(\d+)$", info, re.M))) == [
        0, 1, 1, 1, 999, 1000, 1000, 7000]


def test_genhtml(auxflow, program):
    report = tool("genhtml", "--branch-coverage", "-o", program.folder / "html",
                  export(auxflow, "lcov", program))
    assert "(5 of 6 functions)" in report


def test_lcov_needs_source_lines(auxflow, traced):
    capture = traced("counts.c", "x86_64", "-O1").capture()
    assert "no source lines" in auxflow("export", "lcov", *capture, status=1).stderr


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_drcov_has_exactly_what_ran(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O0", "-g")
    head, count, table = re.split(rb"BB Table: (\d+) bbs\n",
                                  export(auxflow, "drcov", program).read_bytes())
    lines = head.decode().splitlines()
    modules = [line.split(", ") for line in lines[4:]]
    assert lines[2] == f"Module Table: version 2, count {len(modules)}"
    assert len(table) == 8 * int(count) and "/bin/counts" in [module[4] for module in modules]
    covered = {int(modules[module][1], 16) + offset + i
               for offset, size, module in struct.iter_unpack("<IHH", table) for i in range(size)}
    flow = auxflow("decode", *program.capture(), "--show", "instructions", "--fields", "ip,bytes")
    assert covered == {int(ip, 16) + i for ip, code in set(map(tuple, rows(flow.stdout)))
                       for i in range(len(bytes.fromhex(code)))}


def test_targets_that_come_from_the_arm_return_stack(auxflow, tmp_path):
    (tmp_path / "a.s").write_text("bl 1f; b .; 1: bl 2f; ret; 2: bl 3f; ret; 3: ret\n")
    tool("aarch64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x400080,--build-id=none",
         "-o", tmp_path / "a", tmp_path / "a.s")
    start = (tmp_path / "a").read_bytes().index(bytes.fromhex("02000094"))
    capture = Handmade(tmp_path, (tmp_path / "a").read_bytes(),
                       [Arm.start(BASE + start) + Arm.atoms("E" * 9)], Arm.RETURN_STACK, RAW)
    _, branches = read_bolt(auxflow("export", "bolt", capture.path, "--symfs", tmp_path).stdout)
    assert {(a - 0x400080, b - 0x400080): count for (a, b), count in branches.items()} == {
        (0, 8): 1, (8, 16): 1, (16, 24): 1, (24, 20): 1, (20, 12): 1, (12, 4): 1, (4, 4): 3}
