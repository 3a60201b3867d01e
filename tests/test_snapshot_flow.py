"""The corpus's snapshots in detail: each source's count, and the reference listings' ranges."""

import gzip
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support.flow import Decodable

FOLDER = Path(os.environ.get("AUXFLOW_CORPUS", "/nonexistent")).resolve() / "public/coresight"
FIGURES = json.loads((FOLDER / "expected.json").read_text()) if FOLDER.exists() else {}
FITTING = [name for name, figures in FIGURES.items()
           if figures["instructions"] and figures.get("code_fits", True)]
LISTED = [name for name in FITTING if (FOLDER / name / "reference.ppl.gz").exists()]
FIRST_BUFFER_ONLY = ("ete-wfet", "feat_cmpbr")


def open_snapshot(path):
    return Decodable(path, "/nonexistent", None)


def with_buffer(name, buffer, folder):
    """A copy in which only the sources of `buffer` are tied to anything."""
    shutil.copytree(FOLDER / name, folder, copy_function=shutil.copyfile)
    index = folder / "trace.ini"
    before, title, rest = index.read_text().partition("[source_buffers]")
    ties, bracket, after = rest.partition("[")
    kept = [line for line in ties.splitlines() if line.partition("=")[2].strip() == buffer]
    index.write_text("\n".join([before + title, *kept, bracket + after]))
    return open_snapshot(folder)


@pytest.mark.parametrize("name", FITTING or ["corpus"])
def test_each_trace_id_and_buffer(corpus, tmp_path, name):
    figures, capture = FIGURES[name], open_snapshot(FOLDER / name)
    if len(figures["by_trace_id"]) == 1:
        assert [capture.stats()["instructions"]] == list(figures["by_trace_id"].values())
    else:
        sources = re.findall(r"^SOURCE \S+ cpu=(\d+) trace_id=(\w+)", capture.run("dump").stdout,
                             re.M)
        counts = Counter()
        for cpu, trace_id in set(sources):
            counts[f"{int(trace_id, 16):#04x}"] += capture.stats("--cpu", cpu)["instructions"]
        assert +counts == +Counter(figures["by_trace_id"])
    for buffer, count in figures.get("by_buffer", {}).items():
        assert with_buffer(name, buffer, tmp_path / buffer).stats()["instructions"] == count


@pytest.mark.parametrize("name", LISTED or ["corpus"])
def test_reference_listing(corpus, tmp_path, name):
    listing = gzip.decompress((FOLDER / name / "reference.ppl.gz").read_bytes()).decode("latin-1")
    ranges = re.findall(r"INSTR_RANGE\(exec range=(\w+):\[(\w+)\] num_i\((\d+)\)", listing)
    # The listing takes the buffers in turn, where `decode` would merge them by time.
    buffers = re.findall(r"Source name = (\w+)", listing)
    if name in FIRST_BUFFER_ONLY:
        buffers = ["ETB_1"]
    captures = [with_buffer(name, buffer, tmp_path / buffer) for buffer in buffers]
    ours = [int(line, 16) for capture in captures or [open_snapshot(FOLDER / name)]
            for line in capture.instructions("ip").splitlines() if line[0] != "#"]
    at = 0
    for start, end, count in ranges:
        run = ours[at:at + int(count)]
        assert run[0] == int(start, 16) and 0 < int(end, 16) - run[-1] <= 4, f"instruction {at}"
        at += int(count)
    assert at == len(ours)


@pytest.mark.parametrize("rewrite", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\n\n \n"),
    lambda text: re.sub(r"^[^=\n]+", lambda key: key[0].swapcase(), text, flags=re.M),
], ids=["CRLF", "blank lines", "letter case"])
@pytest.mark.parametrize("name", ["TC2", "feat_cmpbr"])
def test_ini_variants_give_the_same_flow(corpus, tmp_path, name, rewrite):
    copy = shutil.copytree(FOLDER / name, tmp_path / name, copy_function=shutil.copyfile)
    for path in copy.glob("*.ini"):
        path.write_bytes(rewrite(path.read_text()).encode())
    flow = open_snapshot(copy).instructions("cpu,ip")
    assert flow and flow == open_snapshot(FOLDER / name).instructions("cpu,ip")


def test_q_elements_whose_address_the_next_packets_refute_are_gaps(corpus):
    """Three times a Q element names the target of a conditional branch that was not taken.

    After the one to 0x26ffc an SMC returns to 0x26ff8, which only the other way leads to, and
    likewise 0x270dc for 0x270e0. After the one to 0x69600, atoms go on past a return with no
    address. The listing follows those Q elements too, and says nothing.
    """
    text = open_snapshot(FOLDER / "q_elem").decode("--fields", "kind,ip,to")
    assert re.findall(r"^jcc\t\w+\t(\w+)\n(?:ret.*\n)?# gap wrong_code", text, re.M) == [
        "69600", "26ffc", "270e0"]
    assert text.count("# gap wrong_code") == 3
