"""The perf.data reader on files built field by field: layouts, events, trace set-up, sideband."""

import os
import re
import threading

import pytest

from support import perf_data as perf
from support.packets import OVERWRITE
from support.perf_data import BIT_13, BIT_14, Event, Recording
from support.reading import Reader, rings, samples

PSB = b"\x02\x82" * 8
ETM4_REGISTERS = [0x41, 0x10, 0x28000EA1, 0x4100F403, 0x488, 0, 0xCC]


@pytest.fixture
def read(auxflow, tmp_path):
    return Reader(auxflow, tmp_path)


def cycles(**changes):
    return Event(**{"type": 0, "config": 0, "period": 1000, "ids": (2,), **changes})


def small_pt_recording(layout="file", **options):
    r = Recording(Event(), cycles(precise=2, sample_type=perf.IP | perf.IDENTIFIER), **options)
    r.features[perf.CPUID] = r.text("GenuineIntel,6,85,4")
    r.features[perf.FEATURE_BUILD_ID] = r.build_id("/bin/x", bytes(range(1, 21)))
    return getattr(r, layout)(
        r.pt_info(), r.comm("x", BIT_13), r.mmap2("/bin/x"), r.aux(0, 16, 1, cpu=3),
        r.sample(event=1, ip=0x1234), r.auxtrace(PSB, cpu=3),
    )


@pytest.mark.parametrize("attr_size", [64, 96, 128, 136, 200])
@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_every_layout_reads_the_same(read, layout, order, attr_size):
    info = read.info(small_pt_recording(layout, order=order, attr_size=attr_size))
    assert info["trace"] == "Intel PT" and not info["traces_kernel"]
    assert info["pt"] == {
        "branches": True, "return_compression": True, "tsc": True, "mtc": True, "cyc": False,
        "mtc_period": 3, "tsc_ctc_numerator": 200, "tsc_ctc_denominator": 2,
        "max_non_turbo_ratio": 24, "address_filters": False,
        "family": 6, "model": 85, "stepping": 4,
    }
    assert info["trace_time_converts"]
    assert [(e["precise"], e["samples"]) for e in info["events"]] == [(0, 0), (2, 1)]
    assert rings(info) == [(3, None, 1, 16)] and info["aux_flags"]["truncated"] == 1
    assert info["threads"] == [{"pid": 10, "tid": 11, "comm": "x"}]
    assert [file["build_id"] for file in info["files"]] == [bytes(range(1, 21)).hex()]
    assert info["warnings"] == []


@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_standard_input_and_fifos(auxflow, read, tmp_path, layout):
    data = small_pt_recording(layout)
    records = read.info(data)["records"]
    assert auxflow.json("info", "-", input=data, text=False)["records"] == records
    with read.write(data).open() as file:
        assert auxflow.json("info", "-", stdin=file)["records"] == records
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=(tmp_path / "fifo").write_bytes, args=(data,), daemon=True).start()
    assert auxflow.json("info", tmp_path / "fifo")["records"] == records


def test_directories(auxflow, tmp_path):
    r = Recording(cycles())
    folder = tmp_path / "perf.data"
    (folder / "kcore_dir").mkdir(parents=True)
    (folder / "data").write_bytes(r.file(r.sample()))
    assert "directory layout, with kcore" in auxflow.json("info", folder)["container"]
    (folder / "data.0").write_bytes(r.sample() * 2)
    (folder / "data.1").write_bytes(b"")
    (folder / "data.2").write_bytes(r.compressed([r.sample() * 4])[0])
    assert samples(auxflow.json("info", folder)) == samples(auxflow.json("info", tmp_path)) == [7]


@pytest.mark.parametrize("kind", [perf.COMPRESSED, perf.COMPRESSED2])
@pytest.mark.parametrize("layout", ["file", "pipe"])
def test_compressed_records_span_their_wrappers(read, layout, kind):
    r = Recording()
    inner = b"".join(r.aux(8 * i, time=i + 1) for i in range(9000))
    cuts = [0, 3, 100, 101, 400000, len(inner)]
    outer = r.compressed([inner[a:b] for a, b in zip(cuts, cuts[1:])], kind)
    info = read.info(getattr(r, layout)(r.pt_info(), *(part + r.auxtrace() for part in outer)))
    assert info["records"]["AUX"] == 9000 and rings(info) == [(0, None, 9000, 40)]
    assert info["damage"] == []


