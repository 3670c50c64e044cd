"""Joins, chains and windows keep the promises of other views."""

import json
from collections import Counter
from contextlib import ExitStack
from random import Random

import pytest
from background import repeating
from hourly import assert_exact, computed, create_live, create_paused, refresh, status, value
from slots import Slot, body, history, parse, replay
from wider import TABLES, VIEWS, assert_all_exact, change, change_all, create_all, refresh_all


def writing(stack, connect):
    """One session for each table, until the stack is closed."""
    for table in ("sales", "pumps", "dips"):
        conn, rng = connect(), Random(table)
        stack.enter_context(repeating(lambda c=conn, r=rng, t=table: change(c, r, t)))


def rows_of(conn, relation):
    conn.execute("SET TIME ZONE 'UTC'")
    rows = conn.execute(f"SELECT row_to_json(r)::text FROM {relation} r")
    return Counter(comparable(parse(text)) for (text,) in rows)


def comparable(row):
    """The stream gives numbers of some types as strings."""

    def number(item):
        try:
            return float(item)
        except (TypeError, ValueError):
            return item

    return tuple(map(number, row.values()))


def test_writers_on_every_side_race_the_worker(db, connect):
    create_all(db, live=True)
    folded = status(db, "rows_folded", "alarm")
    with ExitStack() as stack:
        writing(stack, connect)
        for _ in range(4):
            assert value(db, "SELECT fold.wait('alarm')")
            assert_all_exact(db)

    for view in VIEWS:
        assert value(db, "SELECT fold.wait(%s)", view)
        assert value(db, "SELECT fold.verify(%s)", view) == 0
    assert status(db, "rows_folded", "alarm") > folded
    db.execute("SET fold.read = stored")
    assert_all_exact(db)


def test_old_snapshots_outlast_folds_and_truncation(db, connect):
    rng, before_views, old = Random(1), connect(), connect()
    before_views.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    create_all(db)
    change_all(db, rng)
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")

    change_all(db, rng)
    refresh_all(db)
    old.execute("SAVEPOINT unlocked")
    assert_all_exact(old)
    assert computed(old, "Changed", "monthly") > 0

    # These show through the snapshot.
    for command in ("TRUNCATE sales_feb", "TRUNCATE pumps"):
        old.execute("ROLLBACK TO unlocked")
        db.execute(command)
        change_all(db, rng)
        refresh_all(db)
        assert_all_exact(old, trusted=False)
    assert_all_exact(before_views, trusted=False)


def test_dump_restores_stages_and_chains_with_changes_pending(cluster, db, dbname):
    rng = Random(2)
    create_all(db)
    change_all(db, rng)
    db.execute(f"CREATE DATABASE {dbname}_copy")
    try:
        dump = cluster.run("pg_dump", dbname=dbname)
        psql = ["psql", "--quiet", "--set=ON_ERROR_STOP=1"]
        restored = cluster.run(*psql, dbname=f"{dbname}_copy", input=dump.stdout)
        assert (dump.stderr, restored.stderr) == ("", "")

        with cluster.connect(f"{dbname}_copy") as copy:
            for view in VIEWS:
                assert rows_of(copy, view) == rows_of(db, view), view
                assert value(copy, "SELECT fold.wait(%s)", view)
            copy.execute("SELECT fold.pause('alarm')")
            change_all(copy, rng)
            assert_all_exact(copy)
            refresh_all(copy)
            assert_all_exact(copy)

            copy.execute(f"DROP VIEW {', '.join(VIEWS)}")
            left = "SELECT count(*) FROM pg_class WHERE relnamespace = 'fold_data'::regnamespace"
            assert value(copy, left) == 0
    finally:
        db.execute(f"DROP DATABASE {dbname}_copy WITH (FORCE)")


def test_standby_reads_exactly(own_cluster):
    primary, rng = own_cluster(), Random(3)
    with primary.connect() as conn:
        create_all(conn)
        standby = primary.standby()
        with standby.connect() as reader:
            change_all(conn, rng)
            standby.catch_up(primary)
            assert_all_exact(reader)
            assert computed(reader, "Changed", "monthly") > 0

            refresh_all(conn)
            conn.execute("TRUNCATE sales_feb")
            change_all(conn, rng)
            standby.catch_up(primary)
            assert_all_exact(reader, trusted=False)


