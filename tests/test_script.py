"""auxflow script and auxflow-perf, apart from the comparison with perf."""

import os
import re
import shutil
import subprocess

import pytest

from support.programs import TESTDATA, Program

SYMFS = TESTDATA / "symfs"
PT = ("-i", TESTDATA / "pt.data", "--symfs", SYMFS)


def flow(auxflow, capture, *options):
    text = auxflow("decode", capture, "--symfs", SYMFS, *options).stdout
    return [line.split("\t") for line in text.splitlines() if line[0] != "#"]


def script_words(auxflow, capture, *options):
    text = auxflow("script", "-i", capture, "--symfs", SYMFS, *options).stdout
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("options, name, advice", [
    (["-s", "my.py"], "-s", "auxflow decode"),
    (["-D"], "-D", "auxflow dump"),
    (["--dlfilter=x.so"], "--dlfilter", "auxflow decode"),
    (["--header-only"], "--header-only", "auxflow info"),
    (["--symbols", "main"], "--symbols", "--function"),
    (["--guest-code"], "--guest-code", "auxflow decode"),
    (["--itrace=bd"], "--itrace=d", "auxflow dump"),
    (["--itrace=i1iZ"], "--itrace=Z", "auxflow decode"),
    (["--itrace=b?"], "'?'", "it takes"),
    (["--itrace=i1il2000"], "--itrace=l", "1024"),
    (["-F", "+brstackinsn"], "brstackinsn", "auxflow decode"),
    (["-F", "ip,+sym"], "-F", "+ or -"),
    (["-F", "trace:ip"], "trace:", "hw and synth"),
    (["--time", "10%/11"], "--time", "10%/2"),
    (["--time", "1.5"], "--time", "START,END"),
    (["--reltime", "--deltatime"], "--reltime", "--deltatime"),
    (["-C", "3-1"], "--cpu", "3"),
    (["report", "stackcollapse"], "report", "auxflow decode"),
])
def test_what_is_not_supported_is_refused_by_name(auxflow, options, name, advice):
    result = auxflow("script", *PT, *options, status=2)
    assert name in result.stderr and advice in result.stderr
    assert not result.stdout


def test_help_lists_the_options(auxflow):
    text = auxflow("script", "--help").stdout
    assert "--call-ret-trace" in text
    assert auxflow("help", "script").stdout == text


@pytest.mark.parametrize("options", [
    "--itrace=b", "--itrace=i1i", "--call-ret-trace", "--itrace=i1usg", "--itrace=b -F+ipc",
    "--itrace=i100il8 -F ip,brstack --show-switch-events",
])
def test_output_does_not_depend_on_jobs(auxflow, options):
    one, many = (auxflow("script", *PT, *options.split(), "--jobs", jobs).stdout for jobs in (1, 3))
    assert one and one == many


def test_xed_shows_our_disassembly(auxflow):
    lines = auxflow("script", *PT, "--insn-trace", "--xed", "-C", "1").stdout.splitlines()
    expected = flow(auxflow, TESTDATA / "pt.data", "--show", "instructions", "--cpu", 1,
                    "--fields", "asm")
    assert [line.split("\t\t")[1] for line in lines] == [
        assembly.partition(" <")[0] for assembly, in expected]


@pytest.mark.parametrize("capture", ["etr.data", "trbe.data"])
def test_arm_has_real_calls_and_the_right_process(auxflow, capture):
    """Two of the programs lie at the same addresses."""
    lines = script_words(auxflow, TESTDATA / capture, "--itrace=cr", "-F", "comm,flags,ip,dso")
    ours = [(comm, kind, ip) for comm, kind, ip, *_ in lines if kind in ("call", "return")]
    names = {"call": "call", "ret": "return"}
    assert ours == [(comm, names[kind], ip) for comm, kind, ip
                    in flow(auxflow, TESTDATA / capture, "--fields", "comm,kind,ip")
                    if kind in names]
    assert ours and not [line for line in lines if line[1] in ("jcc", "jmp")]
    assert all(line[-1] in (f"(/aarch64/{line[0]})", "([unknown])") for line in lines)


def test_each_gap_is_an_error_line(auxflow, lossy):
    gaps = sum(auxflow.json("stats", lossy, "--symfs", SYMFS)["gaps"].values())
    lines = auxflow("script", "-i", lossy, "--symfs", SYMFS, "--itrace=e").stdout.splitlines()
    assert len(lines) == gaps > 0
    for line in lines:
        assert re.fullmatch(r" instruction trace error type 1 time 0 cpu -1 pid 4100 tid 4100 "
                            r"ip (0|0x\w+) code 8: Lost trace data", line)
    quiet = auxflow("script", "-i", lossy, "--symfs", SYMFS, "--itrace=e-l")
    assert not quiet.stdout and "truncated" in quiet.stderr


