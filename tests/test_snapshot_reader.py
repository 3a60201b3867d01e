"""The reader of OpenCSD snapshot directories."""

import os
import re

import pytest

from support.packets import BASE, Arm, words
from support.reading import memory_cap, rings

REGISTERS = "TRCCONFIGR(0x004)=0xC1\nTRCIDR0(id:0x78)=0x28000EA1\nTRCIDR2=1160\n"
FILES = {
    "snapshot.ini": "[snapshot]\nversion=1.0\n[device_list]\ndevice0=a.ini\ndevice1=b.ini\n"
    "device2=etm.ini\ndevice3=ete1.ini\ndevice4=ete2.ini\ndevice5=stm.ini\n"
    "[trace]\nmetadata=trace.ini\n",
    "a.ini": "[device]\nname=cpu_0\nclass=core\n[regs]\nPC(size:64)=0\n"
    "[dump]\nfile=code.bin\naddress=0x1000\n[dump]\nfile=code.bin\naddress=0x2000\noffset=0x10\n",
    "b.ini": "[device]\nname=cpu_1\nclass=core\n"
    "[dump.text]\nfile=absent.bin\naddress=0x3000\nlength=0x20\n",
    "etm.ini": "[device]\nname=etm\nclass=trace_source\ntype=ETM4.1\n"
    f"[regs]\n{REGISTERS}TRCTRACEIDR=0x10\n",
    "ete1.ini": f"[device]\nname=ete1\nclass=trace_source\ntype=ETE\n[regs]\n{REGISTERS}",
    "ete2.ini": f"[device]\nname=ete2\nclass=trace_source\ntype=ETE\n[regs]\n{REGISTERS}",
    "stm.ini": "[device]\nname=stm\nclass=trace_source\ntype=STM\n[regs]\nSTMTCSR=0x00A00005\n",
    "trace.ini": "[trace_buffers]\nbuffers=buffer0, buffer1,buffer2\n"
    "[buffer0]\nname=etr\nfile=frames.bin\nformat=coresight\n"
    "[buffer1]\nname=first\nfile=raw.bin\nformat=source_data\n"
    "[buffer2]\nname=second\nfile=raw.bin,frames.bin\nformat=source_data\n"
    "[source_buffers]\netm=etr\nstm=etr\nete1=first\nete2=second\n"
    "[core_trace_sources]\ncpu_0=etm\ncpu_1=ete1\ncpu_1=ete2\n",
}


def write_snapshot(folder, change=lambda text: text):
    for name, text in FILES.items():
        (folder / name).write_bytes(change(text).encode())
    for name, size in [("code.bin", 0x40), ("frames.bin", 32), ("raw.bin", 5)]:
        (folder / name).write_bytes(bytes(size))
    return folder


