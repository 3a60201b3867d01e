"""Programs that are compiled, run under QEMU and traced while the tests run."""

import os
import shutil
import subprocess
from functools import cache

import pytest

from support.programs import TESTDATA, TIMEOUT_SECONDS, Program

SOURCES = TESTDATA / "programs" / "hosted"
TRACES = {"x86_64": "pt", "aarch64": "trbe", "arm": "etr"}
ARCHITECTURES = ["x86_64", "aarch64"]  # 32-bit Arm has tests of its own


def triplet(arch):
    return "arm-linux-gnueabihf" if arch == "arm" else f"{arch}-linux-gnu"


def tool(name, *arguments, **options):
    """The output of another project's program. The test is skipped if that is not installed."""
    if not shutil.which(name):
        pytest.skip(f"{name} is not installed; tools/setup ci installs it")
    result = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True,
                            timeout=TIMEOUT_SECONDS, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Traced:
    """A run of `binary`, which is recorded as /bin/ and its name. `printed` is what it wrote."""

    def __init__(self, binary, arch):
        self.binary, self.arch, self.folder = binary, arch, binary.parent
        self.symfs = self.folder / "symfs"
        self.code = self.symfs / "bin" / binary.name
        tool(f"qemu-{arch}", "--version")
        foreign = [] if arch == os.uname().machine else ["--sysroot", f"/usr/{triplet(arch)}"]
        self.printed = Program("auxflow-synth")(
            "record", "-o", self.folder / "run", "--symfs", self.symfs, *foreign,
            "--as", f"/bin/{binary.name}", "--", binary).stdout

    @cache
    def capture(self, *options):
        """The arguments that name a capture of the run, and its code."""
        path = self.folder / f"capture{''.join(map(str, options))}.data"
        Program("auxflow-synth")("encode", "--trace", TRACES[self.arch], *options, "-o", path,
                                 self.folder / "run")
        return (path, "--symfs", self.symfs)


@pytest.fixture(scope="session")
def traced(tmp_path_factory):
    """Compiles and records a program, once for each set of flags."""
    @cache
    def trace(source, arch, *flags, clang=False):
        binary = tmp_path_factory.mktemp("traced") / (SOURCES / source).stem
        compiler = [f"{triplet(arch)}-{'g++' if source.endswith('.cpp') else 'gcc'}"]
        if clang:
            compiler = ["clang", f"--target={triplet(arch)}"]
        if "-fuse-ld=lld" in flags:
            tool("ld.lld", "--version")
        tool(*compiler, *flags, "-Wl,--build-id", "-o", binary, SOURCES / source)
        return Traced(binary, arch)

    return trace


def rows(text):
    """The lines of flow, cut at their tabs."""
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]


def marked_line(source, mark):
    """The number of the line that ends in the comment `mark`."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"/* {mark} */"))
    return number
