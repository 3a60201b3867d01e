"""The benchmark's captures: generated from testdata/programs/bench, or taken from a folder."""

import hashlib
import itertools
import json
import math
import os
import shutil
import struct
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import BenchError, Command, output_of, run

ROOT = Path(__file__).resolve().parents[2]
TESTDATA = ROOT / "testdata"
PROGRAMS = TESTDATA / "programs" / "bench"

# Rings of a few megabytes, as `perf record` sets up.
ROOMY = ("--fragment", 256 << 10, "--drain", 1 << 20)
ONE_THREAD = ("--sample-time", *ROOMY)
ARM_32 = ("thumb", "arm")


@dataclass(frozen=True)
class Recipe:
    name: str
    trace: str
    programs: Sequence[str]
    millions: float  # of instructions in one run of each program
    options: Command = ONE_THREAD
    arch: str = ""  # if not the trace's 64-bit one: "thumb" or "arm"


EVERYDAY = ("database", "interpreter", "compressor")
LARGE = [
    *(Recipe(program, trace, [program], 100) for trace in ("pt", "trbe") for program in EVERYDAY),
    *(Recipe("cpus", trace, EVERYDAY, 100, ("--cpus", 2, "--slice", 3_000_000, *ROOMY))
      for trace in ("pt", "etr")),
]
DENSE_TIME = [
    Recipe("dense-cycles", "pt", ["database"], 100, ("--cyc", "dense", *ONE_THREAD)),
    Recipe("dense-timestamps", "trbe", ["database"], 100, ("--timestamp-period", 64, *ONE_THREAD)),
]
SHAPES = [
    *DENSE_TIME,
    *(recipe for trace in ("pt", "trbe") for recipe in (
        Recipe("run-once", trace, ["sprawl"], 1),
        Recipe("indirect-c++", trace, ["objects"], 50),
        Recipe("random-branches", trace, ["branches"], 50))),
    *(recipe for trace in ("pt", "etr", "trbe") for recipe in (
        Recipe("1000-processes", trace, ["database"], 1,
               ("--cpus", 64, "--copies", 1000, "--slice", 10_000)),
        Recipe("tiny-fragments", trace, ["database"], 100,
               ("--sample-time", "--fragment", 64 if trace == "pt" else 256)))),
]


@dataclass(frozen=True)
class Capture:
    name: str
    path: Path
    symfs: Path
    instructions: int

    @property
    def is_pt(self) -> bool:
        return self.name.startswith("pt-")

    @property
    def samples_have_time(self) -> bool:
        perf_sample_time = 4
        with self.path.open("rb") as file:
            (attrs,) = struct.unpack("<24xQ", file.read(32))
            file.seek(attrs)
            (sample_type,) = struct.unpack("<24xQ", file.read(32))
        return bool(sample_type & perf_sample_time)


def architecture(trace: str) -> str:
    return "x86_64" if trace in ("pt", "bts") else "aarch64"


def triplet(arch: str) -> str:
    return "arm-linux-gnueabihf" if arch in ARM_32 else f"{arch}-linux-gnu"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


