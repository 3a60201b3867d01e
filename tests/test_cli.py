"""The command line: usage, exit codes, output files and reports. Other files check the flow."""

import json
import os
import re
import shutil
import socket
import subprocess

import pytest

from support.programs import TESTDATA
from support.running import Terminal, wait_until

COMMANDS = ["info", "decode", "stats", "annotate", "verify", "dump", "convert", "pack", "script",
            "export", "merge", "latency", "stack", "diff"]
SYMFS = ("--symfs", TESTDATA / "symfs")
PT = TESTDATA / "pt.data"
TRUTH = json.loads((TESTDATA / "pt.data.json").read_text())
SORTER, MACHINE, SEARCH = TRUTH["threads"]


@pytest.fixture(scope="module")
def flow(auxflow):
    return auxflow("decode", PT, *SYMFS).stdout


# Usage


def test_help_lists_every_command(auxflow):
    listed = re.findall(r"^  (\w+)  ", auxflow("--help").stdout, re.MULTILINE)
    assert listed == COMMANDS


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_has_examples_and_fits_a_terminal(auxflow, command):
    text = auxflow(command, "--help").stdout
    assert f"auxflow {command}" in text.partition("Examples:")[2]
    assert max(map(len, text.splitlines())) <= 80
    assert auxflow("help", command).stdout == text


def test_version(auxflow):
    assert re.fullmatch(r"auxflow \d+\.\d+\.\d+\n", auxflow("--version").stdout)


@pytest.mark.parametrize("arguments, advice", [
    ([], "Usage:"),
    (["stast"], "did you mean 'auxflow stats'?"),
    ([PT], f"did you mean 'auxflow stats {PT}'?"),
    (["--symfs", "x", "decode"], "the command comes first"),
    (["decode", "--symsf", "x"], "did you mean --symfs?"),
    (["--verison"], "did you mean 'auxflow --version'?"),
    (["Decode"], "did you mean 'auxflow decode'?"),
    (["record", "ls"], "perf record -e"),
    (["decode", "-symfs", "x"], "did you mean --symfs?"),
    (["script", "--itrase=b"], "did you mean --itrace?"),
    (["script", "-i", "a", "-i", "b"], "takes one capture"),
    (["export", "flamegrph"], "did you mean 'flamegraph'?"),
    (["info", "--cpu", "1"], "info has no option --cpu"),
    (["report"], "auxflow stats"),
    (["decode", "--json"], "did you mean --format?"),
    (["convert", "x", "-o", "y"], "did you mean --out-dir?"),
    (["stats", "--strict", "overflow,corrupt"], "--strict=overflow,corrupt"),
    (["script", "--itrace", "b"], "--itrace=b"),
    (["stats", PT, "--raw", "pt"], "leave --raw out"),
    (["pack", PT, "-o", "-"], "needs a folder"),
    (["stats", "-json"], "did you mean --json?"),
    (["decode", "-output", "x"], "did you mean --output?"),
    (["stack", PT, "flood"], "--at flood"),
    (["stack", "--at", "2.5ms"], "--at +2.5ms"),
    (["latency", "--function", "flood"], "CAPTURE FUNCTION"),
    (["export", "perfetto", "--min-duration", "5"], "with ns, us, ms or s"),
    (["export", "folded", "--title", "x"], "--title does not go with folded"),
    (["decode", "-x"], "no option -x"),
    (["decode", "--json"], "decode has no option --json"),
    (["decode", "--show", "instruction"], "did you mean 'instructions'?"),
    (["decode", "--fields", "ip,nonsense"], "nonsense"),
    (["decode", "--compress=9"], "takes no value"),
    (["decode", "--last"], "needs a value"),
    (["decode", "-o", ""], "needs a value"),
    (["convert", "", "--out-dir", "x"], "name is empty"),
    (["decode", "a", "b"], "takes one capture"),
    (["stats", "--jobs", "0"], "from 1 to"),
    (["stats", "--tid", "1,,2"], "must be a number"),
    (["stats", "--tid", "99999999999999999999999"], "must be a number"),
    (["stats", "--time", "5"], "START,END"),
    (["stats", "--time", "5,4"], "ends before it starts"),
    (["stats", "--strict=truncate"], "did you mean 'truncated'?"),
])
def test_wrong_usage_exits_2_with_advice(auxflow, arguments, advice):
    result = auxflow(*arguments, status=2)
    assert advice in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize("command", ["latency", "annotate"])
