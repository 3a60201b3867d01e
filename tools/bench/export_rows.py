"""The rows for source fields, symbols and exports."""

import json
import os
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from captures import PROGRAMS, ROOMY, TESTDATA, Capture, Workshop
from measure import BenchError, Command, best_seconds, output_of, pipe, run, seconds
from rows import PERF_INSTRUCTIONS, auxflow, perf_script, stats_seconds
from table import Figure, Row, Unit, ratio

FUNCTIONS_IN_100_MB = 500_000


def trace_native(shop: Workshop, name: str, compile_options: Command, *arguments: int) -> Capture:
    """Compile a program for this machine, and trace it."""
    folder, synth = shop.folder / name, shop.auxflow.with_name("auxflow-synth")
    trace = "pt" if os.uname().machine == "x86_64" else "trbe"
    folder.mkdir(exist_ok=True)
    run(["gcc", "-O2", "-o", folder / name, *compile_options])
    run([synth, "record", "-o", folder / "run", "--symfs", folder / "symfs", "--as", f"/{name}",
         "--", folder / name, *arguments])
    run([synth, "encode", "--trace", trace, *ROOMY, "-o", folder / "perf.data", folder / "run"])
    return Capture(f"{trace}-{name}", folder / "perf.data", folder / "symfs",
                   json.loads((folder / "perf.data.json").read_text())["instructions"])


def with_source_lines(shop: Workshop) -> Iterator[Capture]:
    for program in ("database", "interpreter"):
        yield trace_native(shop, f"{program}-g", ["-g", PROGRAMS / f"{program}.c"],
                           max(1, round(100 * shop.scale)))


def rich_text(shop: Workshop) -> Iterator[Figure]:
    def seconds_per_gigabyte(capture: Capture, fields: str) -> float:
        command = auxflow(shop, "decode", capture, "--show", "instructions", "--fields", fields)
        return seconds(command) / int(pipe(command, ["wc", "-c"])) * 1e9

    for capture in with_source_lines(shop):
        yield ratio(capture.name, seconds_per_gigabyte(capture, "ip,sym,src,asm"),
                    seconds_per_gigabyte(capture, "ip"), Unit.COST)


def write_functions(path: Path, count: int) -> None:
    """Each takes 200 bytes: its code, its symbol and a name as long as those of C++."""
    with path.open("w") as file:
        for number in range(count):
            name = f"_ZN7library{'9component' * 6}17function_{number * 7919 % count:08}Ev"
            file.write(f".type {name}, %function\n{name}: .skip 84\n.size {name}, 84\n")


def symbols(shop: Workshop) -> Iterator[Figure]:
    functions = shop.folder / "functions.s"
    write_functions(functions, round(FUNCTIONS_IN_100_MB * shop.scale))
    capture = trace_native(shop, "100-mb", ["-static", "-nostdlib", "-ffreestanding", functions,
                                            TESTDATA / "programs" / "sorter.c"])
    functions.unlink()
    yield ratio(capture.name, seconds(auxflow(shop, "stats", capture)), 1, Unit.COST)


def against_stats(shop: Workshop, capture: Capture, formats: Sequence[str],
                  binary: str = "") -> Iterator[Figure]:
    stats = auxflow(shop, "stats", capture)
    binary = binary or json.loads(output_of([*stats, "--json"]))["functions"][0]["file"]
    for name in formats:
        export = auxflow(shop, f"export {name}", capture, "--binary", binary)
        yield ratio(f"{capture.name} {name}", seconds(export), stats_seconds(shop, capture, 2),
                    Unit.COST)


def profiles(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        yield from against_stats(shop, capture, ("autofdo", "llvm-profgen", "bolt"))


def coverage(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        yield from against_stats(shop, capture, ["drcov"])
    for capture in with_source_lines(shop):
        yield from against_stats(shop, capture, ["lcov"], capture.path.parent.name)


@cache
def call_trace_seconds(shop: Workshop, capture: Capture) -> float:
    """perf is stopped after the lines of 10 million instructions, and its time is scaled up."""
    kinds = auxflow(shop, "decode", capture, "--fields", "kind")
    lines = int(pipe(kinds, ["grep", "-c", "-x", "-e", "call", "-e", "ret"]))
    wanted = int(lines * min(0.9, PERF_INSTRUCTIONS * shop.scale / capture.instructions))

    def run_perf() -> None:
        if not pipe(perf_script(capture, ["--call-ret-trace"]),
                    ["sed", "-n", f"{wanted}{{p;q}}"], check_source=False):
            raise BenchError(f"perf script printed under {wanted:,} lines of {capture.name}")

    return best_seconds(run_perf) * lines / wanted


def stacks_against_perf(command: str, shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        yield ratio(capture.name, seconds(auxflow(shop, command, capture)),
                    call_trace_seconds(shop, capture))


EXPORT_ROWS = [
    Row("rich-text", "time for each byte of ip,sym,src,asm against that of bare addresses",
        Unit.COST, rich_text, goal=2),
    Row("symbols", "stats on a 100 MB program with 500,000 symbols, against one second", Unit.COST,
        symbols, goal=1),
    Row("profiles", "export autofdo, llvm-profgen and bolt against stats", Unit.COST,
        profiles, goal=1.3, by_mean=True),
    Row("coverage", "export drcov and lcov against stats", Unit.COST,
        coverage, goal=1.3, by_mean=True),
    Row("folded", "export folded against perf script --call-ret-trace", Unit.FASTER,
        partial(stacks_against_perf, "export folded"), goal=20, by_mean=True),
    Row("latency", "latency against perf script --call-ret-trace", Unit.FASTER,
        partial(stacks_against_perf, "latency"), goal=20, by_mean=True),
]
