"""Text, CSV and JSON Lines say the same, whatever the names hold."""

import csv
import json
import re

import pytest

from support.flow import Generated, gaps_in, nanoseconds

FIELDS = ["time", "cpu", "pid", "tid", "comm", "kind", "ip", "to", "sym", "to_sym", "dso"]
EVENTS = ("gap", "switch", "sample")


@pytest.fixture
def capture(tmp_path):
    options = "--cpus 2 --slice 9000 --fragment 1500 --fault truncated:4 --samples 9000"
    return Generated(tmp_path, "pt", options, ["machine"])


def three_ways(capture, *options):
    text, table, objects = (
        capture.decode("--fields", ",".join(FIELDS), "--format", name, *options)
        for name in ("text", "csv", "jsonl")
    )
    return (
        text.split("\n")[:-1],
        list(csv.DictReader(table.split("\n")[:-1], strict=True)),
        [json.loads(line, parse_float=str) for line in objects.split("\n")[:-1]],
    )


@pytest.mark.parametrize("show", ["branches", "instructions"])
def test_formats_agree(capture, show):
    last = 15000 if show == "branches" else 70000
    lines, rows, objects = three_ways(capture, "--show", show, "--last", last)
    assert len(lines) == len(rows) == len(objects)
    assert {row["kind"] for row in rows} >= set(EVENTS)
    for line, row, entry in zip(lines, rows, objects):
        if row["kind"] in EVENTS:
            assert line == f"# {row['kind']} {row['detail']}" and entry["kind"] == row["kind"]
        else:
            cells = [row[field] for field in FIELDS]
            assert line == "\t".join(cell or "-" for cell in cells)
            assert ["" if entry[field] is None else str(entry[field]) for field in FIELDS] == cells
        for gap in gaps_in(line + "\n") if row["kind"] == "gap" else []:
            assert (gap.cause, gap.start, gap.end, gap.cpu, gap.tid, gap.offset) == (
                entry["cause"], nanoseconds(entry["time"]), nanoseconds(entry["end_time"]),
                entry["cpu"], entry["tid"], entry["file_offset"],
            )


@pytest.mark.parametrize("name, in_text, in_csv", [
    (b"a\tb\nc\x1b[", r"a\x09b\x0ac\x1b[", r"a\x09b\x0ac\x1b["),
    (b'=1,"x"\\', '=1,"x"\\', "'=1,\"x\"\\"),
    (b"\xff\xc2\x9b\xe2\x80\xaex", r"\xff\xc2\x9b\xe2\x80\xaex", r"\xff\xc2\x9b\xe2\x80\xaex"),
    ("é€ab".encode(), "é€ab", "é€ab"),
])
def test_hostile_names_stay_text(capture, name, in_text, in_csv):
    """The name is put in place of the thread's and of a function's."""
    program = (capture.symfs / "x86_64/machine").read_bytes()
    capture.symfs = capture.path.parent
    (capture.symfs / "x86_64").mkdir()
    (capture.symfs / "x86_64/machine").write_bytes(program.replace(b"is_even\0", name + b"\0"))
    data = re.sub(rb"(?<!/)machine\0", lambda _: name + b"\0", capture.path.read_bytes())
    capture.path.write_bytes(data)
    lines, rows, objects = three_ways(capture)
    flow = [line.split("\t") for line in lines if line[0] != "#"]
    assert {len(cells) for cells in flow} == {len(FIELDS)}
    assert {cells[4] for cells in flow} == {in_text} and in_text in {cells[9] for cells in flow}
    assert {row["comm"] for row in rows} == {in_csv} and in_csv in {row["to_sym"] for row in rows}
    assert len(objects) == len(lines)
    assert not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f\u202e]", capture.decode())
