"""The rows for the rarer kinds of trace."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from captures import ARM_32, EVERYDAY, ONE_THREAD, Capture, Recipe, Workshop
from measure import Command, seconds
from rows import auxflow, perf_script, stats_against_library
from table import Figure, Row, Unit, ratio

ARM_FEATURES = [Recipe(feature, "trbe", ["database"], 20, (f"--{feature}", *ONE_THREAD))
                for feature in ("return-stack", "branch-broadcast", "cycle-counts")]
ARM_32_BIT = [Recipe(f"{arch}-{program}", "etr", [program], 100, arch=arch)
              for arch in ARM_32 for program in EVERYDAY]

LEDGER, MODES_X86, MODES_ARM = "x86_64/ledger", "i386/modes", "arm/modes"
REPEATS = 100  # of runs with 120,000 to 200,000 instructions


def against_perf(shop: Workshop, captures: Iterable[Capture], ours: list[str], theirs: list[str]
                 ) -> Iterator[Figure]:
    for capture in captures:
        yield ratio(capture.name, seconds(auxflow(shop, "decode", capture, *ours)),
                    seconds(perf_script(capture, theirs)))


def bts(shop: Workshop) -> Iterator[Figure]:
    return against_perf(shop, shop.make_all([Recipe("database", "bts", ["database"], 10, ())]),
                        ["--fields", "tid,ip,sym,to,to_sym"],
                        ["--itrace=b", "-F", "tid,ip,sym,symoff,addr"])


def spe(shop: Workshop) -> Iterator[Figure]:
    recipe = Recipe("database", "spe", ["database"], 20, ("--repeat", 4))
    for capture in shop.make_all([recipe]):
        yield script_ratio(shop, capture, ["--itrace=i1i", "-F", "tid,ip,sym,symoff"])
        yield from against_perf(shop, [replace(capture, name=f"{capture.name} decode")], [],
                                ["--itrace=i1i", "-F", "tid,ip,sym,symoff,weight"])


def script_ratio(shop: Workshop, capture: Capture, options: list[str]) -> Figure:
    """The same options for both, and so the same text."""
    ours: Command = [shop.auxflow, "script", "-i", capture.path, "--symfs", capture.symfs,
                     "--jobs", 2, *options]
    return ratio(capture.name, seconds(ours), seconds(perf_script(capture, options)))


def pt_reports(name: str, sample: str, options: Command, letter: str, shop: Workshop
               ) -> Iterator[Figure]:
    for capture in shop.repeat_sample(name, "pt", sample, REPEATS, options):
        yield script_ratio(shop, capture, [f"--itrace={letter}"])


def flow(name: str, trace: str, sample: str, options: Command, shop: Workshop) -> Iterator[Figure]:
    return stats_against_library(shop, shop.repeat_sample(name, trace, sample, REPEATS, options))


KIND_ROWS = [
    Row("arm-features", "return stack, branch broadcast and cycle counts against OpenCSD",
        Unit.FASTER, lambda shop: stats_against_library(shop, shop.make_all(ARM_FEATURES))),
    Row("a32-t32", "ETMv4 stats --jobs 1 on A32 and T32 against OpenCSD", Unit.FASTER,
        lambda shop: stats_against_library(shop, shop.make_all(ARM_32_BIT)),
        goal=50, by_mean=True),
    Row("etmv3", "ETMv3 stats --jobs 1 against OpenCSD", Unit.FASTER,
        partial(flow, "etmv3", "etr", MODES_ARM, ("--protocol", "etm3"))),
    Row("ptm", "PTM stats --jobs 1 against OpenCSD", Unit.FASTER,
        partial(flow, "ptm", "etr", MODES_ARM, ("--protocol", "ptm"))),
    Row("pt-32-bit", "PT stats --jobs 1 on 32-bit code against libipt", Unit.FASTER,
        partial(flow, "32-bit", "pt", MODES_X86, ())),
    Row("tsx", "PT stats --jobs 1 on transactions against libipt", Unit.FASTER,
        partial(flow, "tsx", "pt", LEDGER, ())),
    Row("ptwrite", "script --itrace=w against perf script", Unit.FASTER,
        partial(pt_reports, "ptwrite", LEDGER, ("--ptwrite", "fup"), "w")),
    Row("power", "script --itrace=p against perf script", Unit.FASTER,
        partial(pt_reports, "power", "x86_64/sorter", ("--power", 2000), "p")),
    Row("pebs", "script --itrace=o against perf script", Unit.FASTER,
        partial(pt_reports, "pebs", "x86_64/sorter", ("--pebs", 1000), "o")),
    Row("bts", "BTS branches to /dev/null against perf script", Unit.FASTER, bts),
    Row("spe", "SPE samples to /dev/null against perf script", Unit.FASTER, spe),
]
