"""Recordings by simpleperf, and libraries that are mapped from an APK."""

import random
import zipfile

import pytest

from support import code, elf, perf_data
from support.packets import TRUNCATED, Arm, words
from support.recorded import Recorded, addresses

home = code.home

NOP, BR = 0xD503201F, 0xD61F0000
ONE, TWO = 0x7000000000, 0x7100000000
BOTH = Arm.start(ONE) + Arm.atoms("E") + Arm.address(TWO) + Arm.atoms("E")


def by_simpleperf(folder):
    capture = Recorded(folder, arm=True)
    capture.features[perf_data.META_INFO] = b"simpleperf_version\x001\0"
    return capture


def write_apk(path, compression=zipfile.ZIP_STORED):
    """Returns where the two libraries begin."""
    offsets = []
    with zipfile.ZipFile(path, "w", compression) as apk:
        apk.writestr("classes.dex", bytes(100))
        for name in "one", "two":
            entry = zipfile.ZipInfo(f"lib/arm64-v8a/lib{name}.so")
            start = apk.fp.tell() + 30 + len(entry.filename)
            entry.extra = bytes(-start % 4096)
            offsets.append(start + len(entry.extra))
            apk.writestr(entry, elf.loadable({0x1000: words(NOP, BR)}, machine=elf.AARCH64,
                                             symbols=[(name, 0x1000, 8)]), compression)
        apk.comment = b"a comment"
    return offsets


def with_apk(folder, by_name, compression=zipfile.ZIP_STORED):
    capture = by_simpleperf(folder)
    (folder / "binary_cache").mkdir()
    offsets = write_apk(folder / "binary_cache/base.apk", compression)
    capture.save([capture.map(f"/base.apk!/lib/arm64-v8a/lib{name}.so", start, 4096, 4096)
                  if by_name else capture.map("/base.apk", start, 4096, offset + 4096)
                  for name, start, offset in zip(("one", "two"), (ONE, TWO), offsets)], BOTH)
    return capture


@pytest.mark.parametrize("by_name", [False, True])
def test_libraries_in_an_apk(tmp_path, by_name):
    capture = with_apk(tmp_path, by_name)
    assert capture.flow("sym") == ["one", "one+0x4", "two", "two+0x4"]
    capture.run("pack", "-o", tmp_path / "pack")
    capture.path = tmp_path / "pack"
    assert capture.flow("sym") == ["one", "one+0x4", "two", "two+0x4"]


def test_compressed_library_was_not_the_one_mapped(tmp_path):
    assert set(with_apk(tmp_path, True, zipfile.ZIP_DEFLATED).flow()) == {"missing_code"}


@pytest.mark.parametrize("by_name", [False, True])
def test_damaged_apk_is_no_crash(tmp_path, by_name):
    capture = with_apk(tmp_path, by_name)
    path, choice = tmp_path / "binary_cache/base.apk", random.Random(1)
    whole = path.read_bytes()
    for _ in range(30):
        at = len(whole) - choice.randrange(4, 240)
        path.write_bytes(whole[:at] + choice.choice([b"\xff" * 4, bytes(4)]) + whole[at + 4:])
        assert capture.run("decode").returncode in (0, 1)


LINKED, LOADED = 0xFFFFFFC008000000, 0xFFFFFFD512400000


@pytest.mark.parametrize("placed_by", ["map", "kallsyms"])
def test_kernel_is_placed_as_simpleperf_says(tmp_path, placed_by):
    capture = by_simpleperf(tmp_path)
    start = LOADED + 0x100
    kallsyms = f"{start:x} T _stext\n{start:x} T f\n".encode()
    if placed_by == "map":
        records = [capture.kernel_map("[kernel.kallsyms]_stext", start, 2**64 - 1 - start)]
    else:
        records = [capture.record(perf_data.KERNEL_SYMBOL, capture.raw(kallsyms)),
                   capture.kernel_map("[kernel.kallsyms]", 0, 2**64 - 1)]
    capture.save([capture.kernel_map("[bpf]", 0, 2**64 - 1), *records],
                 Arm.start(start) + Arm.atoms("E"))
    (tmp_path / "vmlinux").write_bytes(elf.loadable(
        {LINKED: bytes(0x100) + words(NOP, BR)}, machine=elf.AARCH64,
        symbols=[("_text", LINKED, 0), ("_stext", LINKED + 0x100, 0)]))
    assert capture.flow("ip", "--vmlinux", tmp_path / "vmlinux") == addresses(start, 0, 4)
    assert ("-> f" in capture.run("decode").stdout) == (placed_by == "kallsyms")


def field(number, content):
    if isinstance(content, bytes):
        return bytes([number << 3 | 2, len(content)]) + content
    return bytes([number << 3, content & 0x7F | 0x80, content >> 7])


@pytest.mark.parametrize("feature", [128, 132])
def test_saved_symbols_name_missing_code(tmp_path, feature):
    """The file's address 0x3000 is at its offset 0x2000."""
    capture = by_simpleperf(tmp_path)
    if feature == 128:
        entry = b"/lib.so\0" + capture.pack("IQIQI", 2, 0x3000, 1, 0x3010, 8) + b"saved\0"
        entry += capture.words(0x2000)
    else:
        entry = field(1, b"/lib.so") + field(2, 2) + field(3, 0x3000)
        entry += field(4, field(1, 0x3010) + field(2, 8) + field(3, b"saved"))
        entry += field(6, field(1, 0x2000))
    capture.features[feature] = capture.raw(entry)
    capture.save([capture.map("/lib.so", ONE, 4096, 0x2000)],
                 Arm.start(ONE + 0x14) + Arm.atoms("E"))
    assert "-> saved+0x4" in capture.run("decode").stdout
    assert capture.run("pack", "-o", tmp_path / "pack").returncode == 0


def test_advice_names_the_options_of_simpleperf(tmp_path):
    capture = by_simpleperf(tmp_path)
    capture.flags |= TRUNCATED
    capture.save([capture.map("/lib.so", ONE)], Arm.start(ONE) + Arm.atoms("E"))
    for command in "decode", "stats":
        result = capture.run(command)
        told = result.stdout + result.stderr
        assert "--aux-buffer-size" in told and "binary_cache_builder.py" in told
        assert "-m,64M" not in told
