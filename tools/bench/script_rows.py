"""The rows for auxflow script, which is given the same options as perf script."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from captures import Capture, Workshop
from measure import BenchError, Command, best_seconds, pipe, seconds
from rows import perf_script
from table import Figure, Row, Unit, ratio

# perf takes about a second for this many.
PERF_LINES = 1_000_000
HEADLINE = {"branches": ["--itrace=b"], "instructions": ["--itrace=i1i"]}


def option_sets() -> list[list[str]]:
    lines = Path(__file__).with_name("script_options.txt").read_text().splitlines()
    return [line.split() for line in lines if not line.startswith("#")]


def script(shop: Workshop, capture: Capture, options: Sequence[str]) -> Command:
    return [shop.auxflow, "script", "-i", capture.path, "--symfs", capture.symfs, "--jobs", 2,
            *options]


def perf_seconds(shop: Workshop, capture: Capture, options: Sequence[str], most: float) -> float:
    """Where there are many events, perf is stopped after `most` and its time is scaled up."""
    command = perf_script(capture, options)
    events = int(pipe(script(shop, capture, [*options, "-F", "pid"]), ["wc", "-l"]))
    wanted = int(most * shop.scale)
    if events < 2 * wanted:
        return seconds(command)

    def run_perf() -> None:
        if not pipe(command, ["sed", "-n", f"{wanted}{{p;q}}"], check_source=False):
            raise BenchError(f"perf script printed under {wanted:,} lines of {capture.name}")

    return best_seconds(run_perf) * events / wanted


def headline(what: str, shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        yield ratio(capture.name, seconds(script(shop, capture, HEADLINE[what])),
                    perf_seconds(shop, capture, HEADLINE[what], 2 * PERF_LINES))


def other_options(shop: Workshop) -> Iterator[Figure]:
    capture = next(iter(shop.large(pt=True)))
    for options in option_sets():
        if options not in HEADLINE.values():
            yield ratio(f"{capture.name} {' '.join(options)}",
                        seconds(script(shop, capture, options)),
                        perf_seconds(shop, capture, options, PERF_LINES))


SCRIPT_ROWS = [
    *(Row(f"script-{what}", f"script {options[0]} to /dev/null, --jobs 2, against perf script",
          Unit.FASTER, partial(headline, what), first_version=30, goal=200, by_mean=True)
      for what, options in HEADLINE.items()),
    Row("script-options", "script with each other option set against perf script", Unit.FASTER,
        other_options, goal=10),
]
