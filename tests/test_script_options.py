"""Options of perf script that are checked by what they mean. Some are newer than perf 6.1."""

import json
import re
from decimal import Decimal

import pytest

from support.perf_tool import perf_script
from support.flow import Generated
from support.programs import TESTDATA

SYMFS = ("--symfs", TESTDATA / "symfs")
PT = ("-i", TESTDATA / "pt.data", *SYMFS)


@pytest.fixture
def lines(auxflow):
    return lambda *arguments: auxflow("script", *arguments).stdout.splitlines()


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    return Generated(tmp_path_factory.mktemp("sampled"), "pt", "--samples 3000 --sample-time",
                     ["sorter"])


@pytest.fixture(scope="module")
def spe(tmp_path_factory):
    return Generated(tmp_path_factory.mktemp("spe"), "spe", "--loads", ["sorter"])


def of(capture):
    return "-i", capture.path, "--symfs", capture.symfs


@pytest.mark.parametrize("options", ["", "--ns --reltime", "--deltatime", "--show-mmap-events",
                                     "--time 5001.2346,5001.23465"])
def test_no_itrace_is_perfs(lines, sampled, options):
    theirs = perf_script(sampled, "--no-itrace", *options.split()).splitlines()
    assert lines(*of(sampled), "--no-itrace", *options.split()) == theirs and len(theirs) > 10


def test_no_itrace_decodes_nothing(auxflow):
    result = auxflow("script", "-i", TESTDATA / "pt.data", "--no-itrace", "--show-task-events")
    assert "PERF_RECORD_EXIT" in result.stdout and not result.stderr


@pytest.mark.parametrize("events", ["--itrace=b", "--itrace=i100i --show-switch-events"])
def test_relative_times(lines, events):
    def times(*options):
        rows = [line.split(":", 1)
                for line in lines(*PT, *events.split(), "-F", "time,ip", *options)]
        return [Decimal(time) for time, _ in rows], [rest for _, rest in rows]

    absolute, rest = times("--ns")
    assert len(set(absolute)) > 100
    assert times("--ns", "--reltime") == ([time - absolute[0] for time in absolute], rest)
    assert times("--ns", "--deltatime", "--jobs", 3)[0][1:] == [
        later - earlier for earlier, later in zip(absolute, absolute[1:])]
    assert times("--reltime")[0] == [Decimal(int((time - absolute[0]) * 10**6)) / 10**6
                                     for time in absolute]


def test_shares_of_the_time(lines):
    def share(text):
        return lines(*PT, "--ns", "--itrace=b", "-F", "time,tid,ip", "--time", text)

    whole, quarters = share("100%"), [share(f"25%/{number}") for number in (1, 2, 3, 4)]
    assert whole == lines(*PT, "--ns", "--itrace=b", "-F", "time,tid,ip") == sum(quarters, [])
    assert share("0%-25%,50.0%-75%") == share("25%/1,25%/3") == quarters[0] + quarters[2]
    first, middle, last = (Decimal(line.split()[1][:-1])
                           for line in (whole[0], quarters[2][0], whole[-1]))
    assert 0.49 < (middle - first) / (last - first) < 0.52


def test_graph_function_keeps_what_decode_does(lines, sampled):
    chosen = [line.split()[1] for line in lines(*of(sampled), "--itrace=i1i", "-F", "ip,event",
                                                "--graph-function", "absent,merge_sort")
              if "instructions:u:" in line]
    flow = sampled.decode("--show", "instructions", "--fields", "ip", "--function", "merge_sort")
    assert chosen == re.findall(r"^\w+$", flow, re.M) and chosen
    calls = [line.split() for line in lines(*of(sampled), "--itrace=cr", "-F", "flags,callindent",
                                            "--graph-function", "merge_sort")]
    kinds = [words[0] for words in calls if words]
    assert calls[0] == ["call", "merge_sort"] and kinds[-1] == "return"
    assert kinds.count("call") == kinds.count("return")


def test_disassembly(lines):
    few = (*PT, "--time", "1%/1")
    raw, text = lines(*few, "--insn-trace=raw"), lines(*few, "--insn-trace=disasm")
    assert raw == lines(*few, "--insn-trace") and text == lines(*few, "--insn-trace", "--xed")
    assert lines(*few, "--insn-trace", "-F+disasm") == [
        f"{first}\t\t{second.split(chr(9))[2]}" for first, second in zip(raw, text)]
    assert any(re.search(r"\t\tcall", line) for line in text)


