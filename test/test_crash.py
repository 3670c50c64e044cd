"""Views stay exact under concurrent writers, a live worker, and crashes in the middle of a fold."""

import itertools
from contextlib import contextmanager

import pytest

from scripts.waiting import wait_until

# The worker stops at this function for as long as the test holds advisory lock 1. It polls, because
# the worker gives up any long wait for a lock.
GATE = """
    CREATE FUNCTION gate(n bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        WHILE NOT pg_try_advisory_lock_shared(1) LOOP
            IF current_setting('application_name') = 'test' THEN
                RETURN n;
            END IF;
            PERFORM pg_sleep(0.01);
        END LOOP;
        PERFORM pg_advisory_unlock_shared(1);
        RETURN n;
    END $$
"""

TABLE = """
    CREATE TABLE readings (id bigserial, ts timestamptz, device int, amount numeric, value float8)
        PARTITION BY RANGE (ts);
    CREATE TABLE early PARTITION OF readings FOR VALUES FROM (MINVALUE) TO ('2025-01-01 05:30Z');
    CREATE TABLE late PARTITION OF readings DEFAULT;
    CREATE INDEX ON readings (id);
    CREATE INDEX ON readings (ts);
    CREATE FUNCTION some_time() RETURNS timestamptz
        RETURN timestamptz '2025-01-01Z' + random() * interval '12 hours';
    CREATE PROCEDURE add_readings(n int) LANGUAGE sql AS $$
        INSERT INTO readings (ts, device, amount, value)
        SELECT some_time(), random() * 9, round(random()::numeric * 100, i % 4), random() * 1e6
        FROM generate_series(1, n) i $$;
    CALL add_readings(1000);
"""

# Views are folded in the order of their creation. So at the gate, which is in a finishing
# expression of the last, the others' stores are written and the log is not yet consumed.
QUERIES = {
    "hourly": """
        SELECT fold.bucket('1 hour', ts) AS hour, device, count(*) AS n, sum(amount)::text AS total,
               stddev(amount) AS sd, min(value) AS least, max(value) AS peak
        FROM readings GROUP BY 1, 2""",
    "overall": "SELECT count(*) AS n, sum(id) AS ids, avg(amount) AS mean FROM readings",
    "gated": "SELECT device, gate(count(*)) AS n FROM readings GROUP BY 1",
}

# PostgreSQL's own results for this one vary with the order of rows, so fold.verify judges it.
FLOAT_QUERY = "SELECT device, sum(value), stddev(value) FROM readings GROUP BY 1"

PICK = "SELECT 1 + (random() * last_value)::bigint AS id FROM readings_id_seq \\gset\n"
SCRIPTS = {
    "insert": "CALL add_readings(3);",
    "update": PICK + "UPDATE readings SET amount = amount + 0.5, value = -value WHERE id = :id;",
    "move": PICK + "UPDATE readings SET ts = some_time(), device = :id % 10 WHERE id = :id;",
    "delete": PICK + "DELETE FROM readings WHERE id BETWEEN :id AND :id + 2;",
    "savepoint": PICK
    + """BEGIN;
        CALL add_readings(1);
        SAVEPOINT s;
        DELETE FROM readings WHERE id = :id;
        ROLLBACK TO s;
        \\sleep 5 ms
        COMMIT;""",
}

# The writers leave negative ids alone, so they never wait for these transactions.
PREPARED = """
    BEGIN;
    DELETE FROM readings WHERE id < 0;
    INSERT INTO readings SELECT -i, some_time(), i, 1000, 1e9 * i FROM generate_series(1, 9) i;
    PREPARE TRANSACTION 'outstanding'
"""

FOLDS_BETWEEN_CRASHES = 40
WORKER = "SELECT pid FROM pg_stat_activity WHERE backend_type = 'pg_fold worker'"


@pytest.fixture
def server(own_cluster):
    server = own_cluster(jit="off")
    with connect(server) as db:
        db.execute(GATE)
        db.execute(TABLE)
        for name, query in {"floats": FLOAT_QUERY, **QUERIES}.items():
            db.execute("SELECT fold.create_view(%s, %s, max_lag => '50 ms')", [name, query])
            assert db.execute("SELECT fold.wait(%s)", [name]).fetchone() == (True,)
    return server


@pytest.fixture
def writers(server, tmp_path):
    """A context in which pgbench writes. The server is to crash before its end."""
    options = ["--no-vacuum", "--client=4", "--rate=500", "--time=250", "--max-tries=100"]
    for name, script in SCRIPTS.items():
        (tmp_path / name).write_text(script + "\n")
        options.append(f"--file={tmp_path / name}")

    @contextmanager
    def writing():
        with server.spawn("pgbench", *options) as pgbench:
            try:
                yield pgbench
            finally:
                pgbench.kill()

    return writing


