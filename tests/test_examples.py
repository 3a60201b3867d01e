"""The programs in examples/."""

import json

from support.packets import Pt
from support.programs import TESTDATA, Program

read_capture, feed_buffers = Program("examples/read_capture"), Program("examples/feed_buffers")


def test_read_capture(auxflow):
    capture, symfs = TESTDATA / "pt.data", TESTDATA / "symfs"
    threads = json.loads((TESTDATA / "pt.data.json").read_text())["threads"]
    kinds = auxflow("decode", capture, "--symfs", symfs, "--fields", "kind").stdout.splitlines()
    calls = kinds.count("call")
    assert calls and read_capture(capture, symfs).stdout.splitlines() == [
        *(f"{thread['comm']}: {thread['instructions']} instructions" for thread in threads),
        f"{calls} calls"]


def test_read_capture_tells_of_gaps_and_errors(lossy):
    assert "gap: the AUX buffer was full\n" in read_capture(lossy, TESTDATA / "symfs").stdout
    assert "cannot read absent" in read_capture("absent", status=1).stderr


def test_feed_buffers(tmp_path):
    (tmp_path / "code").write_bytes(bytes.fromhex("90 75fd 0f05"))  # nop; jnz 0; syscall
    (tmp_path / "long").write_bytes(Pt.start() + Pt.tnt("T") * 9000 + Pt.tnt("N") + Pt.DISABLE)
    (tmp_path / "lossy").write_bytes(Pt.start() + Pt.tnt("T") + Pt.OVF)
    lines = feed_buffers("code", "0x1000", "long", "lossy", cwd=tmp_path).stdout.splitlines()
    assert lines[0] == "long: 18003 instructions, 0 gaps"
    assert sorted(lines[1:3]) == ["  1001 -> 1000: 9000", "  1001 -> 1003: 1"]
    assert lines[3:] == ["lossy: 2 instructions, 1 gaps", "  1001 -> 1000: 1"]
