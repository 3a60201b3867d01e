"""The rows of the benchmark. Each measures auxflow and its peer in turn, on the same capture."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from captures import DENSE_TIME, LARGE, Capture, Workshop
from measure import (BenchError, Command, best_seconds, output_of, peak_memory,
                     peak_memory_with_slow_reader, pipe, run, seconds, serial_share)
from table import Figure, Row, Unit, ratio

PERF_INSTRUCTIONS = 10_000_000
# What is shown: auxflow's fields, then perf's --itrace and its fields.
LIKE_FIELDS = {
    "branches": ("tid,kind,ip,sym,to,to_sym", "b", "tid,flags,ip,sym,symoff,addr"),
    "instructions": ("tid,ip,sym", "i1i", "tid,ip,sym,symoff"),
}


def auxflow(shop: Workshop, command: str, capture: Capture, *options: str | int,
            jobs: int = 2) -> Command:
    return [shop.auxflow, *command.split(), capture.path, "--symfs", capture.symfs, "--jobs", jobs,
            *options]


def counting_seconds(command: Command, capture: Capture, read_count: Callable[[str], int] = int
                     ) -> float:
    """A decoder that does less work than the truth asks for gives no figure."""
    def count() -> None:
        counted = read_count(output_of(command))
        if counted != capture.instructions:
            raise BenchError(f"{command[0]} counted {counted:,} instructions in {capture.name}, "
                             f"but {capture.instructions:,} ran")

    return best_seconds(count)


def count_in_report(report: str) -> int:
    return int(report.partition(" instruction")[0].split()[-1].replace(",", ""))


@cache
def stats_seconds(shop: Workshop, capture: Capture, jobs: int) -> float:
    return counting_seconds(auxflow(shop, "stats", capture, jobs=jobs), capture, count_in_report)


@cache
def library_seconds(shop: Workshop, capture: Capture) -> float:
    peer = shop.peer("libipt" if capture.is_pt else "opencsd")
    return counting_seconds([peer, capture.path, capture.symfs], capture)


def stats_against_library(shop: Workshop, captures: Iterable[Capture]) -> Iterator[Figure]:
    for capture in captures:
        yield ratio(capture.name, stats_seconds(shop, capture, 1), library_seconds(shop, capture))


def api_against_stats(form: str, shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        ours = counting_seconds([shop.peer("reader"), capture.path, capture.symfs, form], capture)
        yield ratio(capture.name, ours, stats_seconds(shop, capture, 1), Unit.COST)


def two_jobs(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.streams(gigabytes=1):
        yield ratio(capture.name, stats_seconds(shop, capture, 2), stats_seconds(shop, capture, 1))


def serial(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.streams(gigabytes=1):
        for command in ("stats", "decode"):
            yield Figure(f"{capture.name} {command}",
                         serial_share(auxflow(shop, command, capture, jobs=32)))


def linearity(shop: Workshop) -> Iterator[Figure]:
    for small, large in zip(shop.streams(gigabytes=0.25), shop.streams(gigabytes=2)):
        growth = large.instructions / small.instructions
        yield ratio(large.name, stats_seconds(shop, large, 1),
                    stats_seconds(shop, small, 1) * growth, Unit.COST)


def like_options(show: str, has_time: bool) -> tuple[list[str], list[str]]:
    """auxflow's options and perf's. perf prints no time for recordings that are per thread."""
    ours, itrace, theirs = LIKE_FIELDS[show]
    time = "time," if has_time else ""
    return (["--show", show, "--fields", time + ours],
            [f"--itrace={itrace}", "--ns", "-F", time + theirs])


def perf_script(capture: Capture, options: Iterable[str]) -> Command:
    return ["perf", "script", "-i", capture.path, "--symfs", capture.symfs, *options]


def text_against_perf(show: str, shop: Workshop, captures: Iterable[Capture]) -> Iterator[Figure]:
    """perf is stopped after the lines of 10 million instructions, and its time is scaled up."""
    for capture in captures:
        ours, theirs = like_options(show, capture.samples_have_time)
        command = auxflow(shop, "decode", capture, *ours)
        lines = capture.instructions
        if show == "branches":
            lines = int(pipe(command, ["wc", "-l"]))
        # Not all of them, since perf and auxflow differ in a few lines that are not flow.
        wanted = int(lines * min(0.9, PERF_INSTRUCTIONS * shop.scale / capture.instructions))

        def run_perf() -> None:
            if not pipe(perf_script(capture, theirs), ["sed", "-n", f"{wanted}{{p;q}}"],
                        check_source=False):
                raise BenchError(f"perf script printed under {wanted:,} lines of {capture.name}")

        yield ratio(capture.name, seconds(command), best_seconds(run_perf) * lines / wanted)


def seconds_to_file(command: Command, path: Path) -> float:
    def write() -> None:
        with path.open("wb") as file:
            run(command, stdout=file)

    try:
        return best_seconds(write, before=lambda: path.unlink(missing_ok=True))
    finally:
        path.unlink(missing_ok=True)


def seconds_to_pipe(command: Command) -> float:
    return best_seconds(lambda: pipe(command, ["dd", "of=/dev/null", "bs=1M"]))


def text_against_writing(shop: Workshop, time: Callable[[Command], float]) -> Iterator[Figure]:
    for capture in shop.large():
        command = auxflow(shop, "decode", capture)
        writer: Command = [shop.peer("writer"), int(pipe(command, ["wc", "-c"]))]
        yield ratio(capture.name, time(command), time(writer), Unit.COST)


def to_file(shop: Workshop) -> Iterator[Figure]:
    return text_against_writing(shop, partial(seconds_to_file, path=shop.folder / "flow.txt"))


def selections(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.streams(gigabytes=2):
        stats = json.loads(output_of(auxflow(shop, "stats", capture, "--json")))
        start, length = stats["first_time"], stats["last_time"] - stats["first_time"]
        window = f"{start + length * 0.50:.9f},{start + length * 0.51:.9f}"
        decode = auxflow(shop, "decode", capture)
        everything = seconds(decode)
        for name, part in (("| head", best_seconds(lambda: pipe(decode, ["head"]))),
                           ("--last 200", seconds([*decode, "--last", 200])),
                           ("--time 1%", seconds([*decode, "--time", window]))):
            yield ratio(f"{capture.name} {name}", part, everything, Unit.SHARE)


def memory(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.streams(gigabytes=2):
        decode = auxflow(shop, "decode", capture)
        yield Figure(f"{capture.name} stats", peak_memory(auxflow(shop, "stats", capture)) / 1e6)
        yield Figure(f"{capture.name} decode", peak_memory(decode) / 1e6)
        yield Figure(f"{capture.name} slow reader", peak_memory_with_slow_reader(decode) / 1e6)


def memory_of_many_jobs(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.large():
        yield Figure(capture.name, peak_memory(auxflow(shop, "decode", capture, jobs=64)) / 1e6)


def crowds(shop: Workshop) -> Iterator[Figure]:
    for capture in shop.crowd(cpus=256, copies=5000):
        yield ratio(f"{capture.name} folded", seconds(auxflow(shop, "export folded", capture)),
                    seconds(auxflow(shop, "stats", capture)), Unit.COST)
    for capture in shop.crowd(cpus=8, copies=3000):
        yield ratio(f"{capture.name} --last", seconds(auxflow(shop, "decode --last 10", capture)),
                    seconds(auxflow(shop, "decode", capture)), Unit.COST)


def small_against_perf(shop: Workshop) -> Iterator[Figure]:
    ours, theirs = like_options("branches", has_time=True)
    for capture in shop.small():
        yield ratio(capture.name, seconds(auxflow(shop, "decode", capture, *ours)),
                    seconds(perf_script(capture, theirs)))


def convert_against_perf(compress: bool, shop: Workshop) -> Iterator[Figure]:
    captures = shop.fleet()
    ours, theirs = like_options("branches", has_time=True)
    out = shop.folder / "converted"
    cores = len(os.sched_getaffinity(0))

    def empty_out() -> None:
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()

    def convert() -> None:
        run([shop.auxflow, "convert", captures[0].path.parent, "--out-dir", out, *ours,
             "--symfs", captures[0].symfs, "--compress" if compress else "--discard"])

    def perf_one(capture: Capture) -> None:
        command = perf_script(capture, theirs)
        if compress:
            pipe(command, ["zstd", "-q", "-o", out / f"{capture.name}.zst"])
        else:
            run(command)

    def perf_loop() -> None:
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(perf_one, captures))

    our_seconds = best_seconds(convert, before=empty_out)
    lines = (out / "manifest.jsonl").read_text().splitlines()
    if sum(json.loads(line)["instructions"] for line in lines) != sum(
            capture.instructions for capture in captures):
        raise BenchError("convert did not decode all that ran")
    yield ratio(f"{len(captures)} captures", our_seconds, best_seconds(perf_loop, before=empty_out))
    shutil.rmtree(out)


ROWS = [
    Row("pt-stats", "PT stats --jobs 1 against libipt's block decoder", Unit.FASTER,
        lambda shop: stats_against_library(shop, shop.large(pt=True)),
        first_version=8, goal=20, by_mean=True),
    Row("arm-stats", "ETR and TRBE stats --jobs 1 against OpenCSD", Unit.FASTER,
        lambda shop: stats_against_library(shop, shop.large(pt=False)),
        first_version=40, goal=120, by_mean=True),
    Row("shapes", "stats --jobs 1 on awkward captures against libipt or OpenCSD", Unit.FASTER,
        lambda shop: stats_against_library(shop, shop.shapes()), goal=2),
    Row("api-spans", "auxflow_read_spans() against stats, on one thread", Unit.COST,
        partial(api_against_stats, "spans"), goal=1.5, by_mean=True),
    Row("api-records", "auxflow_read() against stats, on one thread", Unit.COST,
        partial(api_against_stats, "records")),
    Row("two-jobs", "stats --jobs 2 against --jobs 1 on a single stream of 1 GB", Unit.FASTER,
        two_jobs, first_version=1.5, goal=1.8, by_mean=True),
    Row("serial", "time in which only one of 32 threads can work, on 1 GB", Unit.SHARE,
        serial, goal=0.05),
    Row("linearity", "time for each instruction on 2 GB against that on 250 MB", Unit.COST,
        linearity),
    Row("branch-text", "branches to /dev/null, --jobs 2, against perf script", Unit.FASTER,
        lambda shop: text_against_perf("branches", shop, shop.large()),
        first_version=30, goal=200, by_mean=True),
    Row("own-branch-text", "the same on the benchmark's own captures, with dense time too",
        Unit.FASTER,
        lambda shop: text_against_perf("branches", shop, shop.make_all(LARGE + DENSE_TIME)),
        goal=200, by_mean=True),
    Row("instruction-text", "instructions to /dev/null, --jobs 2, against perf script", Unit.FASTER,
        lambda shop: text_against_perf("instructions", shop, shop.large()),
        first_version=30, goal=200, by_mean=True),
    Row("to-file", "branches to a file against writing as many bytes", Unit.COST,
        to_file, goal=1.2, by_mean=True),
    Row("to-pipe", "branches to a pipe against writing as many bytes", Unit.COST,
        partial(text_against_writing, time=seconds_to_pipe), goal=1.2, by_mean=True),
    Row("selections", "a part of 2 GB against decoding all of it", Unit.SHARE,
        selections, goal=0.05),
    Row("memory", "peak anonymous memory, --jobs 2, on 2 GB", Unit.MEGABYTES, memory, goal=256),
    Row("memory-64", "peak anonymous memory of decode --jobs 64", Unit.MEGABYTES,
        memory_of_many_jobs, goal=512),
    Row("crowds", "thousands of threads: folded against stats, and --last 10 against decode",
        Unit.COST, crowds),
    Row("small", "branches of a 100 KB capture against perf script", Unit.FASTER,
        small_against_perf, goal=5, by_mean=True),
    Row("convert", "1,000 small captures against a perf script loop, text discarded", Unit.FASTER,
        partial(convert_against_perf, False), goal=20),
    Row("convert-zstd", "the same to zstd files", Unit.FASTER,
        partial(convert_against_perf, True), goal=10),
]
