"""Building a view of a large view, or one with a subquery that groups, while the family goes on."""

import pytest
from drag import DRAG, assert_built, dragging, transaction_start, wait_for_drag
from hourly import (
    TABLES,
    assert_exact,
    create_live,
    insert,
    query,
    status,
    value,
    wait_until_stored,
)

DAY = "date_bin('1 day', b, '2000-01-01Z')"
SHAPES = {
    "rollup": f"SELECT {DAY} AS day, sum(drag(s)), max(peak) FROM v GROUP BY 1",
    "total": "SELECT sum(drag(s)), min(s), count(DISTINCT n) FROM v",
    "windows": "SELECT b, k, sum(drag(s)) OVER (PARTITION BY b ORDER BY k) FROM v",
    "join": f"""SELECT {DAY} AS day, name, sum(drag(s)) FROM v LEFT JOIN names USING (k)
                GROUP BY 1, 2""",
    "copies": "SELECT k, sum(drag(y)), count(*) FROM plain GROUP BY k",
    "stage": f"SELECT n, sum(drag(s)) FROM ({query()} HAVING max(x) > 3) q GROUP BY n",
}


@pytest.fixture
def db(db):
    # Long keys make a store large with few rows.
    db.execute(f"""
        {TABLES}; {DRAG};
        INSERT INTO m SELECT timestamptz '2025-01-25Z' + i * interval '20 min',
                             rpad((i % 3)::text, 900, '.'), i
        FROM generate_series(1, 4000) i;
        CREATE TABLE names (k text, name text);
        INSERT INTO names VALUES (rpad('0', 900, '.'), 'zero'), ('a', 'letter');
        ANALYZE m;
    """)
    create_live(db)
    return db


def begin_build(db, definition):
    """Returns a function that tells whether the same step is still under way."""
    db.execute("SELECT fold.create_view('slow', %s, max_lag => '50 ms')", [definition])
    (builder,) = wait_for_drag(db)
    began = transaction_start(db, builder)
    return lambda: transaction_start(db, builder) == began


@pytest.mark.parametrize("shape", SHAPES)
def test_family_is_folded_during_the_build(db, shape):
    if shape == "copies":
        create_live(db, "plain", "SELECT k, x % 7 AS y FROM m")
    db.execute("VACUUM")
    with dragging(db):
        goes_on = begin_build(db, SHAPES[shape])
        for change in [
            "DELETE FROM m WHERE x > 3900 OR x < 5",
            "UPDATE m SET k = 'moved' WHERE x % 50 = 0",
            "UPDATE m SET x = x + 1 WHERE k = 'moved'; INSERT INTO names VALUES ('moved', 'm')",
            "INSERT INTO m VALUES (NULL, NULL, 17), (now(), repeat('long', 2000), 19)",
            "BEGIN; DELETE FROM m; SELECT fold.refresh('v'); ROLLBACK",
        ]:
            db.execute(change)
            wait_until_stored(db)
        db.execute("VACUUM")
        assert status(db, "state", "slow") == "building"
        assert goes_on()

        # This one is left to the pass that ends the build.
        db.execute("SELECT fold.alter_view('v', max_lag => '1 h')")
        db.execute("SELECT fold.alter_view('slow', max_lag => '1 h')")
        insert(db, 23)

    assert value(db, "SELECT fold.wait('slow')")
    assert_built(db, SHAPES[shape])
    assert_exact(db)
    assert status(db, "stored_groups", "slow") == value(db, "SELECT count(*) FROM slow")


@pytest.mark.parametrize("shape", ["rollup", "total"])
def test_view_below_loses_trust_meanwhile(db, wait_until, shape):
    with dragging(db):
        goes_on = begin_build(db, SHAPES[shape])
        db.execute("""
            ALTER TABLE m DISABLE TRIGGER ALL;
            UPDATE m SET x = x + 1;
        """)
        wait_until(lambda: status(db, "state") == "failed")
    wait_until(lambda: not goes_on() and status(db, "state", "slow") == "failed")
    assert_exact(db, "slow", SHAPES[shape])

    db.execute("ALTER TABLE m ENABLE TRIGGER ALL")
    assert_built(db, SHAPES[shape])


def test_rollup_goes_in_steps_and_shows_progress(db, wait_until):
    definition = SHAPES["rollup"].replace("drag(s)", "CASE WHEN s < 9000 THEN drag(s) ELSE s END")
    db.execute("""
        INSERT INTO m SELECT timestamptz '2026-01-01Z' + i * interval '1 h', 'a', 9000 + i
        FROM generate_series(1, 22000) i
    """)
    wait_until_stored(db)
    db.execute("ANALYZE fold_data.store_1")
    with dragging(db):
        goes_on = begin_build(db, definition)
        assert 20000 / 24 <= status(db, "stored_groups", "slow") <= 22000 / 24 + 1
        assert 0.85 < status(db, "build_progress", "slow") < 0.99
        db.execute("UPDATE m SET x = x + 1 WHERE x % 100 = 0")
        wait_until_stored(db)
        assert goes_on()
    assert_built(db, definition)


@pytest.mark.parametrize("command", ["rebuild", "alter_view", "retire"])
def test_commands_on_the_view_below(db, connect, command):
    # What the function returns changes unseen, which is what a rebuild is for.
    below = query().replace("sum(x)", "sum(x * factor())")
    db.execute("""
        CREATE TABLE factors AS SELECT 1 AS f;
        CREATE FUNCTION factor() RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN f FROM public.factors; END';
        CREATE TABLE original AS TABLE m;
        SET statement_timeout = '20 s';
    """)
    create_live(db, "w", below)
    definition = SHAPES["total"].replace("FROM v", "FROM w")
    with dragging(db):
        goes_on = begin_build(db, definition)
        if command == "rebuild":
            db.execute("UPDATE factors SET f = 2")
            connect().execute("SELECT fold.rebuild('w')")
        elif command == "alter_view":
            below = query().replace("sum(x)", "sum(-x)")
            db.execute("SELECT fold.alter_view('w', %s)", [below])
        else:
            assert value(db, "SELECT fold.retire('m', timestamptz '2025-02-01Z')") > 400
        assert goes_on() == (command != "alter_view")
    assert_built(db, definition)
    below = below.replace("FROM m", "FROM original").replace("factor()", "(TABLE factors)")
    assert_exact(db, "slow", definition.replace("FROM w", f"FROM ({below}) w"))
