"""A filter gives what filtering the whole output gives, however much it leaves undecoded."""

import json
from collections import defaultdict

import pytest

from support.flow import Generated, assert_same, gaps_in, nanoseconds, seconds
from support.packets import Handmade, Pt

FIELDS = ("--fields", "time,cpu,pid,tid,comm,ip,to")
COLUMN = {"--cpu": 1, "--pid": 2, "--tid": 3, "--comm": 4}
LOSSY = "--fault truncated:12 --overflow 400000 --fragment 8000 --sync-period 2048"
SHAPES = {
    "pt": ("pt", f"--cpus 2 --slice 150000 --repeat 3 --cyc sparse --interrupts 150 {LOSSY}"),
    "pt-threads": ("pt", f"--repeat 3 --interrupts 100 {LOSSY}"),
    "etr": ("etr", f"--cpus 2 --slice 150000 --repeat 3 --interrupts 200 {LOSSY}"),
    "trbe": ("trbe", f"--cpus 2 --slice 150000 --repeat 3 --interrupts 200 {LOSSY}"),
    "trbe-other-clock": ("trbe", f"--cpus 2 --slice 150000 --repeat 3 --ts-source 0 {LOSSY}"),
}


def flow_lines(text):
    return [line for line in text.splitlines() if line[0] != "#"]


@pytest.fixture(scope="module", params=SHAPES)
def capture(request, tmp_path_factory):
    capture = Generated(tmp_path_factory.mktemp("filters"), *SHAPES[request.param])
    capture.text = capture.decode(*FIELDS)
    capture.rows = [(line, line.split("\t")) for line in flow_lines(capture.text)]
    assert gaps_in(capture.text)
    return capture


def assert_selects(capture, options, keeps_row, keeps_gap):
    text = capture.decode(*FIELDS, *options)
    expected = [line for line, row in capture.rows if keeps_row(row)]
    assert expected
    assert_same("\n".join(flow_lines(text)), "\n".join(expected))
    shown = {(gap.cause, gap.cpu, gap.tid, gap.offset) for gap in gaps_in(text)}
    for gap in filter(keeps_gap, gaps_in(capture.text)):
        assert (gap.cause, gap.cpu, gap.tid, gap.offset) in shown


@pytest.mark.parametrize("option", COLUMN)
def test_thread_and_cpu_filters(capture, option):
    _, chosen = capture.rows[len(capture.rows) // 2]
    value = chosen[COLUMN[option]]
    if value == "-1":
        assert not flow_lines(capture.run("decode", "--cpu", 0, status=None).stdout)
        return
    assert_selects(
        capture, (option, value), lambda row: row[COLUMN[option]] == value,
        lambda gap: (gap.cpu in (None, int(value)) if option == "--cpu"
                     else gap.tid in (None, int(chosen[3]))),
    )


@pytest.mark.parametrize("first, last", [(0, 0.03), (0.3, 0.33), (0.55, 0.7), (0.96, 1)])
def test_time_range(capture, first, last):
    start, end = (capture.rows[int(share * (len(capture.rows) - 1))][1][0]
                  for share in (first, last))
    assert_selects(
        capture, ("--time", f"{start},{end}"), lambda row: start <= row[0] <= end,
        lambda gap: (gap.start or 0) <= nanoseconds(end)
        and (gap.end or 2**64) >= nanoseconds(start),
    )
    counted = capture.stats("--time", f"{start},{end}")["instructions"]
    assert counted == len(flow_lines(capture.instructions("tid", "--time", f"{start},{end}")))


def test_range_inside_a_gap_shows_the_gap(capture):
    gap = max((gap for gap in gaps_in(capture.text) if gap.start and gap.end),
              key=lambda gap: gap.end - gap.start)
    middle = seconds((gap.start + gap.end) // 2)
    shown = gaps_in(capture.run("decode", "--time", f"{middle},{middle}", status=None).stdout)
    assert (gap.cause, gap.offset) in {(gap.cause, gap.offset) for gap in shown}


@pytest.mark.parametrize("count", [1, 200, 40000])
def test_last_lines_of_each_thread(capture, count):
    by_thread = defaultdict(list)
    for number, (_, row) in enumerate(capture.rows):
        by_thread[row[3]].append(number)
    kept = sorted(number for numbers in by_thread.values() for number in numbers[-count:])
    text = capture.decode(*FIELDS, "--last", count)
    assert_same("\n".join(flow_lines(text)), "\n".join(capture.rows[n][0] for n in kept))


def test_last_instructions_keep_the_gaps_among_them(capture):
    tid = capture.tids[0]
    whole = capture.instructions("ip", "--tid", tid).splitlines()
    flow = [number for number, line in enumerate(whole) if line[0] != "#"]
    expected = [line for line in whole[flow[-300001]:] if not line.startswith("# switch")]
    shown = capture.instructions("ip", "--tid", tid, "--last", 300001).splitlines()
    shown = [line for line in shown if not line.startswith("# switch")]
    assert_same("\n".join(line[:14] for line in shown[-len(expected):]),
                "\n".join(line[:14] for line in expected))
    assert len(flow_lines("\n".join(shown))) == 300001


@pytest.mark.parametrize("trace", ["pt", "trbe"])
def test_counting_skips_what_a_time_range_excludes(tmp_path, trace):
    capture = Generated(tmp_path, trace, "--repeat 200", ["sorter"])
    stats = json.loads(capture.run("stats", "--json").stdout, parse_float=str)
    middle = (nanoseconds(stats["first_time"]) + nanoseconds(stats["last_time"])) // 2
    window = f"{seconds(middle)},{seconds(middle + 20000)}"
    stats = capture.stats("--time", window)
    assert stats["instructions"] == len(flow_lines(capture.instructions("tid", "--time", window)))
    assert stats["undecoded_bytes"]["excluded"] > stats["trace_bytes"]["total"] / 2


@pytest.mark.parametrize("comm, name, instructions", [
    ("a-name-of-15-by", "a-name-of-15-bytes", 2), ("a-name-of-15-by", "a-name-of-15-b", 0),
    ("a-name-of-15-b", "a-name-of-15-bytes", 0), ("a-name-of-15-bytes", "a-name-of-15-byte", 0)])
def test_a_long_name_fits_what_linux_keeps_of_it(tmp_path, comm, name, instructions):
    capture = Handmade(tmp_path, bytes.fromhex("90 0f05"), [Pt.start() + Pt.DISABLE], comm=comm)
    assert capture.stats("--comm", name)["instructions"] == instructions
