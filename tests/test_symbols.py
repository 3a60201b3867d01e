"""The libraries show a program the functions of auxflow.h, and no other name."""

import re
import subprocess

from support.programs import BUILD, ROOT


def declared():
    header = (ROOT / "include/auxflow.h").read_text()
    code = re.sub(r"/\*.*?\*/|\btypedef\b[^;]*;", "", header, flags=re.DOTALL)
    return set(re.findall(r"\b(auxflow_\w+)\(", code))


def defined(*arguments):
    listing = subprocess.check_output(
        ["nm", "--defined-only", "--extern-only", "--just-symbols", *arguments], text=True)
    # A sanitizer adds names of its own.
    return {name for name in listing.split() if not re.match(r"_+asan_|.*\.o:$", name)}


def test_shared_library_exports_the_header_with_versions():
    exported = defined("--dynamic", BUILD / "libauxflow.so")
    assert exported == {f"{name}@@AUXFLOW_0" for name in declared()} | {"AUXFLOW_0"}


def test_static_library_keeps_its_internal_names_local():
    assert defined(BUILD / "libauxflow.a") == declared()