def test_a_function_may_come_before_its_capture(auxflow, command):
    expected = auxflow(command, PT, "flood", *SYMFS).stdout
    assert auxflow(command, "flood", "-i", PT, *SYMFS).stdout == expected != ""


@pytest.mark.parametrize("command", ["latency", "annotate", "stack --at", "decode --function",
                                     "export folded --function"])
def test_a_function_in_missing_code_is_not_said_not_to_have_run(auxflow, tmp_path, command):
    for name in "sorter", "machine":
        shutil.copy(TESTDATA / "symfs/x86_64" / name, tmp_path)
    result = auxflow(*command.split(), "flood", "-i", PT, "--symfs", tmp_path, status=2)
    assert "in the code that was found, which lacks /x86_64/search" in result.stderr


def test_ways_to_name_the_capture(auxflow, flow, tmp_path):
    shutil.copy(PT, tmp_path / "perf.data")
    shutil.copy(PT, tmp_path / "-dash")
    assert auxflow("decode", *SYMFS, cwd=tmp_path).stdout == flow
    assert auxflow("decode", *SYMFS, "-i", PT).stdout == flow
    assert auxflow("decode", *SYMFS, "--", "-dash", cwd=tmp_path).stdout == flow
    piped = auxflow("decode", "-", *SYMFS, input=PT.read_bytes(), text=False)
    assert piped.stdout.decode() == flow


@pytest.mark.parametrize("options, threads", [
    (["--tid", "4100,4102"], [SORTER, SEARCH]),
    (["--pid", "4100", "--pid", "4101"], [SORTER, MACHINE]),
    (["--comm", "nobody,machine", "--comm", "search"], [MACHINE, SEARCH]),
    (["--cpu", "0-1"], [SORTER, MACHINE, SEARCH]),
    (["--cpu", "0,1", "--time", ","], [SORTER, MACHINE, SEARCH]),
])
def test_filters_are_lists_that_may_repeat(auxflow, options, threads):
    stats = auxflow.json("stats", PT, *SYMFS, *options)
    assert stats["instructions"] == sum(thread["instructions"] for thread in threads)


