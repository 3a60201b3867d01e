"""What a row of the benchmark is, and how its figures are printed."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum

from captures import Workshop

LEAST = 1e-6  # stands for a share of 0, which has no logarithm


class Unit(Enum):
    FASTER = "{:.1f}x"
    COST = "{:.2f}x"
    SHARE = "{:.1%}"
    MEGABYTES = "{:.0f} MB"

    def show(self, value: float | None) -> str:
        return "" if value is None else str(self.value).format(value)


@dataclass(frozen=True)
class Figure:
    capture: str
    value: float
    detail: str = ""


def ratio(capture: str, ours: float, peer: float, unit: Unit = Unit.FASTER) -> Figure:
    return Figure(capture, peer / ours if unit is Unit.FASTER else ours / peer,
                  f"{ours:.4f} s against {peer:.4f} s")


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    unit: Unit
    measure: Callable[[Workshop], Iterable[Figure]]
    goal: float | None = None
    first_version: float | None = None
    # The target is for the mean, and no capture may be three times worse. Else it is for each.
    by_mean: bool = False


@dataclass(frozen=True)
class Result:
    row: Row
    figures: list[Figure]

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(max(figure.value, LEAST) for figure in self.figures)

    @property
    def worst(self) -> Figure:
        pick = min if self.row.unit is Unit.FASTER else max
        return pick(self.figures, key=lambda figure: figure.value)

    def meets(self, target: float) -> bool:
        def margin(value: float) -> float:
            return value / target if self.row.unit is Unit.FASTER else target / max(value, LEAST)

        if self.row.by_mean:
            return margin(self.mean) >= 1 and margin(self.worst.value) >= 1 / 3
        return margin(self.worst.value) >= 1

    def verdict(self, target: float | None) -> str:
        if target is None:
            return ""
        return f"{self.row.unit.show(target)} {'met' if self.meets(target) else 'MISSED'}"


def print_figure(row: Row, figure: Figure) -> None:
    print(f"  {figure.capture:<34}{row.unit.show(figure.value):>9}  {figure.detail}", flush=True)


def print_summary(results: Iterable[Result]) -> None:
    layout = "{:<21}{:>9}{:>9}  {:<30}{:<15}{}"
    print("\n" + layout.format("row", "mean", "worst", "on", "first version", "goal"))
    for result in results:
        row = result.row
        print(layout.format(row.name, row.unit.show(result.mean),
                            row.unit.show(result.worst.value), result.worst.capture,
                            result.verdict(row.first_version), result.verdict(row.goal)).rstrip())