@pytest.mark.parametrize("kind", [22, 63, 99, 12345, 40000])
def test_unknown_record_types_are_counted_and_skipped(read, kind):
    r = Recording(cycles())
    unknown = r.record(kind, b"\xff" * 24)
    info = read.info(r.file(unknown, r.sample(), unknown, unknown, r.sample(), unknown))
    assert info["records"] == {f"UNKNOWN_{kind}": 4, "SAMPLE": 2}
    assert info["damage"] == [] and str(kind) in info["warnings"][0]


@pytest.mark.parametrize("id_field", [perf.ID, perf.IDENTIFIER])
def test_records_find_their_event(read, id_field):
    common = perf.IP | perf.TID | perf.STREAM_ID | perf.CPU | id_field
    extra = perf.PERIOD | (perf.TIME if id_field == perf.IDENTIFIER else 0)
    r = Recording(cycles(sample_type=common, ids=(5, 6)), cycles(sample_type=common | extra))
    data = r.file(r.sample(id=6), r.sample(event=1), r.sample(event=1), r.comm("a", id=0),
                  r.comm("b", event=1, cpu=7))
    assert samples(read.info(data)) == [1, 2]
    assert read.lines(data, "COMM")[1].endswith("cpu=7 id=2 stream_id=5")
    assert ["period=1000" in line for line in read.lines(data, "SAMPLE")] == [False, True, True]


def test_a_sample_of_no_event_is_not_given_to_another(read):
    r = Recording(cycles(ids=(1,)), cycles())
    info = read.info(r.file(r.sample(id=77), r.sample(event=1)))
    assert samples(info) == [0, 1] and "no event" in info["warnings"][0]


def test_misc_bits_mean_what_the_record_type_says(read):
    r = Recording(cycles())
    task, other = r.pack("iiiiQ", 1, 2, 3, 4, 0), r.pack("ii", 20, 21)
    expected = [
        (r.comm("a", BIT_13), "COMM exec pid"),
        (r.comm("a", BIT_14), "COMM pid"),
        (r.kernel(perf.FORK, task, BIT_13), "FORK exec pid=1 tid=3 parent_pid=2 parent_tid=4"),
        (r.kernel(perf.EXIT, task, BIT_13), "EXIT pid"),
        (r.mmap("/a", perf.USER | BIT_13), "MMAP user data pid"),
        (r.mmap2("/b", build_id=b"\xab\xcd"), "build_id=abcd file=/b"),
        (r.kernel(perf.SWITCH), "SWITCH in |"),
        (r.kernel(perf.SWITCH, misc=BIT_13), "SWITCH out |"),
        (r.kernel(perf.SWITCH, misc=BIT_13 | BIT_14), "SWITCH out preempt |"),
        (r.kernel(perf.SWITCH_CPU_WIDE, other, BIT_13 | BIT_14), "out preempt next_pid=20"),
        (r.kernel(perf.SWITCH_CPU_WIDE, other), "in previous_pid=20 previous_tid=21"),
        (r.sample(misc=perf.USER | BIT_14), "SAMPLE user exact event"),
        (r.sample(), "SAMPLE user event"),
    ]
    lines = read.lines(r.file(*(record for record, _ in expected)))
    assert len(lines) == len(expected)
    for line, (_, text) in zip(lines, expected):
        assert text in line


def test_only_executable_maps_of_the_host_name_code(read):
    r = Recording(cycles())
    guest_user = 5
    info = read.info(r.file(
        r.mmap("/code"), r.mmap("/data", BIT_13), r.mmap2("/readable", protection=1),
        r.mmap2("/code"), r.mmap("/guest", guest_user),
    ))
    assert [file["name"] for file in info["files"]] == ["/code"]