def test_views_can_be_dropped_under_load(db, connect):
    chain = ["sold", "daily", "running", "alarm"]
    drops = [
        "DROP VIEW alarm, daily, running, sold",
        "DROP VIEW sold, running CASCADE",
        "DROP VIEW alarm; DROP VIEW daily; DROP VIEW sold; DROP VIEW running",
    ]
    db.execute(TABLES)
    with ExitStack() as stack:
        writing(stack, connect)
        for drop in drops * 2:
            for view in chain:
                create_live(db, view, VIEWS[view], max_lag="1 ms")
            assert_exact(db, "alarm", VIEWS["alarm"])
            db.execute(drop)
    left = "SELECT count(*) FROM pg_class WHERE relnamespace = 'fold_data'::regnamespace"
    assert value(db, left) == 0


def test_every_shape_streams_and_publishes(db):
    rng = Random(4)
    create_all(db)
    for view in VIEWS:
        db.execute("SELECT fold.publish(%s, %s)", [view, f"{view}_table"])
    refresh_all(db)
    slot = Slot(db)
    messages = history(db, view=",".join(VIEWS))

    for command in ("", "", "TRUNCATE sales_feb", "", "TRUNCATE pumps", ""):
        db.execute(command)
        change_all(db, rng)
        refresh_all(db)
        messages += body(slot.take(view=",".join(VIEWS)))
        for view in VIEWS:
            rows = rows_of(db, view)
            copy = replay(message for message in messages if message["view"] == f"public.{view}")
            assert Counter(comparable(json.loads(row)) for row in copy.elements()) == rows, view
            assert rows_of(db, f"{view}_table") == rows, view


def test_alarm_is_raised_updated_and_cleared_by_key(db):
    db.execute(TABLES)
    for view in ("sold", "running", "alarm"):
        create_paused(db, view, VIEWS[view])
    slot = Slot(db)

    def after(statement):
        db.execute(statement)
        refresh(db, "alarm")
        messages = body(slot.take(view="alarm"))
        assert all(m["key"] == {"b": "2025-01-10T10:00:00+00:00", "tank": "a"} for m in messages)
        return [(m["op"], m["new"] and float(m["new"]["lost"])) for m in messages]

    assert after("INSERT INTO dips VALUES ('2025-01-10 10:10Z', 'a', 10)") == [("insert", 10)]
    assert after("INSERT INTO sales VALUES ('2025-01-10 10:20Z', 1, 4)") == []
    assert after("INSERT INTO pumps VALUES (1, 'a')") == [("update", 6)]
    assert after("UPDATE sales SET litres = 10") == [("delete", None)]


@pytest.mark.parametrize("view", ["daily", "running"])
def test_rollups_and_windows_emit_final_buckets(db, view):
    db.execute(TABLES)
    db.execute("INSERT INTO pumps VALUES (1, 'a')")
    for name in ("sold", "daily", "running"):
        create_paused(db, name, VIEWS[name])
    slot = Slot(db)

    def after_adding(ts, litres):
        db.execute("INSERT INTO sales VALUES (%s, 1, %s)", [ts, litres])
        db.execute("INSERT INTO dips VALUES (%s, 'a', %s)", [ts, litres])
        refresh(db, view)
        messages = body(slot.take(view=view, emit="final"))
        return [(m["op"], float(m["new"]["s"]), m["correction"]) for m in messages]

    def set_close_after(years):
        """To the views this is a step of the clock."""
        tables = "SELECT ftrelid::regclass::text FROM pg_foreign_table WHERE ftoptions IS NOT NULL"
        for (table,) in db.execute(tables).fetchall():
            microseconds = years * 365 * 86400 * 10**6
            db.execute(f"ALTER FOREIGN TABLE {table} OPTIONS (SET close_after_us '{microseconds}')")

    assert after_adding("2100-01-01 10:00Z", 1) == []
    set_close_after(-100)
    assert after_adding("2100-01-01 10:30Z", 2) == [("insert", 3, False)]
    assert after_adding("2100-01-01 10:45Z", 4) == [("update", 7, True)]
    assert after_adding("2200-01-01 10:00Z", 8) == []
