"""Retirement and `keep` among other sessions, dumps, subscribers and the worker."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hourly import (
    FEBRUARY,
    JANUARY,
    TABLES,
    assert_exact,
    create_live,
    create_paused,
    insert,
    query,
    refresh,
    status,
    total,
    value,
    wait_until_stored,
)
from slots import Slot, body, history, replay

from scripts.waiting import wait_until

GATE = """
    CREATE FUNCTION gate(x numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS $$
    BEGIN
        WHILE NOT pg_try_advisory_xact_lock_shared(1) LOOP PERFORM pg_sleep(0.005); END LOOP;
        RETURN x;
    END $$
"""
RACED = 'a partition of table "mp" was retired after this snapshot was taken'
RETIREMENTS = {"partition": "fold.retire('mp_jan')", "rows": "fold.retire('mp', '2025-01-20Z')"}


@pytest.fixture(autouse=True)
def _tables(db):
    db.execute(TABLES)


@pytest.fixture
def january(db):
    insert(db, 10, table="mp")
    insert(db, 20, table="mp")
    insert(db, 4, table="mp", ts=FEBRUARY)
    create_paused(db, definition=query("mp"))


@pytest.fixture
def slot(db):
    yield Slot(db, db.info.dbname)
    db.execute("SELECT pg_drop_replication_slot(%s)", [db.info.dbname])


def waits_for(db, conn, *events):
    activity = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: value(db, activity, conn.info.backend_pid) in events)


def begin_old_snapshot(connect):
    old = connect()
    old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    old.execute("SELECT 1")
    return old


@pytest.mark.parametrize("retirement", RETIREMENTS.values(), ids=RETIREMENTS)
def test_an_old_snapshot_reads_store_and_log(db, connect, january, retirement):
    insert(db, 1, table="mp")
    old = begin_old_snapshot(connect)
    assert value(db, f"SELECT {retirement}") == 3
    refresh(db)
    assert total(old) == total(db) == 35


def test_an_old_snapshot_still_sees_rows_that_were_retired_one_by_one(db, connect, january):
    db.execute("DELETE FROM mp WHERE x = 20")
    old = begin_old_snapshot(connect)
    db.execute(f"SELECT {RETIREMENTS['rows']}")
    assert value(old, "SELECT max(peak) FROM v") == value(db, "SELECT max(peak) FROM v") == 10


def test_an_old_snapshot_fails_rather_than_read_a_retired_partition(db, connect, january):
    db.execute("DELETE FROM mp WHERE x = 20")
    old = begin_old_snapshot(connect)
    db.execute(f"SELECT {RETIREMENTS['partition']}")
    refresh(db)
    db.execute("VACUUM")

    assert value(old, "SELECT s FROM v WHERE b = %s", FEBRUARY) == 4
    with pytest.raises(psycopg.errors.SerializationFailure, match="concurrent retirement"):
        total(old)
    assert total(db) == 14


def test_an_old_snapshot_fails_if_the_retired_partition_had_no_rows_left(db, connect, january):
    db.execute("DELETE FROM mp WHERE x = 20")
    old = begin_old_snapshot(connect)
    db.execute("DELETE FROM mp_jan")
    assert value(db, f"SELECT {RETIREMENTS['partition']}") == 0

    with pytest.raises(psycopg.errors.SerializationFailure, match="concurrent retirement"):
        total(old)


def test_a_dump_fails_if_a_partition_is_retired_by_rows_and_then_whole(
    cluster, dbname, db, connect, january
):
    snapshot = value(begin_old_snapshot(connect), "SELECT pg_export_snapshot()")
    assert [value(db, f"SELECT {RETIREMENTS[way]}") for way in ("rows", "partition")] == [2, 0]

    dump = cluster.run("pg_dump", "--snapshot", snapshot, dbname=dbname, check=False)
    assert RACED in dump.stderr


def test_a_new_view_above_keeps_the_only_other_one_from_going_first(db, connect):
    """In between, a fold would take the expired rows to be of no use to anybody."""
    insert(db, 1)
    db.execute("SELECT fold.create_view('v', %s, keep => '1 day')", [query("m")])
    db.execute("SELECT fold.create_view('first', 'SELECT sum(s) AS s FROM v')")
    refresh(db, "first")

    creator = connect()
    with creator.transaction():
        creator.execute("SELECT fold.create_view('second', 'SELECT sum(s) AS s FROM v')")
        db.execute("SET lock_timeout = 1")
        with pytest.raises(psycopg.errors.LockNotAvailable):
            db.execute("DROP VIEW first")
        db.execute("RESET lock_timeout")

    db.execute("DROP VIEW first")
    insert(db, 2)
    refresh(db, "second")
    assert total(db, "second") == 3


@pytest.mark.parametrize(
    "options",
    [[], ["--data-only", "--no-unlogged-table-data"], ["--table=mp*", "--table=fold_*.*"]],
    ids=["whole", "data", "tables"],
)
def test_a_dump_that_races_a_partition_fails(cluster, dbname, db, connect, january, options):
    snapshot = value(begin_old_snapshot(connect), "SELECT pg_export_snapshot()")
    db.execute(f"SELECT {RETIREMENTS['partition']}")

    dump = cluster.run("pg_dump", "--snapshot", snapshot, *options, dbname=dbname, check=False)
    assert dump.returncode != 0
    assert RACED in dump.stderr
    assert "history_" in cluster.run("pg_dump", *options, dbname=dbname).stdout


def test_a_dump_that_races_a_deletion_is_whole(cluster, dbname, db, connect, january):
    snapshot = value(begin_old_snapshot(connect), "SELECT pg_export_snapshot()")
    db.execute(f"SELECT {RETIREMENTS['rows']}")

    dump = cluster.run("pg_dump", "--snapshot", snapshot, dbname=dbname).stdout
    assert "\ta\t10\n" in dump
    assert "\ta\t20\n" in dump
    assert "history_1" not in dump


@pytest.mark.parametrize("retirement", RETIREMENTS.values(), ids=RETIREMENTS)
def test_retiring_emits_no_change(db, january, slot, retirement):
    db.execute(f"SELECT {retirement}")
    refresh(db)
    db.execute("DROP TABLE mp_jan")
    refresh(db)
    assert slot.take(view="v") == []


def test_history_under_a_publication_of_all_tables_warns(db, january):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
    db.execute("ALTER TABLE mp_jan REPLICA IDENTITY FULL")
    db.execute(f"SELECT {RETIREMENTS['rows']}")
    assert warnings == [
        "new table fold_history.history_1 is published by a FOR ALL TABLES publication"
    ]
    db.execute("DROP PUBLICATION everything")


def test_no_read_is_wrong_while_rows_are_written_and_retired(db, connect):
    """Each write is made to a twin too, from which nothing is retired."""
    joined = "SELECT region, count(*) AS n, max(x) AS top FROM {} JOIN d USING (k) GROUP BY 1"
    db.execute("""
        ALTER TABLE mp ADD id bigint;
        CREATE TABLE twin (LIKE mp);
        CREATE TABLE d AS SELECT k, ascii(k) % 2 AS region FROM unnest('{a,b,c}'::text[]) k
    """)
    create_live(db, definition=query("mp"), max_lag="10 ms")
    create_live(db, "w", joined.format("mp"), max_lag="10 ms")
    done = threading.Event()
    written = Counter()

    def write(seed):
        conn, dice = connect(), random.Random(seed)
        while not done.is_set():
            row = [dice.choice([JANUARY, FEBRUARY]), dice.choice("abc"), dice.randrange(100)]
            row.append(dice.getrandbits(60))
            conn.execute(
                "WITH new AS (INSERT INTO mp VALUES (%s, %s, %s, %s) RETURNING *) "
                "INSERT INTO twin TABLE new",
                row,
            )
            if dice.random() < 0.4:
                conn.execute(
                    "WITH gone AS (DELETE FROM mp WHERE id = %s RETURNING id) "
                    "DELETE FROM twin WHERE id IN (TABLE gone)",
                    row[-1:],
                )
            written[seed] += 1

    def read():
        conn = connect()
        while not done.is_set():
            try:
                assert_exact(conn, definition=query("twin"))
                assert_exact(conn, "w", joined.format("twin"))
            except psycopg.errors.SerializationFailure:
                continue
            written["reads"] += 1

    with ThreadPoolExecutor() as pool:
        running = [pool.submit(write, 1), pool.submit(write, 2), pool.submit(read)]
        retired = rounds = 0
        try:
            while (rounds < 16 or written["reads"] < 16 or retired < 100) and not any(
                each.done() for each in running
            ):
                call = "fold.retire('mp_jan')" if rounds % 2 else "fold.retire('mp', '2025-02-20Z')"
                retired += value(db, f"SELECT {call}")
                rounds += 1
        finally:
            done.set()
        for each in running:
            each.result()

    refresh(db)
    assert_exact(db, definition=query("twin"))
    assert_exact(db, "w", joined.format("twin"))
    assert value(db, "SELECT fold.verify('v') + fold.verify('w')") == 0
    assert value(db, "SELECT count(*) FROM twin") == retired + value(db, "SELECT count(*) FROM mp")


def test_a_reader_that_goes_on_to_write_is_no_deadlock_victim(db, connect):
    """It arrives while the partition is being read, which a function of the view holds up."""
    db.execute(GATE)
    insert(db, 1, table="mp")
    create_paused(db, definition="SELECT sum(gate(x)) AS s FROM mp")
    retirer, user = connect(), connect(autocommit=False)
    retirer.execute("SET deadlock_timeout = '10 min'")

    db.execute("SELECT pg_advisory_lock(1)")
    with ThreadPoolExecutor(1) as pool:
        retirement = pool.submit(value, retirer, "SELECT fold.retire('mp_jan')")
        try:
            waits_for(db, retirer, "PgSleep")
            user.execute("TABLE mp_jan")
            db.execute("SELECT pg_advisory_unlock(1)")
            waits_for(db, retirer, "virtualxid")
            insert(user, 2, table="mp")
            user.commit()
        finally:
            db.execute("SELECT pg_advisory_unlock_all()")
            user.close()
        assert retirement.result() == 2
    assert (total(db), value(db, "SELECT count(*) FROM mp")) == (3, 0)


def test_a_writer_of_a_joined_table_that_goes_on_to_lock_it_is_no_deadlock_victim(db, connect):
    db.execute("CREATE TABLE d AS SELECT 'a' AS k")
    insert(db, 1)
    create_paused(db, definition="SELECT sum(x) AS s FROM m JOIN d USING (k)")
    retirer, user = connect(), connect(autocommit=False)
    retirer.execute("SET deadlock_timeout = '10 min'")

    insert(user, 2)
    with ThreadPoolExecutor(1) as pool:
        retirement = pool.submit(value, retirer, "SELECT fold.retire('m', now(), 'ts')")
        with user:
            waits_for(db, retirer, "virtualxid", "relation")
            user.execute("CREATE INDEX ON m (ts)")
        assert retirement.result() == 2
    assert total(db) == 3


def test_no_wait_begins_just_as_a_writer_is_to_look_for_a_deadlock(db, connect):
    """The writer has the second partition, and waits for the rows that go from the first."""
    db.execute(GATE)
    db.execute("CREATE TABLE d AS SELECT 'a' AS k")
    insert(db, 1, table="mp")
    insert(db, 2, table="mp", ts=FEBRUARY)
    create_paused(db, definition="SELECT sum(gate(x)) AS s FROM mp JOIN d USING (k)")
    db.execute("CREATE TABLE pin (k text); ALTER TABLE mp_jan ADD UNIQUE (k)")
    db.execute("ALTER TABLE pin ADD FOREIGN KEY (k) REFERENCES mp_jan (k)")
    retirer, user = connect(), connect(autocommit=False)
    for conn in (retirer, user):
        conn.execute("SET deadlock_timeout = '2 s'")
    waited = """
        SELECT clock_timestamp() - waitstart > '1.7 s' FROM pg_locks WHERE pid = %s AND NOT granted
    """

    db.execute("SELECT pg_advisory_lock(1)")
    user.execute("TABLE mp_feb")
    with ThreadPoolExecutor(2) as pool:
        retirement = pool.submit(value, retirer, "SELECT fold.retire('mp', now(), 'ts')")
        with user:
            try:
                waits_for(db, retirer, "PgSleep")
                write = pool.submit(user.execute, "INSERT INTO d VALUES ('b')")
                waits_for(db, user, "relation")
                wait_until(lambda: value(db, waited, user.info.backend_pid))
            finally:
                db.execute("SELECT pg_advisory_unlock_all()")
            write.result()
        assert retirement.result() == 2
    assert total(db) == 3


def test_a_retirement_is_the_victim_of_a_deadlock_over_rows_and_tries_again(db, connect):
    db.execute(GATE)
    db.execute("""
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM gate(0); RETURN OLD; END';
        CREATE TRIGGER pause BEFORE DELETE ON m FOR EACH ROW WHEN (OLD.x = 2)
            EXECUTE FUNCTION pause()
    """)
    for x in (1, 2, 4):
        insert(db, x)
    create_paused(db)
    retirer, user = connect(), connect(autocommit=False)
    retirer.execute("SET deadlock_timeout = '10 min'")
    user.execute("SET deadlock_timeout = '10 s'")

    db.execute("SELECT pg_advisory_lock(1)")
    user.execute("UPDATE m SET x = 8 WHERE x = 4")
    with ThreadPoolExecutor(2) as pool:
        retirement = pool.submit(value, retirer, "SELECT fold.retire('m', now())")
        with user:
            try:
                waits_for(db, retirer, "PgSleep")
                write = pool.submit(user.execute, "UPDATE m SET x = 16 WHERE x = 1")
                waits_for(db, user, "transactionid")
            finally:
                db.execute("SELECT pg_advisory_unlock_all()")
            write.result()
        assert retirement.result() == 3
    assert total(db) == 26


def test_a_retirement_gives_up_if_its_own_transaction_is_in_the_way(db, connect, january):
    retirer, user = connect(autocommit=False), connect(autocommit=False)
    retirer.execute("SET deadlock_timeout = '100 ms'; SELECT pg_advisory_xact_lock(1)")
    user.execute("SET deadlock_timeout = '10 min'; TABLE mp_jan")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(user.execute, "SELECT pg_advisory_xact_lock(1)")
        waits_for(db, user, "advisory")
        with pytest.raises(psycopg.errors.DeadlockDetected), retirer:
            retirer.execute("SELECT fold.retire('mp_jan')")
        waiting.result()


PILES = {
    "by_hour": """
        SELECT fold.bucket('1 hour', ts) AS b, k, sum(x) AS s, max(x) AS peak, stddev(x),
               percentile_disc(0.5) WITHIN GROUP (ORDER BY x) AS median, count(DISTINCT x) AS kinds
        FROM {} GROUP BY 1, 2""",
    "overall": "SELECT count(*) AS n, min(k) FILTER (WHERE x < 0) AS nothing FROM {}",
    "copies": "SELECT k, x FROM {}",
}


def retire_in_dribs(db, rounds):
    """Each time into the same four groups, with three values. The twin keeps the rows."""
    for turn in range(rounds):
        db.execute(
            """WITH new AS (
                   INSERT INTO m SELECT ts, k, nullif(%s %% 3, 0)
                   FROM unnest(ARRAY[%s::timestamptz, '-infinity']) ts, unnest('{a,NULL}'::text[]) k
                   RETURNING *)
               INSERT INTO twin TABLE new""",
            [turn, JANUARY],
        )
        assert value(db, "SELECT fold.retire('m', now(), 'ts')") == 4


def test_history_levels_off_when_rows_are_retired_into_the_same_groups(db, connect):
    db.execute("CREATE TABLE twin (LIKE m)")
    for name, definition in PILES.items():
        create_paused(db, name, definition.format("m"))
    retire_in_dribs(db, 3)
    db.execute("SELECT fold.rebuild(view_name) FROM fold.views")
    old = begin_old_snapshot(connect)

    retire_in_dribs(db, 100)
    for number, (name, definition) in enumerate(PILES.items(), 1):
        assert value(db, f"SELECT count(*) FROM fold_history.history_{number}") < 48
        assert value(old, "SELECT fold.verify(%s)", name) == 0
        assert value(db, "SELECT fold.verify(%s)", name) == 0
        db.execute("SELECT fold.rebuild(%s)", [name])
        assert_exact(db, name, definition.format("twin"))


def test_compaction_in_little_memory_keeps_what_history_cannot_supply_null(db):
    by_key = "SELECT k, sum(x) AS s{} FROM m GROUP BY k"
    rows = "INSERT INTO m SELECT '2025-01-01Z', k, 1 FROM generate_series(1, %s::int) k"
    db.execute("SET maintenance_work_mem = '1MB'")
    create_paused(db, definition=by_key.format(""))
    for turn, keys in enumerate([10_000, 20_000, 20_000, 20_000]):
        db.execute(rows, [keys])
        db.execute("SELECT fold.retire('m', now(), 'ts')")
        if turn == 0:
            db.execute("SELECT fold.alter_view('v', %s)", [by_key.format(", max(x) AS peak")])

    table = value(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'fold_history'")
    assert value(db, f"SELECT count(*) FROM fold_history.{table}") < 40_000
    db.execute("SELECT fold.rebuild('v')")
    counts = db.execute("SELECT s, peak, count(*) FROM v GROUP BY 1, 2 ORDER BY 1").fetchall()
    assert counts == [(3, 1, 10_000), (4, None, 10_000)]


def test_a_published_history_is_only_appended_to(db):
    db.execute("CREATE TABLE twin (LIKE m)")
    create_paused(db, definition=PILES["overall"].format("m"))
    retire_in_dribs(db, 1)
    db.execute("CREATE PUBLICATION p FOR TABLE fold_history.history_1 WITH (publish = 'insert')")
    retire_in_dribs(db, 19)
    assert value(db, "SELECT count(*) FROM fold_history.history_1") == 20


def test_the_worker_retires_rows_as_they_grow_old(db):
    create_live(db)
    insert(db, 1)
    db.execute("SELECT fold.retain('m', '1 second')")
    db.execute("INSERT INTO m VALUES (now(), 'a', 2), (now() + interval '1 day', 'a', 4)")

    wait_until(lambda: value(db, "SELECT sum(x) FROM m") == 4)
    assert total(db) == 7
    assert value(db, "SELECT rows_retired FROM fold.retention") == 2


def test_a_policy_on_a_join_takes_steps_and_then_leaves_writers_alone(db, connect):
    db.execute("""
        CREATE TABLE d AS SELECT 'a' AS k;
        INSERT INTO m SELECT '2025-01-01Z', 'a', 1 FROM generate_series(1, 100010);
        INSERT INTO m VALUES (now() + interval '1 day', 'a', 1)
    """)
    create_live(db, definition="SELECT sum(x) AS s FROM m JOIN d USING (k)")
    db.execute("SELECT fold.retain('m', '1 second', 'ts')")

    wait_until(lambda: value(db, "SELECT rows_retired FROM fold.retention") == 100010)
    assert value(db, "SELECT count(DISTINCT xmin::text) FROM fold_history.history_1") == 2
    assert (total(db), value(db, "SELECT fold.verify('v')")) == (100011, 0)

    writer = connect()
    with writer.transaction():
        writer.execute("INSERT INTO d VALUES ('b')")
        began = value(db, "SELECT clock_timestamp()")
        wait_until(lambda: value(db, "SELECT applied_at > %s FROM fold.retention", began))


def test_a_policy_goes_on_after_a_change_of_it_is_rolled_back(db, connect):
    create_live(db)
    db.execute("SELECT fold.retain('m', '1 second')")
    changer = connect(autocommit=False)
    changer.execute("SELECT fold.retain('m', NULL)")

    insert(db, 1)
    wait_until_stored(db)
    changer.rollback()
    wait_until(lambda: value(db, "SELECT count(*) FROM m") == 0)
    assert total(db) == 1


def test_a_policy_can_spare_a_partition_until_all_of_it_is_old(db):
    db.execute(
        "CREATE TABLE mp_later PARTITION OF mp FOR VALUES FROM ('2025-03-01Z') TO (MAXVALUE)"
    )
    create_live(db, definition=query("mp"))
    insert(db, 1, table="mp")
    insert(db, 2, table="mp", ts="2025-03-10Z")
    db.execute("SELECT fold.retain('mp', '1 day', partitions_only => true)")

    wait_until(lambda: value(db, "SELECT rows_retired FROM fold.retention"))
    assert value(db, "SELECT sum(x) FROM mp") == 2
    assert total(db) == 3


def test_a_policy_waits_for_a_view_that_could_not_survive_it(db):
    create_live(db)
    db.execute("SELECT fold.retain('m', '1 second')")
    create_live(db, "w", "SELECT string_agg(k, '' ORDER BY k) FROM m")
    insert(db, 1)

    wait_until(lambda: value(db, "SELECT last_error LIKE '%\"w\"%' FROM fold.retention"))
    assert value(db, "SELECT count(*) FROM m") == 1
    db.execute("DROP VIEW w")
    wait_until(lambda: value(db, "SELECT count(*) FROM m") == 0)
    assert total(db) == 1


@pytest.mark.parametrize("view_above", [False, True])
def test_a_bucket_expires_with_nobody_writing(db, slot, view_above):
    with db.transaction():
        db.execute("""
            SELECT fold.create_view('v', $$
                SELECT fold.bucket('1 second', ts) AS b, sum(x) AS s FROM m GROUP BY 1
            $$, keep => '2 seconds');
            SELECT fold.publish('v', 'copy')
        """)
        if view_above:
            db.execute("SELECT fold.create_view('ever', 'SELECT sum(s) AS s FROM v')")

        # Stored at once, so that it is seen before it expires.
        db.execute("""
            INSERT INTO m VALUES (clock_timestamp(), 'a', 1), (now() + interval '1 day', 'a', 2),
                                 (now() - interval '1 day', 'a', 4);
            SELECT fold.refresh('v')
        """)

    wait_until(lambda: total(db, "copy") == 2)
    assert total(db) == 2
    messages = slot.take(view="v")
    assert [message["op"] for message in body(messages)] == ["insert", "insert", "expire"]
    assert replay(messages) == replay(history(db, view="v"))
    assert status(db, "stored_groups") == (3 if view_above else 1)

    if view_above:
        db.execute("UPDATE m SET x = 8 WHERE x = 4")
        assert total(db, "ever") == 11
        refresh(db, "ever")
        assert total(db, "ever") == 11
        assert slot.take(view="v") == []
