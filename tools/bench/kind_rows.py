"""The rows for the rarer kinds of trace."""

from collections.abc import Iterator

from captures import ONE_THREAD, Recipe, Workshop
from measure import seconds
from rows import auxflow, perf_script, stats_against_library
from table import Figure, Row, Unit, ratio

ARM_FEATURES = [Recipe(feature, "trbe", ["database"], 20, (f"--{feature}", *ONE_THREAD))
                for feature in ("return-stack", "branch-broadcast", "cycle-counts")]


def against_perf(shop: Workshop, recipe: Recipe, ours: list[str], theirs: list[str]
                 ) -> Iterator[Figure]:
    for capture in shop.make_all([recipe]):
        yield ratio(capture.name, seconds(auxflow(shop, "decode", capture, *ours)),
                    seconds(perf_script(capture, theirs)))


def bts(shop: Workshop) -> Iterator[Figure]:
    return against_perf(shop, Recipe("database", "bts", ["database"], 10, ()),
                        ["--fields", "tid,ip,sym,to,to_sym"],
                        ["--itrace=b", "-F", "tid,ip,sym,symoff,addr"])


def spe(shop: Workshop) -> Iterator[Figure]:
    return against_perf(shop, Recipe("database", "spe", ["database"], 20, ()), [],
                        ["--itrace=i1i", "-F", "tid,ip,sym,symoff,weight"])


KIND_ROWS = [
    Row("arm-features", "return stack, branch broadcast and cycle counts against OpenCSD",
        Unit.FASTER, lambda shop: stats_against_library(shop, shop.make_all(ARM_FEATURES))),
    Row("bts", "BTS branches to /dev/null against perf script", Unit.FASTER, bts),
    Row("spe", "SPE samples to /dev/null against perf script", Unit.FASTER, spe),
]
