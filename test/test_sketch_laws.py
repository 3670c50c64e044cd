"""However rows reach a sketch or histogram, and wherever it travels, its bytes are the same."""

import math
import random

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

# The distinct sketch is small enough for a few rows to make it dense.
CALLS = {
    "quantile_sketch": "fold.quantile_sketch(x)",
    "distinct_sketch": "fold.distinct_sketch(x, 5)",
    "histogram": "fold.histogram(x, -0.1, 10, 7)",
}

# Of FIXTURE_ROWS. Later releases must read these, so never change one.
FIXTURE_ROWS = "unnest('{-Infinity,-2.5,0,5e-324,0.1,3,3,1e3,NaN}'::float8[]) x"
FIXTURES = {
    "quantile_sketch": (
        "0114fba8b8bd94dc9ec23f0881ad1002b1ff0302909704020102e5940402ba02049d040285fb0302",
        {
            "bins": [
                ["-Infinity", 1],
                [-2.5, 1],
                [0, 1],
                [5e-324, 1],
                [0.099609375, 1],
                [3, 2],
                [1000, 1],
                ["NaN", 1],
            ],
            "count": 9,
            "relative_error": 0.01,
        },
    ),
    "distinct_sketch": (
        "01150500001000001000000200000104000300011000",
        {"bits": 5, "form": "dense", "distinct_count": 8},
    ),
    "histogram": (
        "011600e6cc99b3e6cc999b40011407040004010602040504",
        {
            "low": -0.1,
            "bins": [3, 0, 2, 0, 0, 0, 0],
            "high": 10,
            "above": 2,
            "below": 2,
            "count": 9,
        },
    ),
}

each_type = pytest.mark.parametrize("name", CALLS)
values = st.none() | st.floats() | st.floats(-1, 11) | st.sampled_from([-0.0, 5e-324, math.nan])


@each_type
def test_merging_is_blind_to_order_and_chunking(db, name):
    def state(rows):
        query = f"SELECT {CALLS[name]} FROM unnest(%s::float8[]) x"
        return db.execute(query, [rows]).fetchone()[0]

    def apply(function, a, b):
        query = f"SELECT fold.{function}(%s::fold.{name}, %s::fold.{name})"
        return db.execute(query, [a, b]).fetchone()[0]

    @settings(max_examples=50)
    @given(st.lists(st.lists(values, max_size=8), min_size=3, max_size=3), st.randoms())
    def check(chunks, rng):
        rows = [x for chunk in chunks for x in chunk]
        rng.shuffle(rows)
        whole = state(rows)
        a, b, c = map(state, chunks)
        assert apply("merge", apply("merge", a, b), c) == whole
        assert apply("merge", a, apply("merge", c, b)) == whole

        query = f"SELECT fold.merge(s::bytea::fold.{name}) FROM unnest(%s::fold.{name}[]) s"
        assert db.execute(query, [[c, None, a, b]]).fetchone() == (whole,)
        if name != "distinct_sketch":
            assert apply("subtract", apply("subtract", whole, b), a) == c

    check()


@each_type
def test_sliding_frames_equal_their_rows(db, name):
    db.execute("""
        CREATE TABLE t AS
        SELECT i, CASE WHEN i % 50 > 12 THEN i * 7919 % 1200 / 100::float8 - 1 END AS x
        FROM generate_series(1, 300) i
    """)
    wrong = db.execute(f"""
        WITH singles AS (SELECT i, x, {CALLS[name]} AS s FROM t GROUP BY i, x)
        SELECT i FROM (SELECT i, {CALLS[name]} OVER w AS slid, fold.merge(s) OVER w AS merged
                       FROM singles WINDOW w AS (ORDER BY i ROWS 9 PRECEDING)) frames,
             LATERAL (SELECT {CALLS[name]} AS afresh
                      FROM t WHERE t.i BETWEEN frames.i - 9 AND frames.i) f
        WHERE slid <> afresh OR merged <> afresh
    """)
    assert wrong.fetchall() == []


def test_parallel_and_partitionwise_plans_equal_the_serial_one(db):
    db.execute("""
        CREATE TABLE t (i int, x float8) PARTITION BY RANGE (i);
        CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (20000);
        CREATE TABLE t2 PARTITION OF t DEFAULT;
        INSERT INTO t SELECT i, 10 * sin(i) FROM generate_series(1, 60000) i;
        ANALYZE t;
        SET max_parallel_workers_per_gather = 0
    """)
    query = f"""SELECT {", ".join(CALLS.values())}, fold.distinct_sketch((i % 999)::text),
                       fold.distinct_sketch((i, x)), fold.histogram(i::int8, 0, 50000, 9),
                       fold.histogram(x::numeric, 0.1, 5, 9) FROM t"""
    serial = db.execute(query).fetchall()

    def plan():
        return "\n".join(line for (line,) in db.execute(f"EXPLAIN {query}"))

    db.execute("SET enable_partitionwise_aggregate = on")
    assert plan().count("Partial Aggregate") == 2
    assert db.execute(query).fetchall() == serial

    db.execute("""
        SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0;
        SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0
    """)
    assert "Partial Aggregate" in plan().partition("Gather")[2]
    assert db.execute(query).fetchall() == serial


@each_type
def test_stored_bytes_are_still_read_and_written(db, name):
    stored, description = FIXTURES[name]
    query = f"SELECT {CALLS[name]}, %s::fold.{name}::jsonb FROM {FIXTURE_ROWS}"
    assert db.execute(query, [stored]).fetchone() == (stored, description)


@each_type
def test_damage_is_refused_or_leaves_a_valid_state(db, name):
    query = f"SELECT fold.merge(s)::bytea, fold.merge(s)::jsonb FROM CAST(%s AS fold.{name}) s"
    stored = bytes.fromhex(FIXTURES[name][0])
    for damaged in [stored + b"\0", *(stored[:end] for end in range(len(stored)) if end != 1)]:
        with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
            db.execute(query, [damaged])

    rng = random.Random(1)
    for _ in range(300):
        damaged = bytearray(stored)
        damaged[rng.randrange(len(stored))] = rng.randrange(256)
        try:
            assert db.execute(query, [damaged]).fetchone()[0] == damaged
        except psycopg.DataError as error:
            assert error.diag.message_hint
