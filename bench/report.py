"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.measures import OURS, Figures, Measure, Results
from bench.run import Part

Saved = Sequence[tuple[Part, Results]]


class Row(NamedTuple):
    measure: Measure
    case: str
    # Only the products that have the measure's figures.
    rounds: dict[str, list[Figures]]

    def result(self, product: str) -> str:
        rounds = self.rounds.get(product, [])
        if not (spread := self.measure.spread(rounds)):
            return ""
        text = number(spread.median)
        if number(spread.least) != number(spread.greatest):
            text += f" ({number(spread.least)} to {number(spread.greatest)})"
        return f"{text}, {self.measure.caveat}" if self.measure.has_caveat(rounds) else text

    def mark(self) -> str:
        if (mark := self.measure.mark(self.case)) is None:
            return ""
        return f"at {'least' if self.measure.at_most is None else 'most'} {mark:g}"

    def verdict(self) -> str:
        ours = self.rounds.get(OURS, [])
        if not self.mark() or not (spread := self.measure.spread(ours)):
            return ""
        met = self.measure.is_met(spread.median) and not self.measure.has_caveat(ours)
        return "met" if met else "missed"


def number(value: float) -> str:
    if 0 < abs(value) < 0.1:
        return f"{value:.2g}"
    if 99.9 < value < 100:  # a percentage that must not pass for the whole
        return f"{value:.2f}"
    return f"{value:,.{2 if 0 < abs(value) < 10 else 1 if 0 < abs(value) < 100 else 0}f}"


def rows_of(part: Part, results: Results) -> Iterator[Row]:
    for measure in part.measures:
        for case, products in results.rounds.items():
            if found := {name: each for name, each in products.items() if measure.spread(each)}:
                yield Row(measure, case, found)


def headlines(saved: Saved) -> list[Row]:
    return [row for each in saved for row in rows_of(*each) if row.measure.headline and row.mark()]


def products_of(rows: Iterable[Row]) -> list[str]:
    return [OURS, *sorted({product for row in rows for product in row.rounds} - {OURS})]


def markdown(saved: Saved, details: bool) -> str:
    setups = dict.fromkeys(f"{r.server} on {r.machine}." for _, r in saved if r.server)
    blocks = [*setups, "Each result is the median of its rounds, with their range in brackets."]
    if rows := headlines(saved):
        blocks.append(_measures(rows))
    for part, results in saved:
        blocks.append(f"## {part.title}")
        blocks += [f"**Failed:** {failure}" for failure in results.failures]
        blocks += results.notes
        if rows := list(rows_of(part, results)):
            blocks.append(_measures(rows))
            if details:
                blocks.append(_figures(results))
    return "\n\n".join(blocks)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}"
    )


def _measures(rows: Sequence[Row]) -> str:
    products = products_of(rows)
    lines = [["Measure", "Case", *products, "Mark"]]
    for before, row in zip([None, *rows], rows, strict=False):
        title = "" if before and before.measure.title == row.measure.title else row.measure.title
        mark = ": ".join(filter(None, [row.mark(), row.verdict()]))
        lines.append([title, row.case, *map(row.result, products), mark])
    return _table(lines)


def _figures(results: Results) -> str:
    lines = [["Case", "Product", "Figure", "Rounds", "Median"]]
    for case, products in results.rounds.items():
        for product, rounds in products.items():
            for name in dict.fromkeys(name for figures in rounds for name in figures):
                values = [figures[name] for figures in rounds if name in figures]
                lines.append([case, product, name, str(len(values)), f"{median(values):.4g}"])
    return _table(lines)


def _table(lines: list[list[str]]) -> str:
    """Empty columns are left out."""
    header, *body = zip(*(each for each in zip(*lines, strict=True) if any(each[1:])), strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *body])