def test_build_ids_come_from_the_feature_records_and_maps(read):
    r = Recording(cycles())
    r.features[perf.FEATURE_BUILD_ID] = (
        r.build_id("/md5", b"\x11" * 16, sized=False) + r.build_id("[kernel.kallsyms]", b"\x22")
    )
    info = read.info(r.file(
        r.mmap("/md5"), r.mmap("[kernel.kallsyms]_text", perf.KERNEL, -1), r.mmap("/late"),
        r.build_id("/late", b"\x33\x00"), r.mmap("/none"),
        r.mmap2("/rebuilt", build_id=b"\x44"), r.mmap2("/rebuilt", build_id=b"\x55"),
    ))
    assert [f["build_id"] for f in info["files"]] == ["11" * 16, "22", "3300", None, "44", "55"]


def test_counting_events_and_bare_samples(read):
    r = Recording(cycles(sample_type=0, flags=0))
    assert samples(read.info(r.file(r.sample() * 3))) == [3]
    r = Recording(cycles(period=0, precise=1))
    assert "only counts" in read.text(r.file(r.comm("a")))
    assert "gave no samples" not in read.text(r.file(r.comm("a")))


def test_pebs(read):
    fields = perf.IP | perf.ADDR | perf.IDENTIFIER
    r = Recording(cycles(precise=2, sample_type=fields, ids=(1,)), cycles(config=1, precise=3))
    data = r.file(r.sample(address=0), r.sample(address=0x7000))
    assert ["address=" in line for line in read.lines(data)] == [False, True]
    assert [e["precise_without_samples"] for e in read.info(data)["events"]] == [False, True]
    assert "the precise event instructions gave no samples" in read.text(data)


def test_ibs(read):
    fields = perf.IP | perf.RAW | perf.IDENTIFIER
    r = Recording(Event(11, 0x1000, 0, fields), Event(12, 0x20, 0, fields, ids=(2,)))
    r.name_pmus({11: "ibs_op", 12: "ibs_fetch"})

    def sample(event, capabilities, *registers):
        return r.sample(r.raw(r.pack("I", capabilities) + r.words(*registers)), event=event)

    data = r.file(
        sample(0, 0, 0, 0x400, 9 << 16, 0, 1 | 1 << 7 | 1 << 17 | 50 << 32, 0x7000, 0xBAD),
        sample(0, 1 << 5, 0, 0xBAD, 0xF << 35, 0, 0, 0xBAD, 0xBAD, 0x500),
        sample(1, 0, 12 << 32 | 7 << 50, 0x600, 0x9600),
    )
    assert [(e["period"], e["samples"]) for e in read.info(data)["events"]] == [
        (0x10000, 2), (0x200, 1)
    ]
    load, branch, fetch = read.lines(data)
    assert "rip=0x400 tag_to_retire=9 load dcache_miss miss_latency=50 linear=0x7000 |" in load
    assert "rip_invalid branch taken mispredicted target=0x500 |" in branch
    assert "fetch=0x600 physical=0x9600 latency=12 completed icache_miss |" in fetch


@pytest.mark.parametrize("compress", [False, True])
def test_trace_in_a_sample_follows_every_field_of_variable_size(read, compress):
    fields = (perf.IDENTIFIER | perf.READ | perf.CALLCHAIN | perf.RAW | perf.BRANCH_STACK
              | perf.REGS_USER | perf.STACK_USER | perf.WEIGHT | perf.CGROUP | perf.SAMPLE_AUX)
    r = Recording(Event(), cycles(sample_type=fields, ids=(2, 3), read_format=0x1F,
                                  branch_sample_type=1 << 17 | 1 << 19, user_registers=0b1011))
    start = r.words(2, *[7] * 8) + r.words(2, 7, 7) + r.raw(bytes(12)) + r.words(1, *[7] * 5)
    full = r.sample(start + r.words(2, 7, 7, 7, 8, 7, 8, 99, 7, 32) + PSB * 2, event=1)
    bare = r.sample(start + r.words(0, 0, 99, 7, 16) + PSB, event=1, id=3)
    empty = r.sample(start + r.words(0, 0, 99, 7, 0), event=1)
    records = r.compressed([full + bare + empty]) if compress else [full, bare, empty]
    data = r.file(r.pt_info(), r.id_index((2, 4, -1), (3, 5, -1)), *records)
    info = read.info(data)
    assert rings(info) == [(4, None, 0, 32), (5, None, 0, 16)] and samples(info) == [0, 3]
    assert all("weight=99" in line for line in read.lines(data, "SAMPLE"))


