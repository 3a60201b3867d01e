"""--raw, --image and the options that go with them."""

import shutil

import pytest

from support.flow import need_libipt
from support.packets import BASE, Arm, Handmade, Pt, words, without_reports
from support.programs import TESTDATA

X86 = bytes.fromhex("90 75fd 0f05")  # nop; jnz 0; syscall
PT = Pt.start() + Pt.tnt("TN") + Pt.DISABLE
A64 = words(0xD503201F, 0x54FFFFE1, 0xD4000001)  # nop; b.ne 0; svc
ETM = Arm.start() + Arm.atoms("EN") + Arm.exception(Arm.CALL, BASE + 12)


@pytest.fixture
def flow(auxflow, tmp_path):
    def decode(kind, trace, code, *options, image="code@0x1000", status=0):
        (tmp_path / "trace").write_bytes(trace)
        (tmp_path / "code").write_bytes(code)
        text = auxflow("decode", "--raw", kind, "trace", "--image", image, "--show",
                       "instructions", "--fields", "ip", *options, cwd=tmp_path,
                       status=status).stdout
        return [line.split()[2] if line[0] == "#" else int(line, 16) - BASE
                for line in without_reports(text).splitlines()]
    return decode


def test_each_kind(flow):
    assert flow("pt", PT, X86) == [0, 1, 0, 1, 3]
    assert flow("trbe", ETM, A64) == flow("etr", Arm.frames(ETM), A64) == [0, 4, 0, 4, 8]


def test_standard_input(auxflow, tmp_path):
    (tmp_path / "code").write_bytes(X86)
    stats = auxflow.json("stats", "--raw", "pt", "-", "--image", f"{tmp_path}/code@4096", input=PT,
                         text=False)
    assert stats["instructions"] == 5


@pytest.mark.parametrize("address, marked", [(BASE, False), (0xFFFF800008000000, True)])
def test_only_code_in_the_upper_half_is_the_kernels(auxflow, tmp_path, address, marked):
    (tmp_path / "code").write_bytes(A64)
    trace = Arm.start(address) + Arm.atoms("EN") + Arm.exception(Arm.CALL, address + 12)
    stacks = auxflow("export", "folded", "--raw", "trbe", "-", "--image",
                     f"{tmp_path}/code@{address}", input=trace, text=False).stdout
    assert stacks.endswith(b" 5\n") and (b"_[k]" in stacks) == marked


def test_part_of_a_file(flow):
    assert flow("pt", PT, b"\x7fELF" + X86, image="code@0x1000:4:5") == [0, 1, 0, 1, 3]


def test_trace_ids_choose_the_sources(flow):
    trace = Arm.frames(ETM, 0x10) + Arm.frames(ETM, 0x12)
    assert flow("etr", trace, A64) == [0, 4, 0, 4, 8] * 2
    assert flow("etr", trace, A64, "--trace-id", "0x12") == [0, 4, 0, 4, 8, "unsupported"]


def test_a_cut_last_frame_is_a_gap(flow):
    trace = Arm.frames(ETM) + Arm.frames(ETM)[:9]
    assert flow("etr", trace, A64) == [0, 4, 0, 4, 8, "cut_short"]


def test_registers_turn_on_the_return_stack(flow):
    code = words(0x94000002, 0x14000000, 0xD65F03C0)  # bl 8; b 4; ret
    trace = Arm.start() + Arm.atoms("EEE")
    assert flow("trbe", trace, code, "--etm", f"configr={Arm.RETURN_STACK}") == [0, 8, 4]
    assert "wrong_code" in flow("trbe", trace + Arm.start() + Arm.atoms("E"), code)


@pytest.mark.parametrize("base", [0, 0x7F0000000000])
def test_elf_file_is_loaded_by_its_segments(auxflow, tmp_path, base):
    program = shutil.copy(TESTDATA / "symfs/x86_64/sorter", tmp_path)
    header = (tmp_path / "sorter").read_bytes()
    entry, lowest = (int.from_bytes(header[at:at + 8], "little") for at in (24, 64 + 16))
    ip = entry + (base - lowest if base else 0)
    (tmp_path / "trace").write_bytes(Pt.start(ip) + Pt.fup(ip) + Pt.DISABLE + Pt.enable(ip) +
                                     Pt.tnt("N"))
    text = auxflow("decode", "--raw", "pt", tmp_path / "trace", "--image", f"{program}@{base}",
                   "--fields", "kind,to_sym", status=None).stdout
    assert text.startswith("begin\t_start")


