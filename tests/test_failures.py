"""Each allocation, thread and write of the library fails in turn; see tests/drivers/failures.c.

AUXFLOW_FAULT_STRIDE=1 tries them all, which takes some minutes.
"""

import gzip
import os
import tarfile

import pytest

import test_android
import test_jit_clock
import test_linked_kernel
import test_recorder_quirks
from support import bundle
from support.feeding import Recorded
from support.flow import SYMFS, Generated, need_libipt
from support.programs import Program

DRIVER = Program("tests/driver-failures")
IS_SLOW = b"__asan_init" in DRIVER.path.read_bytes()
STRIDE = int(os.environ.get("AUXFLOW_FAULT_STRIDE", 59 if IS_SLOW else 13))
SMALL = "--cpus 2 --threads 2 --slice 30000 --fragment 4096"


@pytest.fixture
def survives(tmp_path, monkeypatch):
    # A stack that is kept for the next thread would look like a leak.
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.pthread.stack_cache_size=0")

    def check(capture, *operation, leaks=0):
        result = DRIVER(STRIDE, SYMFS, capture, *operation, cwd=tmp_path)
        *complaints, counts = result.stdout.splitlines()
        tries, errors, leaked = map(int, counts.split())
        assert not (complaints or result.stderr or leaked > leaks), result.stdout + result.stderr
        assert 0 < errors <= tries
    return check


@pytest.fixture(scope="module")
def pt(tmp_path_factory):
    options = f"{SMALL} --samples 20000 --fault truncated:5"
    return Generated(tmp_path_factory.mktemp("pt"), "pt", options, ["machine"]).path


@pytest.fixture(scope="module")
def arm(tmp_path_factory):
    options = f"{SMALL} --fault truncated:5 --compress 81"
    return Generated(tmp_path_factory.mktemp("arm"), "mixed", options, ["machine"]).path


@pytest.mark.parametrize("operation", [
    "count", "read", "spans", "describe", "dump", "pack", "script bs",
    "script -", "script qbGL +srccode",
    "script i1000ibc +srcline,+insn", "text", "text compress last=5000",
    "text show=1 last=2000 ip,sym,src,asm", "text show=3", "text function=main", "autofdo",
    "llvm-profgen compress", "bolt binary=all compress", "bolt", "lcov", "drcov", "folded",
    "flamegraph", "perfetto", "latency", "latency function=main", "text show=3 last=200",
    "stack", "stack at=main", "pprof", "callgrind", "text show=3 id,parent"])
def test_pt(survives, pt, operation):
    survives(pt, *operation.split())


@pytest.mark.parametrize("option", ["compress", "function=main", "graph"])
@pytest.mark.parametrize("threads", [1, 2])
def test_diff(survives, tmp_path, option, threads):
    paths = []
    for run in "sorter", "machine":
        (tmp_path / run).mkdir()
        paths.append(Generated(tmp_path / run, "pt", f"--threads {threads}", [run]).path)
    survives(paths[0], "diff", f"other={paths[1]}", option)


@pytest.mark.parametrize("operation", [
    "count", "read", "dump", "pack", "script b", "text show=1 last=2000 asm", "bolt"])
def test_arm(survives, arm, operation):
    survives(arm, *operation.split())


@pytest.mark.parametrize("operation", ["tally 1", "bolt"])
def test_spe(survives, synth, tmp_path, operation):
    synth("encode", "--trace", "spe", "--loads", "-o", tmp_path / "data",
          SYMFS.parent / "runs/aarch64/machine.run")
    survives(tmp_path / "data", *operation.split())


@pytest.mark.parametrize("by", ["0", "1", "2", "5 main"])
def test_tally(survives, pt, by):
    survives(pt, "tally", *by.split())


@pytest.mark.parametrize("trace", ["pt", "trbe"])
def test_verify(survives, tmp_path, trace):
    if trace == "pt":
        need_libipt()
    in_opencsd = int(trace == "trbe")  # see opencsd_engine.c
    survives(Generated(tmp_path, trace, "", ["patched-0"]).path, "verify", leaks=in_opencsd)


@pytest.mark.parametrize("operation", ["count", "dump", "pack"])
def test_snapshot_directory(survives, corpus, operation):
    survives(corpus / "public/coresight/src_addr", operation)


@pytest.mark.parametrize("trace, options, programs", [
    ("pt", "--code jit --sample-time", ["machine"]),
    ("pt", "--code kernel --remap --sample-time", ["patched-0", "patched-3"]),
    ("pt", "--snapshot both --no-build-ids --pipe", ["machine"]),
    ("bts", "", ["patched-0"]),
    ("spe", "", ["machine"]),
])
@pytest.mark.parametrize("operation", ["count", "pack"])
def test_other_code_and_trace(survives, synth, tmp_path, trace, options, programs, operation):
    runs = [SYMFS.parent / "runs" / ("aarch64" if trace == "spe" else "x86_64") / f"{name}.run"
            for name in programs]
    synth("encode", "--trace", trace, *options.split(), "--symfs", SYMFS, "-o", tmp_path / "data",
          *runs)
    survives(tmp_path / "data", operation)


@pytest.mark.parametrize("form", ["gz", "tar.gz"])
def test_archive(survives, pt, tmp_path, monkeypatch, form):
    path = tmp_path / f"capture.{form}"
    path.write_bytes(gzip.compress(pt.read_bytes()))
    if form == "tar.gz":
        with tarfile.open(path, "w:gz") as tar:
            tar.add(pt, "run/perf.data")
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    survives(path, "count")
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize("kind", ["linked kernel", "JIT clock", "APK", "namesakes"])
def test_code_that_takes_work_to_find(survives, tmp_path, kind):
    if kind == "linked kernel":
        far = test_linked_kernel.FAR
        capture = test_linked_kernel.record(tmp_path, [(far + 0x10, "EE"), (far, "EE")], far)
        (tmp_path / "root").rename(tmp_path / "binary_cache")
    elif kind == "JIT clock":
        calls = [(time + 1000, address) for time, address, *_ in test_jit_clock.FUNCTIONS]
        capture = test_jit_clock.record(tmp_path, test_jit_clock.FUNCTIONS, calls)
    elif kind == "APK":
        capture = test_android.with_apk(tmp_path, by_name=False)
    else:
        capture = test_recorder_quirks.with_namesake(tmp_path, [test_recorder_quirks.ONE] * 2)
    survives(capture.path, "count")


def test_lldb_bundle(survives, tmp_path):
    survives(bundle.write(tmp_path / "bundle", bundle.index(per_cpu=True)), "count")


@pytest.mark.parametrize("name", ["autofdo", "lcov", "folded"])
def test_merge(survives, auxflow, pt, tmp_path, name):
    auxflow("export", name, pt, "--symfs", SYMFS, "-o", tmp_path / "profile")
    survives("-", "merge", tmp_path / "profile", tmp_path / "profile")


@pytest.mark.parametrize("trace", ["pt", "etr", "trbe"])
@pytest.mark.parametrize("operation, mode", [("bare", []), ("feed", []), ("feed", ["records"])])
def test_bare_trace(survives, tmp_path, trace, operation, mode):
    recorded = Recorded(tmp_path, trace, "--repeat 4" * (trace == "pt"), program="machine")
    survives(recorded.bare, operation, trace, recorded.program, *mode)
