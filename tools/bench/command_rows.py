"""Every command and every way into the C API: on the recordings, or else on a program of ours."""

import json
import shutil
from collections.abc import Iterator
from functools import cache, partial

from captures import ONE_THREAD, Capture, Recipe, Workshop
from measure import Command, best_seconds, output_of, run, seconds
from rows import auxflow, counting_seconds
from table import Figure, Row, Unit, ratio

RECIPES = [Recipe(size, trace, ["logs"], millions, ONE_THREAD)
           for trace in ("pt", "trbe") for size, millions in (("small", 1), ("large", 50))]
PROFILES = ("autofdo", "llvm-profgen", "bolt", "drcov")
STACK_EXPORTS = ("folded", "flamegraph", "perfetto", "pprof", "callgrind")
TABLES = ("line", "branch", "file")


def captures(shop: Workshop) -> list[Capture]:
    return list(shop.recordings()) or list(shop.make_all(RECIPES))


def hottest(shop: Workshop, capture: Capture) -> tuple[str, str]:
    """A function of user code, and its file."""
    functions = json.loads(output_of(auxflow(shop, "stats", capture, "--json")))["functions"]
    function = next(it for it in functions if it["file"].startswith("/"))
    return function["name"], function["file"]


def plain_commands(shop: Workshop, capture: Capture) -> Iterator[tuple[str, Command]]:
    function, binary = hottest(shop, capture)
    yield "info", [shop.auxflow, "info", capture.path, "--symfs", capture.symfs]
    yield "dump", [shop.auxflow, "dump", capture.path]
    for name in ("stats", *(f"stats --by {table}" for table in TABLES), "verify", "stack",
                 "latency", "decode --last 200",
                 *(f"decode --show {it}" for it in ("gaps", "branches", "instructions", "calls"))):
        yield name, auxflow(shop, name, capture)
    yield "annotate", auxflow(shop, "annotate", capture, function)
    yield "latency FUNCTION", auxflow(shop, "latency", capture, function)
    yield "decode --function", auxflow(shop, "decode", capture, "--function", function)
    yield "diff", auxflow(shop, "diff", capture, str(capture.path))
    yield "diff --function", auxflow(shop, "diff", capture, str(capture.path),
                                     "--function", function)
    yield "script", [shop.auxflow, "script", "-i", capture.path, "--symfs", capture.symfs,
                     "--jobs", 2, "--itrace=b"]
    for name in (*PROFILES, *STACK_EXPORTS):
        yield f"export {name}", auxflow(shop, f"export {name}", capture, "-o", "/dev/null",
                                        *(("--binary", binary) if name in PROFILES else ()))


@cache
def timings(shop: Workshop, capture: Capture) -> dict[str, float]:
    out, profile = shop.folder / "out", shop.folder / "profile"
    clear = partial(shutil.rmtree, out, ignore_errors=True)
    taken = {name: seconds(command) for name, command in plain_commands(shop, capture)}
    writers: dict[str, Command] = {
        "convert": auxflow(shop, "convert", capture, "--out-dir", str(out), "--compress"),
        "pack": [shop.auxflow, "pack", capture.path, "--symfs", capture.symfs, "-o", out],
    }
    for name, command in writers.items():
        taken[name] = best_seconds(partial(run, command), before=clear)
    clear()
    run(auxflow(shop, "export autofdo", capture, "--binary", hottest(shop, capture)[1],
                "-o", str(profile)))
    taken["merge"] = seconds([shop.auxflow, "merge", profile, profile, "-o", "/dev/null"])
    for form in ("spans", "records"):
        taken[f"API {form}"] = counting_seconds(
            [shop.peer("reader"), capture.path, capture.symfs, form], capture)
    return taken


def commands(shop: Workshop) -> Iterator[Figure]:
    for capture in captures(shop):
        taken = timings(shop, capture)
        for name in taken:
            yield ratio(f"{capture.name} {name}", taken[name], taken["stats"], Unit.COST)


def against(peer: str, runs_of_peer: dict[str, int], shop: Workshop) -> Iterator[Figure]:
    for capture in captures(shop):
        taken = timings(shop, capture)
        for name, runs in runs_of_peer.items():
            yield ratio(f"{capture.name} {name}", taken[name], runs * taken[peer], Unit.COST)


def feed(shop: Workshop) -> Iterator[Figure]:
    """The feeder knows no kernel and one process, so it gets generated captures."""
    for capture in shop.make_all(RECIPES):
        fed = counting_seconds([shop.peer("feeder"), capture.path, capture.symfs], capture)
        yield ratio(capture.name, fed, seconds(auxflow(shop, "stats", capture, jobs=1)), Unit.COST)


COMMAND_ROWS = [
    Row("commands", "each command and API call against stats --jobs 2", Unit.COST, commands),
    Row("tallies", "annotate and stats --by against stats", Unit.COST,
        partial(against, "stats", {"annotate": 1, **{f"stats --by {it}": 1 for it in TABLES}}),
        goal=1.5),
    Row("stack-diff", "stack and diff against export folded of each capture", Unit.COST,
        partial(against, "export folded", {"stack": 1, "diff": 2, "diff --function": 2}), goal=1),
    Row("api-feed", "auxflow_feed_bytes() against stats, on one thread", Unit.COST, feed),
]
