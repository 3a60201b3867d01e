"""The fields that take `sym` and `src` apart."""

import json

import pytest

from support.hosted import ARCHITECTURES


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_parts_make_up_the_whole(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O1", "-g", "-no-pie")
    text = auxflow("decode", *program.capture(), "--format", "jsonl", "--fields",
                   "dso,sym,to_sym,src,function,offset,to_function,to_offset,file,line").stdout
    rows = [row for row in map(json.loads, text.splitlines()) if row.get("dso") == "/bin/counts"]
    calls = [row for row in rows if row["to_function"] == "rare"]
    assert len(calls) == 100
    assert {(row["function"], row["to_offset"], row["line"]) for row in calls} == {
        ("handle", 0, 31)}
    for row in rows:
        if row["function"] and row["offset"] and "+" not in row["function"]:
            assert row["sym"] == f"{row['function']}+{row['offset']:#x}"
        assert row["src"] == (row["file"] and f"{row['file']}:{row['line']}")
    assert any(row["line"] is None for row in rows)
