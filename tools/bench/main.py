"""Measures auxflow beside libipt, OpenCSD and perf, in whole-process wall time.

Every count is checked against the truth. Captures are generated on first use, which takes some
minutes and 10 GB in BUILD/bench. Run it on an idle machine.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from captures import ROOT, Workshop
from command_rows import COMMAND_ROWS
from export_rows import EXPORT_ROWS
from kind_rows import KIND_ROWS
from measure import BenchError, output_of
from recording_rows import RECORDING_ROWS
from rows import ROWS as DECODE_ROWS
from script_rows import SCRIPT_ROWS
from table import Result, Row, print_figure, print_summary

ROWS = RECORDING_ROWS + DECODE_ROWS + SCRIPT_ROWS + EXPORT_ROWS + KIND_ROWS + COMMAND_ROWS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench/run", description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {row.name:<21}{row.title}" for row in ROWS),
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the default is all of them")
    parser.add_argument("--build", type=Path, help="the build folder, which is brought up to date",
                        default=os.environ.get("AUXFLOW_BUILD", ROOT / "build"))
    parser.add_argument("--captures", type=Path, metavar="DIR",
                        help="take the large captures from DIR: pt-large-*.data with their code in "
                             "x86/, and etr-large-*.data and trbe-large-*.data with arm64/")
    parser.add_argument("--expected", type=Path, metavar="FILE",
                        help="their true counts (DIR/expected.json): {NAME: {\"instructions\": N}}")
    parser.add_argument("--recordings", type=Path, nargs="+", default=[], metavar="DIR",
                        help="folders with a perf.data and its .debug; those of PT are named pt-*, "
                             "and those that the goals are for *-large")
    parser.add_argument("--only", default="", metavar="TEXT",
                        help="keep the captures whose name contains TEXT")
    parser.add_argument("--scale", type=float, default=1.0,
                        help="shrink the work, to try the benchmark; the figures then mean little")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - {row.name for row in ROWS}:
        parser.error(f"there is no row '{name}'; --help lists them")
    return arguments


def describe_machine() -> str:
    models = [line.partition(": ")[2] for line in Path("/proc/cpuinfo").read_text().splitlines()
              if line.startswith("model name")]
    return (f"{models[0] if models else os.uname().machine}, {len(os.sched_getaffinity(0))} CPUs, "
            f"load {os.getloadavg()[0]:.1f}, {output_of(['perf', '--version']).strip()}")


def measure(row: Row, shop: Workshop) -> Result:
    print(f"\n{row.name}: {row.title}", flush=True)
    figures = []
    for figure in row.measure(shop):
        print_figure(row, figure)
        figures.append(figure)
    return Result(row, figures)


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    for step in (["setup", "bench"], ["build", "bench"]):
        if subprocess.call([ROOT / "tools" / step[0], step[1]],
                           env={**os.environ, "AUXFLOW_BUILD": str(build)}):
            return 1
    shop = Workshop(build, arguments.scale, arguments.only, arguments.captures, arguments.expected,
                    arguments.recordings)
    print(describe_machine())
    results, failed = [], []
    for row in ROWS:
        if row.name in arguments.rows or not arguments.rows:
            try:
                results.append(measure(row, shop))
            except (BenchError, OSError) as error:
                print(f"  FAILED: {error}", file=sys.stderr)
                failed.append(row.name)
    print_summary(result for result in results if result.figures)
    for name in failed:
        print(f"{name:<21}FAILED: see above")
    return 1 if failed else 0
