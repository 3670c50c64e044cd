"""A build with no index to step by saves what it has read, and believes only what still holds."""

import pytest
from drag import DRAG, assert_built, dragging, wait_for_drag
from hourly import status, value, wait_until_stored

ROWS = 21000

# Four rows to a page. The build comes to a halt at those that are marked slow.
TABLES = f"""
    {DRAG};
    CREATE SEQUENCE calls;
    CREATE FUNCTION counted(x int, slow bool) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        PERFORM nextval('public.calls');
        RETURN CASE WHEN slow THEN public.drag(x) ELSE x END;
    END $$;
    CREATE TABLE big (ts timestamptz, k text, x int, slow bool, pad text) WITH (fillfactor = 10);
    ALTER TABLE big SET (autovacuum_enabled = off);
    INSERT INTO big SELECT timestamptz '2025-01-25Z' + i * interval '1 min', i % 3, i,
                           i BETWEEN 15000 AND 18000, repeat('.', 120)
    FROM generate_series(1, {ROWS}) i;
    ANALYZE big;
"""
HOURLY = """SELECT fold.bucket('1 hour', ts), k, sum(counted(x, slow)), max(x),
                   count(DISTINCT x % 9) FROM big GROUP BY 1, 2"""
TOTAL = "SELECT sum(counted(x, slow)), min(x), stddev(x) FROM big"


def begin_build(conn, definition):
    """Returns once it has got to the slow rows."""
    conn.execute("SELECT fold.create_view('slow', %s, max_lag => '50 ms')", [definition])
    wait_for_drag(conn)
    assert slices(conn) >= 6
    assert 0.55 < status(conn, "build_progress", "slow") < 0.8


def slices(conn, view=1):
    return value(conn, f"SELECT count(slice) FROM fold_data.draft_{view}")


def calls(conn):
    return value(conn, "SELECT nextval('calls')")


def test_scan_goes_on_after_a_crash(own_cluster):
    cluster = own_cluster()
    with cluster.connect() as conn:
        conn.execute(TABLES)
        with dragging(conn):
            begin_build(conn, HOURLY)
            conn.execute("SELECT fold.pause('slow')")
            cluster.crash()
            conn.close()

    with cluster.connect() as conn:
        assert status(conn, "build_progress", "slow") > 0.55
        conn.execute("VACUUM FREEZE big")
        conn.execute("DELETE FROM big WHERE x = 100")
        before = calls(conn)
        conn.execute("SELECT fold.resume('slow')")
        wait_until_stored(conn, "slow")
        assert calls(conn) - before < ROWS / 2, "one slice has changed, and a third was to come"
        assert slices(conn) == 0
        assert_built(conn, HOURLY)


CHANGES = {
    "rows": """
        DELETE FROM big WHERE x = 1;
        UPDATE big SET x = -x WHERE x = 2500;
        UPDATE big SET pad = repeat('not logged', 190) WHERE x BETWEEN 4801 AND 4804;
        UPDATE big SET pad = repeat('nor is this', 170) WHERE x BETWEEN 4801 AND 4804;
        DELETE FROM big WHERE x BETWEEN 7000 AND 7100; VACUUM big;
        INSERT INTO big SELECT now(), 'in their place', i FROM generate_series(7000, 7100) i;
        VACUUM big
    """,
    "shrinking": "DELETE FROM big WHERE x > 14000; VACUUM big",
    "cluster": "CREATE INDEX backwards ON big (x DESC); CLUSTER big USING backwards",
    "retire": """
        CREATE TABLE original AS TABLE big;
        SELECT fold.retire('big', timestamptz '2025-01-28Z', 'ts')
    """,
    "function": """
        CREATE OR REPLACE FUNCTION counted(x int, slow bool) RETURNS numeric IMMUTABLE
        LANGUAGE sql AS 'SELECT -x'
    """,
}


@pytest.mark.parametrize("change", CHANGES)
def test_what_has_changed_is_read_again(db, change):
    definition = TOTAL if change in ["rows", "cluster"] else HOURLY
    db.execute(TABLES)
    db.execute("VACUUM big")
    with dragging(db):
        begin_build(db, definition)
        db.execute("SELECT fold.pause('slow')")
    db.execute("BEGIN; LOCK big; COMMIT")
    for statement in CHANGES[change].split(";"):
        db.execute(statement)
    assert slices(db) >= 6
    db.execute("SELECT fold.resume('slow')")
    assert_built(db, definition.replace("big", "original") if change == "retire" else definition)
    assert slices(db) == 0


def test_partitions_are_sliced_together(db):
    db.execute(f"""
        {TABLES};
        ALTER TABLE big RENAME TO first;
        CREATE TABLE big (pad text, slow bool, x int, k text, ts timestamptz) PARTITION BY LIST (k);
        ALTER TABLE big ATTACH PARTITION first FOR VALUES IN ('0', '1', '2');
        CREATE TABLE second PARTITION OF big DEFAULT WITH (fillfactor = 10);
        INSERT INTO big SELECT pad, false, x, 'b', ts FROM first WHERE x < 1000;
        ANALYZE big;
    """)
    with dragging(db):
        begin_build(db, HOURLY)
        db.execute("UPDATE big SET k = 'moved' WHERE x = 5000")
    assert_built(db, HOURLY)


@pytest.mark.parametrize("changed", ["big", "names"])
def test_a_join_is_sliced_by_its_large_side(db, changed):
    definition = """SELECT name, sum(counted(x, slow)), count(*) FROM (SELECT * FROM big) b
                    LEFT JOIN names USING (k) GROUP BY name"""
    db.execute(f"{TABLES}; CREATE TABLE names AS SELECT '0' AS k, 'zero' AS name; ANALYZE names")
    with dragging(db):
        begin_build(db, definition)
        db.execute("SELECT fold.pause('slow')")
    db.execute("BEGIN; LOCK big; COMMIT")
    db.execute(f"INSERT INTO {changed} (k) VALUES ('0')")
    before = calls(db)
    db.execute("SELECT fold.resume('slow')")
    wait_until_stored(db, "slow")
    assert (calls(db) - before < ROWS / 2) == (changed == "big")
    assert_built(db, definition)


def test_the_nullable_side_of_a_join_is_not(db):
    definition = """SELECT name, sum(counted(x, slow)), count(*) FROM names
                    LEFT JOIN big ON x = chosen GROUP BY name"""
    db.execute(f"{TABLES}; CREATE TABLE names AS SELECT 5000 AS chosen, 'one' AS name")
    db.execute("SELECT fold.create_view('slow', %s)", [definition])
    assert_built(db, definition)


def test_a_store_is_sliced_like_a_table(db):
    definition = "SELECT sum(counted(x, slow)), max(x) FROM wide"
    wide = "SELECT x, slow, repeat(pad, 13) FROM big"
    db.execute(f"{TABLES}; SET enable_hashagg = off")
    with db.transaction():
        db.execute("SELECT fold.create_view('wide', %s)", [wide])
        db.execute("SELECT fold.refresh('wide')")
    with dragging(db):
        db.execute("SELECT fold.create_view('slow', %s, max_lag => '50 ms')", [definition])
        wait_for_drag(db)
        assert slices(db, 2) >= 4
        db.execute("DELETE FROM big WHERE x % 1000 = 0")
    assert_built(db, definition)
