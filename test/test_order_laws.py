"""The bytes of distributions and candles depend on their rows alone, now and in later releases."""

import math
from contextlib import suppress

import hourly
import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

STATES = {
    "float distribution": "fold.distribution(x)",
    "numeric distribution": "fold.distribution(y)",
    "float candle": "fold.candle(t, x, x, seq)",
    "mixed candle": "fold.candle(t, y, x)",
    "bare candle": "fold.candle(t, y)",
}

FIXTURES = {
    "fold.distribution(x) FROM unnest('{-Infinity,-1.5,-0,0,5e-324,3,3,1e300,NaN}'::float8[]) x": (
        "0118080000020080808080808080fc3f020080808080808080fc3f02010002000102010604009ceb81c0c887f9"
        "973e0200e594febfb7f886dc0102"
    ),
    """fold.distribution(x)
       FROM unnest(ARRAY[-9007199254740993, 0.1, 2.50, 2.5, 123456789012345678901234567890.123]) x
    """: "0118040181808080808080200203020200e6cc99b3e6cc992504081ccb4442a6e1a2a67ceb5b663e160602",
    """fold.candle(t::timestamptz, p, v, seq) FROM
       (VALUES ('2026-01-05 10:00Z', 10.1, 3, 1), ('2026-01-05 10:01Z', 9.75, 0.5, NULL))
       r (t, p, v, seq)
    """: (
        "01190180a0d2c0fca7f502808ece1c808080808080c0a38001b3e6cc99b3e62cb3e6cc99b3e62c0102000001"
        "00000401800300010601c05f01"
    ),
    """fold.candle(t::date, p)
       FROM (VALUES ('1999-12-31', -1::float8), ('infinity', 'NaN')) r (t, p)
    """: "01190301808080800881808080808080f07f82808080808080f0bf01000082808080808080f0bf010000",
    "fold_data.partial_state('fold.first(anyelement, anycompatible)', 'é'::text, 7)": (
        "011a020602c3a9010e00"
    ),
    """fold_data.partial_state('fold.last(anyelement, anycompatible, bigint)',
                               1.5::float8, date '2000-01-02', 3::bigint)
    """: "011b0180808080808080f87f01020106",
}
TYPE_OF_TAG = {0x18: "distribution", 0x19: "candle"}

FLOATS = [None, math.nan, math.inf, -math.inf, 0.0, -0.0, 5e-324, 1e308, -1e308, 0.1, 1.0]
NUMERICS = [None, "NaN", "-Infinity", "0.1", "-0.1", "0.5", "1.00", "1e-400", "1e300", "-1e300"]

small = st.none() | st.integers(0, 2)
rows = st.lists(
    st.tuples(
        st.integers(0, 2),
        small,
        small,
        st.sampled_from(FLOATS) | st.floats(),
        st.sampled_from(NUMERICS) | st.decimals(-1000, 1000, places=3).map(str),
    ),
    max_size=15,
)


@pytest.mark.parametrize("state", STATES.values(), ids=STATES)
@settings(max_examples=40)
@given(rows)
def test_no_grouping_or_order_of_merges_changes_a_byte(db, state, rows):
    parts = ", ".join(f"{state} FILTER (WHERE part = {i}) AS {p}" for i, p in enumerate("abc"))
    laws = [
        "fold.merge(fold.merge(a, b), c) = whole",
        "fold.merge(c, fold.merge(b, a)) = whole",
        "(SELECT fold.merge(s) FROM unnest(ARRAY[b, NULL, c, a]) s) = whole",
        "backwards = whole",
        f"whole::text::{state.partition('(')[0]} = whole",
    ]
    if "distribution" in state:
        laws += ["fold.subtract(whole, b) = fold.merge(a, c)", "fold.subtract(a, a)::text = '01'"]

    query = f"""
        SELECT {", ".join(laws)}
        FROM (SELECT {parts}, {state} AS whole, {state[:-1]} ORDER BY i DESC) AS backwards
              FROM unnest(%s::int[], %s::int[], %s::int[], %s::float8[], %s::text[]::numeric[])
                  WITH ORDINALITY r (part, t, seq, x, y, i)) s
    """
    results = db.execute(query, [[row[i] for row in rows] for i in range(5)]).fetchone()
    assert not [law for law, holds in zip(laws, results, strict=True) if not holds]


def test_encodings_stay_as_they_were(db):
    for expression, encoding in FIXTURES.items():
        query = f"SELECT s::bytea FROM (SELECT {expression}) r (s)"
        assert hourly.value(db, query).hex() == encoding


