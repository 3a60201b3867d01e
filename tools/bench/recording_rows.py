"""The rows for recordings that perf made, against perf's decoder when it prints next to nothing."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from captures import Capture, Workshop
from measure import seconds
from rows import auxflow
from table import Figure, Row, Unit, ratio

# Each kind of work: its commands, its jobs, and the goals for PT and Arm.
WORK = {
    "stats": (["stats"], 1, (35, 120)),
    "stacks": (["export folded", "latency"], 2, (15, 50)),
    "calls": (["decode --show calls"], 2, (8, 30)),
}


@cache
def decoder_seconds(capture: Capture) -> float:
    return seconds(["perf", "--buildid-dir", capture.symfs.resolve() / ".debug", "script", "-f",
                    "-i", capture.path, "--itrace=i100000000i"])


def against_decoder(commands: Sequence[str], jobs: int, is_pt: bool, shop: Workshop
                    ) -> Iterator[Figure]:
    for capture in shop.recordings():
        if capture.is_pt == is_pt and capture.name.endswith("-large"):
            for command in commands:
                yield ratio(f"{capture.name} {command}",
                            seconds(auxflow(shop, command, capture, jobs=jobs)),
                            decoder_seconds(capture))


RECORDING_ROWS = [
    Row(f"perf-{trace}-{name}", f"{' and '.join(commands)}, --jobs {jobs}, against perf's decoder",
        Unit.FASTER, partial(against_decoder, commands, jobs, trace == "pt"), goal=goal,
        by_mean=True)
    for name, (commands, jobs, goals) in WORK.items() for trace, goal in zip(("pt", "arm"), goals)
]
