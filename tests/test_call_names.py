"""Inlined frames, call sites, and the names by which functions are shown and chosen."""

from collections import Counter

import pytest

from support.fuchsia import Trace
from support.go_table import MAGIC, go_table
from support.hosted import ARCHITECTURES, SOURCES, rows, tool

FLAGS = ("-O2", "-g", "-DDEPTH=5000")


@pytest.fixture(params=ARCHITECTURES)
def program(request, traced):
    return traced("names.cpp", request.param, *FLAGS)


def line_of(comment):
    lines = (SOURCES / "names.cpp").read_text().splitlines()
    return f"names.cpp:{next(n for n, line in enumerate(lines, 1) if line.endswith(comment))}"


def folded(auxflow, *arguments):
    weights = Counter()
    for line in auxflow("export", "folded", *arguments).stdout.splitlines():
        stack, _, weight = line.rpartition(" ")
        weights[stack.partition(";")[2]] += int(weight)
    return weights


def calls(auxflow, program, name, *options):
    text = auxflow("decode", *program.capture(), "--show", "calls", "--function", name, *options,
                   "--fields", "kind,depth,sym,call_site").stdout
    return [(int(row[1]), row[2], row[3].rpartition("/")[2]) for row in rows(text)
            if row[0] == "call"]


def outermost(auxflow, program, name):
    return [row[1] for row in calls(auxflow, program, name, "--depth", 1)]


def assert_inlined_frames(auxflow, program):
    weights = folded(auxflow, *program.capture(), "--function", "host")
    assert {stack for stack in weights if stack.endswith("leaf")} == {
        "host;leaf", "host;outer_[i];inner_[i];leaf"}
    assert weights["host;outer_[i];inner_[i];leaf"] * 10 == weights["host;leaf"] * 55
    return weights


def test_inlined_functions_are_frames(auxflow, program):
    weights = assert_inlined_frames(auxflow, program)
    plain = folded(auxflow, *program.capture(), "--function", "host", "--no-inline")
    assert set(plain) == {"host", "host;leaf"}
    assert sum(plain.values()) == sum(weights.values())


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-Wl,--compress-debug-sections=zstd"])
def test_other_forms_of_dwarf(auxflow, traced, flag):
    assert_inlined_frames(auxflow, traced("names.cpp", "x86_64", *FLAGS, flag))


def test_an_inlined_function_is_chosen_by_the_instruction(auxflow, program):
    text = auxflow("decode", *program.capture(), "--show", "instructions", "--function", "inner",
                   "--fields", "sym,src").stdout
    whole = auxflow("decode", *program.capture(), "--show", "instructions", "--function", "host",
                    "--fields", "sym,src").stdout
    assert [row for row in rows(text) if row[0].startswith("host")] == [
        row for row in rows(whole) if line_of("// in outer") + " inlined at" in row[1]
        and row[1].count("inlined at") == 2]
    assert len(rows(text)) == sum(folded(auxflow, *program.capture(), "--function",
                                         "inner").values())


def test_the_stays_of_an_inlined_call_count_as_one_call(auxflow, program):
    row = auxflow("latency", *program.capture(), "outer").stdout.split("\n\n")[0].splitlines()[-1]
    assert row.split()[:2] == ["10", "0"]


def test_calls_have_their_call_sites(auxflow, program):
    assert set(calls(auxflow, program, "outer")) == {
        (0, "outer", line_of("// in host")), (1, "inner", line_of("// in outer")),
        (2, "leaf", line_of("// in inner"))}
    trace = Trace(auxflow("export", "perfetto", *program.capture(), "--function", "inner",
                          text=False).stdout)
    arguments = next(s.arguments for s in trace.slices if s.name == "leaf")
    assert {key: value.rpartition("/")[2] for key, value in arguments.items()} == {
        "source": line_of("// in leaf"), "call_site": line_of("// in inner"),
        "library": "names"}


@pytest.mark.parametrize("name, count", [
    ("app::Server::handle", 3), ("Server::handle", 3), ("Server::handle(int)", 1),
    ("app::Server::handle(char const *)", 2), ("*::hand?e", 3)])
def test_ways_to_name_a_method(auxflow, program, name, count):
    assert outermost(auxflow, program, name) == ["app::Server::handle"] * count


def test_a_miss_suggests_near_names(auxflow, program):
    for name in ("handle", "Server::hnadle"):
        assert "did you mean 'app::Server::handle'" in auxflow(
            "decode", *program.capture(), "--function", name, status=2).stderr


def test_overloads_have_rows_of_their_own(auxflow, program):
    table = auxflow("latency", *program.capture()).stdout.splitlines()
    assert {(line.split()[0], line.partition("::handle")[2]) for line in table
            if "::handle" in line} == {("1", "(int)"), ("2", "(char const*)")}


