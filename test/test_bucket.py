"""fold.bucket and fold.bucket_end, against oracles that share no method with them."""

import calendar
import random
from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import psycopg
import pytest

TICK = timedelta(microseconds=1)
MINUTE = timedelta(minutes=1)
DAY = timedelta(days=1)
MONDAY = datetime(2000, 1, 3)

CLOCK_CHANGES = [
    ("Europe/Berlin", "2025-03-30"),
    ("Europe/Berlin", "2025-10-26"),
    ("Europe/Berlin", "2525-10-28"),  # beyond the server's table of changes
    ("Europe/Dublin", "2025-10-26"),  # winter time is the exception
    ("Australia/Lord_Howe", "2025-04-06"),  # by 30 minutes
    ("Australia/Lord_Howe", "2025-10-05"),
    ("Antarctica/Troll", "2025-10-26"),  # by 2 hours
    ("Pacific/Chatham", "2025-04-06"),  # at 03:45
    ("Asia/Kathmandu", "1986-01-01"),  # by 15 minutes
    ("America/Sao_Paulo", "2018-11-04"),  # no midnight
    ("America/Sao_Paulo", "2018-02-18"),  # back from midnight
    ("America/Havana", "2024-11-03"),  # back to midnight
    ("America/St_Johns", "2006-10-29"),  # back across midnight
    ("America/St_Johns", "2006-04-02"),  # forward from 00:01
    ("Pacific/Apia", "2011-12-30"),  # a day skipped
    ("Pacific/Kwajalein", "1969-10-01"),  # 23 hours repeated
]

# Widths and shifts, in minutes.
RULES = [(1, 0), (7, 0), (15, 0), (60, 0), (60, 20), (90, 0), (120, 0), (480, 360), (1439, 0)]
RULES += [(1440, 0), (1440, 150), (1440, -30), (2160, 0), (2880, 1440)]