@pytest.mark.parametrize("stack", [[0], [0, 16], [1, 16, 7, 7, 7]])
def test_a_branch_stack_that_the_pmu_did_not_give_has_no_index(read, stack):
    fields = perf.IDENTIFIER | perf.BRANCH_STACK | perf.WEIGHT
    r = Recording(cycles(sample_type=fields, branch_sample_type=1 << 17))
    (line,) = read.lines(r.file(r.sample(r.words(*stack, 99))))
    assert "weight=99" in line


def test_bpf_metadata_is_no_cause_for_a_warning(read):
    r = Recording(cycles())
    info = read.info(r.file(r.record(perf.BPF_METADATA, bytes(88))))
    assert info["records"] == {"BPF_METADATA": 1} and info["warnings"] == []


def test_an_oversized_ksymbol_has_its_trailer_after_the_name(read):
    r = Recording(Event(), cycles())
    sound = r.kernel(perf.KSYMBOL, r.pack("QIHH", 16, 4, 1, 0) + perf.padded("f"), cpu=6, event=1)
    data = r.file(r.record(perf.KSYMBOL, sound[8:] + b"\xee" * 32), r.comm("a"))
    assert read.lines(data)[0].endswith("cpu=6 id=2") and read.info(data)["damage"] == []


@pytest.mark.parametrize("config, expected", [
    (0, {"branches": True, "tsc": False}),
    (1, {"branches": False}),
    (1 << 55 | 0x2001, {"branches": False}),
    (0x2803, {"branches": True, "return_compression": False, "cyc": True, "mtc": False}),
])
def test_pt_masks_apply_to_the_config(read, config, expected):
    r = Recording(cycles(), Event(config=config))
    assert expected.items() <= read.info(r.file(r.pt_info()))["pt"].items()


@pytest.mark.parametrize("length, mtc, ratio", [(10, False, 0), (15, True, 0), (25, True, 24)])
def test_pt_info_of_other_lengths(read, length, mtc, ratio):
    r = Recording()
    pt = read.info(r.file(r.pt_info(length)))["pt"]
    assert (pt["tsc"], pt["mtc"], pt["max_non_turbo_ratio"]) == (True, mtc, ratio)


def test_pt_is_recognised_without_its_info(read):
    r = Recording()
    r.name_pmus({perf.TRACE_PMU: "intel_pt"})
    info = read.info(r.file(r.aux(), r.auxtrace()))
    assert info["pt"]["mtc_period"] == 3 and "AUXTRACE_INFO" in info["warnings"][0]


@pytest.mark.parametrize("event, has_time, converts", [
    (Event(), True, True),
    (Event(flags=perf.SAMPLE_ID_ALL | perf.USE_CLOCKID), True, False),
    (Event(sample_type=perf.TID | perf.IDENTIFIER), False, False),
])
def test_clocks(read, event, has_time, converts):
    r = Recording(event, cycles(sample_type=perf.IDENTIFIER))
    info = read.info(r.file(r.pt_info(), r.comm("a")))
    assert (info["sideband_has_time"], info["trace_time_converts"]) == (has_time, converts)


@pytest.mark.parametrize("kind, name", [(2, "Intel BTS"), (4, "Arm SPE"), (77, "AUXTRACE type 77")])
def test_other_pmus_have_their_rings_read(read, kind, name):
    r = Recording()
    info = read.info(r.file(r.auxtrace_info(kind, perf.TRACE_PMU, 1), r.aux(), r.auxtrace()))
    assert info["trace"] == name and rings(info) == [(0, None, 1, 8)]


@pytest.mark.parametrize("words", [
    [perf.TRACE_PMU, 1], [2, 2, perf.TRACE_PMU, 1, 0x1010101010101010, 0, 3, 0, perf.TRACE_PMU, 256]
], ids=["first", "with a version"])
def test_spe_info_names_its_event(read, words):
    r = Recording(Event(flags=perf.SAMPLE_ID_ALL))
    assert read.info(r.file(r.auxtrace_info(4, *words)))["traces_kernel"]


