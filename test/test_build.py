"""Building a view of a large table, while everything else goes on."""

import pytest
from drag import DRAG, assert_built, dragging, transaction_start, wait_for_drag
from hourly import (
    TABLES,
    assert_exact,
    create_live,
    insert,
    query,
    refresh,
    status,
    value,
    wait_until_stored,
)

# Nearly empty pages make a table large at little cost.
LARGE = f"""
    {TABLES}; {DRAG};
    ALTER TABLE m SET (fillfactor = 10, autovacuum_enabled = off);
    ALTER TABLE mp_jan SET (fillfactor = 10);
    ALTER TABLE mp_feb SET (fillfactor = 10);
    INSERT INTO m SELECT timestamptz '2025-01-25Z' + i * interval '2 min', i % 3, i
    FROM generate_series(1, 12000) i;
    CREATE TABLE names (k text, name text);
    INSERT INTO names VALUES ('0', 'zero'), ('1', 'one'), ('a', 'letter');
    ANALYZE m;
"""

SLOW = query().replace("sum(x)", "sum(drag(x))")
SHAPES = {
    "bucketed": SLOW,
    "total": "SELECT count(*), sum(drag(x)), min(x), max(x) FROM m",
    "bags": """SELECT k, sum(drag(x)), count(DISTINCT x) AS kinds,
                      percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FROM m GROUP BY k""",
    "recomputed": "SELECT k, sum(drag(x)), array_agg(x ORDER BY x) FROM m GROUP BY k",
    "join": "SELECT name, sum(drag(x)), max(x) FROM m LEFT JOIN names USING (k) GROUP BY name",
    "rows": "SELECT k, drag(x) % 100 AS y FROM m",
}


@pytest.fixture
def db(db):
    db.execute(LARGE)
    return db


def create(conn, definition, view="slow"):
    conn.execute("SELECT fold.create_view(%s, %s, max_lag => '50 ms')", [view, definition])


@pytest.mark.parametrize("shape", SHAPES)
def test_scan_takes_in_what_is_folded_and_vacuumed_meanwhile(db, connect, shape):
    create_live(db)
    create_live(db, "by_name", "SELECT name, count(*) FROM names GROUP BY 1")
    early, late = connect(autocommit=False), connect(autocommit=False)

    with dragging(db):
        with db.transaction():
            create(db, SHAPES[shape])
            db.execute("SELECT fold.pause('slow')")
        insert(db, 7)
        insert(early, 11)
        db.execute("SELECT fold.resume('slow')")
        (builder,) = wait_for_drag(db)
        began = transaction_start(db, builder)

        early.commit()
        insert(late, 13)
        for change in [
            "DELETE FROM m WHERE x > 11900 OR x < 5",
            "UPDATE m SET k = 'moved' WHERE x % 50 = 0",
            "UPDATE names SET name = 'uno' WHERE k = '1'; INSERT INTO names VALUES ('2', 'two')",
            "BEGIN; INSERT INTO m VALUES (now(), 'lost', 1); ROLLBACK",
            """BEGIN; INSERT INTO m VALUES (NULL, NULL, 17);
               SAVEPOINT s; DELETE FROM m WHERE k = '2'; ROLLBACK TO s;
               INSERT INTO m VALUES (now(), 'a', 19); COMMIT""",
            "BEGIN; INSERT INTO m VALUES (now(), 'a', 23); SELECT fold.refresh('v'); COMMIT",
        ]:
            db.execute(change)
            wait_until_stored(db)
        db.execute("VACUUM fold_data.log_1, fold_data.log_2, m")
        assert status(db, "state", "slow") == "building"
        assert transaction_start(db, builder) == began

    assert_built(db, SHAPES[shape])
    assert value(db, "SELECT rows_built FROM fold_data.status_3") == 12001, "it was read again"
    late.commit()
    assert_built(db, SHAPES[shape])
    assert_exact(db)
    if shape != "rows":
        assert status(db, "stored_groups", "slow") == value(db, "SELECT count(*) FROM slow")


