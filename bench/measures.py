"""What a part of the benchmark declares, and what it leaves behind."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple, Self

OURS = "pg_fold"

# What one round found, by name. Times are in seconds.
Figures = dict[str, float]


class Spread(NamedTuple):
    median: float
    least: float
    greatest: float


class Measure(NamedTuple):
    """One figure divided by another of the same round, or else as it is."""

    title: str
    numerator: str
    denominator: str | None = None
    at_most: float | None = None
    at_least: float | None = None
    # The cases to which the mark applies, if not all.
    marked: tuple[str, ...] = ()
    # A figure whose name is shown beside the result unless it is zero, such as "stale".
    caveat: str = ""
    # Whether its marked cases are in the summary and the chart.
    headline: bool = False

    def spread(self, rounds: list[Figures]) -> Spread | None:
        values = [
            figures[self.numerator] / (figures[self.denominator] if self.denominator else 1)
            for figures in rounds
            if self.numerator in figures and (not self.denominator or self.denominator in figures)
        ]
        return Spread(median(values), min(values), max(values)) if values else None

    def has_caveat(self, rounds: list[Figures]) -> bool:
        return any(figures.get(self.caveat) for figures in rounds)

    def mark(self, case: str) -> float | None:
        if self.marked and case not in self.marked:
            return None
        return self.at_least if self.at_most is None else self.at_most

    def is_met(self, value: float) -> bool:
        return (self.at_most is None or value <= self.at_most) and (
            self.at_least is None or value >= self.at_least
        )


@dataclass
class Results:
    """All that one run of one part found."""

    rows: int
    machine: str
    server: str = ""
    seconds: float = 0
    checks: int = 0
    # By case, and then by product.
    rounds: dict[str, dict[str, list[Figures]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(**json.loads(path.read_text()))
