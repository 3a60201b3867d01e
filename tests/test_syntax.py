"""Every kind of output parses, whatever is shown and whichever fields it has."""

import csv
import json
import re
import shutil

import pytest

from support.hosted import tool
from support.programs import TESTDATA

SYMFS = ("--symfs", TESTDATA / "symfs")
SHOWS = ["branches", "instructions", "calls", "gaps"]


@pytest.fixture(scope="module", params=["pt", "trbe"])
def capture(request, synth, tmp_path_factory):
    """It has gaps, samples and switches, and its thread is called #1."""
    path = tmp_path_factory.mktemp("syntax") / "perf.data"
    synth("encode", "--trace", request.param, "--fragment", 1024, "--fault", "truncated:2",
          "--samples", 5000, "--timestamps", "-o", path,
          TESTDATA / "runs" / ("x86_64" if request.param == "pt" else "aarch64") / "machine.run")
    path.write_bytes(re.sub(rb"(?<!/)machine\0", b"#1".ljust(8, b"\0"), path.read_bytes()))
    return path, *SYMFS


def fields_of(auxflow, show):
    """All that there are, so that a new one is tested too."""
    message = auxflow("decode", "--show", show, "--fields", "none", status=2).stderr
    return re.search(r"choose from (\S+)", message)[1].split(",")


def choices(auxflow, show):
    """The default, each field alone, and all in both directions."""
    fields = fields_of(auxflow, show)
    assert len(fields) >= 14
    return [None, *([field] for field in fields), fields, fields[::-1]]


def strict_object(pairs):
    assert len(dict(pairs)) == len(pairs)
    return dict(pairs)


@pytest.mark.parametrize("show", SHOWS)
def test_all_syntaxes_parse_and_agree(auxflow, capture, show):
    few = [] if show in ("calls", "gaps") else ["--last", 300]
    for fields in choices(auxflow, show):
        text, table, objects = (
            auxflow("decode", *capture, "--show", show, "--format", syntax, *few,
                    *(["--fields", ",".join(fields)] if fields else [])).stdout.split("\n")[:-1]
            for syntax in ("text", "csv", "jsonl"))
        heading, *rows = csv.reader(table, strict=True)
        objects = [json.loads(line, object_pairs_hook=strict_object) for line in objects]
        assert len(rows) == len(objects) > 0 and {len(row) for row in rows} == {len(heading)}
        if not fields:
            continue
        assert heading[:len(fields)] == fields and len(text) == len(rows)
        for line, row, entry in zip(text, rows, objects):
            is_event = row[heading.index("kind")] in ("gap", "sample", "switch")
            assert line.startswith("#") == is_event
            assert is_event or (list(entry) == fields and len(line.split("\t")) == len(fields))


def test_name_that_looks_like_an_event(auxflow, capture):
    def flow(*options):
        return set(auxflow("decode", *capture, "--last", 1, *options).stdout.splitlines())

    assert "\\x231" in flow("--fields", "comm")
    assert any(line.endswith("\t#1") for line in flow("--fields", "tid,comm"))
    assert any(line.startswith('"#1",') for line in flow("--fields", "comm", "--format", "csv"))


@pytest.fixture
def misleading(auxflow, tmp_path):
    """A table whose first rows have no quotes and addresses of only digits, unlike later ones."""
    (tmp_path / "code").write_bytes(b"\x75\xfe" + b"\x90" * 8 + b"\xff\xe0")
    psb, begin = b"\x02\x82" * 8 + b"\x99\x01\x02\x23", b"\x51\x00\x10\x40\x00"
    (tmp_path / "trace").write_bytes(psb + begin + b"\xfe" * 5000 + b"\x04\x4d\x00\x00\x50\x00")
    (tmp_path / "code").rename(tmp_path / "co,de")

    def write(name, *options):
        auxflow("decode", tmp_path / "trace", "--raw", "pt", "--image",
                f"{tmp_path}/co,de@0x401000", "--format", "csv", "--fields", "ip,to",
                "-o", tmp_path / name, *options)
        return tmp_path / name
    return write


def test_first_row_shows_the_quoting_and_that_addresses_are_text(misleading):
    lines = misleading("flow.csv").read_text().splitlines()
    assert lines[:4] == ["ip,to,kind,detail", '00,0401000,begin,""', *["401000,401000,jcc,"] * 2]
    assert "40100a,500000,jmp," in lines[30000:]
    assert tool("zstd", "-dc", misleading("flow.csv.zst", "--compress")).splitlines() == lines


@pytest.mark.skipif(not shutil.which("duckdb"), reason="DuckDB's command line is not installed")
def test_duckdb_needs_no_options(auxflow, capture, misleading, tmp_path):
    paths = [misleading("misleading.csv")]
    for show in SHOWS:
        paths.append(tmp_path / f"{show}.csv")
        fields = ",".join(sorted(fields_of(auxflow, show), key=lambda field: field != "comm"))
        auxflow("decode", *capture, "--show", show, "--format", "csv", "--fields", fields,
                "-o", paths[-1])
    for path in paths:
        read = json.loads(tool("duckdb", "-json", "-c", f"select * from '{path}'"))
        rows = list(csv.DictReader(path.read_text().splitlines()))
        for field in {"ip", "comm", "asm", "detail"} & set(rows[0]):
            assert [row[field] or "" for row in read] == [row[field] for row in rows]


def test_indirect_branches_have_their_star(auxflow):
    lines = auxflow("decode", TESTDATA / "pt.data", *SYMFS, "--fields", "bytes,asm").stdout
    branches = set(re.findall(r"^(?:4.)?(..)\w*\t(?:call|jmp)\w* (.)", lines, re.M))
    assert {(opcode == "ff", first == "*") for opcode, first in branches} == {(True, True),
                                                                              (False, False)}
