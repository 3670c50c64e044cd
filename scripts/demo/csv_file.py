"""Finding the timestamps and values in a user's CSV file."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from scripts.demo.cells import (
    MISSING,
    BadInput,
    Cell,
    is_number,
    is_timestamp,
    read_numbers,
    read_timestamps,
)

DELIMITERS = "\t;|,"
TIME_NAMES = {"timestamp", "time", "ts", "datetime", "date"}

# How much of a file is examined to find its delimiter and its columns.
SAMPLE_LINES = 200


@dataclass(frozen=True)
class Options:
    """The user's answers to what a file may leave open. A column is a name or a position."""

    time: str | None = None
    value: str | None = None
    dates: str | None = None
    decimal: str | None = None


class Series(NamedTuple):
    points: list[tuple[datetime, float]]
    notes: list[str]  # What was left out, for the user to see.


class Row(NamedTuple):
    line: int
    fields: list[str]

    def text(self, column: int) -> str:
        return self.fields[column] if column < len(self.fields) else ""


def read_series(path: Path, options: Options) -> Series:
    try:
        return _read(_decode(path.read_bytes()), options)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    except (BadInput, csv.Error, UnicodeError) as error:
        raise BadInput(f"{path}: {error}") from error


def _read(text: str, options: Options) -> Series:
    delimiter = _find_delimiter(text)
    header, rows, notes = _find_table(_split(text, delimiter))
    width = len((header or rows[0]).fields)
    for row in rows:
        if any(row.fields[width:]):
            raise BadInput(
                f"line {row.line}: {delimiter.join(row.fields)!r} has more than {width} fields; "
                f"put quotes around any that contains {delimiter!r}"
            )

    names = [name.lower() for name in header.fields] if header else []
    sample = [[row.text(column) for row in rows[:SAMPLE_LINES]] for column in range(width)]
    time = _time_column(options.time, names, sample)
    value = _value_column(options.value, names, sample, time)
    filled = [row for row in rows if row.text(value).lower() not in MISSING]
    if len(filled) < len(rows):
        notes.append(f"lines left out for having no value: {len(rows) - len(filled)}")

    # Some loggers give the time of day a column of its own, after the date's.
    has_clock = time + 1 < width and re.match(r"\d\d?:\d\d", sample[time + 1][0])
    end = time + (2 if has_clock else 1)
    times = [Cell(row.line, " ".join(row.fields[time:end])) for row in filled]
    values = [Cell(row.line, row.text(value)) for row in filled]
    # Where commas separate fields, 1.234 has a decimal point, unless quoted commas say otherwise.
    plain = delimiter == "," and not any("," in cell.text for cell in values)
    points = zip(
        read_timestamps(times, options.dates),
        read_numbers(values, options.decimal or ("." if plain else None)),
        strict=True,
    )
    return Series(list(points), notes)


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data:
        raise BadInput("this is not plain text; unpack it, or save it as CSV in UTF-8")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        # Digits are the same in every legacy encoding, so a wrong guess can spoil only the header.
        return data.decode("cp1252", errors="replace")


