"""Batch conversion. The measure throughout is a clean run, whose outputs equal `decode`'s."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support.perf_data import Event, Recording
from support.programs import TESTDATA, TIMEOUT_SECONDS
from support.running import file_size_limit, wait_until

SYMFS = ("--symfs", TESTDATA / "symfs")
# Short outputs keep these tests quick.
OPTIONS = (*SYMFS, "--fields", "tid,ip")
FLEET = {
    "pt.data": "pt",
    "host 1/perf.data": "etr",
    "host 2/perf.data": "trbe",
    "host 2/deep/er/no-extension": "pt",
    "-dash.data": "trbe",
    'new\nline "quoted" $(x).data': "etr",
    os.fsdecode(b"latin-\xe9.data"): "pt",
}


def place(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    return target


def sample(trace):
    return TESTDATA / f"{trace}.data"


def manifest(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


def statuses(folder):
    return {os.path.basename(line["input"]): line["status"] for line in manifest(folder)}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


def outputs(folder):
    return {name: data for name, data in contents(folder).items() if name != "manifest.jsonl"}


@pytest.fixture(scope="module")
def decoded(auxflow):
    return {trace: auxflow("decode", sample(trace), *OPTIONS, text=False).stdout
            for trace in ("pt", "etr", "trbe")}


@pytest.fixture
def fleet(tmp_path):
    folder = tmp_path / "fleet"
    for name, trace in FLEET.items():
        place(sample(trace), folder / name)
    (folder / "notes.txt").write_text("no capture\n")
    (folder / "loop").symlink_to(".")
    (folder / "self").symlink_to("self")
    os.mkfifo(folder / "fifo")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def convert(auxflow, out):
    def run(*arguments, into=out, **options):
        return auxflow("convert", "--out-dir", into, *OPTIONS, *arguments, **options)
    return run


@pytest.fixture
def clean(convert, tmp_path):
    """All that a run into an empty folder leaves, its manifest too."""
    def run(*arguments):
        convert(*arguments, into=tmp_path / "clean", status=None)
        return contents(tmp_path / "clean")
    return run


@pytest.fixture
def redone(convert, out):
    """Runs again, and gives the names of the outputs that were written."""
    def run(*arguments):
        for name in outputs(out):
            os.utime(out / name, (0, 0))
        convert(*arguments)
        return {name for name in outputs(out) if (out / name).stat().st_mtime}
    return run


@pytest.mark.threads
@pytest.mark.parametrize("options", [["--jobs", 1], ["--jobs", 5], ["-j3", "--code-memory", 0]])
def test_outputs_mirror_the_folder_and_equal_decode(convert, fleet, out, decoded, options):
    result = convert(fleet, *options)
    assert outputs(out) == {f"{name}.txt": decoded[trace] for name, trace in FLEET.items()}
    assert [line["status"] for line in manifest(out)] == ["ok"] * len(FLEET)
    assert "7 done now, 0 up to date, 4 other files passed over" in result.stdout
    assert result.stderr == ""


def test_format_and_compression_are_decodes(auxflow, convert, out):
    convert(sample("pt"), "--format", "csv", "--compress", "--tid", 4101)
    expected = auxflow("decode", sample("pt"), *OPTIONS, "--format", "csv", "--tid", 4101).stdout
    assert subprocess.check_output(["zstd", "-dc", out / "pt.data.csv.zst"], text=True) == expected


def test_a_folder_that_is_a_capture_is_one_input(convert, tmp_path, out, decoded):
    place(sample("pt"), tmp_path / "in/recording/data")
    convert(tmp_path / "in")
    assert outputs(out) == {"recording.txt": decoded["pt"]}


@pytest.mark.parametrize("separator", ["\n", "\0"])
def test_from_list(convert, fleet, out, decoded, separator):
    names = [name for name in FLEET if separator not in name]
    listing = "".join(name + separator for name in names + names[:1])
    convert("--from-list", "-", cwd=fleet, input=os.fsencode(listing), text=False)
    assert sorted(outputs(out).values()) == sorted(decoded[FLEET[name]] for name in names)
    assert outputs(out)["host 1/perf.data.txt"] == decoded["etr"]


def test_list_from_a_pipe_is_read_whole(convert, out, decoded):
    convert("--from-list", "/dev/stdin", input=f"{sample('pt')}\n")
    assert outputs(out) == {"pt.data.txt": decoded["pt"]}


def test_list_as_an_editor_saves_it(convert, tmp_path, out, decoded):
    listing = tmp_path / "list.txt"
    listing.write_bytes(f"\ufeff{sample('pt')}\r\n\r\n  \r\n{sample('etr')}".encode())
    convert("--from-list", listing)
    assert outputs(out) == {"pt.data.txt": decoded["pt"], "etr.data.txt": decoded["etr"]}


@pytest.mark.parametrize("text", [
    b'{"input": "a.wav", "text": "hello"}\n', b"notes", sample("pt").read_bytes(),
], ids=["jsonl", "text", "capture"])
def test_manifest_of_another_program_is_kept(convert, out, text):
    out.mkdir()
    (out / "manifest.jsonl").write_bytes(text)
    assert "is not auxflow's" in convert(sample("etr"), status=1).stderr
    assert contents(out) == {"manifest.jsonl": text}


@pytest.mark.parametrize("size", [0, 4, 40])
def test_manifest_that_is_one_torn_line_is_taken_over(convert, out, size):
    convert(sample("pt"))
    os.truncate(out / "manifest.jsonl", size)
    convert(sample("pt"))
    assert statuses(out) == {"pt.data": "ok"}


def test_separate_runs_never_share_an_output(convert, fleet, out, decoded, redone):
    first, second = fleet / "host 1/perf.data", fleet / "host 2/perf.data"
    convert(first)
    convert(second)
    assert outputs(out) == {"perf.data.txt": decoded["etr"],
                            "host 2/perf.data.txt": decoded["trbe"]}
    assert redone(second, first) == set()


def test_inputs_and_the_manifest_are_never_overwritten(convert, tmp_path):
    folder = tmp_path / "in"
    inputs = [place(sample("pt"), folder / name) for name in ("a", "a.jsonl", "manifest")]
    convert(folder, "--format", "jsonl", into=folder)
    assert [path.read_bytes() for path in inputs] == [sample("pt").read_bytes()] * 3
    assert sorted(line["output"] for line in manifest(folder)) == [
        "a.jsonl.jsonl", "in/a.jsonl", "in/manifest.jsonl"]


def test_bad_captures_get_a_status_and_stop_nothing(auxflow, convert, lossy, tmp_path, out):
    folder = tmp_path / "in"
    good = place(sample("pt"), folder / "good").read_bytes()
    place(lossy, folder / "lossy")
    (folder / "cut").write_bytes(good[:60])
    (folder / "traceless").write_bytes(Recording(Event(type=1, config=0)).file())
    (folder / "some-code").write_bytes(good.replace(b"/x86_64/sorter", b"/x86_64/absent"))
    (folder / "no-code").write_bytes(good.replace(b"/x86_64/", b"/absent/"))
    shutil.copy(folder / "some-code", folder / "some-code-too")

    result = convert(folder, tmp_path / "nowhere", status=1)

    assert statuses(out) == {
        "good": "ok", "lossy": "lossy", "cut": "failed", "nowhere": "failed",
        "traceless": "no_trace", "no-code": "missing_code", "some-code": "missing_code",
        "some-code-too": "missing_code"}
    assert set(outputs(out)) == {"good.txt", "lossy.txt", "some-code.txt", "some-code-too.txt"}
    for line in manifest(out):
        assert (line["cause"] is None) == (line["status"] == "ok")
        if line["output"]:
            stats = auxflow.json("stats", line["input"], *SYMFS)
            assert line["instructions"] == stats["instructions"]
            assert line["gaps"] == sum(stats["gaps"].values())
    assert result.stderr.count("/x86_64/absent was not found") == 1
    assert "4 captures gave no flow" in result.stderr


def test_strict_also_counts_what_is_up_to_date(convert, lossy, tmp_path):
    convert(lossy, "--strict", status=3)
    assert "1 up to date" in convert(lossy, "--strict=truncated", status=3).stdout
    convert(lossy, "--strict=overflow")
    convert(lossy, tmp_path / "nowhere", "--strict", status=1)


def test_code_of_the_wrong_architecture_is_passed_over(auxflow, tmp_path, out, decoded):
    shutil.copytree(TESTDATA / "symfs/aarch64", tmp_path / "wrong/x86_64")
    auxflow("convert", sample("pt"), "--out-dir", out, "--symfs", tmp_path / "wrong", *OPTIONS)
    assert outputs(out) == {"pt.data.txt": decoded["pt"]}


def test_running_again_does_only_what_is_due(convert, redone, clean, fleet, out):
    convert(fleet)
    assert redone(fleet, "--jobs", 1, "--strict") == set()
    place(sample("etr"), fleet / "pt.data")
    place(sample("etr"), fleet / "added.data")
    (out / "-dash.data.txt").unlink()
    os.truncate(out / "host 1/perf.data.txt", 10)
    assert redone(fleet) == {
        "pt.data.txt", "added.data.txt", "-dash.data.txt", "host 1/perf.data.txt"}
    assert contents(out) == clean(fleet)


@pytest.mark.parametrize("option", [
    ["--force"], ["--fields", "ip"], ["--show", "instructions"], ["--last", 5], ["--tid", 4100],
    ["--pid", 4100], ["--cpu", 0], ["--comm", "sorter"], ["--time", "1,"],
])
def test_other_options_make_outputs_out_of_date(convert, redone, option):
    convert(sample("pt"))
    assert redone(sample("pt"), *option) == {"pt.data.txt"}


@pytest.mark.parametrize("to, option", [
    ("llvm-profgen --binary sorter", "--contexts"), ("flamegraph", "--inverted"),
    ("flamegraph", "--title=x"), ("folded", "--no-inline"), ("folded", "--function=main"),
])
def test_options_of_an_export_make_it_out_of_date(auxflow, out, to, option):
    arguments = ("convert", sample("pt"), "--out-dir", out, "--symfs", TESTDATA / "symfs",
                 "--to", *to.split())
    auxflow(*arguments)
    assert "1 done now" in auxflow(*arguments, option).stdout
    assert "1 up to date" in auxflow(*arguments, option).stdout


def test_changed_code_makes_its_captures_out_of_date(auxflow, tmp_path, out):
    symfs = shutil.copytree(TESTDATA / "symfs", tmp_path / "symfs")
    sorter = symfs / "x86_64/sorter"

    def run():
        return auxflow("convert", sample("pt"), sample("etr"), "--out-dir", out, "--symfs", symfs)

    sorter.unlink()
    run()
    assert statuses(out) == {"pt.data": "missing_code", "etr.data": "ok"}
    shutil.copy(TESTDATA / "symfs/x86_64/sorter", sorter)
    assert "1 done now, 1 up to date" in run().stdout
    assert statuses(out) == {"pt.data": "ok", "etr.data": "ok"}
    os.utime(sorter, (1, 1))
    assert "1 done now, 1 up to date" in run().stdout


def test_input_that_went_bad_loses_its_output(convert, tmp_path, out):
    capture = place(sample("pt"), tmp_path / "a.data")
    convert(capture)
    capture.write_text("junk")
    convert(capture, status=1)
    assert (outputs(out), statuses(out)) == ({}, {"a.data": "failed"})


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_killed_run_leaves_no_partial_output_and_resumes(auxflow, synth, convert, clean, fleet,
                                                         out, decoded, number):
    convert(fleet / "host 1/perf.data")
    # It gives gigabytes of text, and is killed at the first of them.
    long = fleet / "long.data"
    synth("encode", "--trace", "pt", "--repeat", 300, "-o", long,
          TESTDATA / "runs/x86_64/sorter.run")
    partial = out / ".long.data.txt.partial"
    with auxflow.start("convert", long, "--out-dir", out, *SYMFS,
                       "--show", "instructions") as process:
        wait_until(lambda: partial.exists() and partial.stat().st_size, process)
        process.send_signal(number)
        assert process.wait(TIMEOUT_SECONDS) == -number
    assert partial.exists() == (number == signal.SIGKILL)
    assert not (out / "long.data.txt").exists()
    assert statuses(out) == {"perf.data": "ok"}

    place(sample("pt"), long)
    inputs = (long, fleet / "host 1/perf.data")
    assert "1 done now, 1 up to date" in convert(*inputs).stdout
    assert contents(out) == clean(*inputs)


@pytest.mark.parametrize("limit", [50_000, 500], ids=["outputs", "manifest-too"])
def test_failed_writes_leave_nothing_and_are_redone(convert, clean, fleet, out, limit):
    result = convert(fleet, preexec_fn=file_size_limit(limit), status=1, errors="replace")
    assert "File too large" in result.stderr
    assert outputs(out) == {}
    assert set(statuses(out).values()) == {"failed"}
    convert(fleet)
    assert contents(out) == clean(fleet)


def test_torn_manifest_line_is_redone(convert, redone, clean, fleet, out):
    convert(fleet)
    last = manifest(out)[-1]["output"]
    os.truncate(out / "manifest.jsonl", (out / "manifest.jsonl").stat().st_size - 5)
    assert redone(fleet) == {last}
    assert contents(out) == clean(fleet)


@pytest.mark.parametrize("first", [0, 1])
def test_shards_at_once_equal_one_run(auxflow, clean, fleet, out, first):
    for number in range(60):
        (fleet / f"link-{number}").symlink_to("pt.data")
    command = auxflow.command("convert", fleet, "--out-dir", out, *OPTIONS, "--last", 3)
    shards = [str(first + number) for number in range(6)]
    tables = subprocess.check_output(
        ["parallel", "--plain", "--quote", "--jobs", "6", *command, "--shard", "{}/6", ":::",
         *shards], text=True, stdin=subprocess.DEVNULL, timeout=TIMEOUT_SECONDS)
    done = [int(line.split()[0]) for line in tables.splitlines() if "done now" in line]
    assert sum(done) == 60 + len(FLEET) and min(done) > 0
    assert contents(out) == clean(fleet, "--last", 3)


def test_shards_do_not_depend_on_the_mount_point_or_on_new_captures(convert, fleet, tmp_path, out):
    convert(fleet, "--shard", "1/2")
    moved = fleet.rename(tmp_path / "elsewhere")
    place(sample("pt"), moved / "added")
    convert(moved, "--shard", "1/2", into=tmp_path / "other")
    assert set(outputs(tmp_path / "other")) - {"added.txt"} == set(outputs(out)) != set()


def test_discard_keeps_only_the_manifest(convert, fleet, out):
    convert(fleet, "--discard")
    assert outputs(out) == {}
    assert [(line["status"], line["output"]) for line in manifest(out)] == [("ok", None)] * 7


@pytest.mark.parametrize("arguments, status, advice", [
    ([], 2, "needs captures"),
    (["-"], 2, "--from-list -"),
    (["x", "--shard", "5/4"], 2, "from 0 to 4"),
    (["x", "--shard", "2"], 2, "I/N"),
    (["--from-list", "absent"], 1, "cannot read --from-list absent"),
    (["--from-list", sample("pt")], 2, "not a list"),
    ([TESTDATA / "programs"], 1, "found no captures"),
    ([sample("pt"), "--out-dir", "/dev/null/x"], 1, "cannot write"),
])
def test_refusals_make_no_folder(convert, out, arguments, status, advice):
    assert advice in convert(*arguments, status=status).stderr
    assert not out.exists()


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_manifest_is_read_as_json(convert, redone, fleet, out, ending):
    """As `jq -cS` or an editor leaves it."""
    convert(fleet)
    lines = [json.dumps(line, sort_keys=True, separators=(",", ":")) for line in manifest(out)]
    (out / "manifest.jsonl").write_bytes("".join(line + ending for line in lines).encode())
    assert redone(fleet) == set()
