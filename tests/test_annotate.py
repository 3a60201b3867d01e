"""`annotate` and `stats --by`, against known counts and against the flow line by line."""

import json
import re
import shutil
from collections import Counter

import pytest

from support.hosted import ARCHITECTURES, SOURCES, tool
from support.programs import TESTDATA

LOSSY = ("--fragment", 4096, "--fault", "truncated:3", "--interrupts", 50)


@pytest.fixture(params=ARCHITECTURES)
def counts(request, traced):
    return traced("counts.c", request.param, "-O1", "-g", "-no-pie")


def flow(auxflow, capture, show, fields):
    text = auxflow("decode", *capture, "--show", show, "--format", "jsonl", "--fields", fields)
    return [row for row in map(json.loads, text.stdout.splitlines()) if "dso" in row]


def test_known_counts(auxflow, counts):
    rows = auxflow.json("annotate", *counts.capture(), "handle")["instructions"]
    listing = tool(f"{counts.arch}-linux-gnu-objdump", "--disassemble=handle", "--insn-width=16",
                   counts.binary)
    assert [row["address"] for row in rows] == re.findall(r"^ *(\w+):\t", listing, re.M)
    calls = {row["line"]: (row["count"], row["taken"],
                           [(to["function"], to["count"]) for to in row["targets"]])
             for row in rows if row.get("kind") == "call"}
    assert calls == {31: (1000, 1000, [("common", 900), ("rare", 100)]),
                     33: (1, 1, [("rebuild", 1)]), 35: (0, 0, [])}
    assert {row["file"] for row in rows} == {str(SOURCES / "counts.c")}
    text = auxflow("annotate", *counts.capture(), "handle").stdout
    assert re.search(r"900 +-> common\n +100 +-> rare\n", text)
    assert re.search(r"\n +\. +\w+  (call|bl) .*<never>\n", text)


@pytest.mark.parametrize("options", [(), ("--time", "+3us,+40us"), ("--engine", "library")])
def test_counts_are_those_of_the_flow(auxflow, counts, options):
    capture = (*counts.capture(*LOSSY), *options)
    if "built without" in auxflow("stats", *capture, status=None).stderr:
        pytest.skip("libipt is missing")
    ran = flow(auxflow, capture, "instructions", "dso,ip,function,file,line")
    jumps = [row for row in flow(auxflow, capture, "branches", "dso,ip,to,kind")
             if row["kind"] not in ("begin", "end", "int")]
    for name in {row["function"] for row in ran} & {"handle", "main"}:
        rows = auxflow.json("annotate", *capture, name)["instructions"]
        assert {row["address"]: row["count"] for row in rows if row["count"]} == Counter(
            row["ip"] for row in ran if row["function"] == name)
        for row in rows:
            assert row.get("taken", 0) == sum(jump["ip"] == row["address"] for jump in jumps)
    lines = auxflow.json("stats", *capture, "--by", "line")["lines"]
    assert sum(row["instructions"] for row in lines) == len(ran)
    assert {(row["binary"], row["file"], row["line"]): row["instructions"]
            for row in lines if row["file"]} == Counter(
        (row["dso"], row["file"], row["line"]) for row in ran if row["file"])
    files = auxflow.json("stats", *capture, "--by", "file")["files"]
    assert {(row["binary"], row["file"]): row["instructions"] for row in files} == Counter(
        (row["dso"], row["file"]) for row in ran)
    branches = auxflow.json("stats", *capture, "--by", "branch")["branches"]
    assert sum(row["taken"] for row in branches) == len(jumps)
    executed = Counter(row["ip"] for row in ran)
    assert all(row["count"] == executed[row["address"]]
               for row in branches if row["binary"] == "/bin/counts")