def test_damaged_states_are_refused_or_are_other_states(db):
    for encoding in map(bytes.fromhex, FIXTURES.values()):
        if (name := TYPE_OF_TAG.get(encoding[1])) is None:
            continue
        query = f"SELECT s::bytea, s::jsonb FROM CAST(%s AS fold.{name}) s"
        assert hourly.value(db, query, encoding) == encoding

        for broken in *(encoding[:end] for end in range(2, len(encoding))), encoding + b"\0":
            with pytest.raises(psycopg.errors.InvalidBinaryRepresentation):
                db.execute(query, [broken])
        for i, byte in enumerate(encoding):
            for other in 0, 0xFF, byte ^ 1, byte ^ 0x80:
                changed = encoding[:i] + bytes([other]) + encoding[i + 1 :]
                with suppress(psycopg.DataError):
                    assert hourly.value(db, query, changed) == changed


@pytest.fixture
def table(db):
    db.execute("""
        CREATE TABLE r (i int, g int, t int, seq int, x float8, y numeric) PARTITION BY HASH (i);
        CREATE TABLE r_0 PARTITION OF r FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE r_1 PARTITION OF r FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        SELECT setseed(0.75);
        INSERT INTO r
        SELECT i, i % 5, random() * 30, nullif(i % 3, 0), (random() - 0.5) * 10 ^ (i % 40),
               nullif(round(random()::numeric, i % 25), 0)
        FROM generate_series(1, 2000) i;
        ANALYZE r;
    """)


def columns(suffix=""):
    return ", ".join(f"{state} {suffix} AS s{i}" for i, state in enumerate(STATES.values()))


@pytest.mark.parametrize(("partitionwise", "partial_nodes"), [("off", 1), ("on", 2)])
def test_partial_aggregation_changes_no_byte(db, table, partitionwise, partial_nodes):
    query = f"SELECT g, {columns()} FROM r GROUP BY g ORDER BY g"
    serial = db.execute(query).fetchall()

    db.execute(f"""
        SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0; SET cpu_tuple_cost = 10;
        SET enable_partitionwise_aggregate = {partitionwise}; SET jit = off
    """)
    nodes = hourly.plan_nodes(db, query)
    assert any(node["Node Type"].startswith("Gather") for node in nodes)
    assert sum(node.get("Partial Mode") == "Partial" for node in nodes) == partial_nodes
    assert db.execute(query).fetchall() == serial


def test_sliding_frames_change_no_byte(db, table):
    for state in STATES.values():
        wrong = db.execute(f"""
            SELECT i FROM (
                SELECT i, {state} OVER w AS of_rows, fold.merge(own) OVER w AS of_states,
                       {state} OVER (ORDER BY i ROWS 11 PRECEDING EXCLUDE TIES) AS afresh
                FROM (SELECT *, {state} OVER (PARTITION BY i) AS own FROM r WHERE i < 100) s
                WINDOW w AS (ORDER BY i ROWS 11 PRECEDING)) s
            WHERE of_rows <> afresh OR of_states <> afresh
        """)
        assert not wrong.fetchall(), state


def test_views_hold_the_states_of_their_rows(db, table):
    definition = f"SELECT g, {columns()} FROM r GROUP BY g"
    hourly.create_paused(db, definition=definition)
    for change in (
        "INSERT INTO r VALUES (0, 1, 0, 0, 'NaN', 1e-300), (0, 9, NULL, NULL, NULL, NULL)",
        "UPDATE r SET g = g + 1, y = -y WHERE i % 7 = 0",
        "DELETE FROM r WHERE i % 3 = 0 OR g = 2",
    ):
        db.execute(change)
        hourly.assert_exact(db, definition=definition)
        hourly.refresh(db)
        hourly.assert_exact(db, definition=definition)


def test_states_of_no_rows_fold_and_roll_up(db, table):
    never = "FILTER (WHERE t > 100)"
    definition = f"SELECT g, {columns(never)}, fold.last(x, t) {never} FROM r GROUP BY g"
    hourly.create_paused(db, definition=definition)
    for g in range(3):
        db.execute("INSERT INTO r VALUES (0, %s, 1, 1, 1, 1)", [g])
        hourly.refresh(db)

    assert db.execute("""
        SELECT fold.count(fold.merge(s0)), fold.median(fold.merge(s0)), fold.open(fold.merge(s2)),
               fold.vwap(fold.merge(s2)), count(last)
        FROM v
    """).fetchone() == (0, None, None, None, 0)
