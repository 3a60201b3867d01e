"""Generated captures whose code auxflow must find without being told where it is."""

import re
import shutil
import subprocess

import pytest

from support.flow import SYMFS, Generated
from support.programs import Program

every_trace = pytest.mark.parametrize("trace", ["pt", "etr", "trbe"])


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, and so an empty build-id cache."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    return tmp_path / "home"


def program(name, trace="pt"):
    return SYMFS / ("x86_64" if trace == "pt" else "aarch64") / name


def build_id(path):
    notes = subprocess.run(["readelf", "-n", path], capture_output=True, text=True, check=True)
    return re.search(r"Build ID: (\w+)", notes.stdout)[1]


def cache_entry(root, path):
    return root / ".build-id" / build_id(path)[:2] / build_id(path)[2:]


def install(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return shutil.copyfile(source, target)


def objcopy(*arguments):
    """For the x86-64 programs, on any machine."""
    tool = shutil.which("x86_64-linux-gnu-objcopy") or pytest.skip("no objcopy for x86-64")
    subprocess.run([tool, *arguments], check=True)


class Unaided(Generated):
    """It is decoded with no --symfs."""

    def __init__(self, folder, trace="pt", options="", programs=("sorter",)):
        super().__init__(folder, trace, f"--symfs {SYMFS} {options}", programs)
        self.trace = trace
        self.workload += (options,)  # they decide where kernel code lies

    def run(self, command, *options, **keywords):
        keywords.setdefault("status", self.status)
        return Program("auxflow")(command, self.path, *options, **keywords)

    def files(self, *options):
        return Program("auxflow").json("info", self.path, *options)["files"]

    def only_file(self, *options):
        (file,) = self.files(*options)
        return file

    def assert_no_flow(self, *options):
        """Returns what the user is told."""
        result = self.run("decode", "--fields", "ip", *options, status=1)
        assert not re.search(r"^[0-9a-f]*[1-9a-f]\w*\n.*\n[0-9a-f]+\n", result.stdout, re.M)
        assert "no instructions could be decoded" in result.stderr
        return result.stderr

    def functions(self, *options):
        return {function["name"] for function in self.stats(*options)["functions"]}