def test_spe_has_a_pmu_for_each_kind_of_core(read):
    r = Recording(Event(), Event(type=perf.TRACE_PMU + 1, ids=(2,)))
    info = read.info(r.file(r.auxtrace_info(4, perf.TRACE_PMU, 1), r.aux(), r.aux(event=1, cpu=1),
                            r.auxtrace(), r.auxtrace(cpu=1)))
    assert rings(info) == [(0, None, 1, 8), (1, None, 1, 8)] and info["warnings"] == []


@pytest.mark.parametrize("is_late", [False, True], ids=["record first", "payload first"])
@pytest.mark.parametrize("snapshots", [[3], [3, 5], [11, 13], [11, 21], [11, 19], [8, 9, 40]],
                         ids=str)
def test_spe_snapshots_of_different_laps_are_told_apart(auxflow, read, snapshots, is_late):
    """The ring holds 8 fragments of 64 samples. `snapshots` says after which of them it is read."""
    r, size = Recording(), 1024
    ring, records, expected = bytearray(8 * size), [r.auxtrace_info(4, perf.TRACE_PMU, 1)], set()
    for done in range(1, snapshots[-1] + 1):
        head = ((done - 1) % 8 + 1) * size
        ring[head - size:head] = b"".join(
            r.pack("BQ6xB", 0xB0, 64 * done + i, 1) for i in range(64))
        step = [r.aux(head, size, OVERWRITE, time=done)]
        if done in snapshots:
            start = max([0] + [size * before for before in snapshots if before < done])
            step.insert(not is_late, r.auxtrace(ring[start:head], start) if done < 8
                        else r.auxtrace(ring[head:] + ring[:head], head % len(ring)))
            expected |= set(range(64 * max(1, done - 7), 64 * (done + 1)))
        records += step
    text = auxflow("decode", read.write(r.file(*records))).stdout
    addresses = re.findall(r"^# sample .*? address (\w+)", text, re.M)
    assert [int(address, 16) for address in addresses] == sorted(expected)
    assert set(re.findall(r"^# gap (\w+)", text, re.M)) <= {"overwritten"}


def test_aux_records_find_their_ring(read):
    r = Recording(Event(ids=(1, 2)))
    per_cpu = r.file(r.pt_info(), r.aux(cpu=1), r.aux(cpu=2), r.aux(cpu=1, tid=99),
                     r.auxtrace(cpu=1, tid=11))
    assert rings(read.info(per_cpu)) == [(1, None, 2, 8), (2, None, 1, 0)]
    per_thread = r.file(r.pt_info(per_cpu=0), r.aux(cpu=1), r.aux(cpu=2), r.aux(tid=12),
                        r.auxtrace(cpu=-1, tid=11))
    assert rings(read.info(per_thread)) == [(None, 11, 2, 8), (None, 12, 1, 0)]
    by_id = r.file(r.pt_info(per_cpu=0), r.id_index((1, -1, 11), (2, -1, 12)), r.aux(id=2, tid=10),
                   r.auxtrace(cpu=-1, tid=11), r.auxtrace(cpu=-1, tid=12))
    assert rings(read.info(by_id)) == [(None, 11, 0, 8), (None, 12, 1, 8)]


def sources(info):
    return [(s["protocol"], s["cpu"], s["trace_id"], s["sink"]) for s in info["sources"]]


def etm4(cpu, trace_id, *more):
    return perf.ETM4, cpu, [ETM4_REGISTERS[0], trace_id, *ETM4_REGISTERS[2:], *more]


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("version", [0, 1, 2])
def test_coresight_metadata(read, version, order):
    r = Recording(order=order)
    blocks = [(perf.ETM3, 0, [0, 0x10, 0, 0x410CF250]), (perf.ETM3, 2, [0, 0x14, 0, 0x411CF312]),
              etm4(5, 1 << 31 | 0x1A), etm4(57, 0x10 + 2 * 57)]
    assert sources(read.info(r.file(r.coresight_info(blocks, version)))) == [
        ("ETMv3", 0, 0x10, 0), ("PTM", 2, 0x14, 0), ("ETMv4", 5, 0x1A, 0), ("ETMv4", 57, 0, 0)
    ]


