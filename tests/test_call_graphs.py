"""The exports with stacks and source lines, as their real consumers read them."""

import re
from collections import Counter

import pytest

from support.hosted import ARCHITECTURES, SOURCES, marked_line, rows, tool
from support.programs import TESTDATA
from test_stack_exports import folded

MIGRATING = ("--cpus", 2, "--copies", 2, "--slice", 5000)
DISTURBED = ("--enter-kernel", "--signals", 3, "--interrupts", 500, "--overflow", 20000)


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("contexts.c", request.param, "-O1", "-g")


@pytest.fixture
def export(auxflow, tmp_path):
    def export(name, *arguments):
        auxflow("export", name, *arguments, "-o", tmp_path / name)
        return tmp_path / name
    return export


def pprof_stacks(path, *options):
    """By stack, outermost first."""
    stacks = Counter()
    text = tool("go", "tool", "pprof", "-traces", *options, path)
    for sample in re.split(r"^-+\+-+\n", text, flags=re.M)[1:-1]:
        label, *frames = (line.strip().removesuffix(" (inline)") for line in sample.splitlines())
        count, frames[0] = frames[0].split(maxsplit=1)
        stacks[(label.split()[1], *reversed(frames))] += int(count)
    return stacks


def plain(stacks):
    summed = Counter()
    for stack, weight in stacks.items():
        summed[tuple(re.sub(r"_\[.\]$", "", name) for name in stack)] += weight
    return summed


def shallow(stacks):
    return {stack: weight for stack, weight in stacks.items() if len(stack) < 1000}


@pytest.mark.parametrize("encoding, options", [
    (MIGRATING, ()), (MIGRATING, ("--no-inline",)), (MIGRATING, ("--function", "wrapper")),
    (MIGRATING, ("--cpu", 1)), (DISTURBED, ())])
def test_pprof_has_the_folded_stacks(auxflow, export, traced, encoding, options):
    program = traced("contexts.c", "x86_64", "-O1", "-g")
    capture = (*program.capture(*encoding), "--symfs", program.folder, *options)
    ours, theirs = pprof_stacks(export("pprof", *capture)), plain(folded(auxflow, *capture))
    assert shallow(ours) == shallow(theirs) and sum(ours.values()) == sum(theirs.values())


def test_pprof_puts_what_follows_a_gap_under_its_callers(auxflow, export, lossy):
    capture = (lossy, "--symfs", TESTDATA / "symfs")
    assert pprof_stacks(export("pprof", *capture)) == plain(folded(auxflow, *capture))


def test_pprof_has_the_lines_of_code_and_of_calls(auxflow, export, program):
    stacks = pprof_stacks(export("pprof", *program.capture()), "-lines")
    loop, call, wrap = (f"{SOURCES}/contexts.c:{marked_line('contexts.c', mark)}"
                        for mark in ("round", "call work", "call wrapper"))
    rounds = {stack[-3:-1]: count for stack, count in stacks.items() if stack[-1].endswith(loop)}
    heavy = rounds.pop((f"heavy {wrap}", f"wrapper {call}"))
    first, second = rounds.values()
    assert first == second and (heavy - first) / (3000 - 200) in (1, 2, 3, 4)


def annotated(path, *options):
    text = tool("callgrind_annotate", "--threshold=100", "--show-percs=no", *options, path)
    return text.replace(",", "")


def by_function(text, ending):
    """Only the row for a function's own source file ends in its binary."""
    counts = Counter()
    for count, name in re.findall(rf"^ *(\d+) +\S*?:(\S+){ending}$", text, re.M):
        counts[name] += int(count)
    return counts


# With so many gaps, the nodes are joined while the flow goes on.
@pytest.mark.parametrize("encoding", [MIGRATING, DISTURBED, ("--repeat", 60, "--overflow", 900)])
def test_callgrind_has_own_and_inclusive_counts(auxflow, export, program, encoding):
    capture = (*program.capture(*encoding), "--symfs", program.folder)
    path, own, inclusive = export("callgrind", *capture), Counter(), Counter()
    for stack, weight in plain(folded(auxflow, *capture)).items():
        own[stack[-1]] += weight
        inclusive.update(dict.fromkeys(stack[1:], weight))
    text = annotated(path, "--auto=no")
    assert by_function(text, ".*") == own and f"{sum(own.values())}  PROGRAM TOTALS" in text
    ours = by_function(annotated(path, "--auto=no", "--inclusive=yes"), r" \[.*")
    assert {name: ours[name] for name in inclusive} == inclusive


def test_callgrind_counts_calls_and_lines(auxflow, export, program):
    text = annotated(export("callgrind", *program.capture()))
    calls = re.findall(r"=> \S*:(\w+) \((\d+)x\)", text.partition("contexts.c\n")[2])
    assert sorted(call for call in calls if call[0] in ("work", "wrapper", "recurse")) == [
        ("recurse", "1"), ("recurse", "1500"), ("work", "100"), ("work", "200"),
        ("wrapper", "100")]
    line = str(marked_line("contexts.c", "round"))
    flow = auxflow("decode", *program.capture(), "--show=instructions", "--fields=function,line")
    assert re.search(rf"^ *{rows(flow.stdout).count(['work', line])} .*/\* round", text, re.M)


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("flags", [("-fuse-ld=lld", "-fdebug-info-for-profiling"), ("-no-pie",)])
def test_llvm_profgen_reports_the_contexts(export, traced, tmp_path, arch, flags):
    program = traced("contexts.c", arch, "-O1", "-g", *flags, clang=True)
    path = export("llvm-profgen", *program.capture(), "--contexts", "--binary", "contexts")

    def generate(name, *options):
        tool("llvm-profgen-19", f"--unsymbolized-profile={path}", f"--binary={program.binary}",
             "--format=text", f"--output={tmp_path / name}", *options)
        return (tmp_path / name).read_text()

    text = generate("flat", "--gen-cs-nested-profile=0", "--csspgo-preinliner=0")
    work = {re.sub(r"\.\d+", "", context): (int(calls), int(rounds)) for context, calls, rounds
            in re.findall(r"^\[(.*) @ work\]:\d+:(\d+)\n(?: .*\n)*? 4[.\d]*: (\d+)", text, re.M)}
    assert work == {"main:4 @ light:2": (100, 200), "main:6 @ light:2": (100, 200),
                    "main:5 @ heavy:2 @ wrapper:2": (100, 3000)}
    generate("nested")
    tool("clang", "-O2", "-g", "-c", f"-fprofile-sample-use={tmp_path / 'nested'}", "-Werror",
         "-o", tmp_path / "contexts.o", SOURCES / "contexts.c")


def test_contexts_need_debug_information(auxflow, traced):
    capture = traced("contexts.c", "x86_64", "-O1").capture()
    assert "build it with -g" in auxflow("export", "llvm-profgen", *capture, "--contexts",
                                         "--binary", "contexts", status=1).stderr


@pytest.mark.parametrize("options", [(), ("--min-duration", "50ns"), ("--depth", 5)])
def test_a_calls_id_and_parent_rebuild_the_tree(auxflow, program, options):
    text = auxflow("decode", *program.capture(*MIGRATING), "--show=calls", *options,
                   "--fields=tid,kind,id,parent").stdout
    stacks, seen = {}, set()
    for tid, kind, number, parent in rows(text):
        stack = stacks.setdefault(tid, ["-"])
        if kind == "ret":
            assert stack.pop() == number
        assert parent == stack[-1]
        if kind == "call":
            assert number not in seen
            seen.add(number)
            stack.append(number)
    assert len(seen) > 100 and list(stacks.values()) == [["-"]] * 2
