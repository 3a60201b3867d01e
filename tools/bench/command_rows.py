"""Every command and every way into the C API, at three sizes, on a program not tuned to."""

import shutil
from collections.abc import Iterator
from functools import partial

from captures import ONE_THREAD, Capture, Recipe, Workshop
from measure import Command, best_seconds, run, seconds
from rows import auxflow, counting_seconds
from table import Figure, Row, Unit, ratio

PROGRAM = "logs"
SIZES = {"small": (1, 1), "large": (50, 1), "ten-times": (50, 10)}  # millions, and repeats
PROFILES = ("autofdo", "llvm-profgen", "bolt", "drcov")


def plain_commands(shop: Workshop, capture: Capture) -> Iterator[tuple[str, Command]]:
    binary = ("--binary", PROGRAM)
    yield "info", [shop.auxflow, "info", capture.path, "--symfs", capture.symfs]
    yield "dump", [shop.auxflow, "dump", capture.path]
    yield "verify", auxflow(shop, "verify", capture)
    for show in ("branches", "instructions", "calls", "gaps"):
        yield f"decode {show}", auxflow(shop, "decode", capture, "--show", show)
    yield "script", [shop.auxflow, "script", "-i", capture.path, "--symfs", capture.symfs,
                     "--jobs", 2, "--itrace=b"]
    yield "latency", auxflow(shop, "latency", capture)
    for name in (*PROFILES, "folded", "flamegraph", "perfetto"):
        command = auxflow(shop, "export", capture, "-o", "/dev/null",
                          *(binary if name in PROFILES else ()))
        yield f"export {name}", [*command[:2], name, *command[2:]]


def timings(shop: Workshop, capture: Capture) -> Iterator[tuple[str, float]]:
    out, profile = shop.folder / "out", shop.folder / "profile"
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    for name, command in plain_commands(shop, capture):
        yield name, seconds(command)
    writers: dict[str, Command] = {
        "convert": auxflow(shop, "convert", capture, "--out-dir", str(out), "--compress"),
        "pack": [shop.auxflow, "pack", capture.path, "--symfs", capture.symfs, "-o", out],
    }
    for name, command in writers.items():
        yield name, best_seconds(partial(run, command), before=clear)
    clear()
    run([shop.auxflow, "export", "autofdo", capture.path, "--symfs", capture.symfs,
         "--binary", PROGRAM, "-o", profile])
    yield "merge", seconds([shop.auxflow, "merge", profile, profile, "-o", "/dev/null"])
    for form in ("spans", "records"):
        yield f"API {form}", counting_seconds(
            [shop.peer("reader"), capture.path, capture.symfs, form], capture)
    yield "API feed", counting_seconds([shop.peer("feeder"), capture.path, capture.symfs], capture)


def commands(shop: Workshop) -> Iterator[Figure]:
    recipes = [Recipe(size, trace, [PROGRAM], millions, (*ONE_THREAD, "--repeat", repeats))
               for trace in ("pt", "trbe") for size, (millions, repeats) in SIZES.items()]
    for capture in shop.make_all(recipes):
        stats = seconds(auxflow(shop, "stats", capture))
        for name, taken in timings(shop, capture):
            yield ratio(f"{capture.name} {name}", taken, stats, Unit.COST)


COMMAND_ROWS = [
    Row("commands", "each command and API call against stats --jobs 2, on three sizes", Unit.COST,
        commands),
]
