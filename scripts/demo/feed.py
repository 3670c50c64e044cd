"""The readings that the demo streams: made up, or from the user's files."""

import math
import random
import statistics
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from scripts.demo.cells import BadInput
from scripts.demo.csv_file import Options, read_series

WIDTHS = {
    "1 second": 1,
    "10 seconds": 10,
    "1 minute": 60,
    "10 minutes": 600,
    "1 hour": 3600,
    "6 hours": 6 * 3600,
    "1 day": 86400,
    "1 week": 7 * 86400,
    "1 month": 31 * 86400,
    "1 year": 366 * 86400,
}
MOST_BUCKETS = 100
FEWEST_READINGS_A_BUCKET = 4

TEMPERATURES = {"boiler": 64.0, "cellar": 11.0, "office": 21.0}


class Reading(NamedTuple):
    ts: datetime
    sensor: str
    value: float


@dataclass
class Feed:
    description: str
    width: str
    readings: list[Reading]  # In time order.
    history: str | None = None  # A query for what the table holds before the view exists.
    notes: list[str] = field(default_factory=list)


def simulated(history_days: int) -> Feed:
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=8)
    noise = random.Random(0)
    readings = [
        Reading(
            start + timedelta(seconds=second),
            sensor,
            round(usual + 3 * math.sin(second / 5000 + usual) + noise.gauss(0, 0.4), 2),
        )
        for second in range(7 * 3600 + 1800)
        for sensor, usual in TEMPERATURES.items()
    ]
    sensors = ", ".join(f"('{sensor}', {usual})" for sensor, usual in TEMPERATURES.items())
    history = f"""
        SELECT timestamptz '{start}' + second * interval '1 second', sensor,
               round(100 * (usual + 3 * sin(second / 5000::float8 + usual) + random() - 0.5)) / 100
        FROM generate_series({-history_days * 86400}, -1) second,
             (VALUES {sensors}) s(sensor, usual)
        ORDER BY second"""
    return Feed(
        "three simulated thermometers, a reading a second each", "1 hour", readings, history
    )


def from_files(path: Path, options: Options) -> Feed:
    """Read a CSV file, or each one in a directory, as a sensor named after it."""
    files = [path]
    if path.is_dir():
        files = sorted(f for f in path.iterdir() if f.suffix.lower() in (".csv", ".tsv"))
        if not files:
            raise BadInput(f"{path}: there is no .csv file in this directory")

    readings, notes, widths = [], [], []
    for file in files:
        series = read_series(file, options)
        if len(series.points) < 2:
            raise BadInput(f"{file}: the demo needs at least two readings")
        readings += [Reading(ts, file.stem, value) for ts, value in series.points]
        notes += [f"{file.name}: {note}" for note in series.notes]
        widths.append(choose_width([ts for ts, _ in series.points]))
    width = sorted(widths, key=WIDTHS.__getitem__)[len(widths) // 2]
    description = path.name if files == [path] else f"{len(files)} files in {path}"
    return Feed(description, width, sorted(readings), notes=notes)


def choose_width(times: list[datetime]) -> str:
    """The narrowest bucket that is neither one of very many nor nearly empty."""
    # Quartiles, so that a stray timestamp from 1970 does not stretch the span.
    first, _, third = statistics.quantiles([ts.timestamp() for ts in times], method="inclusive")
    buckets = min(MOST_BUCKETS, len(times) / FEWEST_READINGS_A_BUCKET)
    least = 2 * (third - first) / buckets
    return next((width for width, seconds in WIDTHS.items() if seconds >= least), "1 year")
