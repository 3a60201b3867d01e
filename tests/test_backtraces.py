"""`stack`: at the end of a thread, at a time, and at a function or line."""

import pytest

from support import perf_data
from support.fuchsia import Trace
from support.hosted import ARCHITECTURES, marked_line, tool
from support.packets import BASE, Pt
from support.recorded import Recorded

MIGRATING = ("--cpus", 2, "--slice", 5000)
EXIT = 4


def line(mark):
    return marked_line("requests.c", mark)


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("requests.c", request.param, "-O2", "-g", "-DODD=200")


def places(thread, count=None):
    return [(f["function"], f["line"], f["inlined"]) for f in thread["frames"][:count]]


CALLERS = [("check", line("call repair"), True), ("handle", line("call check"), False),
           ("main", line("call handle"), False)]


@pytest.mark.parametrize("options", [MIGRATING, ("--no-timing",), ("--interrupts", 7)])
def test_at_a_line_has_the_inlined_callers_and_their_lines(auxflow, program, options):
    (thread,) = auxflow.json("stack", *program.capture(*options),
                             "--at", f"hosted/requests.c:{line('repair')}")["threads"]
    assert places(thread, 4) == [("repair", line("repair"), False), *CALLERS]
    assert thread["frames"][0]["file"].endswith("/hosted/requests.c")
    assert thread["frames"][-1]["function"] == "_start" and thread["stop"] == "reached"


def test_at_a_function_is_its_last_call_in_each_thread(auxflow, program):
    capture = program.capture(*MIGRATING, "--copies", 3)
    slices = Trace(auxflow("export", "perfetto", *capture, text=False).stdout).slices
    last = {s.tid: s.start for s in sorted(slices, key=lambda s: s.start) if s.name == "handle"}
    threads = auxflow.json("stack", *capture, "--at", "handle")["threads"]
    assert [(t["tid"], round(t["time"] * 1e9)) for t in threads] == sorted(
        last.items(), key=lambda item: -item[1])
    assert all(places(t, 2)[1] == CALLERS[2] for t in threads)


def test_inlined_functions_are_places_and_can_be_left_out(auxflow, program):
    capture = program.capture()
    (thread,) = auxflow.json("stack", *capture, "--at", "check")["threads"]
    assert thread["frames"][0]["function"] == "check" and places(thread, 3)[1:] == CALLERS[1:]
    (thread,) = auxflow.json("stack", *capture, "--at", "repair", "--no-inline")["threads"]
    assert places(thread, 3)[1:] == CALLERS[1:]


def test_at_a_time_is_the_stack_of_the_timeline(auxflow, traced):
    capture = traced("counts.c", "x86_64", "-O0", "-g").capture(*MIGRATING, "--copies", 2)
    slices = Trace(auxflow("export", "perfetto", *capture, text=False).stdout).slices
    slow = min((s for s in slices if s.name == "rebuild"), key=lambda s: s.start)
    time = (slow.start + slow.end) // 2
    start = round(auxflow.json("stats", *capture)["first_time"] * 1e9)
    report = auxflow.json("stack", *capture, "--at", f"{time / 1e9:.9f}")
    assert report == auxflow.json("stack", *capture, "--at", f"+{time - start}ns")
    assert len(report["threads"]) == 2
    for thread in report["threads"]:
        assert thread["time"] <= time / 1e9
        assert [frame["function"] for frame in reversed(thread["frames"])] == [
            s.name for s in sorted(slices, key=lambda s: s.depth)
            if s.tid == thread["tid"] and s.start <= time < s.end]
    assert "all have exited" in auxflow("stack", *capture, "--at", "+9s", status=2).stderr


def test_the_default_is_the_end_of_each_thread(auxflow, program):
    threads = auxflow.json("stack", *program.capture(*MIGRATING, "--copies", 2))["threads"]
    assert len(threads) == 2
    for thread in threads:
        assert thread["stop"] == "exit" and "exit" in [f["function"] for f in thread["frames"]]


@pytest.mark.parametrize("at, complaint", [
    ("handel", "did you mean 'handle'"), ("requests.c:1", "the nearest line that did is"),
    ("quests.c:24", "no code of quests.c ran"), ("+1x", "--at takes a time")])
def test_a_place_that_was_not_reached_is_explained(auxflow, program, at, complaint):
    assert complaint in auxflow("stack", *program.capture(), "--at", at, status=2).stderr


def test_callers_that_a_gap_hides_are_said_to_be_missing(auxflow, traced):
    capture = traced("counts.c", "x86_64", "-O0", "-g").capture("--overflow", 5000)
    arguments = ("stack", *capture, "--at", "counts.c:24")
    assert [f["origin"] for f in auxflow.json(*arguments)["threads"][0]["frames"]] == ["not_seen"]
    assert "callers may be missing" in auxflow(*arguments).stdout


# Each instruction is on the line of its number.
CODE = """.type main, @function; main: call work
ud2; .size main, . - main; .balign 16; .type work, @function; work: nop
mov (%rdi), %eax
call *%rax
ret; .size work, . - work; .balign 16; .type handler, @function; handler: nop
syscall; .size handler, . - handler
"""
MAIN, WORK, HANDLER = BASE + 0x80, BASE + 0x90, BASE + 0xa0
WILD = 0x41414140


def fault_at(address):
    return Pt.fup(address) + Pt.DISABLE


@pytest.mark.parametrize("packets, exits, stop, expected", [
    (fault_at(WORK + 1), True, "fault", 3),
    (fault_at(WORK + 1), False, "end_of_trace", 3),
    (fault_at(WORK + 1) + Pt.enable(HANDLER) + Pt.DISABLE, True, "signal", 3),
    (Pt.tip(0) + fault_at(0), True, "fault", 4),
    (Pt.tip(WILD) + fault_at(WILD), True, "wild_branch", 4),
    (Pt.tip(WORK + 5) + Pt.tip(WORK + 5) + Pt.tip(WILD) + fault_at(WILD), True, "wild_branch", 5),
], ids=["load", "running", "handler", "null call", "wild call", "wild return"])
def test_a_crash_shows_the_place_of_the_fault(auxflow, tmp_path, packets, exits, stop, expected):
    (tmp_path / "code.s").write_text(CODE)
    tool("x86_64-linux-gnu-gcc", "-g", "-nostdlib", "-static", "-o", tmp_path / "code",
         "-Wl,-N,-Ttext=0x400080,--build-id=none", tmp_path / "code.s")
    recorded = Recorded(tmp_path)
    records = [recorded.map("/code", BASE)]
    if exits:
        records.append(recorded.kernel(EXIT, recorded.pack("iiiiQ", 10, 1, 11, 1, 0),
                                       perf_data.USER))
    recorded.save(records, Pt.start(MAIN) + packets)
    (thread,) = auxflow.json("stack", recorded.path, "--symfs", tmp_path)["threads"]
    assert (thread["stop"], places(thread)) == (stop, [("work", expected, False),
                                                       ("main", 1, False)])
