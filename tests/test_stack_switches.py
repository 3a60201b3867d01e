"""Stacks across coroutines, exceptions, signals and context switches, and under filters."""

from collections import Counter

import pytest

from support.flow import nanoseconds, seconds
from support.hosted import ARCHITECTURES, rows, tool
from support.packets import BASE, Handmade, Pt

OURS = {"main", "descend", "probe", "shared_step", "own_step", "first_task", "second_task",
        "third_task"}
MIGRATING = ("--cpus", 2, "--slice", 3000)


def switching(traced, arch, *flags):
    return traced("switches.cpp", arch, "-O2", "-rdynamic", "-fno-reorder-blocks-and-partition",
                  *flags)


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return switching(traced, request.param)


def folded(auxflow, *arguments):
    weights = Counter()
    for line in auxflow("export", "folded", "--no-inline", *arguments).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        weights[tuple(stack.split(";")[1:])] += int(weight)
    return weights


def latencies(auxflow, *arguments):
    table = auxflow("latency", *arguments).stdout.partition("\n\n")[0]
    return {line.split()[-1]: line.split()[:-1] for line in table.splitlines() if line[0] != "#"}


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("flags", [(), ("-DBY_LONGJMP",)], ids=["swapcontext", "longjmp"])
def test_stacks_are_those_that_the_program_printed(auxflow, traced, arch, flags):
    program = switching(traced, arch, *flags)
    printed = Counter(tuple(name for name in line.split() if name in OURS)
                      for line in program.printed.splitlines())
    ours = Counter()
    for stack, weight in folded(auxflow, *program.capture()).items():
        if stack[-1] == "count":
            ours[tuple(name for name in stack if name in OURS)] += weight
    assert ours == printed and len(printed) == 12


def test_a_suspended_call_is_timed_without_the_others_instructions(auxflow, program):
    table = latencies(auxflow, *program.capture())
    assert table["own_step"][:2] == ["4", "1"]
    assert int(table["own_step"][6]) > 0
    assert int(table["own_step"][-1]) < 1.5 * int(table["probe"][-3])


@pytest.mark.parametrize("function", [(), ("--function", "descend")])
def test_parts_of_the_time_or_of_the_cpus_add_up(auxflow, program, function):
    capture = (*program.capture(*MIGRATING), *function)
    whole = folded(auxflow, *capture)
    times = [row[0] for row in rows(auxflow("decode", *capture[:3], "--function", "descend",
                                            "--fields", "time").stdout)]
    middle = nanoseconds(times[len(times) // 2])
    for parts in ([("--time", f",{seconds(middle)}"), ("--time", f"{seconds(middle + 1)},")],
                  [("--cpu", 0), ("--cpu", 1)]):
        first, second = (folded(auxflow, *capture, *part) for part in parts)
        assert first and second
        assert {stack: weight for stack, weight in (first + second).items() if "main" in stack
                or function} == {stack: weight for stack, weight in whole.items()
                                 if "main" in stack or function}


def test_a_function_and_a_cpu_keep_the_same_flow_together(auxflow, program):
    arguments = ("decode", *program.capture(*MIGRATING), "--function", "descend", "--fields=cpu,ip")
    assert rows(auxflow(*arguments, "--cpu", 1).stdout) == [
        row for row in rows(auxflow(*arguments).stdout) if row[0] == "1"]


@pytest.mark.parametrize("count", [1, 30, 3000])
def test_the_last_calls_have_their_callers(auxflow, program, count):
    def tree(*options):
        return rows(auxflow("decode", *program.capture(*MIGRATING), "--show=calls", "--no-inline",
                            "--fields", "kind,depth,sym,instructions", *options).stdout)

    whole, last = tree(), tree("--last", count)
    exits = [row for row in last if row[0] == "ret"]
    assert last[0][:2] == ["call", "0"] and len(last) == 2 * len(exits) < 2 * count + 20
    assert exits == [row for row in whole if row[0] == "ret"][-len(exits):]


CODE = {"main": "call work; syscall", "work": "syscall; ret",
        "handler": "xchg %ax, %ax; mov $1, %eax; syscall; ret",
        "restorer": "mov $15, %eax; syscall",
        "dispatch": "call jumper; syscall", "jumper": "nop; jmp work"}
AT = {name: BASE + 0x80 + 16 * index for index, name in enumerate(CODE)}


@pytest.fixture
def handmade(tmp_path):
    """Captures of PT packets over CODE. The generator's signals do not nest."""
    (tmp_path / "code.s").write_text("".join(
        f".balign 16\n.type {name}, @function\n{name}: {code}\n.size {name}, . - {name}\n"
        for name, code in CODE.items()))
    tool("x86_64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x400080,--build-id=none",
         "-o", tmp_path / "code", tmp_path / "code.s")
    return lambda start, *packets: (
        Handmade(tmp_path, (tmp_path / "code").read_bytes(),
                 [Pt.start(AT[start]) + b"".join(packets)]).path, "--symfs", tmp_path)


def back_at(name, offset=0):
    return Pt.DISABLE + Pt.enable(AT[name] + offset)


END_SIGNAL = back_at("handler", 9) + Pt.tip(AT["restorer"])
END_WORK = back_at("work", 2) + Pt.tip(AT["main"] + 5) + Pt.DISABLE


def test_signals_in_a_row_each_lie_on_what_they_interrupt(auxflow, handmade):
    capture = handmade("main", (back_at("handler") + END_SIGNAL) * 3, END_WORK)
    assert folded(auxflow, *capture) == {
        ("main",): 2, ("main", "work"): 2, ("main", "work", "handler"): 12,
        ("main", "work", "restorer"): 6}


def test_100000_nested_signals(auxflow, handmade):
    capture = handmade("main", back_at("handler") * 100000, END_SIGNAL * 100000, END_WORK)
    table = latencies(auxflow, *capture)
    assert table["handler"][:2] == ["100000", "0"] and table["work"][:2] == ["1", "0"]
    assert table["work"][-1] == "600002"


def test_a_call_lasts_until_its_tail_call_returns(auxflow, handmade):
    table = latencies(auxflow, *handmade("dispatch", back_at("work", 2),
                                         Pt.tip(AT["dispatch"] + 5), Pt.DISABLE))
    assert (table["jumper"][-1], table["work"][-1]) == ("4", "2")


def test_recursion_counts_once_off_the_cpu(auxflow, traced):
    program = traced("names.cpp", "x86_64", "-O2", "-g", "-DDEPTH=5000")
    arguments = (*program.capture(*MIGRATING), "recurse")
    text = auxflow("latency", *arguments).stdout
    off_cpu = latencies(auxflow, *arguments)["recurse"][6]
    assert int(off_cpu) > 0 and f"of which {off_cpu} off the CPU" in text.partition("typical")[0]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_calls_outlast_the_kernel_its_switches_and_signals(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O0", "-g")
    capture = (*program.capture("--enter-kernel", "--signals", 3, "--interrupts", 500, *MIGRATING),
               "--symfs", program.folder)
    table = latencies(auxflow, *capture)
    assert table["handle"][:2] == ["1000", "0"] and table["rebuild"][:2] == ["1", "0"]
    assert int(table["rebuild"][6]) > 0
    stacks = [stack for stack in folded(auxflow, *capture) if "rebuild" in stack]
    assert len(stacks) > 1 and all(("main", "handle", "rebuild") == stack[at - 2:at + 1]
                                   for stack in stacks for at in [stack.index("rebuild")])
