"""Decodes generated captures and holds the result against their truth.

A flow is one string with an address on each line, so that comparing and searching run at C speed.
"""

import json
import re
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Optional

import pytest

from support.programs import TESTDATA, Program

SYMFS = TESTDATA / "symfs"
PROGRAMS = ("sorter", "machine", "search")
GAP_LINE = re.compile(
    r"^# gap (\w+)(?: (\S+)\.\.(\S+))? cpu (\S+) tid (\S+) at 0x(\w+)(?: address 0x(\w+))?.*\n",
    re.MULTILINE,
)


def nanoseconds(seconds):
    return None if seconds in (None, "?", "-") else int(seconds.replace(".", ""))


def seconds(time):
    return f"{time // 10**9}.{time % 10**9:09}"


@dataclass(frozen=True)
class Gap:
    """None stands for what the line does not know."""

    cause: str
    start: Optional[int]
    end: Optional[int]
    cpu: Optional[int]
    tid: Optional[int]
    offset: int
    address: Optional[int]


def gaps_in(text):
    def number(word, base=10):
        return None if word in ("", "?") else int(word, base)

    return [
        Gap(cause, nanoseconds(start or None), nanoseconds(end or None), number(cpu), number(tid),
            int(offset, 16), number(address, 16))
        for cause, start, end, cpu, tid, offset, address in GAP_LINE.findall(text)
    ]


def without_events(text):
    return re.sub(r"^#.*\n", "", text, flags=re.MULTILINE)


def pieces_by_thread(text, tids):
    """Cut the output of `--fields tid,ip` at the gaps that each thread is told of."""
    pieces = defaultdict(lambda: [[]], {tid: [[]] for tid in tids})
    for match in re.finditer(r"#.*\n|(-?\d+\t).*\n(?:\1.*\n)*", text):
        if match[1]:
            pieces[int(match[1])][-1].append(match[0].replace(match[1], ""))
        for gap in [] if match[1] else gaps_in(match[0]):
            for tid in list(pieces) if gap.tid is None else [gap.tid]:
                pieces[tid].append([])
    return {tid: ["".join(piece) for piece in parts] for tid, parts in pieces.items()}


def find_in_order(pieces, flow):
    """Assert that `flow` has each piece, in order. Returns where the last one ends."""
    flow, end = "\n" + flow, 0
    for number, piece in enumerate(pieces):
        start = flow.find("\n" + piece, end)
        assert start >= 0, f"piece {number} of {len(pieces)} is not in the flow: {piece[:80]!r}"
        end = start + len(piece)
    return end


def assert_flow_with_holes(pieces, truth):
    """The pieces between gaps are the true flow, and no hole lacks its gap."""
    if len(pieces) == 1:
        assert_same(pieces[0], truth)
        return
    assert_same(pieces[0], truth[: len(pieces[0])])
    last_start = len(truth) - len(pieces[-1])
    assert_same(pieces[-1], truth[last_start:])
    assert find_in_order(pieces[:-1], truth) <= last_start


def assert_same(actual, expected):
    """Like ==, but names the first line that differs: pytest's own diff would take hours."""
    if actual == expected:
        return
    actual, expected = actual.split("\n"), expected.split("\n")
    pairs = enumerate(zip(actual, expected))
    at = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
    pytest.fail(
        f"{len(actual) - 1} lines for {len(expected) - 1}; from line {at}: "
        f"{actual[at:at + 3]} for {expected[at:at + 3]}"
    )


def assert_account_adds_up(stats):
    """Without a filter, each byte is decoded or belongs to a cause."""
    account = stats["trace_bytes"]
    assert account["fast"] + account["library"] + account["undecoded"] == account["total"]
    parts = stats["undecoded_bytes"]
    assert parts["excluded"] == 0
    assert (account["fast"] + account["library"] + sum(parts["by_cause"].values())
            + parts["no_instructions"] == account["total"])


def nonzero(counts):
    return {name: count for name, count in counts.items() if count}


@lru_cache(maxsize=None)
def has_libipt():
    result = Program("auxflow")(
        "stats", "--engine", "library", TESTDATA / "pt.data", "--symfs", SYMFS, status=None
    )
    return "without libipt" not in result.stderr


def need_libipt():
    if not has_libipt():
        pytest.skip("auxflow was built without libipt")