def test_lines_count_as_in_lcov(auxflow, counts):
    lines = auxflow.json("stats", *counts.capture(), "--by", "line")["lines"]
    ours = {row["line"]: row["count"] for row in lines if row["binary"] == "/bin/counts"}
    assert [ours[line] for line in (8, 13, 24, 31, 33)] == [900, 100, 7000, 1000, 1]
    assert [row["instructions"] for row in lines] == sorted(
        (row["instructions"] for row in lines), reverse=True)
    text = auxflow("stats", *counts.capture(), "--by", "line", "--top", 9).stdout
    assert re.search(r" 7,000  counts.c:24  rebuild  counts\n", text)
    assert text.count("%") == 9


def test_source_listing(auxflow, counts, tmp_path):
    text = auxflow("annotate", *counts.capture(), "handle", "--source").stdout
    assert re.search(r"\n +1 +\d+ +33 +rebuild\(request \* 10\);\n", text)
    assert re.search(r"\n +0 +0 +35 +never\(\);\n", text)
    (tmp_path / "counts.c").write_text("\033[2Jother\r\n" * 50)
    text = auxflow("annotate", *counts.capture(), "handle", "--source-dir", tmp_path).stdout
    assert re.search(r"\n +1 +\d+ +33  \\x1b\[2Jother\n", text)


def test_an_inlined_function(auxflow, traced):
    capture = traced("../search.c", "x86_64", "-O2", "-gdwarf-5", "-ffreestanding", "-static",
                     "-nostdlib", "-no-pie").capture()
    weights = Counter()
    for line in auxflow("export", "folded", *capture).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        for name in set(re.findall(r";(\w+)_\[i\](?=(?:;\w+_\[i\])*$)", stack)):
            weights[name] += int(weight)
    outlined = {row["name"] for row in auxflow.json("stats", *capture)["functions"]}
    assert weights.keys() - outlined
    for name in weights.keys() - outlined:
        rows = auxflow.json("annotate", *capture, name)["instructions"]
        assert sum(row["count"] for row in rows) == weights[name]


def test_what_cannot_be_annotated(auxflow, traced):
    capture = traced("counts.c", "x86_64", "-O1", "-no-pie").capture()
    assert "did you mean 'handle'" in auxflow("annotate", *capture, "handel", status=2).stderr
    assert "needs a function" in auxflow("annotate", *capture, status=2).stderr
    assert "has no source lines" in auxflow("annotate", *capture, "rare", "--source",
                                            status=1).stderr
    assert "for the samples of Arm SPE" in auxflow("stats", *capture, "--rank", "latency",
                                                   status=2).stderr


def test_several_captures_add_up(auxflow, lossy, tmp_path):
    symfs = ("--symfs", TESTDATA / "symfs")
    (tmp_path / "host").mkdir()
    paths = [shutil.copy(lossy, tmp_path), shutil.copy(TESTDATA / "pt.data", tmp_path / "host")]
    (tmp_path / "latest").symlink_to(paths[0])
    (tmp_path / "notes.txt").write_text("no capture")
    parts = [auxflow.json("stats", path, *symfs, "--by", "branch") for path in paths]
    for operands in paths, [tmp_path]:
        whole = auxflow.json("stats", *operands, *symfs, "--by", "branch")
        assert whole.keys() == {*parts[0], "captures"} and len(whole["captures"]) == 2
        assert whole["instructions"] == sum(part["instructions"] for part in parts)
        assert len(whole["threads"]) == sum(len(part["threads"]) for part in parts)
        for key in "gaps", "trace_bytes", "aux_flags":
            assert +Counter(whole[key]) == Counter(parts[0][key]) + Counter(parts[1][key])
        for key, name, count in [("functions", ("file", "name"), "instructions"),
                                 ("branches", ("binary", "address"), "taken")]:
            def table(stats):
                return Counter({(row[name[0]], row[name[1]]): row[count] for row in stats[key]})
            assert +table(whole) == table(parts[0]) + table(parts[1])


