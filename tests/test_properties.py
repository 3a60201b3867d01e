"""Whatever is lost or cut, the output is the true flow with holes, and each hole has its gap.

AUXFLOW_SEEDS=FIRST:END chooses other seeds, for a long run.
"""

import os
import random
import re
import struct

import pytest

from support.flow import (
    Generated, assert_account_adds_up, assert_flow_with_holes, assert_same, assert_stats_agree,
    gaps_in, pieces_by_thread,
)

SEEDS = range(*map(int, os.environ.get("AUXFLOW_SEEDS", "0:24").split(":")))
# These cut off a thread's switch records, the AUX records of a shared sink, or all of a CPU's.
RARE_CUTS = [132, 235, 446, 735, 804, 1185]
# A LOST record follows a thread's switch-out, and that thread is the next on the CPU.
RARE_DROPS = [412, 454]
RECORD_LOST = 2
WITHDRAWN = 4096 * 16 // 14  # bytes at most, with those of frames
FRAME_SIZE, NO_PACKET = 16, b"\x05"
ANY_DRIVER = ["truncated", "collision", "empty", "empty-unflagged", "no-payload", "no-record"]
# PT's PARTIAL is left out: its gap stands for holes anywhere in the fragment.
FAULTS = {
    "pt": ANY_DRIVER,
    "etr": ANY_DRIVER + ["partial", "barrier", "inner-barrier"],
    "trbe": ANY_DRIVER + ["partial", "truncated-with-data"],
}
ANY_FEATURES = ["--interrupts 500", "--max-payload 1001", "--pipe"]
FEATURES = {
    "pt": ["--deferred-tips", "--long-tnt", "--cyc sparse", "--no-retcomp", "--split-packets"],
    "etr": ["--sync-at-indirect", "--context-ids vmid"],
    "trbe": ["--sync-at-indirect", "--context-ids vmid"],
}


def generate(folder, chance, faults=0, rings=("", "--cpus 2", "--cpus 3 --switch cpu-wide")):
    trace = chance.choice(list(FAULTS))
    options = [
        f"--seed {chance.randrange(10**6)} --slice {chance.randrange(2000, 30000)}",
        f"--sync-period {chance.choice([256, 1024, 4096])}",
        f"--fragment {chance.randrange(300, 5000)} --drain {chance.randrange(1000, 20000)}",
        chance.choice(rings),
        *(option for option in FEATURES[trace] + ANY_FEATURES if chance.random() < 0.3),
        *(f"--fault {fault}:{chance.randrange(3, 15)}"
          for fault in chance.sample(FAULTS[trace], faults)),
        *(["--overflow 30000"] if faults and chance.random() < 0.3 else []),
    ]
    print("auxflow-synth encode --trace", trace, *options)
    capture = Generated(folder, trace, " ".join(options), ("machine", "search"))
    capture.status = None  # there may be nothing left
    return capture


def assert_true_with_holes(capture, is_cut=False, lacks_switches=False):
    result = capture.run("decode", "--show", "instructions", "--fields", "tid,ip")
    assert result.returncode in (0, 1)
    if not result.stdout:
        assert result.returncode == 1 and result.stderr
        return
    pieces = pieces_by_thread(result.stdout, capture.tids)
    # Trace can outlast the switch records that were cut off. Its thread is then shown as -1.
    assert list(pieces) == capture.tids + [-1] * ((is_cut or lacks_switches) and -1 in pieces)
    for piece in pieces.get(-1, []):
        assert any(piece in flow for flow in capture.flows.values())
    for tid in capture.tids:
        # A thread whose records were all cut off is not known, and cannot be told of a gap.
        if pieces[tid] != [""] or not is_cut:
            assert_flow_with_holes(pieces[tid], capture.flows[tid])
    assert_stats_agree(capture.stats(), pieces, gaps_in(result.stdout))


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_DROPS}))
def test_dropped_and_flagged_fragments(tmp_path, seed):
    chance = random.Random(seed)
    capture = generate(tmp_path, chance, chance.randrange(1, 4))
    assert_true_with_holes(capture)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_full_data_buffer_drops_a_stretch_of_one_cpus_records(tmp_path, seed):
    chance = random.Random(seed + 0.25)
    rings = ("--pipe --cpus 2", "--pipe --cpus 3 --switch cpu-wide")
    capture = generate(tmp_path, chance, rings=rings)
    records = re.findall(r"^0x(\w+) (AUX|EXIT|SWITCH\w*|ITRACE_START) .* cpu=(\d+)",
                         capture.run("dump").stdout, re.M)
    last, _, victim = chance.choice([record for record in records if record[1] == "AUX"])
    last = int(last, 16)
    before = [int(at, 16) for at, _, cpu in records if cpu == victim and int(at, 16) < last]
    dropped = before[-chance.randrange(1, 30):]
    data = bytearray(capture.path.read_bytes())
    struct.pack_into("<I", data, last, RECORD_LOST)
    struct.pack_into("<Q", data, last + 16, len(dropped) + 1)
    for at in reversed(dropped):
        del data[at:at + struct.unpack_from("<H", data, at + 6)[0]]
    capture.path.write_bytes(data)
    assert_true_with_holes(capture, lacks_switches=True)


