"""The work of folding a join, a chain or a window follows the change, as counted in rows read."""

import pytest
from hourly import assert_exact, computed, create_paused, refresh, value

FACTS, DEVICES = 8000, 1000
PER_DEVICE = FACTS // DEVICES

BY_SITE = "SELECT site, count(x) AS n, count(*) AS rows FROM {} USING (device) GROUP BY 1"
JOINS = ["facts JOIN devices", "facts LEFT JOIN devices", "devices LEFT JOIN facts"]


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(f"""
        CREATE TABLE devices AS
        SELECT i AS device, 'site ' || i % 10 AS site FROM generate_series(0, {DEVICES - 1}) i;
        CREATE TABLE facts AS
        SELECT timestamptz '2025-01-01Z' + i / {DEVICES} * interval '6 hours' AS ts,
               i % {DEVICES} AS device, i AS x
        FROM generate_series(0, {FACTS - 1}) i;
        ANALYZE;
    """)


def rows_read(conn, view, relations):
    """By a fold, from the tables and indexes whose names match."""
    counter = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ %s
    """
    with conn.transaction():
        before = value(conn, counter, relations)
        refresh(conn, view)
        return value(conn, counter, relations) - before


def test_change_of_a_dimension_row_reads_the_rows_that_join_it(db):
    db.execute("CREATE INDEX ON facts (device); CREATE INDEX ON devices (device)")
    for join in JOINS:
        definition = BY_SITE.format(join)
        create_paused(db, "v", definition)
        for change in (
            "UPDATE devices SET site = site || '!' WHERE device = 7",
            "DELETE FROM devices WHERE device = 7",
            "INSERT INTO devices VALUES (7, 'back')",
        ):
            db.execute(change)
            assert PER_DEVICE <= rows_read(db, "v", "^(facts|devices)") <= 6 * PER_DEVICE, join
        db.execute(f"INSERT INTO facts VALUES (now(), {DEVICES - 1}, 1)")
        assert rows_read(db, "v", "^(facts|devices)") < 10, join
        assert_exact(db, "v", definition)
        db.execute("DROP VIEW v")


@pytest.mark.parametrize("join", JOINS)
def test_bulk_changes_take_a_few_scans_even_with_no_index(db, join):
    definition = BY_SITE.format(join)
    create_paused(db, "v", definition)
    for change in (
        f"INSERT INTO facts SELECT ts, device + {DEVICES // 2}, x FROM facts",
        "DELETE FROM devices WHERE device % 2 = 0",
        "DELETE FROM facts WHERE device % 3 = 0",
    ):
        db.execute(change)
        assert_exact(db, "v", definition)
        assert computed(db, "Untrusted") == 0
        assert rows_read(db, "v", "^(facts|devices)") < 10 * FACTS, change
        assert_exact(db, "v", definition)


def test_many_updates_of_one_dimension_row_count_as_one(db):
    db.execute("CREATE INDEX ON facts (device)")
    create_paused(db, "v", BY_SITE.format(JOINS[0]))
    db.execute("""
        DO $$ BEGIN
            FOR i IN 1..500 LOOP UPDATE devices SET site = i WHERE device = 7; END LOOP;
        END $$
    """)
    refresh(db)
    assert value(db, "SELECT rows_folded FROM fold.views") == 2 * PER_DEVICE


# The indexes of a store are partial if its keys can be long.
@pytest.mark.parametrize("key", ["device", "device::text"])
def test_small_change_scans_no_store_of_a_chain_or_a_window(db, key):
    views = {
        "hourly": f"""
            SELECT fold.bucket('1 hour', ts) AS b, {key} AS k, max(x) AS top
            FROM facts GROUP BY 1, 2""",
        "daily": "SELECT fold.bucket('1 day', b) AS b, k, max(top) FROM hourly GROUP BY 1, 2",
        "steps": "SELECT b, k, top - lag(top) OVER (PARTITION BY k ORDER BY b) AS step FROM hourly",
        "alarm": "SELECT b, k, top + step AS s FROM hourly JOIN steps USING (b, k) WHERE step > 0",
    }
    db.execute("CREATE INDEX ON facts (ts)")
    for view, definition in views.items():
        create_paused(db, view, definition)
    db.execute("ANALYZE")

    db.execute(f"UPDATE facts SET x = x - 1 WHERE x = {7 * DEVICES + 1}")
    assert 0 < rows_read(db, "alarm", r"^store_") < 10 * PER_DEVICE
    for view, definition in views.items():
        assert_exact(db, view, definition)
