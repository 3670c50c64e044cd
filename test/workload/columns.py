"""Columns of many types, and values for them that favour the edges of each.

A value is the text that the type reads, or None. No aggregate of these values overflows.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from random import Random

SETUP = (
    "CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad')",
    "CREATE DOMAIN percent AS int CHECK (VALUE BETWEEN 0 AND 100)",
    "CREATE DOMAIN kelvin AS float8",
    "CREATE DOMAIN instant AS timestamptz",
    "CREATE FUNCTION long_text(n int) RETURNS text LANGUAGE sql IMMUTABLE "
    "RETURN (SELECT string_agg(md5(i::text), '' ORDER BY i) FROM generate_series(1, n) i)",
)

# In UTC: clock changes in Berlin, New York, São Paulo (at midnight) and Lord Howe (by half an
# hour), a leap day's end in Kolkata, and PostgreSQL's own zero.
MOMENTS = (
    datetime(2025, 10, 26, 1),
    datetime(2025, 3, 30, 1),
    datetime(2025, 11, 2, 6),
    datetime(2018, 11, 4, 3),
    datetime(2025, 4, 5, 15),
    datetime(2024, 2, 29, 18, 30),
    datetime(2000, 1, 1),
)
ZONES = (
    "UTC",
    "Europe/Berlin",
    "America/New_York",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Asia/Kolkata",
)
TIME_FAMILIES = ("timestamptz", "timestamp", "date")


class LongText(str):
    """Text that does not compress, and that has a short spelling in SQL."""

    def __new__(cls, n):
        text = "".join(hashlib.md5(str(i).encode()).hexdigest() for i in range(1, n + 1))
        self = super().__new__(cls, text)
        self.sql = f"long_text({n})"
        return self


def quote(text):
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    family: str  # decides which expressions and aggregates apply
    ordinary: Callable[[Random], str]
    edges: tuple[str, ...] = ()
    null_rate: float = 0
    edge_rate: float = 0

    def value(self, rng):
        if rng.random() < self.null_rate:
            return None
        if self.edges and rng.random() < self.edge_rate:
            return rng.choice(self.edges)
        return self.ordinary(rng)

    def literal(self, value):
        if isinstance(value, LongText):
            return value.sql
        return f"{'NULL' if value is None else quote(value)}::{self.type}"

    def random_literal(self, rng):
        return self.literal(self.value(rng))


@dataclass(frozen=True)
class Period:
    """The stretch of time that most of a table's rows lie in."""

    middle: datetime
    tick: timedelta

    @classmethod
    def random(cls, rng):
        minutes = rng.choice((5, 5, 60, 60, 1440))
        return cls(rng.choice(MOMENTS), timedelta(minutes=minutes))

    def at(self, ticks):
        return self.middle + ticks * self.tick

    def time(self, rng):
        """Often on the edge of a bucket, or a microsecond from it."""
        nudge = rng.choice((0, 0, -1, 1, rng.randrange(300_000_000)))
        return self.at(rng.randint(-48, 48)) + timedelta(microseconds=nudge)


def one_of(*values):
    return lambda rng: rng.choice(values)


def between(low, high):
    return lambda rng: str(rng.randint(low, high))


def limits(bits):
    return str(-(2 ** (bits - 1))), str(2 ** (bits - 1) - 1)


def wild_float(largest, least):
    """Values that cancel, that differ in their last digits, or that are far apart in size."""

    def draw(rng):
        size = rng.choice(
            (
                rng.choice((0.1, 1.0, 1e16, 10.0**largest)),
                1e9 + rng.random(),
                rng.uniform(1, 10) * 10.0 ** rng.randint(least, largest),
                rng.randint(1, 9) * 10.0**least,
                rng.uniform(0, 100),
            )
        )
        return repr(rng.choice((size, -size)))

    return draw


def measurement(rng):
    return repr(round(rng.gauss(20, 15), rng.randint(0, 6)))


def decimal(rng):
    digits = rng.choice((1, 1, 3, 12, 40))
    return f"{rng.randint(-(10**digits), 10**digits)}e{-rng.choice((0, 0, 1, 2, 5, 20))}"


def duration(rng):
    return f"{rng.randint(-2, 14)} mon {rng.randint(-3, 40)} days {rng.randint(-99, 9999) / 8} s"


