"""auxflow_feed_*(): bare trace from memory, in pieces."""

import random
from collections import Counter

import pytest

from support.feeding import Recorded, command, feed
from support.flow import assert_flow_with_holes, assert_same, need_libipt, nonzero
from support.packets import BASE, COLLISION, OVERWRITE, PARTIAL, RAW, TRUNCATED, Arm, Pt, words
from support.programs import Program

X86 = bytes.fromhex("90 75fd 0f05")  # nop; jnz 0; syscall
PT = Pt.start() + Pt.tnt("TN") + Pt.DISABLE
A64 = words(0xD503201F, 0x54FFFFE1, 0xD4000001)  # nop; b.ne 0; svc
ETM = Arm.start() + Arm.atoms("EN") + Arm.exception(Arm.CALL, BASE + 12)

# Long enough for a feed to decode and drop bytes while more arrive.
SOUND = [
    ("pt", "--repeat 6 --interrupts 5000"),
    ("pt", "--repeat 6 --split-packets --deferred-tips --long-tnt --no-timing --sync-period 40000"),
    ("etr", "--repeat 2 --fragment 50000 --interrupts 5000"),
    ("trbe", "--repeat 3 --fragment 50000 --return-stack --interrupts 5000"),
]


@pytest.fixture(scope="module", params=SOUND, ids=" ".join)
def sound(request, tmp_path_factory):
    return Recorded(tmp_path_factory.mktemp("feed"), *request.param)


def test_flow_is_the_truth_however_it_is_cut(sound):
    commands = sound.image + sound.by_records() + ["end"]
    [whole] = sound.feed(commands)
    [piece] = sound.pieces_of(whole, sound.tids[0])
    assert_same(piece, sound.flows[sound.tids[0]])
    assert (whole.instructions, whole.gaps) == (sound.facts["instructions"], {})
    for seed in (1, 2):
        assert (sound.feed(commands, seed=seed) == [whole]) is True  # a diff would take hours


def test_edges_are_the_truth_in_each_buffer(sound):
    flow = [int(line, 16) for line in sound.flows[sound.tids[0]].split()]
    pairs, passes = Counter(zip(flow, flow[1:])), Counter(flow)
    buffer = sound.by_records() + ["end"]
    first, second = sound.feed(sound.code() + buffer * 2, mode="edges", seed=3)
    assert first == second and first.instructions == len(flow)
    assert {edge: count for edge, (_, count) in first.edges.items()} == {
        edge: pairs[edge] for edge in first.edges}
    left = Counter()
    for (start, _), (_, count) in first.edges.items():
        left[start] += count
    assert left == {start: passes[start] for start in left}
    leaps = {edge for edge in pairs if not 0 < edge[1] - edge[0] <= 15}
    assert leaps - first.edges.keys() == {(flow[-1], flow[0])}  # from one repeat to the next
    assert {kind for kind, _ in first.edges.values()} == {"none", "jcc", "jmp", "call", "ret"}


def test_records_are_those_of_the_bare_file(sound):
    commands = sound.image + sound.all_bytes() + ["end", command("whole", sound.bare)]
    fed, read = sound.feed(commands, seed=4)
    assert fed.instructions == read.instructions > 0
    assert_same(*("\n".join(" ".join(words[2:]) for words in buffer.records if words[0] == "run")
                  for buffer in (fed, read)))


@pytest.mark.parametrize("trace", ["pt", "trbe"])
@pytest.mark.parametrize("piece", [7, 64])
def test_code_may_come_in_ranges_that_cut_instructions(tmp_path, trace, piece):
    recorded = Recorded(tmp_path, trace, program="machine")
    commands = recorded.by_records() + ["end"]
    [buffer] = recorded.feed(recorded.code(piece) + commands)
    assert_same("gap".join(recorded.pieces_of(buffer, 4100)), recorded.flows[4100])
    assert (recorded.feed(recorded.code(piece) + commands, mode="edges") ==
            recorded.feed(recorded.image + commands, mode="edges"))


@pytest.mark.parametrize("trace, options", [
    ("pt", "--fault truncated:3 --overflow 40000"),
    ("pt", "--fault partial:2"),
    ("etr", "--fault truncated:3 --fault inner-barrier:3 --fault cut-packet:3"),
    ("etr", "--fault barrier:3 --fault empty:4"),
    ("trbe", "--fault collision:3 --fault truncated:4 --fault partial:5"),
])
def test_losses_are_those_of_the_recording(tmp_path, trace, options):
    recorded = Recorded(tmp_path, trace, f"--fragment 2048 --sync-period 512 {options}")
    commands = recorded.image + recorded.by_records() + ["end"]
    [buffer] = recorded.feed(commands, seed=5)
    [counted] = recorded.feed(commands, mode="edges", seed=6)
    pieces, stats = recorded.pieces_of(buffer, 4100), recorded.stats()
    assert len(pieces) > 1
    assert_same("gap\n".join(pieces), "gap\n".join(recorded.pieces()[4100]))
    if (trace, options) != ("pt", "--fault partial:2"):  # whose place in the record is not known
        assert_flow_with_holes(pieces, recorded.flows[4100])
    assert buffer.gaps == counted.gaps == nonzero(stats["gaps"])
    assert buffer.instructions == counted.instructions == stats["instructions"]