def test_coresight_blocks_may_grow(read):
    r = Recording()
    blocks = [etm4(0, 0x10, 1, 7, 7), (perf.ETE, 1, ETM4_REGISTERS + [0x47705A13, 1]), etm4(2, 3)]
    info = read.info(r.file(r.coresight_info(blocks)))
    assert [source["timestamps_convert"] for source in info["sources"]] == [True, True, False]


def test_hardware_ids_replace_the_guess(read):
    r = Recording()
    start = r.coresight_info([etm4(cpu, 0x10 + 2 * cpu) for cpu in range(3)], version=2)
    ids = [r.kernel(perf.HW_ID, r.words(1 << 56 | sink << 8 | 1), cpu=cpu)
           for cpu, sink in [(0, 70), (2, 80)]]
    info = read.info(r.file(start, r.auxtrace(), *r.compressed(ids)))
    assert sources(info) == [("ETMv4", 0, 1, 70), ("ETMv4", 1, 0, 0), ("ETMv4", 2, 1, 80)]
    assert "version 1.0" in read.refusal(r.file(start, r.kernel(perf.HW_ID, r.words(1 << 60))))
    assert "version 3" in read.refusal(r.file(r.coresight_info([], version=3)))


def test_switches_from_the_tracepoint(read):
    tracepoint = Event(2, 300, sample_type=Event.sample_type | perf.RAW, ids=(2,))
    r = Recording(Event(), tracepoint)

    def switch(leaving):
        fields = r.pack("8x16siiq16sii4x", b"a", leaving, 120, 1, b"b", 12, 120)
        return r.sample(r.raw(fields), event=1, tid=11)

    info = read.info(r.file(r.pt_info(switches=1), switch(11)))
    assert info["switch_outs"] == 1 and info["warnings"] == []
    info = read.info(r.file(r.pt_info(switches=1), switch(999)))
    assert info["switch_outs"] == 0 and "unknown layout" in info["warnings"][0]


def test_lost_records_are_pointed_out(read):
    r = Recording()
    data = r.file(r.kernel(perf.LOST, r.words(1, 40)), r.kernel(perf.LOST, r.words(1, 2)))
    assert read.info(data)["lost_records"] == 42 and "lost 42 records" in read.text(data)


def test_simpleperf(read):
    r = Recording(Event(), cycles())
    r.features[perf.META_INFO] = b"a\0b\0event_type_info\0cs-etm,8,0\ncpu-cycles,0,0\0"
    r.features[perf.INIT_MAP] = r.mmap2("/early")
    ids = r.record(perf.EVENT_ID, r.words(5000, *(w for i in range(5000) for w in (1, 100 + i))))
    info = read.info(r.file(
        r.record(perf.KERNEL_SYMBOL, bytes(70000)),
        r.record(perf.SPLIT, ids[:65000]), r.record(perf.SPLIT, ids[65000:]),
        r.record(perf.SPLIT_END), r.sample(event=1, id=5099),
    ))
    assert [(e["name"], e["samples"]) for e in info["events"]] == [("cs-etm", 0), ("cpu-cycles", 1)]
    assert [file["name"] for file in info["files"]] == ["/early"] and info["warnings"] == []


def test_simpleperf_compresses_payloads_too(read):
    r = Recording()
    r.features[perf.META_INFO] = b"\0\0"
    payloads = [perf.zstd_pieces([PSB * count])[0] for count in (40000, 2)]
    info = read.info(r.file(r.pt_info(), r.auxtrace(payloads[0]), r.auxtrace(payloads[1], cpu=1),
                            *r.compressed([r.aux()])))
    assert rings(info) == [(0, None, 1, 640000), (1, None, 0, 32)]


def test_names_cannot_act_on_a_terminal(read):
    r = Recording(cycles())
    data = r.file(r.comm('\x1b[2J"\n'), r.mmap("/\x1b]0;\x07"))
    assert read.info(data)["threads"][0]["comm"] == '\x1b[2J"\n'
    assert "\x1b" not in read.text(data) + "".join(read.lines(data))