def time_columns(period):
    far = ("infinity", "-infinity", "0044-03-15 12:00+00 BC", "9999-12-31 23:59:59.999999+00")
    return [
        Column("ts", "timestamptz", "timestamptz", lambda rng: f"{period.time(rng)}+00", far),
        Column("wall", "timestamp", "timestamp", lambda rng: str(period.time(rng)), far),
        Column("day", "date", "date", lambda rng: str(period.time(rng).date()), far),
        Column("seen", "instant", "timestamptz", lambda rng: f"{period.time(rng)}+00", far),
    ]


NOT_FINITE = ("NaN", "Infinity", "-Infinity")
ZEROS = ("0", "-0", "-0")

ID = Column("id", "int8", "int", between(1, 100))

# Dividing by it fails only once a step has set it to 0.
DIVISOR = Column("divisor", "int4", "int", between(1, 4))

DEVICE = Column("device", "int4", "int", between(0, 5))
MOOD = Column("mood", "mood", "enum", one_of("sad", "ok", "glad"))
VALUE = Column("value", "float8", "float8", wild_float(149, -323), (*NOT_FINITE, *ZEROS, "5e-324"))

# Its values are never so close together that a slope over them overflows.
READING = Column("reading", "float8", "float8", measurement, (*NOT_FINITE, *ZEROS))

LABEL = Column(
    "label",
    "text",
    "text",
    one_of("a", "A", "b", "ab", "", " ", "é", "it's", "tab\there"),
    # Around the limit of a B-tree entry, around a page, and well past both.
    tuple(LongText(n) for n in (60, 84, 85, 250, 260, 900)),
)

OPTIONAL = (
    Column("single", "float4", "float4", wild_float(29, -44), (*NOT_FINITE, *ZEROS, "1e-45")),
    Column("heat", "kelvin", "float8", measurement, ZEROS),
    Column("small", "int2", "int", between(-3, 3), limits(16)),
    Column("medium", "int4", "int", between(-1000, 1000), limits(32)),
    Column("big", "int8", "int", between(-(10**17), 10**17), limits(64)),
    Column("share", "percent", "int", between(0, 100)),
    Column("amount", "numeric", "numeric", decimal, (*NOT_FINITE, "1", "1.0", "1.00", "0.000")),
    Column("price", "numeric(12, 2)", "numeric", measurement, ("NaN",)),
    LABEL,
    Column("code", "varchar(8)", "text", one_of("x", "x ", "y", "Z")),
    Column("padded", "char(3)", "text", one_of("p", "p ", "q", "")),
    Column("flag", "bool", "bool", one_of("t", "t", "t", "f")),
    Column("span", "interval", "interval", duration, ("1 mon", "30 days", "720:00", "0")),
    Column("cost", "money", "money", lambda rng: str(rng.randint(-(10**6), 10**6) / 100)),
    Column("token", "uuid", "unordered", lambda rng: rng.choice("05af") * 32),
    Column("tags", "int4[]", "array", one_of("{}", "{1}", "{1,2}", "{NULL}", "[0:0]={1}")),
    Column("clock", "time", "ordered", one_of("00:00", "12:30:00.5", "24:00")),
    Column("host", "inet", "ordered", one_of("192.0.2.1", "192.0.2.0/24", "2001:db8::1")),
    Column("raw", "bytea", "unordered", one_of("", "\\x00", "\\x0000", "\\xff")),
    Column("doc", "jsonb", "unordered", one_of("null", "[]", '{"a": 1}', '{"a": [2]}')),
)


def random_columns(rng, period, required=()):
    times = time_columns(period)
    chosen = [DEVICE, MOOD, VALUE, READING, times[0]]
    chosen += rng.sample(times[1:], rng.randint(0, 2)) + rng.sample(OPTIONAL, rng.randint(4, 9))
    chosen += [column for column in required if column not in chosen]
    columns = [ID, DIVISOR] + [
        replace(
            column,
            null_rate=rng.choice((0, 0.05, 0.05, 0.4)),
            edge_rate=rng.choice((0, 0.02, 0.05, 0.2)),
        )
        for column in chosen
    ]
    rng.shuffle(columns)
    return columns
