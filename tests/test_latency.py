"""What `latency` ranks, and its slowest calls."""

import re
import subprocess

import pytest

from support.fuchsia import Trace
from support.hosted import ARCHITECTURES
from support.programs import TESTDATA

MIGRATING = ("--cpus", 2, "--slice", 5000)


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("counts.c", request.param, "-O0", "-g")


def by_name(report):
    return {row["name"]: row for row in report["functions"]}


def own_weights(auxflow, *arguments):
    weights = {}
    for line in auxflow("export", "folded", *arguments).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        name = stack.split(";")[-1].removesuffix("_[i]")
        weights[name] = weights.get(name, 0) + int(weight)
    return weights


@pytest.mark.parametrize("top", [1, 3, 40, 5000])
def test_the_slowest_calls_are_numbered_in_time_order(auxflow, program, top):
    capture = program.capture(*MIGRATING, "--copies", 3)
    slices = Trace(auxflow("export", "perfetto", *capture, text=False).stdout).slices
    calls = sorted((s for s in slices if s.name == "handle"), key=lambda s: s.start)
    slowest = auxflow.json("latency", *capture, "handle", "--top", top)["slowest"]
    assert [call["nanoseconds"] for call in slowest] == sorted(
        (s.end - s.start for s in calls), reverse=True)[:top]
    assert len({call["call"] for call in slowest}) == len(slowest)
    for call in slowest:
        assert calls[call["call"] - 1].start == round(call["start"] * 1e9)


@pytest.mark.parametrize("options", [MIGRATING, ("--no-timing",)])
def test_the_slow_request_is_call_701(auxflow, program, options):
    arguments = ("latency", *program.capture(*options), "handle", "--rank", "instructions")
    report = auxflow.json(*arguments)
    assert len(report["slowest"]) == 5 and report["slowest"][0]["call"] == 701
    assert report["slowest"][0]["instructions"] == report["functions"][0]["instructions"]["max"]
    assert re.search(r"instructions\n +701 +4100 .*slowest: call 701,", auxflow(*arguments).stdout,
                     re.S)


def test_ranking_by_cpu_passes_over_calls_that_only_waited(auxflow, program):
    arguments = ("latency", *program.capture(*MIGRATING), "handle", "--top", 1000)
    by_time = auxflow.json(*arguments)["slowest"]
    by_cpu = auxflow.json(*arguments, "--rank", "cpu")["slowest"]
    assert by_cpu != by_time and by_cpu[0]["call"] == 701
    assert by_cpu == sorted(by_time, key=lambda c: (c["off_cpu"] - c["nanoseconds"], c["call"]))
    assert "no timestamps" in auxflow("latency", *program.capture("--no-timing"), "--rank=cpu",
                                      status=2).stderr


@pytest.mark.parametrize("options, weight", [(MIGRATING, "time"),
                                             (("--no-timing",), "instructions")])
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_self_is_the_own_weight_in_folded_stacks(auxflow, traced, options, weight, level):
    capture = traced("counts.c", "x86_64", level, "-g").capture(*options)
    weights = own_weights(auxflow, *capture, "--weight", weight)
    table = by_name(auxflow.json("latency", *capture))
    for name in "main", "handle", "common", "rare", "rebuild":
        assert table[name]["self"] == weights.get(name, 0)  # a weight of 0 has no line
    alone = auxflow.json("latency", *capture, "handle", "--top", 1000)
    assert alone["functions"] == [table["handle"]]
    assert sum(call["self"] for call in alone["slowest"]) == weights["handle"]


def test_top_keeps_the_first_rows_of_the_table(auxflow, program):
    arguments = ("latency", *program.capture(*MIGRATING), "--rank", "self")
    rows = auxflow.json(*arguments)["functions"]
    assert [row["self"] for row in rows] == sorted((row["self"] for row in rows), reverse=True)
    assert auxflow.json(*arguments, "--top", 3)["functions"] == rows[:3]
    assert [line.split()[-1] for line in auxflow(*arguments, "--top", 3).stdout.splitlines()
            if line[0] != "#"] == [row["name"] for row in rows[:3]]


def test_the_printed_command_can_be_pasted(auxflow, program, tmp_path):
    path, *code = program.capture()
    link = tmp_path / "it's a $HOME\x1b*"
    link.symlink_to(path)
    text = auxflow("latency", link, *code, "handle", "--rank", "instructions").stdout
    command = re.search(r"^  auxflow (decode .*)", text, re.M)[1]
    tree = subprocess.check_output(["bash", "-c", f'"$0" {command}', auxflow.path], text=True)
    assert "handle {" in tree and "\x1b" not in text


def test_namesakes_name_their_binary(auxflow):
    capture = (TESTDATA / "pt.data", "--symfs", TESTDATA / "symfs")
    text = auxflow("latency", *capture).stdout
    assert sorted(re.findall(r" main\[(.*)\]$", text, re.M)) == ["machine", "search", "sorter"]
    assert " flood\n" in text
    assert {row["binary"].split("/")[-1] for row in auxflow.json("latency", *capture)["functions"]
            if row["name"] == "main"} == {"machine", "search", "sorter"}