class Workshop:
    """Has the programs of a build, and makes each capture when it is first asked for."""

    def __init__(self, build: Path, scale: float, only: str, outside: Path | None,
                 expected: Path | None, recordings: Sequence[Path]) -> None:
        self.auxflow = build / "auxflow"
        self.scale = scale
        self.folder = build / "bench"
        self._synth = build / "auxflow-synth"
        self._only = only
        self._outside = outside
        self._expected = expected
        self._recordings = recordings
        # A change to the programs or the generator must not be measured on old captures.
        sources = [*PROGRAMS.iterdir(), *(ROOT / "tools" / "synth").rglob("*.[ch]"),
                   *(TESTDATA / "runs").rglob("*.run")]
        self._cache = self.folder / f"captures-{digest(*map(Path.read_bytes, sorted(sources)))}"
        self._symfs = self._cache / "symfs"
        for old in set(self.folder.glob("captures-*")) - {self._cache}:
            shutil.rmtree(old)
        self._cache.mkdir(parents=True, exist_ok=True)

    def peer(self, name: str) -> Path:
        return self.folder / f"bench-{name}"

    def large(self, pt: bool | None = None) -> Iterator[Capture]:
        traces = {None: ("pt", "etr", "trbe"), True: ("pt",), False: ("etr", "trbe")}[pt]
        if self._outside:
            return self._take(self._outside, traces)
        return self.make_all([recipe for recipe in LARGE if recipe.trace in traces])

    def recordings(self) -> Iterator[Capture]:
        """Those from perf itself. Their true counts are not known, so these are auxflow's."""
        for folder in self._recordings:
            if self._only in folder.name:
                stats = json.loads(output_of([self.auxflow, "stats", folder / "perf.data",
                                              "--json", "--strict"]))
                yield Capture(folder.name, folder / "perf.data", folder, stats["instructions"])

    def crowd(self, cpus: int, copies: int) -> Iterator[Capture]:
        return self.repeat_sample(f"{cpus}-cpus-{copies}-threads", "pt", "x86_64/sorter", 1,
                                  ("--cpus", cpus, "--copies", copies, "--slice", 5000))

    def shapes(self) -> Iterator[Capture]:
        return self.make_all(SHAPES)

    def streams(self, gigabytes: float) -> Iterator[Capture]:
        """One thread on one CPU, running the same program over and over."""
        for trace in ("pt", "etr", "trbe"):
            if self._only in f"{trace}-stream":
                runs = [self._record(architecture(trace), "interpreter", 100)]
                options: Command = ("--cpus", 1, "--slice", 10_000_000, *ROOMY)
                capture = self._encode_to_size(f"{trace}-stream", trace, runs, options,
                                               gigabytes * 1e9 * self.scale)
                # These get a single timed run, which must not be the one that reads the disk.
                run(["cat", capture.path])
                yield capture

    def small(self) -> Iterator[Capture]:
        for trace in ("pt", "etr", "trbe"):
            if self._only in f"{trace}-small":
                yield self._encode_to_size(f"{trace}-small", trace, [self._sample_run(trace)],
                                           ("--cpus", 2), 100e3, TESTDATA / "symfs")

    def fleet(self) -> list[Capture]:
        """Small captures of all three kinds, each with a seed of its own, alone in their folder."""
        count = math.ceil(1000 * self.scale)
        traces = itertools.cycle(("pt", "etr", "pt", "trbe"))
        return [self._encode(f"{trace}-{seed}", trace, [self._sample_run(trace)],
                             ("--cpus", 2, "--seed", seed), TESTDATA / "symfs", f"fleet-{count}")
                for seed, trace in zip(range(count), traces)]

    def _take(self, folder: Path, traces: Sequence[str]) -> Iterator[Capture]:
        truth = json.loads((self._expected or folder / "expected.json").read_text())
        for trace in traces:
            for path in sorted(folder.glob(f"{trace}-large-*.data")):
                if path.stem not in truth:
                    raise BenchError(f"the true count of {path} is not known; see --expected")
                if self._only in path.stem:
                    yield Capture(path.stem, path, folder / ("x86" if trace == "pt" else "arm64"),
                                  truth[path.stem]["instructions"])

    def make_all(self, recipes: Sequence[Recipe]) -> Iterator[Capture]:
        for recipe in recipes:
            name = f"{recipe.trace}-{recipe.name}"
            if self._only in name:
                runs = [self._record(recipe.arch or architecture(recipe.trace), program,
                                     recipe.millions) for program in recipe.programs]
                yield self._encode(name, recipe.trace, runs, recipe.options,
                                   self._symfs_of(recipe.arch))

    def repeat_sample(self, name: str, trace: str, sample: str, times: int, options: Command
                      ) -> Iterator[Capture]:
        """A run of testdata/runs, over and over: for programs that need no C library."""
        if self._only in f"{trace}-{name}":
            yield self._encode(f"{trace}-{name}", trace, [TESTDATA / "runs" / f"{sample}.run"],
                               (*options, *ONE_THREAD, "--repeat", math.ceil(times * self.scale)),
                               TESTDATA / "symfs")

    @staticmethod
    def _sample_run(trace: str) -> Path:
        return TESTDATA / "runs" / architecture(trace) / "sorter.run"

    def _symfs_of(self, arch: str) -> Path:
        """The C libraries of both Arm architectures have the same path."""
        return self._cache / "symfs-arm" if arch in ARM_32 else self._symfs

    def _compile(self, arch: str, program: str) -> Path:
        binary = self._cache / f"{program}-{arch}"
        if not binary.exists():
            (source,) = PROGRAMS.glob(f"{program}.*")
            compiler = f"{triplet(arch)}-{'g++' if source.suffix == '.cpp' else 'gcc'}"
            # With -O2, the 4,096 functions of sprawl.c take minutes to compile.
            run([compiler, "-O1" if program == "sprawl" else "-O2",
                 *([f"-m{arch}"] if arch in ARM_32 else []), "-o", binary, source])
        return binary

    def _record(self, arch: str, program: str, millions: float) -> Path:
        size = math.ceil(millions * self.scale)
        path = self._cache / f"{program}-{arch}-{size}.run"
        if not path.exists():
            print(f"  (running {program} for {arch} under QEMU)", file=sys.stderr)
            foreign = [] if arch == os.uname().machine else ["--sysroot", f"/usr/{triplet(arch)}"]
            partial = path.with_suffix(".partial")
            run([self._synth, "record", "-o", partial, "--symfs", self._symfs_of(arch), *foreign,
                 "--as", f"/{arch}/{program}", "--", self._compile(arch, program), size])
            partial.rename(path)
        return path

    def _encode(self, name: str, trace: str, runs: Sequence[Path], options: Command,
                symfs: Path | None = None, folder: str = "") -> Capture:
        path = self._cache / folder / f"{name}-{digest(runs, options)}.data"
        truth = path.with_suffix(".data.json")
        # The generator writes the truth last.
        if not truth.exists():
            path.parent.mkdir(exist_ok=True)
            run([self._synth, "encode", "--trace", trace, *options, "-o", path, *runs])
        return Capture(name, path, symfs or self._symfs,
                       json.loads(truth.read_text())["instructions"])

    def _encode_to_size(self, name: str, trace: str, runs: Sequence[Path], options: Command,
                        size: float, symfs: Path | None = None) -> Capture:
        once = self._encode(name, trace, runs, options, symfs)
        repeat = max(1, round(size / once.path.stat().st_size))
        return self._encode(name, trace, runs, [*options, "--repeat", repeat], symfs)
