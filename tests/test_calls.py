"""Call trees against the stacks that programs really had."""

import pytest

from support.hosted import ARCHITECTURES, rows, tool
from support.packets import BASE, Handmade, Pt
from support.programs import TESTDATA

WORK = "".join(f".balign 16\n.type {name}, @function\n{name}: {code}\n.size {name}, . - {name}\n"
               for name, code in [("main", "call work; call restorer"),
                                  ("work", "nop; nop; syscall; ret"), ("handler", "nop; ret"),
                                  ("restorer", "syscall"), ("kernel", "nop; iretq")])
MAIN, WORK_START, HANDLER, RESTORER, KERNEL = range(BASE + 0x80, BASE + 0xD0, 16)
AFTER_SYSCALL = WORK_START + 4


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("stacks.cpp", request.param, "-O2", "-g", "-rdynamic")


def stacks_at_calls(auxflow, *arguments):
    """The stack at each call of the one thread."""
    text = auxflow("decode", *arguments, "--show", "calls", "--fields", "kind,depth,sym").stdout
    stack, stacks = [], []
    for kind, depth, name in rows(text):
        if kind == "call":
            stack.append(name)
            stacks.append(tuple(stack))
        assert (int(depth) + 1, name) == (len(stack), stack[-1])
        if kind != "call":
            stack.pop()
    assert not stack
    return stacks


def from_main(stack):
    return list(stack[stack.index("main"):])


def assert_probes_match(auxflow, program, *options):
    printed = [from_main(line.split()) for line in program.printed.splitlines()]
    stacks = stacks_at_calls(auxflow, *program.capture(*options), "--no-inline")
    decoded = [from_main(stack) for stack in stacks if stack[-1] == "probe"]
    assert len(printed) == len(decoded) == 10
    for real, ours in zip(printed, decoded):
        assert len(real) == len(ours), (real, ours)
        assert [b if a == "?" else a for a, b in zip(real, ours)] == ours


@pytest.mark.parametrize("options", [
    (), ("--interrupts", 50), ("--cpus", 2, "--slice", 3000, "--sync-period", 256)])
def test_stacks_are_the_real_ones(auxflow, program, options):
    """Tail calls, PLT stubs, a callback, longjmp, exceptions and system calls."""
    assert_probes_match(auxflow, program, *options)


@pytest.mark.parametrize("thunk", ["thunk", "thunk-inline"])
def test_retpolines(auxflow, traced, thunk):
    assert_probes_match(auxflow, traced("stacks.cpp", "x86_64", "-O2", "-rdynamic",
                                        f"-mindirect-branch={thunk}", f"-mfunction-return={thunk}"))


def test_switching_stacks_does_not_deepen_the_tree(auxflow, program):
    depths = [len(stack) for stack in stacks_at_calls(auxflow, *program.capture())
              if stack[-1] == "swapcontext@plt"]
    assert len(depths) == 1000
    assert max(depths) < 10


@pytest.mark.parametrize("trace, arch", [("pt", "x86_64"), ("etr", "aarch64")])
def test_after_gaps_each_stack_is_the_end_of_a_real_one(auxflow, synth, tmp_path, trace, arch):
    def stacks(*options):
        synth("encode", "--trace", trace, "--sync-period", 256, *options, "-o", tmp_path / "a.data",
              TESTDATA / "runs" / arch / "sorter.run")
        return stacks_at_calls(auxflow, tmp_path / "a.data", "--symfs", TESTDATA / "symfs")

    ends = {stack[i:] for stack in stacks() for i in range(len(stack))}
    lossy = stacks("--fragment", 1024, "--fault", "truncated:2")
    assert set(lossy) <= ends
    assert any(stack[0] != "_start" and len(stack) > 2 for stack in lossy)


def test_a_chosen_function_has_only_its_own_switches(auxflow, program):
    arguments = ("decode", *program.capture("--cpus", 2, "--slice", 3000), "--function", "catcher")
    in_tree, in_flow, everywhere = (
        auxflow(*options).stdout.count("# switch")
        for options in ((*arguments, "--show", "calls"), arguments, arguments[:-2]))
    assert 0 < in_tree == in_flow < everywhere


def test_cpp_names_are_demangled_and_both_forms_choose(auxflow, program):
    for name in ("shapes::twice<int>", "_ZN6shapes5twiceIiEET_S1_"):
        assert stacks_at_calls(auxflow, *program.capture(), "--function", name) == [
            ("shapes::twice<int>",)]


@pytest.mark.parametrize("mangled, plain", [
    ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
    ("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar")])
def test_rust_names_are_demangled(auxflow, traced, mangled, plain):
    program = traced("counts.c", "x86_64", "-O1", f"-Drebuild={mangled}")
    assert stacks_at_calls(auxflow, *program.capture(), "--function", plain) == [(plain,)]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_stripped_functions_are_named_by_their_start(auxflow, traced, arch):
    program = traced("counts.c", arch, "-O1", "-DSTRIPPED")
    symbols = tool(f"{arch}-linux-gnu-nm", program.binary).splitlines()
    (start,) = (int(line.split()[0], 16) for line in symbols if line.endswith(" rare"))
    named = auxflow("decode", *program.capture(), "--function", "rare", "--fields", "ip,to").stdout
    tool(f"{arch}-linux-gnu-strip", program.code)
    name = f"counts+{start:#x}"
    assert stacks_at_calls(auxflow, *program.capture(), "--function", name) == [(name,)] * 100
    assert auxflow("decode", *program.capture(), "--function", name,
                   "--fields", "ip,to").stdout == named
    assert "no function named" in auxflow("decode", *program.capture(), "--function", "rare",
                                          status=2).stderr


@pytest.fixture
def handmade(auxflow, tmp_path):
    """The call tree of PT packets over WORK. The generator makes no signals or kernel entries."""
    (tmp_path / "work.s").write_text(WORK)
    tool("x86_64-linux-gnu-gcc", "-nostdlib", "-static", "-Wl,-N,-Ttext=0x400080,--build-id=none",
         "-o", tmp_path / "work", tmp_path / "work.s")

    def tree(*packets):
        capture = Handmade(tmp_path, (tmp_path / "work").read_bytes(),
                           [Pt.start(MAIN) + b"".join(packets)])
        text = capture.decode("--show", "calls", "--fields", "kind,depth,sym,detail")
        return [" ".join(row[1:]).rstrip(" -") for row in rows(text) if row[0] == "call"]

    return tree


def test_a_signal_runs_on_top_of_what_it_interrupts(handmade):
    assert handmade(Pt.fup(WORK_START + 1), Pt.DISABLE, Pt.enable(HANDLER), Pt.tip(RESTORER),
                    Pt.DISABLE, Pt.enable(WORK_START + 1), Pt.DISABLE, Pt.enable(AFTER_SYSCALL),
                    Pt.tip(MAIN + 5), Pt.DISABLE) == [
        "0 main entry not seen", "1 work", "2 handler signal", "2 restorer tail call", "1 restorer"]


@pytest.mark.parametrize("entry", [
    Pt.tip(KERNEL),
    Pt.fup(WORK_START + 1) + Pt.tip(KERNEL) + Pt.tip(WORK_START + 1) + Pt.tip(KERNEL)
], ids=["system call", "interrupt"])
def test_the_kernel_runs_on_top_of_what_enters_it(handmade, entry):
    tree = handmade(entry, Pt.tip(AFTER_SYSCALL), Pt.tip(MAIN + 5), Pt.DISABLE)
    assert tree == ["0 main entry not seen", "1 work",
                    *["2 kernel kernel entry"] * entry.count(Pt.tip(KERNEL)), "1 restorer"]
