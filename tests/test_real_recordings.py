"""The perf.data reader on what perf and simpleperf really wrote."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest

from support.reading import rings, samples

BUSY = [sys.executable, "-c", "import time\nfor _ in range(5): sum(range(10**6)); time.sleep(.01)"]


def table_rows(readme):
    """The rows of its tables that begin with a file name, as that name and the other cells."""
    for name, rest in re.findall(r"^\| `([^`]+)` \|(.*)\|$", readme.read_text(), re.MULTILINE):
        yield name, [cell.strip() for cell in rest.split("|")]


def check_record_counts(info, cell):
    counts = {name: int(count) for name, count in re.findall(r"([A-Z][A-Z_0-9]+) (\d+)", cell)}
    assert counts.pop("TOTAL") == sum(counts.values())
    assert info["records"] == counts, info["capture"]


def test_public_containers(auxflow, corpus):
    folder = corpus / "public" / "containers"
    expected = json.loads((folder / "expected.json").read_text())
    rows = {name: cells for name, cells in table_rows(folder / "README.md") if "*" not in name}
    assert set(rows) == {path.name for path in folder.glob("*.data*")} > set(expected)
    for name, (*_, events, sample_count, records) in rows.items():
        info = auxflow.json("info", folder / name)
        found = {"events": len(info["events"]), "samples": sum(samples(info))}
        assert found == expected.get(name, {"events": int(events), "samples": int(sample_count)})
        assert info["records"]["SAMPLE"] == found["samples"] and info["damage"] == []
        if "TOTAL" in records:
            check_record_counts(info, records)


def test_public_pt_recordings(auxflow, corpus):
    folder = corpus / "public" / "pt"
    rows = [row for row in table_rows(folder / "README.md") if "TOTAL" in row[1][-1]]
    assert len(rows) == len(list(folder.glob("*/perf.data")))
    for name, cells in rows:
        info = auxflow.json("info", folder / name)
        check_record_counts(info, cells[-1])
        assert info["trace"] == "Intel PT" and info["warnings"] == []
        assert sum(ring["aux_records"] for ring in info["rings"]) == info["records"]["AUX"]
        assert all(ring["cpu"] is not None and ring["bytes"] for ring in info["rings"])


@pytest.mark.parametrize("name, trace, expected", [
    ("perf_etm", "CoreSight ETR", [(7, None, 4, 0x180)]),
    ("perf_kernel", "CoreSight ETR", [(6, None, 2, 0x3FF0 + 0x1940), (0, None, 1, 0x3FF0)]),
    ("perf_with_missing_aux_data", "CoreSight ETR", [(7, None, 5, 0), (4, None, 1, 0)]),
    ("perf_with_unformatted_trace", "CoreSight TRBE", [(0, None, 7, 0x50)]),
])
def test_simpleperf_recordings(auxflow, corpus, name, trace, expected):
    info = auxflow.json("info", corpus / "public/coresight" / f"simpleperf-{name}" / f"{name}.data")
    assert (info["trace"], rings(info), info["warnings"]) == (trace, expected, [])
    assert any(file["build_id"] for file in info["files"]) or not info["trace_bytes"]


def test_simpleperf_recording_with_a_hardware_id(auxflow, corpus):
    folder = corpus / "public/coresight/simpleperf-perf_for_small_binary"
    info = auxflow.json("info", folder / "perf_for_small_binary.data")
    assert [(s["protocol"], s["trace_id"]) for s in info["sources"]] == [("ETE", 0x10)]
    assert info["records"]["AUX_OUTPUT_HW_ID"] == info["records"]["AUXTRACE"] == 1


@pytest.fixture(scope="module")
def perf_record(tmp_path_factory):
    """The start of a command that records, and leaves the build-id cache alone."""
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    command = ["perf", "record", "--no-buildid-cache", "--no-bpf-event", "--user-callchains",
               "-e", "cpu-clock:u"]
    probe = tmp_path_factory.mktemp("probe") / "perf.data"
    result = subprocess.run([*command, "-o", probe, "true"], capture_output=True, text=True)
    if result.returncode:
        pytest.skip(f"perf cannot record here: {' '.join(result.stderr.split())[:200]}")
    return command


def counts_by_perf(path, piped=False):
    report = subprocess.run(
        ["perf", "report", "--stats", "-i", "-" if piped else path], check=True,
        input=path.read_bytes() if piped else b"", capture_output=True,
    ).stdout.decode()
    totals = re.split(r"\n\S.* stats:", report.split("Aggregated stats:")[1])[0]
    counts = {name: int(count) for name, count in re.findall(r"(\w+) events: +(\d+)", totals)}
    del counts["TOTAL"]
    return counts


@pytest.mark.parametrize("options", [
    "", "-z", "--switch-events", "-g -d --sample-cpu -e page-faults/period=1,time=0/u",
    "-z --call-graph dwarf", "--buildid-mmap", "--per-thread", "--threads",
])
def test_fresh_recordings(auxflow, perf_record, tmp_path, options):
    path = tmp_path / "perf.data"
    subprocess.run([*perf_record, *options.split(), "-o", path, *BUSY], check=True)
    info = auxflow.json("info", path)
    assert info["records"] == counts_by_perf(path) and info["warnings"] == []
    assert sum(samples(info)) == info["records"]["SAMPLE"]
    assert info["events"][0]["name"] == "cpu-clock:u"


@pytest.mark.parametrize("options", ["", "-z"])
def test_fresh_piped_recordings(auxflow, perf_record, tmp_path, options):
    command = [*perf_record, *options.split(), "-o", "-", *BUSY]
    data = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    info = auxflow.json("info", "-", input=data, text=False)
    assert sum(samples(info)) > 0 and info["records"]["EXIT"] and info["warnings"] == []
    if not options:  # perf 6.1 cannot read its own compressed pipes
        (tmp_path / "pipe.data").write_bytes(data)
        assert info["records"] == counts_by_perf(tmp_path / "pipe.data", piped=True)


def test_fresh_killed_recording(auxflow, perf_record, tmp_path):
    path = tmp_path / "perf.data"
    until_orphaned = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
    command = [*perf_record, "-m", "2", "-o", path, sys.executable, "-c", until_orphaned]
    with subprocess.Popen(command) as recorder:
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not (path.exists() and path.stat().st_size > 60000):
            time.sleep(0.02)
        recorder.send_signal(signal.SIGKILL)
    info = auxflow.json("info", path)
    assert sum(samples(info)) == info["records"]["SAMPLE"] > 100
    assert "killed" in info["warnings"][0]
    assert all(damage["cause"] == "cut_short" for damage in info["damage"])