def test_a_time_is_given_where_perf_refuses(auxflow, synth, tmp_path):
    path = tmp_path / "thread.data"
    synth("encode", "--trace", "pt", "-o", path, TESTDATA / "runs/x86_64/search.run")
    assert script_words(auxflow, path, "--itrace=i1i", "--ns", "-F", "time,ip") == [
        [time + ":", ip]
        for time, ip in flow(auxflow, path, "--show", "instructions", "--fields", "time,ip")]


def test_names_stay_text(auxflow, tmp_path):
    path = tmp_path / "hostile.data"
    path.write_bytes((TESTDATA / "pt.data").read_bytes().replace(b"\0sorter\0", b"\0\x1b[2Jer\0"))
    text = auxflow("script", "-i", path, "--symfs", SYMFS, "--show-task-events").stdout
    assert "exec: \\x1b[2Jer:" in text and "\x1b" not in text


def test_llvm_profgen_finds_the_hot_function(auxflow, synth, tmp_path):
    profgen = shutil.which("llvm-profgen-19")
    if not profgen:
        pytest.skip("llvm-profgen-19 is not installed (Debian's llvm-19)")
    capture, samples, profile = (tmp_path / name for name in ("search.data", "samples", "profile"))
    synth("encode", "--trace", "pt", "-o", capture, TESTDATA / "runs/x86_64/search.run")
    samples.write_text(auxflow("script", "-i", capture, "--symfs", SYMFS, "--itrace=i200il32",
                               "-F", "ip,brstack", "--show-mmap-events").stdout)
    subprocess.run([profgen, f"--perfscript={samples}", f"--binary={SYMFS / 'x86_64/search'}",
                    "--format=text", f"--output={profile}"], check=True, capture_output=True)
    totals = re.findall(r"^(\S+):(\d+):\d+$", profile.read_text(), re.MULTILINE)
    hottest = auxflow.json("stats", capture, "--symfs", SYMFS)["functions"][0]["name"]
    assert max(totals, key=lambda total: int(total[1]))[0] == hottest.partition(".")[0]


class TestAuxflowPerf:
    shim = Program("auxflow-perf")

    @pytest.fixture
    def real(self, tmp_path):
        """A folder with a perf that prints its arguments."""
        folder = tmp_path / "real"
        folder.mkdir()
        (folder / "perf").write_text('#!/bin/sh\nprintf "[%s]" "$@"\nexit 7\n')
        (folder / "perf").chmod(0o755)
        return folder

    def run(self, folders, *arguments, **options):
        path = ":".join(map(str, folders))
        return self.shim(*arguments, env={**os.environ, "PATH": path}, **options)

    def test_answers_script_on_trace(self, auxflow, real):
        expected = auxflow("script", *PT, "--itrace=cr").stdout
        assert self.run([real], "script", *PT, "--itrace=cr").stdout == expected != ""

    @pytest.mark.parametrize("arguments", [
        ["record", "-e", "intel_pt//u", "--", "echo", "$HOME; a  b"],
        ["--version"],
        ["script", "-i", TESTDATA / "README.md"],
        ["script", "-i", "absent.data", "-D"],
        ["script", "-i", "-"],
        ["script", "--list", "-i", TESTDATA / "pt.data"],
        ["script", *PT, "--pid", "4100,4101", "-D"],
        ["script", *PT, "-F", "+brstackinsn"],
        ["script", *PT, "--time", "1,2 3,4"],
        ["script", *PT, "--itrace=M"],
        ["script", "-i", TESTDATA / "etr.data", "--itrace=y"],
    ])
    def test_hands_all_else_to_perf_as_it_is(self, real, arguments):
        result = self.run([real], *arguments, status=7)
        assert result.stdout == "".join(f"[{argument}]" for argument in arguments)
        assert not result.stderr

    def test_says_what_it_refuses_if_there_is_no_perf(self, tmp_path):
        assert "-D" in self.run([tmp_path], "script", *PT, "-D", status=2).stderr

    def test_does_not_find_itself(self, real, tmp_path):
        folders = [tmp_path / name for name in ("link", "copy", "another")]
        for folder in folders:
            folder.mkdir()
        (folders[0] / "perf").symlink_to(self.shim.path)
        for folder in folders[1:]:
            shutil.copy(self.shim.path, folder / "perf")
        assert self.run([*folders, real], "list", status=7).stdout == "[list]"
        assert "real perf" in self.run(folders, "list", status=127).stderr