def test_source_text_comes_where_the_line_changes(lines, traced):
    capture, *symfs = traced("inlined_entry.c", "x86_64", "-O0", "-g").capture()
    shown = [line[1:].split(" ", 1) for line in lines("-i", capture, *symfs, "--itrace=i1i", "-F",
                                                      "ip,srccode") if line.startswith("|")]
    source = (TESTDATA / "programs/hosted/inlined_entry.c").read_text().splitlines()
    own = [int(number) for number, text in shown if text.strip() == source[int(number) - 1].strip()]
    assert own == [10, 11, 13, 5, 6, 7, 13, 14]
    assert ["3", " " * 7 + "\treturn values[0] * 3;"] in shown


def test_quick_decoding_is_whole_decoding(lines):
    assert lines(*PT, "--itrace=qqi1000i") == lines(*PT, "--itrace=i1000i")


def test_cycles(lines, sampled):
    def events(letters):
        return [line.split() for line in lines(*of(sampled), f"--itrace={letters}", "-F",
                                               "period,event,ip,ipc") if ":u:" in line]

    both = events("i500iy")
    cycles = [words for words in both if words[1] == "cycles:u:"]
    assert cycles == events("y500i") and len(cycles) > 50
    assert [words for words in both if words not in cycles] == events("i500i")
    assert [words[0] for words in cycles] == [words[-1].strip(")").split("/")[1]
                                              for words in events("i500i") if "IPC:" in words]


def test_samples_get_their_callers_and_branches(lines, sampled):
    chains = "\n".join(lines(*of(sampled), "--itrace=G1024", "-F", "event,ip,sym")).split("\n\n")
    assert len(chains) == len(lines(*of(sampled), "--no-itrace")) > 50
    # A sample's place in the flow is only as exact as the timestamps.
    assert {chain.split()[-1] for chain in chains} == {"_start"}
    assert sum("main" in chain for chain in chains) > 0.9 * len(chains)
    taken = [f"0x{line.split()[1]}/0x{line.split()[3]}"
             for line in lines(*of(sampled), "--itrace=b", "-F", "event,ip,addr") if "=>" in line]
    for line in lines(*of(sampled), "--itrace=L4", "-F", "ip,brstack"):
        last = re.findall(r"0x\w+/0x\w+", line)[::-1]
        assert len(last) == 4 and " ".join(last) in " ".join(taken)


def test_data_source(lines, spe, sampled):
    options = ("--itrace=i1000i", "-F", "ip,data_src")
    assert (sorted(line.split() for line in lines(*of(sampled), *options))
            == sorted(map(str.split, perf_script(sampled, *options).splitlines())))
    # On a Neoverse, as here, perf takes the level from another packet.
    options = ("--itrace=i1i", "-F", "ip,data_src")
    ours, theirs = (re.findall(r"(OP \w+).*(TLB [^|]+).* (\w\w+)$", text, re.M)
                    for text in ("\n".join(lines(*of(spe), *options)), perf_script(spe, *options)))
    assert ours == theirs and len({words[:2] for words in ours}) > 2
    misses = lines(*of(spe), "--itrace=f", "-F", "event,data_src")
    assert {bool(re.search(r"LVL L1[^|]* hit", line))
            for line in misses if "l1d-miss" in line} == {False}


def test_physical_addresses_and_branch_stacks_of_spe(lines, spe):
    records = [json.loads(line) for line in spe.decode("--format", "jsonl").splitlines()
               if "arm_spe" in line]
    shown = [line.split() for line in lines(*of(spe), "--itrace=i1il", "-F", "brstack,phys_addr")]
    assert [words[-1] for words in shown] == [record.get("physical", "0") for record in records]
    assert [words[0].split("/")[:2] if words[1:] else None for words in shown] == [
        [f"0x{record['address']}", f"0x{record['to']}"] if "to" in record else None
        for record in records]
    assert {len(words) for words in shown} == {1, 2}


def test_unknown_thread_has_no_sign(lines, tmp_path):
    capture = Generated(tmp_path, "pt", "--cpus 2 --threads 3 --fault no-record --slice 1000 "
                        "--drain 1024 --fragment 256", ["machine"])
    text = "\n".join(lines(*of(capture), "--itrace=be", "-F", "pid,tid,ip"))
    assert "pid 0 tid 0" in text and not re.search(r"^ *-\d|/-\d|id -\d", text, re.M)
