"""An empty result, a repeated option or a count that was not made never passes in silence."""

import json
import shutil
import subprocess

import pytest

from support.programs import TESTDATA

SYMFS = ("--symfs", TESTDATA / "symfs")
PT = (TESTDATA / "pt.data", *SYMFS)
FORMATS = ["autofdo", "llvm-profgen", "bolt", "lcov", "drcov", "folded", "flamegraph", "perfetto",
           "latency"]


@pytest.fixture(scope="module")
def spe(synth, tmp_path_factory):
    path = tmp_path_factory.mktemp("spe") / "spe.data"
    synth("encode", "--trace", "spe", "--timestamps", "-o", path,
          TESTDATA / "runs/aarch64/machine.run")
    return path, *SYMFS


@pytest.mark.parametrize("name", FORMATS)
def test_export_with_nothing_to_write(auxflow, spe, tmp_path, name):
    takes_samples = name in ("autofdo", "llvm-profgen", "bolt")
    for arguments, cause in [(spe, "has samples or events, but no flow"),
                             ((*PT, "--tid", 1), "no instructions match the filters"),
                             (PT[:1], "was not found")][takes_samples:]:
        result = auxflow("export", name, *arguments, "-o", tmp_path / "out", status=1)
        assert cause in result.stderr
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["folded", "flamegraph"])
def test_weights_by_a_time_that_stands_still(auxflow, name):
    time = auxflow("decode", *PT, "--fields", "time").stdout.split()[0]
    arguments = ("export", name, *PT, "--time", f"{time},{time}")
    assert "main" in auxflow(*arguments).stdout
    result = auxflow(*arguments, "--weight", "time", status=1)
    assert "no time passes" in result.stderr and not result.stdout


def test_timeline_without_a_call_that_is_long_enough(auxflow):
    result = auxflow("export", "perfetto", *PT, "--min-duration", "10s", status=1)
    assert "no call took as long" in result.stderr and not result.stdout


def test_convert_keeps_no_empty_export(auxflow, spe, tmp_path):
    auxflow("convert", *spe, "--to", "folded", "--out-dir", tmp_path, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["manifest.jsonl"]
    assert json.loads((tmp_path / "manifest.jsonl").read_text())["status"] == "failed"


@pytest.mark.parametrize("option, first, second", [
    ("--binary", "sorter", "search"), ("--function", "main", "is_even"), ("--time", "1,2", "3,4"),
    ("--output", "one", "two")])
def test_choice_given_twice_is_refused(auxflow, tmp_path, option, first, second):
    result = auxflow("export", "bolt", *PT, option, first, option, second, cwd=tmp_path, status=2)
    assert f"{option} takes one value, but got both '{first}' and '{second}'" in result.stderr


def test_setting_given_twice_is_replaced_with_a_warning(auxflow):
    result = auxflow("decode", *PT, "--last", 1, "--fields", "ip", "--fields", "tid")
    assert "--fields is given twice, so 'tid' replaces 'ip'" in result.stderr
    assert "4101" in result.stdout.split()


def test_lists_add_up_and_the_same_value_is_no_conflict(auxflow):
    twice = auxflow("decode", *PT, "--tid", 4101, "--tid", 4102, "-j1", "--jobs", 1)
    assert twice.stdout == auxflow("decode", *PT, "--tid", "4101,4102").stdout
    assert not twice.stderr


def test_manifest_counts_instructions_under_show_gaps(auxflow, lossy, tmp_path):
    auxflow("convert", lossy, *SYMFS, "--show", "gaps", "--out-dir", tmp_path)
    line = json.loads((tmp_path / "manifest.jsonl").read_text())
    assert line["instructions"] == auxflow.json("stats", lossy, *SYMFS)["instructions"] > 0


def test_messages_name_what_to_change(auxflow, lossy, tmp_path):
    assert "'--time 5001.235,' keeps all from then on" in auxflow(
        "decode", *PT, "--time", "5001.235", status=2).stderr
    assert "--function does not go with --last" in auxflow(
        "decode", *PT, "--function", "main", "--last", 5, status=2).stderr
    stats = auxflow("stats", lossy, *SYMFS, stderr=subprocess.STDOUT)
    assert stats.stdout.count("the flow has") == 1
    shutil.copy(PT[0], tmp_path / "perf.data")
    assert auxflow("latency", "main", *SYMFS, cwd=tmp_path).stdout == auxflow(
        "latency", "perf.data", "main", *SYMFS, cwd=tmp_path).stdout