def read_clock(zone, day):
    """(instant, wall time in minutes from MONDAY) for every minute of nine days around a day."""
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - 4 * DAY
    instants = (start + n * MINUTE for n in range(9 * 1440))
    return [(at, (at.astimezone(zone).replace(tzinfo=None) - MONDAY) // MINUTE) for at in instants]


def watch_for_edges(readings, width, shift):
    """The instants at which someone who watched the clock would begin a new bucket."""
    marks = [(at, *divmod(wall - shift, width)) for at, wall in readings]
    highest = marks[0][1]
    edges = []
    for (_, before, _), (at, number, past_edge) in pairwise(marks):
        if number > highest if width >= 1440 else (number > before or not past_edge):
            edges.append(at)
        highest = max(highest, number)
    return edges


def buckets(db, value_type, values, arguments, width, x, shift):
    """Each value's (start, end). `arguments` is SQL that can name x and shift."""
    query = f"""
        SELECT fold.bucket(w, v, {arguments}), fold.bucket_end(w, v, {arguments})
        FROM unnest(%s::{value_type}[]) v,
             (SELECT %s::interval, %s, %s) a (w, x, shift)
    """
    return db.execute(query, [values, width, x, shift], binary=True).fetchall()


def test_edges_are_where_the_clock_puts_them(db):
    rng = random.Random(1)
    db.execute("SET timezone = 'UTC'")
    for zone, day in CLOCK_CHANGES:
        readings = read_clock(ZoneInfo(zone), day)
        (change,) = (at for (_, a), (at, b) in pairwise(readings) if b - a != 1)
        for width, shift in RULES:
            edges = watch_for_edges(readings, width, shift)
            nearest = bisect_right(edges, change)
            values = [change, *edges[max(nearest - 5, 0) : nearest + 5]]
            values += [v - TICK for v in values]
            values += [change + rng.uniform(-1, 1) * reach for reach in [DAY / 12, 2 * DAY] * 20]
            values = [v for v in values if edges[0] <= v < edges[-1]]
            rng.shuffle(values)

            expected = [(edges[(i := bisect_right(edges, v)) - 1], edges[i]) for v in values]
            got = buckets(
                db, "timestamptz", values, "x, shift => shift", width * MINUTE, zone, shift * MINUTE
            )
            assert got == expected, (zone, day, width, shift)


def add_months(start, months):
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    day = min(start.day, calendar.monthrange(year, month + 1)[1])
    return start.replace(year=year, month=month + 1, day=day)


def test_months_count_from_the_origin(db):
    rng = random.Random(2)
    for _ in range(100):
        months = rng.choice([1, 2, 3, 7, 12, 120])
        origin = datetime(rng.randrange(1500, 2500), rng.choice([1, 3, 8]), rng.choice([1, 29, 31]))
        origin += rng.choice([0, rng.random()]) * DAY
        shift = rng.choice([0, rng.uniform(-70, 70)]) * DAY
        edges = [add_months(origin, n * months) + shift for n in range(-20, 20)]

        values = edges[:-1] + [edge - TICK for edge in edges[1:]]
        got = buckets(
            db, "timestamp", values, "origin => x, shift => shift", f"{months} mon", origin, shift
        )
        assert got == 2 * list(pairwise(edges)), (months, origin, shift)


@pytest.mark.parametrize(("name", "bits"), [("smallint", 16), ("integer", 32), ("bigint", 64)])
def test_integers_never_overflow(db, name, bits):
    rng = random.Random(bits)

    def pick(bits):
        limit = 2 ** (bits - 1)
        near = rng.randrange(20)
        return rng.choice([near - limit, limit - 1 - near, near - 10, rng.randrange(-limit, limit)])

    for _ in range(300):
        width = max(pick(rng.choice([bits, 64])), rng.randrange(1, 20))
        value, origin, shift = pick(bits), pick(64), pick(64)
        start = value - (value - origin - shift) % width
        call = f"(%s, %s::{name}, origin => %s, shift => %s)"
        params = [width, value, origin, shift]

        got = db.execute(f"SELECT fold.bucket{call}", params).fetchone()
        assert got == (max(start, -(2 ** (bits - 1))),), params
        if start + width < 2 ** (bits - 1):
            got = db.execute(f"SELECT fold.bucket_end{call}", params).fetchone()
            assert got == (start + width,), params
        else:
            with pytest.raises(psycopg.errors.NumericValueOutOfRange):
                db.execute(f"SELECT fold.bucket_end{call}", params)


def test_buckets_tile_all_of_time(db):
    """Each call has a cache of its own, so one that is wrong disagrees with the others."""
    zones = {zone for zone, _ in CLOCK_CHANGES}
    zones |= {"UTC", "Asia/Manila", "America/Sitka", "Africa/Casablanca", "<-167>167"}
    zones |= {"AAA-100BBB100,M3.2.0,M11.1.0"}  # changes by more than a week
    db.execute("SELECT setseed(0.3)")
    faults = db.execute(
        """
        WITH instants (v) AS MATERIALIZED (
            SELECT day + n * interval '7 hours'
            FROM unnest(%s::timestamptz[]) day, generate_series(-3, 3) n
            UNION ALL
            SELECT to_timestamp(-2e11 + random() * 9e12) FROM generate_series(1, 40)
            UNION ALL
            VALUES (timestamptz '4714-11-24 00:00Z BC'), ('294276-12-31 23:59:59.999999Z')
        )
        SELECT zone, width::text, shift::text, v::text
        FROM unnest(%s::text[]) zone,
             unnest('{1 us, 25 min, 1 hour, 23 hours, 1 day, 1 week, 1 month, 1 year,
                      106751991 days, 178956970 years}'::interval[]) width,
             unnest('{0, 02:30, -106000000 days}'::interval[]) shift,
             instants,
             LATERAL (SELECT fold.bucket(width, v, zone, NULL, shift),
                             fold.bucket_end(width, v, zone, NULL, shift) OFFSET 0) span (b, e)
        WHERE (b <= v AND v < e
               AND fold.bucket(width, b, zone, NULL, shift) = b
               AND fold.bucket_end(width, b, zone, NULL, shift) = e
               AND fold.bucket(width, e, zone, NULL, shift) = e
               AND (e = 'infinity'
                    OR fold.bucket(width, e - '1 us'::interval, zone, NULL, shift) = b)
              ) IS NOT TRUE
        LIMIT 5
        """,
        [[day for _, day in CLOCK_CHANGES] + ["1844-12-31", "1867-10-19"], sorted(zones)],
    )
    assert faults.fetchall() == []


@pytest.mark.parametrize("arguments", ["'infinity', now()", "'1 day', now(), shift => '-infinity'"])
def test_infinite_intervals_are_refused(db, arguments):
    if db.info.server_version < 170000:
        pytest.skip("intervals are finite before PostgreSQL 17")
    with pytest.raises(psycopg.errors.DatetimeFieldOverflow, match='infinity" is out of range'):
        db.execute(f"SELECT fold.bucket({arguments})")