def connect(server):
    db = server.connect()
    db.execute("SET application_name = test")
    return db


def assert_exact(db):
    """One statement, so one snapshot, for each view and its query."""
    for name, query in QUERIES.items():
        faults = db.execute(
            f"""WITH truth AS ({query}), view AS (TABLE {name})
                SELECT 'missing', * FROM (TABLE truth EXCEPT ALL TABLE view) missing UNION ALL
                SELECT 'extra', * FROM (TABLE view EXCEPT ALL TABLE truth) extra"""
        )
        assert faults.fetchall() == [], name
    assert db.execute("SELECT fold.verify('floats')").fetchone() == (0,)


def status(db, column):
    query = f"SELECT {column} FROM fold.views WHERE view_name = 'hourly'::regclass"
    return db.execute(query).fetchone()[0]


def check_through_folds(db, pgbench):
    """Compare again and again, until the worker has committed enough folds meanwhile."""
    progress = set()

    def check_once():
        assert pgbench.poll() is None, pgbench.stderr.read()
        assert_exact(db)
        progress.add(status(db, "rows_folded"))
        return len(progress) > FOLDS_BETWEEN_CRASHES

    wait_until(check_once, timeout=90, what="the worker to fold")


def hold_worker_mid_fold(db):
    """Returns its process id, once it has written part of a fold and stands at the gate."""
    db.execute("SELECT pg_advisory_lock(1)")
    held = f"{WORKER} AND wait_event = 'PgSleep' AND backend_xid IS NOT NULL"
    (pid,) = wait_until(lambda: db.execute(held).fetchone(), what="the worker to reach the gate")
    return pid


def assert_recovered(db, rows_folded, first_use):
    db.execute(first_use)
    wait_until(lambda: db.execute(WORKER).rowcount, what=f"a worker to start on {first_use}")

    # The new worker is held too, so these see what the crash has left.
    assert status(db, "rows_folded") == rows_folded
    assert status(db, "pending_rows") > 0
    assert db.execute("SELECT DISTINCT state FROM fold.views").fetchall() == [("live",)]
    assert_exact(db)

    db.execute("SELECT pg_advisory_unlock(1)")
    wait_until(lambda: status(db, "pending_rows") == 0, what="folding to resume")
    assert status(db, "rows_folded") > rows_folded
    assert_exact(db)


def crash_mid_fold(server, writers, how, first_use):
    position = server.log_position()
    with connect(server) as db, connect(server) as old, writers() as pgbench:
        old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
        assert_exact(old)
        check_through_folds(db, pgbench)
        assert_exact(old)

        worker = hold_worker_mid_fold(db)
        rows_folded = status(db, "rows_folded")
        assert_exact(db)
        assert pgbench.poll() is None, pgbench.stderr.read()
        assert not server.crashed(position)

        # Have the unfinished fold reach the disk: in the WAL, or in the relations too.
        db.execute("CHECKPOINT" if how == "after a checkpoint" else "CALL add_readings(1)")
        old.close()
        if how == "of the worker":
            server.kill_backend(worker)
        else:
            server.crash()
        db.close()

    with connect(server) as db:
        db.execute("SELECT pg_advisory_lock(1)")
        assert_recovered(db, rows_folded, first_use)


CRASHES = ("of the worker", "of the server", "after a checkpoint")
FIRST_USES = ("SELECT count(*) FROM hourly", "CALL add_readings(1)")


def test_views_are_exact_and_folding_resumes_after_crashes_mid_fold(server, writers):
    for how, first_use in itertools.product(CRASHES, FIRST_USES):
        crash_mid_fold(server, writers, how, first_use)


def test_transaction_prepared_before_a_crash_counts_once_it_commits(server, writers):
    endings = ("COMMIT", "ROLLBACK", "COMMIT")
    for how, ending in zip(CRASHES, endings, strict=True):
        with connect(server) as db:
            db.execute(PREPARED)
        crash_mid_fold(server, writers, how, FIRST_USES[0])

        with connect(server) as db:
            before = status(db, "rows_folded")
            db.execute(f"{ending} PREPARED 'outstanding'")
            assert_exact(db)
            assert db.execute("SELECT max(peak) FROM hourly").fetchone() == (9e9,)
            assert db.execute("SELECT fold.wait('hourly')").fetchone() == (True,)
            assert (status(db, "rows_folded") > before) == (ending == "COMMIT")
            assert_exact(db)