class Decodable:
    """A capture and the folder with its code."""

    def __init__(self, path, symfs=SYMFS, status=0):
        self.path, self.symfs, self.status = Path(path), symfs, status

    def run(self, command, *options, **keywords):
        keywords.setdefault("status", self.status)
        return Program("auxflow")(command, self.path, "--symfs", self.symfs, *options, **keywords)

    def decode(self, *options):
        return self.run("decode", *options).stdout

    def instructions(self, fields, *options):
        return self.decode("--show", "instructions", "--fields", fields, *options)

    def stats(self, *options):
        return json.loads(self.run("stats", "--json", *options).stdout)

    def gaps(self, *options):
        return gaps_in(self.decode(*options))


class Generated(Decodable):
    """A capture by auxflow-synth. `facts` is its JSON file."""

    # What threads execute depends on these options alone, so it is read once for many captures.
    WORKLOAD = re.compile(r"--(?:exec|remap|fork|(?:copies|threads|repeat) \d+)")
    known_flows = {}

    def __init__(self, folder, trace, options="", programs=PROGRAMS):
        super().__init__(folder / "generated.data")
        self.architecture = "x86_64" if trace in ("pt", "bts") else "aarch64"
        self.workload = (self.architecture, *programs, *self.WORKLOAD.findall(options))
        if re.search("--signals|--enter-kernel", options):  # then all the options matter
            self.workload += (trace, options)
        runs = [TESTDATA / "runs" / self.architecture / f"{name}.run" for name in programs]
        self.encoding = ["encode", "--trace", trace, *options.split(), *runs]
        Program("auxflow-synth")(*self.encoding, "-o", self.path)
        self.facts = json.loads(Path(f"{self.path}.json").read_text())
        self.tids = [thread["tid"] for thread in self.facts["threads"]]
        self.kept = self.facts["instructions"] - self.facts["lost_instructions"]

    def run(self, command, *options, **keywords):
        handler = ["--symfs", self.path.parent] if "--signals" in self.encoding else []
        return super().run(command, *handler, *options, **keywords)

    @cached_property
    def truth(self):
        """By thread, lines of address, CPU, time, and `kept` or `lost`."""
        with tempfile.TemporaryDirectory(dir=self.path.parent) as name:
            folder = Path(name)
            Program("auxflow-synth")(*self.encoding, "-o", folder / "again", "--truth", folder)
            return {tid: (folder / f"{tid}.tsv").read_text() for tid in self.tids}

    @property
    def flows(self):
        if self.workload not in self.known_flows:
            self.known_flows[self.workload] = {
                tid: "\n".join(text.split()[::4]) + "\n" for tid, text in self.truth.items()
            }
        return self.known_flows[self.workload]

    def stretches(self, tid, fate):
        """For each stretch that is `kept` or `lost`: its first line, its end line, its time."""
        text, other = self.truth[tid], "lost" if fate == "kept" else "kept"
        at = line = 0
        while (start := text.find(fate, at)) >= 0:
            first = line + text.count("\n", at, start)
            at = text.find(other, start) % (len(text) + 1)
            line = first + text.count("\n", start, at)
            yield first, line, int(text[text.rfind("\t", 0, start - 1):start])

    def pieces(self, *options):
        return pieces_by_thread(self.instructions("tid,ip", *options), self.tids)

    def assert_exact(self, *options):
        pieces = self.pieces(*options)
        assert {tid: len(parts) for tid, parts in pieces.items()} == dict.fromkeys(self.tids, 1)
        for tid in self.tids:
            assert_same(pieces[tid][0], self.flows[tid])

    def assert_exact_but_for_holes(self, *options):
        """Also, all that the file proves is shown, and `stats` says the same. Returns the gaps."""
        text = self.instructions("tid,ip", *options)
        pieces = pieces_by_thread(text, self.tids)
        assert list(pieces) == self.tids
        for tid in self.tids:
            assert_flow_with_holes(pieces[tid], self.flows[tid])
            lines = lines_of(self.flows[tid])
            kept = ["".join(lines[first:end]) for first, end, _ in self.stretches(tid, "kept")]
            find_in_order(kept, "".join(pieces[tid]))
        assert_stats_agree(self.stats(*options), pieces, gaps_in(text))
        return gaps_in(text)


@lru_cache(maxsize=8)
def lines_of(flow):
    return flow.splitlines(keepends=True)


def assert_stats_agree(stats, pieces, gaps):
    shown = {tid: sum(piece.count("\n") for piece in parts) for tid, parts in pieces.items()}
    assert nonzero({t["tid"]: t["instructions"] for t in stats["threads"]}) == nonzero(shown)
    assert nonzero(stats["gaps"]) == Counter(gap.cause for gap in gaps)
    assert_account_adds_up(stats)