def test_a_bad_capture_is_told_and_the_rest_add_up(auxflow, tmp_path):
    good = (TESTDATA / "pt.data", "--symfs", TESTDATA / "symfs")
    result = auxflow("stats", *good, tmp_path / "absent.data", "--json", status=1)
    assert "absent.data" in result.stderr and "1 of the 2 captures" in result.stderr
    assert json.loads(result.stdout)["instructions"] == auxflow.json("stats", *good)["instructions"]
    assert auxflow("stats", tmp_path, status=1).stdout == ""


def test_samples_of_spe(auxflow, synth, traced, tmp_path):
    program = traced("counts.c", "aarch64", "-O1", "-g", "-no-pie")
    synth("encode", "--trace", "spe", "--timestamps", "--loads", "-o", tmp_path / "spe.data",
          program.folder / "run")
    capture = (tmp_path / "spe.data", "--symfs", program.symfs)
    samples = [row for row in map(json.loads, auxflow("decode", *capture, "--format", "jsonl")
                                  .stdout.splitlines()) if row["kind"] == "sample"]
    events = {"l1_misses": "l1d_refill", "llc_misses": "llc_miss", "tlb_misses": "tlb_walk",
              "mispredictions": "mispredicted"}

    def sums(chosen):
        return {"samples": len(chosen), "latency": sum(row["latency"] for row in chosen),
                **{key: sum(event in row.get("events", "") for row in chosen)
                   for key, event in events.items()}}

    assert all(sums(samples).values())
    for by, key in [("function", "functions"), ("line", "lines"), ("file", "files")]:
        rows = auxflow.json("stats", *capture, "--by", by, "--rank", "llc_misses")[key]
        assert {name: sum(row[name] for row in rows) for name in sums([])} == sums(samples)
        assert rows == sorted(rows, key=lambda row: -row["llc_misses"])
    rows = auxflow.json("annotate", *capture, "handle")["instructions"]
    assert sum(row["count"] for row in rows) > 100
    for row in rows:
        here = [one for one in samples if int(one["address"], 16) == int(row["address"], 16)]
        assert {name: row[name] for name in sums([])} == sums(here)
    assert re.search(r"LLC miss.*\n.* (rebuild|handle)  counts\n",
                     auxflow("stats", *capture).stdout, re.S)


def test_samples_are_not_added_to_exact_counts(auxflow, synth, tmp_path):
    shutil.copy(TESTDATA / "pt.data", tmp_path / "perf.data")
    synth("encode", "--trace", "spe", "-o", tmp_path / "spe.data",
          TESTDATA / "runs/aarch64/machine.run")
    symfs = ("--symfs", TESTDATA / "symfs")
    both = ("stats", tmp_path / "perf.data", tmp_path / "spe.data", *symfs)
    assert "do not add up" in auxflow(*both, "--by", "branch", status=1).stderr
    whole = auxflow.json(*both)
    assert sum(row["instructions"] for row in whole["functions"]) == whole["instructions"] > 0
    assert sum(row["samples"] for row in whole["functions"]) == whole["reports"]["arm_spe"] > 0
    assert "1 other capture" in auxflow("stats", tmp_path, *symfs).stderr
    assert auxflow.json("stats", tmp_path, *symfs) == auxflow.json(*both[:2], *symfs)


@pytest.mark.parametrize("flag", ["-marm", "-mthumb"])
def test_32_bit_arm_has_no_constants_among_its_instructions(auxflow, traced, flag):
    program = traced("counts.c", "arm", "-O1", "-g", "-no-pie", flag)
    rows = auxflow.json("annotate", *program.capture(), "handle")["instructions"]
    listing = tool("arm-linux-gnueabihf-objdump", "--disassemble=handle", program.binary)
    assert ".word" in listing
    assert [row["address"] for row in rows] == re.findall(r"^ *(\w+):\t[^\t]*\t\w", listing, re.M)
    assert {to["function"]: to["count"] for row in rows if row.get("kind") == "call"
            for to in row["targets"]} == {"common": 900, "rare": 100, "rebuild": 1}