def test_each_source_of_a_sink_has_its_own_flow(tmp_path):
    recorded = Recorded(tmp_path, "etr", "--cpus 2 --threads 2 --slice 9999999")
    [buffer] = recorded.feed(recorded.image + recorded.by_records() + ["end"], seed=7)
    assert (buffer.instructions, buffer.gaps) == (recorded.facts["instructions"], {})
    for tid in recorded.tids:
        for cpu, trace_id in (("0", "16"), ("1", "18")):
            ran = [line.split()[0] + "\n" for line in recorded.truth[tid].splitlines()
                   if line.split()[1] == cpu]
            own = type(buffer)([words for words in buffer.records if words[1] == trace_id])
            assert_same(recorded.pieces_of(own, tid)[0], "".join(ran))


@pytest.mark.parametrize("mode", ["edges", "quiet"])
@pytest.mark.parametrize("trace", ["pt", "etr", "trbe"])
@pytest.mark.parametrize("content", ["trace", "noise", "zeros"])
def test_memory_does_not_grow_with_the_stream(tmp_path, trace, mode, content):
    recorded = Recorded(tmp_path, trace)
    if content != "trace":
        noise = random.Random(1).randbytes(recorded.size)
        recorded.bare.write_bytes(noise if content == "noise" else bytes(len(noise)))
    megabytes = recorded.all_bytes((2 << 20) // recorded.size + 2) + ["memory"]
    [buffer] = recorded.feed(["id 10", *recorded.image] + megabytes * 3 + ["end"], mode=mode)
    (early, _), (late, _) = buffer.memory[1:]
    assert late - early < 64 << 10
    assert bool(buffer.instructions) == (content == "trace")


class Script:
    """Commands over handmade bytes."""

    def __init__(self, folder):
        self.folder, self.files = folder, 0

    def file(self, data):
        self.files += 1
        (self.folder / str(self.files)).write_bytes(data)
        return self.folder / str(self.files)

    def code(self, data, address=BASE):
        return command("code", self.file(data), 0, len(data), address, len(data))

    def bytes(self, data):
        return command("bytes", self.file(data), 0, len(data), 1)


@pytest.fixture
def script(tmp_path):
    return Script(tmp_path)


def test_changed_code_is_asked_for_again_and_old_versions_are_shared(script):
    other = bytes.fromhex("9090 75fc 0f05")
    run = [script.bytes(PT), command("changes", BASE + 1, 1)]
    both = [script.code(X86 + b"\x90"), *run, script.code(other), *run, "memory", "end"]
    first, second = feed("pt", both * 2)
    assert first.runs() == second.runs() == [0, 0, 3, 0, 0, 4]
    assert first.memory[0][1] == second.memory[0][1]
    [counted] = feed("pt", both, mode="edges")
    assert counted.edges == {(BASE + 1, BASE): ("jcc", 1), (BASE + 1, BASE + 3): ("none", 1),
                             (BASE + 2, BASE): ("jcc", 1), (BASE + 2, BASE + 4): ("none", 1)}


def test_missing_code_is_a_gap_until_it_is_there(script):
    trace = [script.bytes(PT), "end"]
    missing, found = feed("pt", [*trace, command("changes", BASE, 5), script.code(X86), *trace])
    assert (missing.runs(), found.runs()) == (["missing_code"], [0, 0, 3])


def test_images_come_before_the_callback(script):
    jumps = bytes.fromhex("eb0e").ljust(16, b"\xcc") + bytes.fromhex("ebfe")  # jmp 16; jmp self
    image = command("image", script.file(X86), BASE + 16)
    [buffer] = feed("pt", [image, script.code(jumps), script.bytes(PT), "end"])
    assert buffer.runs() == [0, 16, 16, 19]


@pytest.mark.parametrize("kind, flags, expected", [
    ("pt", TRUNCATED, [0, 0, 3, 0, 0, 3, "truncated"]),
    ("pt", PARTIAL, [0, 0, 3, "partial", 0, 0, 3]),
    ("pt", OVERWRITE, [0, 0, 3, "overwritten", 0, 0, 3]),
    ("etr", TRUNCATED, [0, 0, 8, "truncated", 0, 0, 8, "truncated"]),
    ("trbe", COLLISION | RAW, [0, 0, 8, 0, 0, 8, "collision"]),
])
def test_flags_put_the_loss_where_the_driver_means_it(script, kind, flags, expected):
    trace = script.bytes({"pt": PT, "etr": Arm.frames(ETM), "trbe": ETM}[kind])
    code = script.code(X86 if kind == "pt" else A64)
    lossy, after = feed(kind, [code, trace, command("aux", flags), trace, "end", trace, "end"])
    assert (lossy.runs(), after.runs()) == (expected, expected[:3])


def test_a_cut_last_frame_is_a_gap(script):
    trace = script.bytes(Arm.frames(ETM) + Arm.frames(ETM)[:9])
    [buffer] = feed("etr", [script.code(A64), trace, "end"])
    assert buffer.runs() == [0, 0, 8, "cut_short"]


@pytest.mark.parametrize("kind", ["pt", "etr", "trbe"])
def test_buffers_without_bytes(kind):
    empty, lost = feed(kind, ["end", command("aux", TRUNCATED), "end"])
    assert (empty.runs(), lost.runs(), lost.gaps) == ([], ["truncated"], {"truncated": 1})


def test_ids_that_were_not_named_are_a_gap(script):
    trace = script.bytes(Arm.frames(ETM, 0x10) + Arm.frames(ETM, 0x12))
    [buffer] = feed("etr", [command("id", 0x12), script.code(A64), trace, "end"])
    assert buffer.runs() == [0, 0, 8, "unsupported"]


@pytest.mark.parametrize("ids, expected", [
    ([0x10], [0, 0, 8]), ([], ["no_sync"]), ([0x10, 0x12], ["no_sync"] * 2)])
def test_frames_that_name_no_id_are_those_of_the_only_source(script, ids, expected):
    frames = b""
    for at in range(0, len(ETM), 15):
        data = ETM[at:at + 15].ljust(15, b"\x70")
        frames += bytes(byte if i % 2 else byte & 0xFE for i, byte in enumerate(data))
        frames += bytes([sum((byte & 1) << i for i, byte in enumerate(data[::2]))])
    trace = [script.bytes(frames), "end"]
    buffers = feed("etr", [*(command("id", id) for id in ids), script.code(A64), *trace, *trace])
    assert [buffer.runs() for buffer in buffers] == [expected] * 2


def test_thumb_code_may_start_between_two_words(script):
    code = bytes.fromhex("00f002e8 00bf") + words(0xEAFFFFFE)  # 2: blx 8; nop; 8: b .
    start = Arm.SYNC + Arm.TRACE_ON + bytes.fromhex("83 01100000 20")
    [buffer] = feed("trbe", [script.code(code, BASE + 2), script.bytes(start + Arm.atoms("EEE")),
                             "end"])
    assert buffer.runs() == [2, 8, 8]


def test_a_gap_says_how_far_into_the_buffer_it_is(script):
    sound = PT * 50000
    [buffer] = feed("pt", [script.code(X86), script.bytes(sound + Pt.BAD + PT), "end"], seed=8)
    assert [words[2:] for words in buffer.records if words[0] == "gap"] == [
        ["corrupt", f"{len(sound):x}"]]


@pytest.mark.parametrize("packets, gaps", [(30000, {}), (2500000, {"unsupported": 1})])
def test_libipt_gets_a_whole_sync_period_or_none_of_it(script, packets, gaps):
    need_libipt()
    period = Pt.sync(BASE, Pt.MODE_16) + Pt.tnt("T") * packets + Pt.tnt("N") + Pt.DISABLE
    times = 1 if gaps else 5
    [buffer] = feed("pt", [script.code(X86), script.bytes(period * times + PT), "end"],
                    mode="edges", seed=9)
    loops = 0 if gaps else times
    assert buffer.gaps == gaps
    assert buffer.edges == {(BASE + 1, BASE): ("jcc", loops * packets + 1),
                            (BASE + 1, BASE + 3): ("none", loops + 1)}


@pytest.mark.parametrize("kind, line, complaint", [
    ("etr", command("aux", RAW), "format byte 0x01, which is not that of ETR"),
    ("etr", command("id", 0x70), "a trace id is from 1 to 111"),
    ("pt", command("image", "absent", 1), "cannot read absent"),
])
def test_mistakes_are_named(kind, line, complaint):
    driver = Program("tests/driver-feed")
    assert complaint in driver(kind, "edges", 0, input=f"{line}\nend", status=1).stderr