def test_scan_shows_progress_and_gives_way(db, wait_until):
    db.execute("SET lock_timeout = '20 s'")
    with dragging(db):
        create(db, SLOW)
        for _ in range(2):
            before = status(db, "build_progress", "slow")
            wait_until(lambda before=before: before < status(db, "build_progress", "slow") < 0.9)
        db.execute("ALTER TABLE m ADD COLUMN extra int")
        wait_for_drag(db)
        refresh(db, "slow")
        assert_built(db, SLOW)


def test_what_cannot_be_logged_during_a_scan_is_not_trusted(db, wait_until):
    definition = SLOW.replace("FROM m", "FROM mp")
    db.execute("""
        INSERT INTO mp SELECT ts + interval '10 days', k, x FROM m;
        CREATE TABLE mp_mar (LIKE m);
        INSERT INTO mp_mar VALUES ('2025-03-05Z', 'attached', 1);
    """)
    create_live(db, "v", query("mp"))
    with dragging(db):
        create(db, definition)
        (builder,) = wait_for_drag(db)
        began = transaction_start(db, builder)
        db.execute("""
            ALTER TABLE mp ATTACH PARTITION mp_mar
            FOR VALUES FROM ('2025-03-01Z') TO ('2025-04-01Z')
        """)
        wait_until_stored(db)
        assert transaction_start(db, builder) == began
    assert_built(db, definition)


def test_views_above_and_published_tables_follow_a_rebuild(db):
    daily = "SELECT date_bin('1 day', b, '2000-01-01Z') AS day, sum(s) AS s FROM slow GROUP BY 1"
    create(db, SLOW)
    create(db, daily, "daily")
    db.execute("SELECT fold.publish('slow', 'copy')")
    assert value(db, "SELECT fold.wait('daily') AND fold.wait('slow')")

    with dragging(db):
        db.execute("""
            ALTER TABLE m DISABLE TRIGGER ALL;
            UPDATE m SET x = x + 1 WHERE k = '1';
            ALTER TABLE m ENABLE TRIGGER ALL;
        """)
        wait_for_drag(db)
        db.execute("DELETE FROM m WHERE x % 7 = 0")
        assert not value(db, "SELECT fold.wait('slow', '50 ms')")

    assert value(db, "SELECT fold.wait('daily') AND fold.wait('slow')")
    assert_built(db, SLOW)
    assert_built(db, daily, "daily")
    assert_exact(db, "copy", SLOW)


def test_rows_retire_during_a_scan(db):
    db.execute("CREATE TABLE original AS TABLE m")
    create_live(db)
    with dragging(db):
        create(db, SLOW)
        (builder,) = wait_for_drag(db)
        began = transaction_start(db, builder)
        for table in ["m", "original"]:
            db.execute(f"DELETE FROM {table} WHERE x % 30 = 29")
        assert value(db, "SELECT fold.retire('m', timestamptz '2025-02-01Z')") > 4000
        assert transaction_start(db, builder) == began
    assert_built(db, SLOW.replace("FROM m", "FROM original"))


def test_buckets_expire_during_a_scan(db, wait_until):
    seconds = "SELECT fold.bucket('1 s', ts), sum(drag(x)) FROM recent GROUP BY 1"
    db.execute("CREATE TABLE recent (LIKE m) WITH (fillfactor = 10)")
    db.execute("""
        INSERT INTO recent SELECT now() + i % 2 * interval '1 day', 'a', i
        FROM generate_series(1, 12000) i
    """)
    with dragging(db):
        db.execute("SELECT fold.create_view('brief', %s, keep => '1 s')", [seconds])
        wait_for_drag(db)
        wait_until(lambda: value(db, "SELECT now() > min(ts) + interval '2 s' FROM recent"))
    wait_until_stored(db, "brief")
    assert value(db, "SELECT count(*) FROM brief") == status(db, "stored_groups", "brief") == 1


