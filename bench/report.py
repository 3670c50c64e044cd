"""The measures, each a ratio of two steps' times within a round, and how they are printed."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.workload import Timings


class Measure(NamedTuple):
    numerator: str
    denominator: str
    at_most: float | None = None
    at_least: float | None = None

    def verdict(self, ratio: float) -> str:
        if self.at_most is not None:
            return f"at most {self.at_most:g}: {'met' if ratio <= self.at_most else 'MISSED'}"
        if self.at_least is not None:
            return f"at least {self.at_least:g}: {'met' if ratio >= self.at_least else 'MISSED'}"
        return ""


# To add one, time its steps in Workload.round and name them here.
MEASURES = [
    Measure("COPY with a view", "bare COPY", at_most=1.2),
    Measure("GROUP BY", "fold", at_least=2),
    Measure("GROUP BY", "view read"),
    Measure("JOIN and GROUP BY", "fold of a join", at_least=1),
    Measure("fold.stats", "avg and stddev", at_most=1.3),
    Measure("fold into a large group", "into a small one"),
    Measure("month from the table", "from views", at_least=50),
    Measure("planning with rewriting", "without", at_most=1.02),
    Measure("wal2json on a table", "pg_fold on a table", at_least=1),
    Measure("wal2json on a view", "pg_fold on a view", at_least=1),
    Measure("median delay", "max_lag"),
    Measure("99th percentile", "max_lag", at_most=1),
    Measure("longest delay", "max_lag"),
]


def table(rounds: Sequence[Timings]) -> str:
    """Medians, with the least and greatest ratio of any round."""
    lines = [("time of / time of", "median ms", "ratio", "range", "mark")]
    for measure in MEASURES:
        steps = (measure.numerator, measure.denominator)
        if measure.numerator not in rounds[0]:
            continue
        ratios = [timings[measure.numerator] / timings[measure.denominator] for timings in rounds]
        milliseconds = [1000 * median(timings[step] for timings in rounds) for step in steps]
        lines.append(
            (
                " / ".join(steps),
                " / ".join(f"{ms:.1f}" for ms in milliseconds),
                f"{median(ratios):.2f}",
                f"{min(ratios):.2f} to {max(ratios):.2f}",
                measure.verdict(median(ratios)),
            )
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(["", *map(str.ljust, line, widths)]).rstrip() for line in lines)


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB, "
        f"{platform.system()}, load average {os.getloadavg()[0]:.1f}"
    )
