"""What lldb's `trace save` writes."""

import shutil

import pytest

from support import bundle

PER_THREAD = ["0.000005000 11 500000", "0.000005000 11 500001", "0.000007000 11 500001"]
PER_CPU = PER_THREAD[:2] + ["0.000007000 12 500001"]


def flow(auxflow, path):
    text = auxflow("decode", path, "--show", "instructions", "--fields", "time,tid,ip").stdout
    return [line.replace("\t", " ") for line in text.splitlines()
            if line.startswith("# gap") or not line.startswith("#")]


@pytest.mark.parametrize("per_cpu, expected", [(False, PER_THREAD), (True, PER_CPU)])
def test_threads_and_times(auxflow, tmp_path, per_cpu, expected):
    folder = bundle.write(tmp_path / "bundle", bundle.index(per_cpu))
    auxflow("pack", folder, "-o", tmp_path / "pack")
    archive = shutil.make_archive(tmp_path / "bundle", "gztar", tmp_path, "bundle")
    for path in folder, folder / "trace.json", tmp_path / "pack", archive:
        assert flow(auxflow, path) == expected
    assert "lldb trace bundle" in auxflow("info", folder).stdout
    assert ("SWITCH in pid=10 tid=12 cpu=3" in auxflow("dump", folder).stdout) == per_cpu


def test_kernel(auxflow, tmp_path):
    content = bundle.index(per_cpu=True)
    del content["processes"]
    content["kernel"] = {"file": "m", "loadAddress": bundle.LOADED}
    # Without __switch_to, only a later time shows that no switch lies in the flow.
    trace = bundle.run_at(5000, 0) + bundle.time_at(5500) + bundle.run_at(7000, 1)
    bundle.write(tmp_path, content)
    (tmp_path / "t").write_bytes(trace + bundle.time_at(7500))
    assert flow(auxflow, tmp_path) == PER_CPU


def test_convert_finds_bundles_and_no_other_trace_json(auxflow, tmp_path):
    (tmp_path / "in/other").mkdir(parents=True)
    (tmp_path / "in/other/trace.json").write_text('{"traceEvents": []}')
    bundle.write(tmp_path / "in/bundle", bundle.index(per_cpu=False))
    auxflow("convert", tmp_path / "in", "--out-dir", tmp_path / "out")
    (line,) = (tmp_path / "out/manifest.jsonl").read_text().splitlines()
    assert '"instructions": 3' in line


@pytest.mark.parametrize("change, told", [
    ({"uuid": "FF" + bundle.UUID[2:]}, "has another build id"), ({"file": "absent"}, "is missing"),
])
def test_module_that_is_not_the_one_that_ran(auxflow, tmp_path, change, told):
    content = bundle.index(per_cpu=False)
    content["processes"][0]["modules"][0].update(change)
    result = auxflow("decode", bundle.write(tmp_path, content), status=1)
    assert told in result.stderr and "# gap missing_code" in result.stdout


def test_cut_switches_give_no_flow_to_the_wrong_thread(auxflow, tmp_path):
    folder = bundle.write(tmp_path, bundle.index(per_cpu=True))
    (folder / "s").write_bytes((folder / "s").read_bytes()[:70])
    assert "0.000007000 11 500001" not in flow(auxflow, folder)
    assert "is cut short" in auxflow("decode", folder).stderr


@pytest.mark.parametrize("old, new, told", [
    ('"pid": 10', '"pid": -1', '"pid" must be a whole number'),
    ('"id": 3', '"id": 100000', '"id" must be a smaller number'),
    ('"threads": [', '"threads": [3, ', '"threads" must be a list of objects'),
    ('"iptTrace": "t"', '"iptTrace": "absent"', "absent"),
    ('"tscPerfZeroConversion"', '"other"', '"tscPerfZeroConversion" must be an object'),
    ('"intel-pt"', '"other"', "is no trace bundle"),
    ("}", "", "is no valid JSON"),
])
def test_wrong_description(auxflow, tmp_path, old, new, told):
    path = bundle.write(tmp_path, bundle.index(per_cpu=True)) / "trace.json"
    path.write_text(path.read_text().replace(old, new))
    assert told in auxflow("stats", path, status=1).stderr