SPELLINGS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "upper case": lambda text: re.sub(r"\w+\.(INI|BIN)", lambda m: m[0].lower(), text.upper()),
    "lower case": str.lower,
    "blank lines": lambda text: text.replace("\n", "\n\n \t\n"),
    "indented": lambda text: text.replace("\n", "\n  ").replace("=", " = "),
    "comments": lambda text: text.replace("\n", f"\n; {'x=y ' * 200}\n# [z]\n"),
    "no last newline": str.rstrip,
    "long lines": lambda text: text.replace("buffer0, ", "buffer0" + "," * 70000),
    "comments after values": lambda text: text.replace("\n", " ; a=b\n"),
    "any names": lambda text: re.sub(r"(cpu_|ete)(\d)(?!\.ini)", r"\1 (cluster:\2)", text),
    "long section names": lambda text: re.sub(r"buffer(\d)", "b" * 300 + r"\1", text),
    "source by location": lambda text: text.replace("=etm\nclass", "=etm\nlocation=ap:1\nclass")
    .replace("cpu_0=etm", "cpu_0=@ap:1"),
    "streams": lambda text: text.replace(
        "etm=etr\n", "etm(stream:1)=first\netm=second\netm (stream: 0)=etr\n"
    ).replace("ete1=first", "ete1(stream:1)=etr\nete1=first"),
    "ITM of the format": lambda text: text.replace("STMTCSR", "CONTROL_REGISTER")
    .replace("=STM", "=ITM"),
    "ITM of OpenCSD": lambda text: text.replace("STMTCSR", "ITMTCR").replace("=STM", "=ITM"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_reads_the_same(auxflow, tmp_path, spelling):
    info = auxflow.json("info", write_snapshot(tmp_path, SPELLINGS[spelling]))
    assert info["trace"] == "CoreSight ETR and TRBE" and info["warnings"] == []
    assert rings(info) == [(None, None, 1, 32), (1, None, 1, 5), (1, None, 1, 37)]
    assert [(s["protocol"], s["cpu"], s["trace_id"], s["sink"]) for s in info["sources"]] == [
        ("ETMv4", 0, 0x10, 0), ("ETE", 1, 0, 1), ("ETE", 1, 0, 2), ("STM/ITM", None, 0x20, 0)
    ]
    assert [file["name"] for file in info["files"]] == ["code.bin", "absent.bin"]
    dump = auxflow("dump", tmp_path).stdout
    assert "configr=0xc1 idr0=0x28000ea1 idr1=0x4100f400 idr2=0x488" in dump
    assert re.findall(r"^MEMORY (.*)", dump, re.MULTILINE) == [
        "cpu=0 start=0x1000 size=0x40 offset=0 file=code.bin",
        "cpu=0 start=0x2000 size=0x30 offset=0x10 file=code.bin",
        "cpu=1 start=0x3000 size=0x20 offset=0 file=absent.bin",
    ]


@pytest.mark.parametrize("old, new, message", [
    ("=b.ini", "=gone.ini", "gone.ini: No such file"),
    ("=raw.bin\n", "=gone.bin\n", "gone.bin: No such file"),
    ("version=1.0", "version=2.0", "version 2.0"),
    ("metadata=", "other=", "snapshot.ini has no metadata"),
    ("[device_list]", "[other]", "snapshot.ini has no devices"),
    ("buffers=", "other=", "trace.ini has no buffers"),
    ("[buffer1]", "[other]", "trace.ini has no file in [buffer1]"),
    ("=coresight", "=dstream_other", "format 'dstream_other'"),
    ("=0x1000", "=here", "a.ini has no number for address"),
    ("TRCIDR2", "other", "etm.ini has no number for TRCIDR2"),
    ("=frames.bin", "=fifo", "regular file"),
    ("=a.ini", "=fifo", "regular file"),
])
def test_faults_are_named(auxflow, tmp_path, old, new, message):
    os.mkfifo(tmp_path / "fifo")
    write_snapshot(tmp_path, lambda text: text.replace(old, new))
    assert message in auxflow("info", tmp_path, status=1).stderr


def test_an_unknown_source_is_left_out(auxflow, tmp_path):
    info = auxflow.json("info", write_snapshot(tmp_path, lambda t: t.replace("=STM", "=ELA")))
    assert len(info["sources"]) == 3 and "'ELA'" in info["warnings"][0]


@pytest.mark.parametrize("dumps, expected", [
    ([("S", "a", BASE), ("N", "b", BASE)], "ambiguous_code"),
    ([("S", "a", BASE), ("N", "b", BASE), ("S", "b", 2 * BASE)], "ambiguous_code"),
    ([("S", "a", BASE), ("N", "a", BASE)], "1000 1004"),
    ([("S", "b", 2 * BASE), ("N", "a", BASE)], "1000 1004"),
])
def test_an_address_that_two_spaces_fill_differently_is_a_gap(auxflow, tmp_path, dumps, expected):
    sections = "".join(f"[dump]\nspace={s}\nfile={name}\naddress={at}\n" for s, name, at in dumps)
    write_snapshot(tmp_path, lambda text: text.replace("[dump.text]", sections + "[other]")
                   .replace("raw.bin,frames.bin", "empty").replace("=frames.bin", "=empty"))
    nop, branch = 0xD503201F, 0x14000000
    files = {"a": words(nop, branch), "b": words(nop, nop, branch), "empty": b"",
             "raw.bin": Arm.start() + Arm.atoms("E")}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    text = auxflow("decode", tmp_path, "--show=instructions", "--fields=ip", status=None).stdout
    assert " ".join(re.findall(r"^(?:# gap )?(\w+)", text, re.M)) == expected


LIMITS = {
    "devices": {"[device_list]\n": "[device_list]\n" + "d=b.ini\n" * 4096},
    "buffer files": {"buffers=": "buffers=" + "buffer0," * 512},
    "bytes in an .ini file": {"[snapshot]": "\n" * 2**20},
    "bytes in all .ini files": {"device1=b.ini\n": "d=b.ini\n" * 40, "[dump.text]": "\n" * 10**6},
    "memory dumps": {
        "device0=a.ini\n": "d=a.ini\n" * 70,
        "offset=0x10\n": "[dump]\nfile=code.bin\naddress=0\n" * 1000,
    },
}


@pytest.mark.parametrize("limit", LIMITS)
def test_limits_are_refused_within_a_gigabyte(auxflow, tmp_path, limit):
    def change(text):
        for old, new in LIMITS[limit].items():
            text = text.replace(old, new)
        return text

    result = auxflow("info", write_snapshot(tmp_path, change), status=1, **memory_cap(auxflow))
    assert "past the limit" in result.stderr and limit in result.stderr


def test_public_snapshots(auxflow, corpus):
    indexes = list((corpus / "public" / "coresight").glob("*/snapshot.ini"))
    assert indexes
    for index in indexes:
        metadata = (index.parent / "trace.ini").read_text()
        buffers = re.findall(r"^file=(\S+)", metadata, re.MULTILINE)
        info = auxflow.json("info", index.parent)
        assert info["trace_bytes"] == sum((index.parent / name).stat().st_size for name in buffers)
        assert {source["sink"] for source in info["sources"]} == set(range(len(buffers)))
        assert info["warnings"] == []


@pytest.mark.parametrize("number, kind", [(11, "syscall"), (2, "int")], ids=["SVC", "NMI"])
def test_a_cortex_m_has_its_own_exceptions(auxflow, tmp_path, number, kind):
    def thumb(header, ip):
        return bytes([header, ip >> 1 & 0x7F]) + (ip >> 8).to_bytes(3, "little")

    write_snapshot(tmp_path, lambda text: text.replace("class=core", "class=core\ntype=Cortex-M33")
                   .replace("TRCTRACEIDR", "TRCIDR1=0x4100f420\nTRCTRACEIDR"))
    (tmp_path / "code.bin").write_bytes(bytes.fromhex("00bf 00df fee7"))  # nop, svc, b .
    function_return = b"\x05"
    (tmp_path / "raw.bin").write_bytes(b"")
    (tmp_path / "frames.bin").write_bytes(Arm.frames(
        Arm.SYNC + Arm.TRACE_ON + thumb(0x83, BASE) + b"\0" + bytes([6, number << 1 | 1])
        + thumb(0x9B, BASE + 4) + function_return + thumb(0x9B, BASE + 4) + Arm.atoms("E")))
    text = auxflow("decode", tmp_path, "--cpu", 0, "--fields", "kind").stdout
    assert text.split() == ["begin", kind, "jmp"]


def etm3_flow(auxflow, folder, packets):
    """Addresses and causes of gaps, for code that is all nops."""
    registers = "type=ETM3.5\n[regs]\nETMCR=0\nETMCCER=0\nETMIDR=0x410cf250\nETMTRACEIDR=0x10"
    write_snapshot(folder, lambda text: text.replace("type=ETM4.1\n[regs]", registers))
    (folder / "code.bin").write_bytes(words(0xE320F000) * 32)
    start = bytes(5) + b"\x80\x08\x20" + words(BASE)
    (folder / "raw.bin").write_bytes(b"")
    (folder / "frames.bin").write_bytes(Arm.frames(start + packets))
    text = auxflow("decode", folder, "--cpu", 0, "--show=instructions", "--fields=ip").stdout
    return re.findall(r"^(?:# gap )?(\w+)", text, re.M)


def test_an_etm3_header_without_atoms_repeats_no_instruction(auxflow, tmp_path):
    one_atom, no_atom = b"\x84", b"\x80"
    assert etm3_flow(auxflow, tmp_path, one_atom * 20 + no_atom) == [
        *(f"{BASE + 4 * i:x}" for i in range(20)), "corrupt"]


def test_etm3_exceptions_in_a_row_cancel_one_instruction(auxflow, tmp_path):
    one_atom, cancelling_exception = b"\x84", b"\xc3" * 5
    assert etm3_flow(auxflow, tmp_path, one_atom * 3 + cancelling_exception * 40) == [
        f"{BASE:x}", f"{BASE + 4:x}"]
