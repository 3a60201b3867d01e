"""What is read from code files: names and source lines."""

import re

import pytest

from support import code
from support.code import Unaided, install, objcopy, program
from support.flow import Generated
from support.hosted import ARCHITECTURES, rows

home = code.home

NAMES = {
    "gcd": ("_ZN4math3gcdEmm", "math::gcd"),
    "is_odd": ("_ZN4math3oddEm.cold", "math::odd.cold"),
    "is_even": ("_ZN4core3num4even17h0123456789abcdefE", "core::num::even"),
    "apply": ("_RNvCs1234_5crate5apply", "crate::apply"),
    "collatz_steps": ("_Znot_mangled", "_Znot_mangled"),
    "print_number": ("_ZN4half", "_ZN4half"),
}


def test_names_are_demangled_or_left_whole(tmp_path):
    capture = Generated(tmp_path, "pt", programs=["machine"])
    capture.symfs = tmp_path
    objcopy(*(f"--redefine-sym={old}={new}" for old, (new, _) in NAMES.items()),
            install(program("machine"), tmp_path / "x86_64/machine"))
    shown = set(re.findall(r"^([^#+\n]+)", capture.decode("--fields", "sym"), re.M))
    assert {name for _, name in NAMES.values()} <= shown


def test_kallsyms_with_crlf(tmp_path):
    capture = Unaided(tmp_path, options="--code kernel")
    names, kallsyms = capture.functions(), capture.path / "kcore_dir/kallsyms"
    kallsyms.write_bytes(kallsyms.read_bytes().replace(b"\n", b"\r\n"))
    assert "by_value" in names and capture.functions() == names


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("dwarf", ["-gdwarf-3", "-gdwarf-5", "-gdwarf64", "-gz=zlib-gnu"])
def test_lines_of_a_dropped_function_do_not_lie_over_others(auxflow, traced, tmp_path, arch, dwarf):
    """The linker moves them to address 0, from where they reach past main()."""
    source = tmp_path / "dropped.c"
    source.write_text(
        "volatile int v;\nint main(void) {\nv = 1;\nv = 2;\nreturn 0; }\n"
        "static inline __attribute__((always_inline)) void add(int n) { v += n; }\n"
        "void dropped(void) {\n" + "if (v) add(1); else add(v);\n" * 400 + "}\n")
    binary = traced(str(source), arch, "-g", dwarf, "-O1", "-fPIE", "-pie", "-ffunction-sections",
                    "-Wl,--gc-sections")
    text = auxflow("decode", *binary.capture(), "--show", "instructions", "--fields", "sym,src")
    lines = {src.removeprefix(f"{source}:") for sym, src in rows(text.stdout)
             if sym.split("+")[0] == "main"}
    assert {"3", "4"} <= lines <= {"2", "3", "4", "5"}
    coverage = auxflow("export", "lcov", *binary.capture(), "--binary", "dropped", "-o", "-").stdout
    assert set(re.findall(r"^DA:(\d+),", coverage, re.M)) <= {"2", "3", "4", "5"}
    assert "DA:3,1\n" in coverage