@pytest.mark.parametrize("seed", sorted({*SEEDS, *RARE_CUTS}))
def test_cut_at_any_byte(tmp_path, seed):
    chance = random.Random(-1 - seed)
    capture = generate(tmp_path, chance, chance.randrange(2))
    # A pipe that is cut between two records is a whole, shorter recording.
    records = re.findall(r"^0x(\w+) [A-Z]", capture.run("dump").stdout, re.M)
    starts = {int(offset, 16) for offset in records}
    end = chance.randrange(max(starts))
    os.truncate(capture.path, end + (end in starts))
    assert_true_with_holes(capture, is_cut=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_corrupt_bytes_spare_the_other_segments(tmp_path, seed):
    chance = random.Random(seed + 0.5)
    capture = generate(tmp_path, chance, rings=("",))
    dump, whole = capture.run("dump").stdout, capture.path.read_bytes()
    payloads = [(int(at, 16) + 48, int(at, 16) + 48 + int(size, 0), int(tid)) for at, size, tid in
                re.findall(r"^0x(\w+) AUXTRACE .*?size=(\w+).* tid=(\d+)", dump, re.M)]
    first, end, victim = chance.choice(payloads)
    at = chance.randrange(first, end)
    noise = chance.randbytes(min(chance.randrange(1, 9), end - at))

    def pieces_of(data):
        capture.path.write_bytes(data)
        return capture.pieces()

    # What the bytes before the withdrawn ones prove, and what those after the noise prove alone.
    earlier = [offset for first, end, tid in payloads if tid == victim
               for offset in range(first, min(end, at))][:-WITHDRAWN]
    head = pieces_of(whole[:earlier[-1]])[victim][0] if earlier else ""
    wiped = bytearray(whole)
    for first, end, tid in payloads:
        end = min(end, at + len(noise) + FRAME_SIZE)
        if tid == victim and first < end:
            wiped[first:end] = NO_PACKET * (end - first)
    tail = pieces_of(wiped)[victim][-1]
    assert capture.flows[victim].startswith(head) and capture.flows[victim].endswith(tail)

    shown = pieces_of(whole[:at] + noise + whole[at + len(noise):])
    flow = "".join(shown.pop(victim))
    assert_same(flow[:len(head)], head)
    assert_same(flow[len(flow) - len(tail):], tail)
    # Noise can also pass for the id of a thread that never was.
    for tid in set(capture.tids) - {victim}:
        assert_same("".join(shown[tid]), capture.flows[tid])
    assert_account_adds_up(capture.stats())


@pytest.mark.parametrize("trace", FAULTS)
def test_nine_in_ten_noticed_flips_leave_only_true_flow(tmp_path, trace):
    capture = Generated(tmp_path, trace, "", ["machine"])
    whole, chance = capture.path.read_bytes(), random.Random(trace)
    payloads = [(int(at, 16) + 48, int(size, 0)) for at, size in
                re.findall(r"^0x(\w+) AUXTRACE .*?size=(\w+)", capture.run("dump").stdout, re.M)]
    noticed = true = 0
    while noticed < 60:
        (start, size), = chance.choices(payloads, [size for _, size in payloads])
        data = bytearray(whole)
        data[start + chance.randrange(size)] ^= 1 << chance.randrange(8)
        capture.path.write_bytes(data)
        stats = capture.stats()
        if not any(stats["gaps"].values()):
            continue
        text = capture.instructions("tid,ip")
        pieces = pieces_by_thread(text, capture.tids)
        assert_stats_agree(stats, pieces, gaps_in(text))
        noticed += 1
        true += all(is_in_order(parts, capture.flows.get(tid, "")) for tid, parts in pieces.items())
    print(true, "of", noticed)
    assert true >= 0.9 * noticed


def is_in_order(pieces, flow):
    at = 0
    for piece in pieces:
        if (at := flow.find(piece, at)) < 0:
            return False
        at += len(piece)
    return True


@pytest.mark.threads
@pytest.mark.parametrize("trace, timing", [
    ("pt", ""), ("pt", "--no-timing --switch cpu-wide"), ("etr", "--no-timing"), ("trbe", ""),
])
def test_what_is_withdrawn_does_not_depend_on_jobs_or_on_counting(tmp_path, trace, timing):
    capture = Generated(tmp_path, trace, f"--cpus 2 --repeat 8 {timing}", ["machine", "search"])
    data, chance = bytearray(capture.path.read_bytes()), random.Random(7)
    dump = capture.run("dump").stdout
    for at, size in re.findall(r"^0x(\w+) AUXTRACE .*?size=(\w+)", dump, re.M):
        for _ in range(int(size, 0) // 8000):
            data[int(at, 16) + 48 + chance.randrange(int(size, 0))] ^= 1 << chance.randrange(8)
    capture.path.write_bytes(data)
    text, stats = capture.instructions("tid,ip", "--jobs", 1), capture.stats("--jobs", 1)
    assert stats["gaps"]["wrong_code"]
    assert_stats_agree(stats, pieces_by_thread(text, capture.tids), gaps_in(text))
    assert sum(function["instructions"] for function in stats["functions"]) == stats["instructions"]
    assert_same(capture.instructions("tid,ip", "--jobs", 5), text)
    assert capture.stats("--jobs", 5) == stats
