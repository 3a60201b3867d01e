"""The fields src, bytes and asm, against binutils."""

import re

import pytest

from support.hosted import ARCHITECTURES, rows, tool


def fields_by_address(auxflow, program, fields):
    """Of the program's own instructions. It must not be position-independent."""
    text = auxflow("decode", *program.capture(), "--show", "instructions",
                   "--fields", f"dso,ip,{fields}").stdout
    return {ip: rest for dso, ip, *rest in rows(text) if dso.endswith(program.binary.name)}


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.parametrize("clang", [False, True])
def test_source_lines_match_addr2line(auxflow, traced, arch, version, clang):
    program = traced("../search.c", arch, "-O2", f"-gdwarf-{version}", "-ffreestanding", "-static",
                     "-nostdlib", "-fuse-ld=lld" if clang else "-no-pie", clang=clang)
    ours = {ip: src for ip, (src,) in fields_by_address(auxflow, program, "src").items()}
    # binutils 2.40 names the wrong file for the first lines of a header in gcc's DWARF 5.
    name = "llvm-addr2line-19" if version == 5 and not clang else f"{arch}-linux-gnu-addr2line"
    text = tool(name, "-a", "-i", "-e", program.binary, *ours)
    text = re.sub(r" \(discriminator \d+\)", "", text)
    theirs = [" inlined at ".join(entry.split()[1:]).replace(":?", ":0")
              for entry in re.split(r"^0x", text, flags=re.M)[1:]]
    assert ours == dict(zip(ours, theirs))
    assert any("inlined at" in src for src in ours.values())


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_a_separate_debug_file_gives_the_same_lines(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O1", "-g", "-no-pie", "-DSEPARATE")
    whole = fields_by_address(auxflow, program, "sym,src")
    debug, objcopy = program.code.with_suffix(".debug"), f"{arch}-linux-gnu-objcopy"
    tool(objcopy, "--only-keep-debug", "--compress-debug-sections", program.binary, debug)
    tool(objcopy, "--strip-all", f"--add-gnu-debuglink={debug}", program.code)
    assert fields_by_address(auxflow, program, "sym,src") == whole
    assert any("counts.c:8" in src for _, src in whole.values())


@pytest.mark.parametrize("section", [".debug_info", ".debug_line", ".debug_abbrev"])
def test_broken_dwarf_costs_only_the_lines(auxflow, traced, tmp_path, section):
    program = traced("counts.c", "x86_64", "-O1", "-g", "-no-pie", "-DBROKEN")
    objcopy = "x86_64-linux-gnu-objcopy"
    tool(objcopy, program.binary, program.code)
    whole = fields_by_address(auxflow, program, "sym,asm")
    (tmp_path / "noise").write_bytes(bytes(range(255, 0, -1)))
    tool(objcopy, f"--update-section={section}={tmp_path / 'noise'}", program.code)
    assert fields_by_address(auxflow, program, "sym,asm,src") == {
        ip: [*row, "-"] for ip, row in whole.items()}


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_bytes_and_calls_match_objdump(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O1", "-no-pie")
    listing = tool(f"{arch}-linux-gnu-objdump", "-d", "--insn-width=16", program.binary)
    theirs = {ip: (bytes.fromhex(code), text)
              for ip, code, text in re.findall(r"^ *(\w+):\t(.*?)\t(.*)", listing, re.M)}
    ours = fields_by_address(auxflow, program, "bytes,asm")
    for ip, (code, _) in ours.items():
        assert bytes.fromhex(code) == theirs[ip][0][::1 if arch == "x86_64" else -1]
    (call,) = (ip for ip in ours if theirs[ip][1].endswith("<rebuild>"))
    assert re.fullmatch(r"(call|bl) .* <rebuild>", ours[call][1])
