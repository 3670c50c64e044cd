"""Timestamps and numbers as people and spreadsheets write them.

Whether 01/02 is in January, and whether 1,234 is more than a thousand, is settled once for a whole
column: by the user, or by a cell that can be read only one way. It is never guessed.
"""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar

T = TypeVar("T")

MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]

_TIMESTAMP = re.compile(
    r"""(?:[a-z]{3,9},\s)?
        (?P<a>\d{1,4}|[a-z]{3,9}) (?P<mark>[-/.\s]) (?P<b>\d\d?|[a-z]{3,9}) ,?[-/.\s] (?P<c>\d{1,4})
        (?:(?:T|,?\s+) (?P<hour>\d\d?) (?P<rest>:\d\d (?::\d\d (?:[.,]\d+)?)?) \s*(?P<half>[ap]m)?
           \s*(?:Z|UTC|GMT)? \s*(?P<offset>[-+]\d\d (?::?\d\d)?)?)?""",
    re.VERBOSE | re.IGNORECASE,
)


class Cell(NamedTuple):
    line: int
    text: str


class BadInput(Exception):
    """A file cannot be read; the message says where, and what to do."""


def parse_timestamp(text: str, order: str) -> datetime | None:
    """Read a date whose `order`, "dmy" or "mdy", matters if nothing else tells. No zone is UTC."""
    try:
        if re.fullmatch(r"\d{9,19}(\.\d+)?", text) and not re.fullmatch(r"(19|20)\d{12}", text):
            return _from_epoch(float(text))
        if match := _TIMESTAMP.fullmatch(text):
            text = _to_iso(match, order)
        elif re.fullmatch(r"\d{14}", text):
            text = f"{text[:8]}T{text[8:]}"
        elif not re.fullmatch(r"(19|20)\d{6}(T.*)?", text):
            return None
        moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None


def _from_epoch(count: float) -> datetime:
    # From 1973 to 5138, the ranges of seconds, milli-, micro- and nanoseconds do not overlap.
    while count >= 1e11:
        count /= 1000
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=count)


def _to_iso(match: re.Match[str], order: str) -> str:
    a, b, c = match.group("a", "b", "c")
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c
    elif b.isalpha() or (a.isdigit() and (order == "dmy" or match["mark"] == ".")):
        day, month, year = a, b, c
    else:
        month, day, year = a, b, c
    if len(year) == 2:
        year = str(datetime.strptime(year, "%y").year)
    month_number = MONTHS.index(month[:3].lower()) + 1 if month.isalpha() else int(month)

    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + (12 if match["half"].lower() == "pm" else 0)
    clock = f"{hour:02}{match['rest'] or ':00'}{match['offset'] or ''}"
    return f"{year}-{month_number:02}-{int(day):02}T{clock}"


def parse_number(text: str, decimal: str) -> float | None:
    """Read a finite number whose decimal mark is `decimal`; the other mark groups its digits."""
    text = text.replace("\N{MINUS SIGN}", "-")
    group = rf"[{'.' if decimal == ',' else ','}\s'\N{{RIGHT SINGLE QUOTATION MARK}}]"
    whole = rf"\d*|[1-9]\d{{0,2}}({group}\d{{3}})+"
    if not re.fullmatch(rf"[-+]?({whole})([{decimal}]\d*)?([eE][-+]?\d+)?", text):
        return None
    try:
        number = float(re.sub(group, "", text).replace(decimal, "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_timestamp(text: str) -> bool:
    return any(parse_timestamp(text, order) for order in ("dmy", "mdy"))


def is_number(text: str) -> bool:
    return any(parse_number(text, decimal) is not None for decimal in ".,")


def read_timestamps(cells: Sequence[Cell], order: str | None) -> list[datetime]:
    return _read_column(
        cells,
        parse_timestamp,
        [order] if order else ["dmy", "mdy"],
        unreadable="is not a timestamp like the others; write it as 2026-01-31 23:59:00",
        ambiguous="may have the day or the month first; add ARGS=--dates=dmy or ARGS=--dates=mdy",
    )


def read_numbers(cells: Sequence[Cell], decimal: str | None) -> list[float]:
    return _read_column(
        cells,
        parse_number,
        [decimal] if decimal else [".", ","],
        unreadable="is not a finite number like the others; write it as 1234.5, or leave it empty",
        ambiguous="may have a decimal or a thousands mark; "
        "name the decimal mark with ARGS=--decimal=. or ARGS=--decimal=,",
    )


def _read_column(
    cells: Sequence[Cell],
    parse: Callable[[str, str], T | None],
    conventions: list[str],
    unreadable: str,
    ambiguous: str,
) -> list[T]:
    """Read the cells by every convention that fits them all, and require those to agree."""
    columns: dict[str, list[T]] = {convention: [] for convention in conventions}
    for cell in cells:
        for convention in list(columns):
            if (value := parse(cell.text, convention)) is None:
                del columns[convention]
            else:
                columns[convention].append(value)
        if not columns:
            raise BadInput(f"line {cell.line}: {cell.text!r} {unreadable}")
    for cell, *values in zip(cells, *columns.values(), strict=True):
        if len(set(values)) > 1:
            raise BadInput(f"line {cell.line}: {cell.text!r} {ambiguous}")
    return next(iter(columns.values()))