def test_failing_build_backs_off_alone_and_heals(db, wait_until):
    definition = "SELECT k, sum(round(100 / (x - 11999))) FROM m GROUP BY k"
    create_live(db)
    create(db, definition)
    wait_until(lambda: status(db, "last_error", "slow") == "division by zero")
    wait_until(lambda: value(db, "SELECT failures FROM fold_data.status_2") == 3)
    third = value(db, "SELECT failed_at FROM fold_data.status_2")
    wait_until(lambda: value(db, "SELECT failures FROM fold_data.status_2") > 3)
    assert value(db, "SELECT failed_at FROM fold_data.status_2") - third >= 1_000_000

    insert(db, 1)
    wait_until_stored(db)
    db.execute("DELETE FROM m WHERE x = 11999")
    assert_built(db, definition)


def test_steps_shrink_to_fit_and_survive_a_crash(own_cluster, wait_until):
    # Only the rows that the first step does not reach are slow.
    definition = query().replace("sum(x)", "sum(CASE WHEN x < 0 THEN drag(x) ELSE x END)")
    cluster = own_cluster()
    with cluster.connect() as conn:
        conn.execute(f"""
            {LARGE};
            UPDATE m SET x = -x;
            INSERT INTO m SELECT timestamptz '2025-06-01Z' + i * interval '1 min', i, i
            FROM generate_series(1, 25000) i;
            CREATE INDEX ON m (ts);
        """)
        with dragging(conn):
            create(conn, definition)
            wait_for_drag(conn)
            stored = status(conn, "stored_groups", "slow")
            assert 20000 <= stored <= 25000
            step = value(conn, "SELECT step_rows FROM fold_data.status_1")
            assert step < 20000, "a step that overran should be followed by a smaller one"
            newest = "SELECT xmin::text FROM fold_data.store_1 ORDER BY key_1 DESC, key_2 LIMIT 1"
            writer = value(conn, newest)
            conn.execute("CHECKPOINT")
            cluster.crash()
            conn.close()

    with cluster.connect() as conn:
        assert status(conn, "stored_groups", "slow") >= stored
        assert_built(conn, definition)
        assert value(conn, newest) == writer
        assert value(conn, "SELECT rows_built FROM fold_data.status_1") == 37000


COMMANDS = {
    "alter_view": f"SELECT fold.alter_view('slow', $${SLOW.replace('max(x)', 'min(x)')}$$)",
    "alter_other": f"SELECT fold.alter_view('v', $${query().replace('max(x)', 'min(x)')}$$)",
    "rebuild": "SELECT fold.rebuild('slow', since => '2025-02-01Z')",
    "rebuild_other": "SELECT fold.rebuild('v')",
    "truncate": "TRUNCATE m; INSERT INTO m VALUES (now(), 'left', 1)",
    "drop": "DROP VIEW v",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_during_a_scan(db, command):
    create_live(db)
    db.execute("SET statement_timeout = '20 s'")
    with dragging(db):
        create(db, SLOW)
        wait_for_drag(db)
        with db.transaction():
            db.execute("DELETE FROM m WHERE x % 7 = 0")
            refresh(db)
            db.execute(COMMANDS[command])
        insert(db, 5)
    assert_built(db, SLOW.replace("max(x)", "min(x)") if command == "alter_view" else SLOW)


def test_rows_of_a_join_retire_during_its_scan(db):
    db.execute("CREATE TABLE original AS TABLE m; SET statement_timeout = '20 s'")
    with dragging(db):
        create(db, SHAPES["join"])
        wait_for_drag(db)
        db.execute("UPDATE names SET name = 'uno' WHERE k = '1'")
        assert value(db, "SELECT fold.retire('m', timestamptz '2025-02-01Z', 'ts')") > 4000
    assert_built(db, SHAPES["join"].replace("FROM m", "FROM original"))


def test_build_gives_way_to_whoever_keeps_it_from_ending(db):
    """A partition's retirement waits for the build, which waits for the fold lock."""
    definition = "SELECT k, sum(drag(x)) FROM mp GROUP BY k"
    db.execute("INSERT INTO mp TABLE m; SET statement_timeout = '20 s'")
    create_live(db, "v", query("mp"))
    with dragging(db):
        create(db, definition)
        wait_for_drag(db)
        db.execute("BEGIN")
        refresh(db)
    assert value(db, "SELECT fold.retire('mp_jan')") > 4000
    db.execute("COMMIT")
    assert_built(db, definition.replace("FROM mp", "FROM m"))