def test_cpu_model_brings_its_errata(flow):
    need_libipt()
    code = bytes.fromhex("0f01c2 0f05")  # vmlaunch; syscall
    trace = Pt.start() + Pt.fup(BASE) + Pt.DISABLE + Pt.enable(BASE + 3) + Pt.DISABLE
    assert flow("pt", trace, code) == [3]
    assert flow("pt", trace, code, "--cpu-model", "6/94/3") == [0, 3]


def test_exit_from_a_filter_that_may_be_any_jump_is_a_gap(flow):
    code = bytes.fromhex("0f05 eb00 90 75fd")  # syscall; jmp 4; nop; jnz 4
    trace = Pt.start() + Pt.DISABLE + Pt.enable(BASE + 2) + Pt.DISABLE
    assert flow("pt", trace, code, "--cpu-model", "6/94/3") == [0, "unsupported"]


def test_trigger_packets_leave_the_flow_alone(flow):
    triggers = b"\xd9\x00\x01" + b"\xd9\x40\x01\x02\x00" + b"\xd9\x80\x01" + Pt.fup(BASE)
    assert flow("pt", Pt.start() + triggers + Pt.tnt("N") + Pt.DISABLE, X86) == [0, 1, 3]


def test_fred_returns_are_branches(flow):
    code = bytes.fromhex("f30f01ca 90 0f05")  # eretu; nop; syscall
    assert flow("pt", Pt.start() + Pt.tip(BASE + 5) + Pt.DISABLE, code) == [0, 5]


def test_transaction_stands_in_for_the_fup_of_an_overflow(flow):
    trace = Pt.start() + Pt.OVF + Pt.TSX_BEGIN + Pt.fup(BASE + 3) + Pt.DISABLE
    assert flow("pt", trace, X86) == ["overflow", 3]


@pytest.mark.parametrize("options, status, complaint", [
    (["--raw", "bts"], 2, "--raw"),
    (["--image", "code"], 2, "FILE@ADDRESS"),
    (["--image", "code@zz"], 2, "ADDRESS"),
    (["--image", "code@1:2"], 2, "SIZE"),
    (["--cpu-model", "6"], 2, "MODEL"),
    (["--etm", "colour=1"], 2, "--etm"),
    (["--trace-id", "0x70"], 2, "--trace-id"),
    (["--image", "absent@1"], 1, "absent"),
    (["--image", "code@1:4:2"], 1, "only 5 bytes"),
    ([], 1, "no instructions"),
])
def test_mistakes_are_named(auxflow, tmp_path, options, status, complaint):
    (tmp_path / "trace").write_bytes(PT)
    (tmp_path / "code").write_bytes(X86)
    assert complaint in auxflow("stats", "--raw", "pt", "trace", *options, cwd=tmp_path,
                                status=status).stderr


def test_image_supplies_code_that_a_recording_has_no_map_for(tmp_path):
    capture = Handmade(tmp_path, X86, [Pt.start(0x9000) + Pt.tnt("N") + Pt.DISABLE])
    assert capture.flow("--image", f"{tmp_path}/code@0x9000") == "8000 8001 8003"


@pytest.mark.parametrize("pips, expected",
                         [(0, [0, 1]), (1, [0, 1, 4, 5]), (2, [0, 1, 4, 5, 9, 10])])
def test_cr3_filter_ends_the_flow_at_the_write_without_a_pip(flow, pips, expected):
    code = bytes.fromhex("90 0f22df 90 410f22d8 90 0f07")  # nop and mov cr3, twice; nop; sysret
    pip = b"\x02\x43" + bytes(6)
    assert flow("pt", Pt.start() + pip * pips + Pt.DISABLE, code) == expected


@pytest.mark.parametrize("depth", [0, 6])
@pytest.mark.parametrize("engine", ["fast", "library"])
def test_misprediction_of_no_atom_is_a_gap(flow, engine, depth):
    mispredict = b"\x30"
    trace = Arm.start() + Arm.address(BASE) + mispredict + Arm.atoms("E")
    options = ("--etm", f"idr8={depth}", "--engine", engine)
    assert flow("trbe", trace, A64, *options, status=1) == ["corrupt"]


def test_buffer_that_begins_like_a_compressed_file(flow):
    trace = b"\x28\xb5\x2f\xfd" + Arm.start() + Arm.atoms("E")
    assert flow("trbe", trace, words(0x14000000))[-1] == 0
