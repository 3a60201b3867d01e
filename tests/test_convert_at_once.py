"""Runs of `convert` that share an output folder."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support.programs import TESTDATA, TIMEOUT_SECONDS
from support.running import wait_until

OPTIONS = ("--symfs", TESTDATA / "symfs", "--fields", "tid,ip")
TRACES = ("pt", "etr", "trbe")


def host(tmp_path, number):
    (tmp_path / f"host{number}").mkdir()
    return tmp_path / f"host{number}/perf.data"


def outputs_by_input(out):
    """Also checks that the folder holds nothing that the manifest does not name."""
    lines = [json.loads(line) for line in (out / "manifest.jsonl").read_text().splitlines()]
    files = [str(path.relative_to(out)) for path in out.rglob("*") if path.is_file()]
    assert sorted(files) == sorted(["manifest.jsonl", *(line["output"] for line in lines)])
    return {line["input"]: (out / line["output"]).read_text() for line in lines}


@pytest.fixture(scope="module")
def decoded(auxflow):
    return {trace: auxflow("decode", TESTDATA / f"{trace}.data", *OPTIONS).stdout
            for trace in TRACES}


def test_name_that_is_taken_during_a_run(auxflow, decoded, tmp_path):
    slow, quick, out = host(tmp_path, 1), host(tmp_path, 2), tmp_path / "out"
    os.mkfifo(slow)
    shutil.copy(TESTDATA / "etr.data", quick)
    with auxflow.start("convert", slow, "--out-dir", out, *OPTIONS) as process:
        # It has chosen its name by the time that it opens its input.
        with open(slow, "wb") as pipe:
            auxflow("convert", quick, "--out-dir", out, *OPTIONS)
            pipe.write((TESTDATA / "pt.data").read_bytes())
        assert process.wait(TIMEOUT_SECONDS) == 0
    assert outputs_by_input(out) == {str(slow): decoded["pt"], str(quick): decoded["etr"]}
    assert (out / "host1/perf.data.txt").exists()


def test_run_does_not_wait_for_another_and_killed_ones_leave_nothing(auxflow, synth, decoded,
                                                                     tmp_path):
    inputs, out = [host(tmp_path, number) for number in range(3)], tmp_path / "out"
    shutil.copy(TESTDATA / "etr.data", inputs[2])
    stopped = []
    try:
        for long in inputs[:2]:
            synth("encode", "--trace", "pt", "--repeat", 300, "-o", long,
                  TESTDATA / "runs/x86_64/sorter.run")
            stopped.append(auxflow.start("convert", long, "--out-dir", out, *OPTIONS))
            wait_until(lambda: sum(bool(path.stat().st_size) for path in out.glob(".*.partial"))
                       == len(stopped), stopped[-1])
            stopped[-1].send_signal(signal.SIGSTOP)
        auxflow("convert", inputs[2], "--out-dir", out, *OPTIONS)
    finally:
        for process in stopped:
            process.kill()
            process.wait()
    for long in inputs[:2]:
        shutil.copy(TESTDATA / "pt.data", long)
        auxflow("convert", long, "--out-dir", out, *OPTIONS)
    assert outputs_by_input(out) == dict(zip(map(str, inputs),
                                             (decoded["pt"], decoded["pt"], decoded["etr"])))


def test_many_runs_at_once_each_keep_an_output(auxflow, decoded, tmp_path):
    traces = {host(tmp_path, number): TRACES[number % 3] for number in range(9)}
    for path, trace in traces.items():
        shutil.copy(TESTDATA / f"{trace}.data", path)
    for options in [], ["--force"]:
        processes = [auxflow.start("convert", path, "--out-dir", tmp_path / "out", *OPTIONS,
                                   *options, stdout=subprocess.DEVNULL) for path in [*traces] * 2]
        assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0] * 18
        assert outputs_by_input(tmp_path / "out") == {str(path): decoded[trace]
                                                      for path, trace in traces.items()}