def test_printed_times_select_to_the_nanosecond(auxflow):
    def times(*options):
        return auxflow("decode", PT, *SYMFS, "--fields", "time", *options).stdout.splitlines()

    every = [line for line in times() if not line.startswith("#")]
    middle = every[len(every) // 2]
    selected = times("--time", f"{middle},{middle}")
    assert [line for line in selected if not line.startswith("#")] == [middle] * every.count(middle)


# Exit codes


@pytest.mark.parametrize("command", ["info", "decode", "stats", "verify", "dump"])
@pytest.mark.parametrize("content", [None, b"", b"some text\n" * 50, PT.read_bytes()[:50]],
                         ids=["absent", "empty", "text", "cut"])
def test_unreadable_input_exits_1_and_is_named(auxflow, tmp_path, command, content):
    path = tmp_path / "input.data"
    if content is not None:
        path.write_bytes(content)
    result = auxflow(command, path, status=1)
    assert result.stderr.count(str(path)) == 1
    assert result.stdout == ""


@pytest.mark.parametrize("command", ["decode", "stats", "verify"])
def test_nothing_decoded_exits_1_and_names_each_file_once(auxflow, tmp_path, command):
    result = auxflow(command, TESTDATA / "etr.data", "--symfs", tmp_path, status=1)
    for name in ("sorter", "machine", "search"):
        assert result.stderr.count(f"/aarch64/{name}") == 1
    assert "--symfs" in result.stderr


def test_nothing_decoded_wins_over_strict_and_stats_still_reports(auxflow, tmp_path):
    stats = auxflow.json("stats", PT, "--symfs", tmp_path, "--strict", status=1)
    assert stats["instructions"] == 0
    assert stats["gaps"]["missing_code"] > 0


def test_filter_that_matches_nothing_is_no_failure(auxflow):
    assert "no instructions match" in auxflow("decode", PT, *SYMFS, "--tid", 7).stderr


def test_last_line_without_instructions_is_no_failure(auxflow, generated):
    result = auxflow("decode", generated / "trbe-thread.data", "--symfs", generated / "arm64",
                     "--last", 1, "--fields", "kind")
    assert len(result.stdout.splitlines()) == 1
    assert result.stderr == ""


def test_partly_missing_code_exits_0_with_advice(auxflow, tmp_path):
    shutil.copytree(TESTDATA / "symfs", tmp_path / "symfs")
    (tmp_path / "symfs/x86_64/machine").unlink()
    shutil.copy(tmp_path / "symfs/x86_64/sorter", tmp_path / "symfs/x86_64/search")
    errors = auxflow("decode", PT, "--symfs", tmp_path / "symfs").stderr
    assert errors.count("/x86_64/machine was not found") == 1
    assert errors.count("/x86_64/search has another build id") == 1
    assert auxflow("decode", PT, "--symfs", tmp_path / "symfs", *SYMFS).stderr == ""


@pytest.mark.parametrize("command", ["decode", "stats"])
@pytest.mark.parametrize("options, status", [
    ([], 0),
    (["--strict"], 3),
    (["--strict=overflow,truncated"], 3),
    (["--strict=overflow"], 0),
])
def test_loss_is_summed_up_and_fails_only_under_strict(auxflow, lossy, command, options, status):
    result = auxflow(command, *options, lossy, *SYMFS, status=status)
    assert "truncated" in result.stderr
    assert result.stdout


def test_strict_passes_a_complete_capture_in_silence(auxflow):
    assert auxflow("decode", PT, *SYMFS, "--strict").stderr == ""


@pytest.mark.parametrize("command", ["info", "decode", "stats", "dump", "decode --help"])
def test_closed_pipe_ends_quietly(auxflow, command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        assert auxflow(*command.split(), PT, *SYMFS, stdout=pipe).stderr == ""


@pytest.mark.parametrize("command", ["info", "decode", "stats", "dump"])
def test_full_output_exits_1(auxflow, command):
    with open("/dev/full", "wb") as full:
        assert "No space left" in auxflow(command, PT, *SYMFS, stdout=full, status=1).stderr


def test_names_cannot_drive_the_terminal(auxflow, tmp_path):
    hostile = tmp_path / "hostile.data"
    hostile.write_bytes(PT.read_bytes().replace(b"sorter\0", b'\x1b[2J"\n\0'))
    result = auxflow("stats", hostile, *SYMFS)
    for text in (result.stdout, result.stderr):
        assert "\x1b" not in text and r"\x1b[2J" in text
    assert auxflow.json("stats", hostile, *SYMFS)["threads"][0]["comm"] == '\x1b[2J"\n'


# -o


def test_output_replaces_a_file_and_keeps_its_mode_and_links(auxflow, flow, tmp_path):
    target, link = tmp_path / "flow.txt", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    assert auxflow("decode", PT, *SYMFS, "-o", link).stdout == ""
    assert target.read_text() == flow
    assert target.stat().st_mode & 0o777 == 0o600
    assert link.is_symlink() and sorted(os.listdir(tmp_path)) == ["flow.txt", "link"]


def test_decoding_nothing_leaves_the_old_output(auxflow, tmp_path):
    target = tmp_path / "flow.txt"
    target.write_text("old")
    auxflow("decode", PT, "--symfs", TESTDATA / "runs", "-o", target, status=1)
    assert target.read_text() == "old"
    assert os.listdir(tmp_path) == ["flow.txt"]


def test_output_to_a_fifo_or_device_leaves_it_in_place(auxflow, flow, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    with auxflow.start("decode", PT, *SYMFS, "-o", fifo) as process:
        assert fifo.read_text() == flow
    assert process.returncode == 0 and fifo.is_fifo()
    assert auxflow("decode", PT, *SYMFS, "-o", "/dev/null").stdout == ""
    assert auxflow("decode", PT, *SYMFS, "-o", "/dev/stdout").stdout == flow


@pytest.mark.parametrize("capture, output", [
    ("folder/data", "folder/data"), ("folder/data", "link"), ("-", "link"), ("folder", "link"),
])
def test_output_never_overwrites_the_input(auxflow, tmp_path, capture, output):
    data = tmp_path / "folder/data"
    data.parent.mkdir()
    shutil.copy(PT, data)
    (tmp_path / "link").symlink_to(data)
    with data.open("rb") as stdin:
        result = auxflow("decode", capture, *SYMFS, "-o", output, cwd=tmp_path, stdin=stdin,
                         status=1)
    assert "would overwrite the input" in result.stderr
    assert data.read_bytes() == PT.read_bytes()


def test_compressed_output_unpacks_to_the_same_text(auxflow, flow, tmp_path):
    auxflow("decode", PT, *SYMFS, "--compress", "-o", tmp_path / "flow.zst")
    assert subprocess.check_output(["zstd", "-dc", tmp_path / "flow.zst"], text=True) == flow
    with Terminal() as terminal:
        auxflow("decode", PT, *SYMFS, "--compress", stdout=terminal.device, status=2)
        assert terminal.shown() == ""


# Reports


def test_stats_json_has_the_true_counts(auxflow):
    stats = auxflow.json("stats", PT, *SYMFS)
    assert stats["instructions"] == TRUTH["instructions"]
    assert sum(function["instructions"] for function in stats["functions"]) == TRUTH["instructions"]
    assert stats["aux_flags"] == TRUTH["aux_flags"]
    assert not any(stats["gaps"].values())
    for thread, true in zip(stats["threads"], TRUTH["threads"], strict=True):
        for key in ("pid", "tid", "comm", "instructions", "preempted"):
            assert thread[key] == true[key]
        assert (thread["blocked"], thread["ending"]) == (true["voluntary"], "exited")


def test_stats_json_accounts_for_every_byte(auxflow, lossy):
    stats = auxflow.json("stats", lossy, *SYMFS)
    parts, undecoded = stats["trace_bytes"], stats["undecoded_bytes"]
    assert parts.pop("total") == sum(parts.values()) > 0
    assert parts["undecoded"] == sum(undecoded.pop("by_cause").values()) + sum(undecoded.values())


def test_stats_text_tells_the_story_in_order(auxflow, lossy):
    text = auxflow("stats", lossy, *SYMFS).stdout
    headings = re.findall(r"^(Incomplete|Threads|Hottest functions|Loss|Trace bytes)", text, re.M)
    assert headings == ["Incomplete", "Threads", "Hottest functions", "Loss", "Trace bytes"]
    assert re.search(r"truncated gaps?: .+\n +To fix: .+", text)


def test_stats_of_many_threads_fits_one_screen(auxflow, synth, tmp_path):
    synth("encode", "--trace", "trbe", "--cpus", 4, "--copies", 50, "-o", tmp_path / "many.data",
          TESTDATA / "runs/aarch64/machine.run")
    lines = auxflow("stats", tmp_path / "many.data", *SYMFS).stdout.splitlines()
    assert len(lines) <= 32
    assert "  and 42 more (--json lists all)" in lines


def test_verify_reports_agreement(auxflow):
    truth = json.loads((TESTDATA / "etr.data.json").read_text())
    text = auxflow("verify", TESTDATA / "etr.data", *SYMFS).stdout
    assert f"OpenCSD agree on {truth['instructions']:,} instructions" in text


def test_progress_bar_shows_on_a_terminal(auxflow, synth, tmp_path):
    capture = tmp_path / "long.data"
    synth("encode", "--trace", "pt", "--repeat", 100, "-o", capture,
          TESTDATA / "runs/x86_64/sorter.run")
    ours, theirs = socket.socketpair()
    with ours, theirs, Terminal() as terminal:
        with auxflow.start("decode", capture, *SYMFS, stdout=theirs,
                           stderr=terminal.device) as process:
            try:
                # Reading slowly makes the run as long as it needs to be.
                wait_until(lambda: ours.recv(1 << 17) and "MB of trace" in terminal.shown(),
                           process)
            finally:
                process.kill()
        assert re.search(r"\[=* *\] +\d+%", terminal.shown())