def test_aliases_and_ifunc_variants(auxflow, program):
    assert set(outermost(auxflow, program, "__libc_free")) == {"free"}
    sites = [row[2] for row in calls(auxflow, program, "memcpy", "--depth", 1)]
    assert len([site for site in sites if site]) >= 3
    inside = folded(auxflow, *program.capture(), "--function", "main")
    assert sum(folded(auxflow, *program.capture(), "--function", "memcpy").values()) >= sum(
        weight for stack, weight in inside.items() if stack.count(";") == 1 and "mem" in stack
        and "@plt" not in stack) > 0


def test_people_get_short_names_and_no_stubs(auxflow, program):
    arguments = ("decode", *program.capture(), "--show", "calls", "--function", "main",
                 "--depth", 2)
    for_people = auxflow(*arguments).stdout
    for_programs = auxflow(*arguments, "--fields=sym").stdout
    assert "app::visit<std::map<...> >" in for_people and "@plt" not in for_people
    assert "basic_string" in for_programs and "free@plt" in for_programs
    assert len(outermost(auxflow, program, "app::visit")) == 1


def test_short_calls_can_be_left_out_of_a_tree(auxflow, program):
    def ends(*options):
        text = auxflow("decode", *program.capture("--cpus", 2, "--slice", 100), "--show", "calls",
                       "--function", "host", "--fields", "kind,depth,sym,duration", *options).stdout
        assert len(rows(text)) == 2 * text.count("ret\t")
        return [row for row in rows(text) if row[0] == "ret"]

    long = [row for row in ends() if float(row[3]) >= 1e-6]
    assert ends("--min-duration", "1us") == long and 1 < len(long) < len(ends())


def test_deep_stacks_are_cut_where_a_format_needs_that(auxflow, program):
    arguments = (*program.capture(), "--function", "recurse")
    weights = folded(auxflow, *arguments)
    assert max(weights, key=len) == "recurse;" * 4096 + "[deeper];recurse"
    assert sum(weights.values()) == len(rows(auxflow("decode", *arguments, "--show",
                                                     "instructions").stdout))
    slices = Trace(auxflow("export", "perfetto", *arguments, text=False).stdout).slices
    assert [s.name for s in slices] == ["[deeper]"] + ["recurse"] * 253


@pytest.mark.parametrize("flags", [
    ("-Wl,-z,lazy",), ("-fcf-protection", "-Wl,-z,ibtplt,-z,lazy"), ("-fuse-ld=lld",),
    ("-fuse-ld=lld", "-Wl,-z,retpolineplt"), ("-static-pie",)], ids=" ".join)
def test_each_linker_s_stubs_are_named_and_keep_the_stack(auxflow, traced, flags):
    program = traced("names.cpp", "x86_64", "-O2", "-DDEPTH=1", *flags)
    (_, *inside) = calls(auxflow, program, "main", "--depth", 2)
    assert {depth for depth, _, _ in inside} == {1} and inside[-1][1] == "recurse"
    names = [name for _, name, _ in inside]
    assert "memcpy@plt" in names and not [name for name in names if name.startswith("names+")]


def test_symbols_in_gnu_debugdata(auxflow, traced, tmp_path):
    program = traced("names.cpp", "x86_64", "-O2", "-DDEPTH=2")
    tool("x86_64-linux-gnu-objcopy", "--only-keep-debug", program.binary, tmp_path / "symbols")
    tool("xz", tmp_path / "symbols")
    tool("x86_64-linux-gnu-strip", program.code)
    tool("x86_64-linux-gnu-objcopy", "--add-section", f".gnu_debugdata={tmp_path}/symbols.xz",
         program.code)
    assert outermost(auxflow, program, "recurse") == ["recurse"]


@pytest.mark.parametrize("version", MAGIC)
def test_symbols_in_go_s_table(auxflow, traced, tmp_path, version):
    program = traced("names.cpp", "x86_64", "-O2", "-DDEPTH=3")
    symbols = tool("x86_64-linux-gnu-nm", "-S", program.binary).splitlines()
    start, size = next([int(word, 16) for word in line.split()[:2]] for line in symbols
                       if line.endswith(" recurse"))
    name = "example.org/app/server.(*Pool).get"
    (tmp_path / "table").write_bytes(go_table(version, start - 32, {32: name}, 32 + size))
    tool("x86_64-linux-gnu-objcopy", "-S", "--add-section", f".gopclntab={tmp_path}/table",
         program.binary, program.code)
    assert outermost(auxflow, program, "server.(*Pool).get") == [name]
