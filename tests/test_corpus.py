"""The figures of the outside corpus. Its captures were not made by this project's generator."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.flow import (
    Decodable, assert_account_adds_up, assert_flow_with_holes, need_libipt, nonzero,
    pieces_by_thread, seconds, without_events,
)
from support.programs import Program


def expected(name):
    folder = os.environ.get("AUXFLOW_CORPUS")
    return json.loads((Path(folder) / name / "expected.json").read_text()) if folder else {}


def each(names):
    """Without a corpus, one case stays, to be reported as skipped."""
    return list(names) or ["corpus"]


GENERATED, SNAPSHOTS = expected("generated"), expected("public/coresight")
LOSSY = {
    "pt-truncated": ("pt-cpus", "truncated"),
    "etr-truncated": ("etr-cpus", "truncated"),
    "trbe-collision": ("trbe-cpus", "collision"),
}
WHOLE = [name for name in GENERATED if name not in LOSSY]


def open_generated(folder, name):
    return Decodable(folder / f"{name}.data", folder / ("x86" if name[:2] == "pt" else "arm64"))


def hash_of_thread(capture, tid, *options):
    """Streamed, for the text can be gigabytes."""
    digest = hashlib.sha256()
    with Program("auxflow").start(
        "decode", capture.path, "--symfs", capture.symfs, "--show", "instructions", "--fields",
        "ip", "--tid", tid, *options, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
    ) as process:
        while chunk := process.stdout.read(1 << 20) + process.stdout.readline():
            flow, *others = chunk.split(b"#")
            digest.update(flow)
            for rest in others:
                digest.update(rest.partition(b"\n")[2])
    assert process.returncode == 0
    return digest.hexdigest()


def assert_figures(capture, figures, *options):
    stats = capture.stats(*options)
    assert stats["instructions"] == figures["instructions"]
    assert {str(t["tid"]): (t["comm"], t["instructions"]) for t in stats["threads"]} == {
        tid: (thread["comm"], thread["instructions"]) for tid, thread in figures["threads"].items()
    }
    assert sum(stats["gaps"].values()) == stats["gaps"]["partial"] >= figures["flagged_records"]
    assert_account_adds_up(stats)
    for tid, thread in figures["threads"].items():
        assert hash_of_thread(capture, tid, *options) == thread["sha256"]
    return stats["trace_bytes"]


@pytest.mark.parametrize("jobs", [1, 2, 7])
@pytest.mark.parametrize("name", each(WHOLE))
def test_counts_and_hashes(generated, name, jobs):
    account = assert_figures(open_generated(generated, name), GENERATED[name], "--jobs", jobs)
    assert account["fast"] >= 0.99 * max(account["total"], GENERATED[name]["trace_bytes"])


@pytest.mark.parametrize("name", each(name for name in WHOLE if "large" not in name))
def test_library_engine(generated, name):
    if name.startswith("pt"):
        need_libipt()
    assert_figures(open_generated(generated, name), GENERATED[name], "--engine", "library")


@pytest.mark.parametrize("engine", ["fast", "library"])
@pytest.mark.parametrize("name", LOSSY)
def test_lossy_captures_are_exact_pieces(generated, name, engine):
    if name.startswith("pt") and engine == "library":
        need_libipt()
    original, cause = LOSSY[name]
    capture, whole = open_generated(generated, name), open_generated(generated, original)
    for tid in map(int, GENERATED[original]["threads"]):
        text = capture.instructions("tid,ip", "--tid", tid, "--engine", engine)
        truth = without_events(whole.instructions("ip", "--tid", tid))
        assert_flow_with_holes(pieces_by_thread(text, [tid])[tid], truth)
    stats = capture.stats("--engine", engine)
    assert stats["instructions"] >= 0.999 * GENERATED[name]["instructions"]
    assert stats["aux_flags"][cause] == GENERATED[name]["flagged_records"] <= stats["gaps"][cause]
    assert set(nonzero(stats["gaps"])) == {cause}
    assert set(nonzero(stats["undecoded_bytes"]["by_cause"])) <= {cause}
    assert_account_adds_up(stats)
    assert all(capture.stats("--engine", engine, "--jobs", jobs) == stats for jobs in (1, 7))


def real(corpus, name, status=None):
    path = corpus / "public" / name
    return Decodable(next(path.glob("*.data"), path), corpus / "no-code", status)


@pytest.mark.parametrize("name", each(
    name for name, figures in SNAPSHOTS.items()
    if figures["instructions"] is not None and figures.get("code_fits", True)
))
def test_snapshot_figures(corpus, name):
    stats = real(corpus, f"coresight/{name}").stats()
    assert stats["instructions"] == SNAPSHOTS[name]["instructions"]
    assert_account_adds_up(stats)


def test_real_trace_is_decoded_by_the_fast_engine_and_verifies(corpus):
    capture = real(corpus, "coresight/bugfix-exact-match", 0)
    assert capture.stats()["trace_bytes"]["library"] == 0
    assert "agree on 7,581,461 instructions" in capture.run("verify").stdout


def test_code_that_does_not_fit_is_noticed(corpus):
    stats = real(corpus, "coresight/juno_r1_1", 0).stats()
    assert stats["gaps"]["wrong_code"] and not stats["gaps"]["unsupported"]
    assert_account_adds_up(stats)


@pytest.mark.parametrize("name, file", [
    ("pt/quipper-file", "ld-2"), ("pt/quipper-pipe", "ld-2"), ("pt/hase-loopy-percpu", "loopy"),
    ("pt/hase-loopy-snapshot", "loopy"), ("coresight/simpleperf-perf_etm", "etm_test_loop"),
    ("coresight/simpleperf-perf_with_unformatted_trace", "etm_test_loop"),
    ("coresight/simpleperf-perf_for_small_binary", "etm_test_loop"),
    ("coresight/simpleperf-perf_kernel", "kernel"),
])
def test_real_recordings_name_the_code_that_they_lack(corpus, name, file):
    capture = real(corpus, name, 1)
    stats = capture.stats()
    assert stats["gaps"]["missing_code"] and not stats["gaps"]["corrupt"]
    assert any(file in entry["name"] for entry in stats["files_with_gaps"])
    assert_account_adds_up(stats)


def test_recorded_path_names_the_traced_binary_and_not_this_machines(generated):
    capture = open_generated(generated, "etr-cpus")
    by_path, by_name = (Program("auxflow")("export", "bolt", capture.path, "--symfs", capture.symfs,
                                           "--binary", name).stdout for name in ("/bin/ls", "ls"))
    assert by_path == by_name != ""


MACHINE = ["etr-all", "etr-container", "etr-go", "pt-all", "pt-go", "pt-kernel", "pt-no-mtc",
           "pt-user", "trbe-kernel", "trbe-user"]


@pytest.fixture(scope="module", params=MACHINE)
def recorded(request, corpus, tmp_path_factory):
    """By Linux and perf on simulated hardware, with the true flow."""
    folder = tmp_path_factory.mktemp("machine")
    subprocess.run(["tar", "-xf", corpus / "machine/captures.tar.zst", "-C", folder, "--wildcards",
                    f"*{request.param}/*"], check=True)
    path = next(folder.glob("**/perf.data"))
    truth = json.loads((path.parent / "expected.json").read_text())
    yield Decodable(path, corpus / "no-code"), truth
    shutil.rmtree(folder)


def test_machine_recordings_are_exact(recorded):
    capture, truth = recorded

    def lines(fields, *options):
        return without_events(capture.instructions(fields, *options))

    capture.run("stats", "--strict")
    for tid, thread in truth["threads"].items():
        user = re.sub(r"^\w{16}\n", "", lines("ip", "--tid", tid), flags=re.M)
        assert hashlib.sha256(user.encode()).hexdigest() == thread["sha256"]
    for cpu, flow in truth["cpus"].items():
        assert hashlib.sha256(lines("ip", "--cpu", cpu).encode()).hexdigest() == flow["sha256"]
        tids = re.findall(r"^(\d+)\n(?:\1\n)*+", lines("tid", "--cpu", cpu), re.M)
        assert tids == [str(tid) for tid, _ in flow["tids"]]


def test_splits_of_machine_recordings_add_up(recorded):
    capture, truth = recorded
    whole = capture.stats()
    first, last = (round(whole[edge] * 10**9) for edge in ("first_time", "last_time"))
    edges = [first + (last + 1 - first) * part // 7 for part in range(8)]
    for option, values in {
        "--tid": {thread["tid"] for thread in whole["threads"]},
        "--pid": {thread["pid"] for thread in whole["threads"]},
        "--cpu": truth["cpus"],
        "--time": [f"{seconds(start)},{seconds(end - 1)}" for start, end in zip(edges, edges[1:])],
    }.items():
        parts = [capture.stats(option, value)["instructions"] for value in values]
        assert sum(parts) == whole["instructions"], option


def test_machine_recordings_verify(recorded):
    capture, _ = recorded
    if capture.stats()["trace"] == "Intel PT":
        need_libipt()
    assert capture.run("verify").stdout.strip().endswith(
        f"agree on {capture.stats()['instructions']:,} instructions.")