def _split(text: str, delimiter: str) -> list[Row]:
    """The rows that are neither blank nor comments."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = []
    line = 1
    for raw in reader:
        fields = [field.strip().strip("'\ufeff\x1a") for field in raw]
        if any(fields) and not re.match(r"#(?!N/A)", fields[0]):
            rows.append(Row(line, fields))
        line = reader.line_num + 1
    return rows


def _is_reading(row: Row) -> bool:
    return any(
        is_timestamp(field) and any(map(is_number, row.fields[:i] + row.fields[i + 1 :]))
        for i, field in enumerate(row.fields)
    )


def _find_delimiter(text: str) -> str:
    lines = text.splitlines()[:SAMPLE_LINES]
    scores = {d: sum(map(_is_reading, _split("\n".join(lines), d))) for d in DELIMITERS}
    if not any(scores.values()):
        raise BadInput(_why_no_readings(lines))
    return max(scores, key=lambda delimiter: scores[delimiter])


def _why_no_readings(lines: list[str]) -> str:
    example = "write each reading as 2026-01-31 23:59:00,20.5"
    for number, line in enumerate(lines, start=1):
        if re.match(r"\W*\d", line):
            fields = [field.strip('" ') for field in re.split(f"[{DELIMITERS}]", line)]
            lack = "no value" if any(map(is_timestamp, fields)) else "no timestamp"
            if re.fullmatch(r"[34]\d{4}([.,]\d+)?", fields[0]):
                example = "if that is a spreadsheet's count of days, format the column as dates"
            return f"line {number}: {line[:80]!r} has {lack}; {example}"
    return f"there are no readings; {example}"


def _find_table(rows: list[Row]) -> tuple[Row | None, list[Row], list[str]]:
    """Separate the header and the readings from any title above them and any totals below."""

    def is_dated(row: Row) -> bool:
        """A mistyped timestamp counts too, so that it is reported and not taken for a title."""
        return any(re.match(r"\d+[-/.]\w+[-/.]\d", f) or is_timestamp(f) for f in row.fields)

    def is_data(row: Row) -> bool:
        return _is_reading(row) or (len(row.fields) > 1 and is_dated(Row(0, row.fields[:1])))

    first = next(i for i, row in enumerate(rows) if is_data(row))
    last = next(i for i in reversed(range(len(rows))) if is_dated(rows[i]) and i >= first)
    while last > first and not is_data(rows[last]) and not rows[last].fields[0][:1].isdigit():
        last -= 1
    # Of several lines that could be the header, the others are a title or a row of units.
    above = [row for row in rows[:first] if sum(map(bool, row.fields)) > 1]
    named = [row for row in above if {f.lower() for f in row.fields} & {*TIME_NAMES, "value"}]
    header = (named or above)[-1] if above else None

    notes = [
        f"line {row.line} left out: {' '.join(row.fields).strip()[:50]!r}"
        for row in rows[:first] + rows[last + 1 :]
        if row is not header
    ]
    # Files joined end to end repeat their header.
    body = [row for row in rows[first : last + 1] if not header or row.fields != header.fields]
    return header, body, notes


def _time_column(wanted: str | None, names: list[str], sample: list[list[str]]) -> int:
    found = [i for i, column in enumerate(sample) if any(map(is_timestamp, column))]
    named = [i for i in found if names and names[i] in TIME_NAMES]
    # A large count looks like seconds since 1970, so a written date is the better candidate.
    written = [i for i in found if not is_number(sample[i][0])]
    return _choose("time", wanted, named or written or found, names, sample)


def _value_column(wanted: str | None, names: list[str], sample: list[list[str]], time: int) -> int:
    found = [i for i, column in enumerate(sample) if i != time and any(map(is_number, column))]
    named = [i for i, name in enumerate(names) if name == "value"]
    # A column without a name is a data frame's row numbers.
    labelled = [i for i in found if names and names[i]]
    return _choose("value", wanted, named or labelled or found, names, sample)


def _choose(
    option: str,
    wanted: str | None,
    candidates: list[int],
    names: list[str],
    sample: list[list[str]],
) -> int:
    labels = [(names and names[i]) or str(i + 1) for i in range(len(sample))]
    if wanted:
        if wanted.lower() in labels:
            return labels.index(wanted.lower())
        if wanted.isdecimal() and 1 <= int(wanted) <= len(labels):
            return int(wanted) - 1
        raise BadInput(f"there is no column {wanted!r}, only {', '.join(labels)}")
    if len(candidates) != 1:
        choices = ", ".join(labels[i] for i in candidates or range(len(labels)))
        raise BadInput(
            f"the {option} may be in any of the columns {choices}; add ARGS=--{option}=COLUMN"
        )
    return candidates[0]
