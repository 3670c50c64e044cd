"""Standbys and logical subscribers of a database that retires rows."""

import estate
import psycopg
import pytest
from hourly import value

from scripts.waiting import wait_until


def test_standby_follows_a_retirement_and_carries_on_once_promoted(own_cluster):
    primary = own_cluster()
    with primary.connect() as conn:
        estate.create(conn)
        standby = primary.standby()
        with standby.connect() as reader:
            for step in [
                estate.retire,
                estate.disturb,
                lambda conn: conn.execute("SELECT fold.refresh(view_name) FROM fold.views"),
                lambda conn: conn.execute("ALTER TABLE parted ENABLE TRIGGER ALL"),
                lambda conn: estate.disturb(conn, 1),
            ]:
                step(conn)
                standby.catch_up(primary)
                estate.assert_exact(reader)

            primary.stop("immediate")
            assert value(reader, "SELECT pg_promote()")
            estate.resume(reader)
            estate.assert_carries_on(reader, 2)


def test_dump_from_a_standby_that_races_a_retirement_fails(own_cluster):
    primary = own_cluster()
    with primary.connect() as conn:
        estate.create(conn)
        # Until we choose, nothing that the primary cleans up is to conflict with a snapshot.
        standby = primary.standby(hot_standby_feedback="on", max_standby_streaming_delay=0)
        held_back = "SELECT count(backend_xmin) FROM pg_stat_replication"
        wait_until(lambda: value(conn, held_back), what="the standby's feedback")
        standby.catch_up(primary)
        with standby.connect() as old:
            old.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            snapshot = value(old, "SELECT pg_export_snapshot()")
            estate.retire(conn)
            standby.catch_up(primary)

            raced = standby.run("pg_dump", "--snapshot", snapshot, check=False)
            assert raced.returncode != 0 and "was retired after this snapshot" in raced.stderr
            assert standby.run("pg_dump").stdout.count("COPY fold_history.history_") == 2

            # Nor can the record of the retirement go while such a snapshot stays.
            with standby.connect() as admin:
                admin.execute("ALTER SYSTEM SET hot_standby_feedback = off")
                admin.execute("SELECT pg_reload_conf()")
            wait_until(lambda: not value(conn, held_back), what="the feedback to end")
            conn.execute("VACUUM fold_data.trust_1")
            standby.catch_up(primary)
            with pytest.raises(psycopg.OperationalError, match="conflict with recovery"):
                old.execute("SELECT")


@pytest.fixture
def subscribe(cluster, dbname, db, own_cluster):
    """subscribe(publication) copies the schema, views and all, to a server that then follows it."""
    subscriber = own_cluster(wal_retrieve_retry_interval="100ms")
    with subscriber.connect() as there:

        def subscribe(publication):
            there.execute("CREATE ROLE owner; CREATE ROLE reader")
            schema = cluster.run("pg_dump", "--schema-only", dbname=dbname).stdout
            subscriber.run("psql", "--set=ON_ERROR_STOP=1", input=schema)
            estate.wait_until_stored(there)
            db.execute(f"CREATE PUBLICATION p {publication}")
            there.execute(f"CREATE SUBSCRIPTION s CONNECTION '{cluster.dsn(dbname)}' PUBLICATION p")
            copied = "SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel"
            wait_until(lambda: value(there, copied), timeout=90, what="the first copy")
            return there

        yield subscribe


def catch_up(db, there):
    db.execute("INSERT INTO sites VALUES (gen_random_uuid(), 'marker')")
    sites = "SELECT count(*) FROM sites"
    wait_until(lambda: value(there, sites) == value(db, sites), what="the subscriber")


def counts(conn):
    """Of each table's rows, and of those that its view counts."""
    return conn.execute("""
        SELECT (SELECT count(*) FROM parted), (SELECT sum(n) FROM daily),
               (SELECT count(*) FROM plain), (SELECT sum(fold.count(stats)) FROM spread)
    """).fetchone()


def test_subscriber_of_the_tables_sees_retired_rows_go_from_its_views_too(db, subscribe):
    estate.create(db)
    there = subscribe("FOR TABLE sites, plain, parted")
    assert counts(there) == (1500, 1500, 1500, 1500)
    estate.retire(db)
    catch_up(db, there)
    assert counts(db) == (501, 1500, 501, 1500)
    assert counts(there) == (501, 501, 501, 501)


def test_subscriber_that_gets_no_deletes_retires_rows_in_its_own_time(db, subscribe):
    estate.create(db)
    there = subscribe("FOR TABLE sites, plain, parted WITH (publish = 'insert, update')")
    estate.retire(db)
    catch_up(db, there)
    assert counts(there) == (1500, 1500, 1500, 1500)
    estate.retire(there)
    assert counts(there) == counts(db) == (501, 1500, 501, 1500)


def test_subscriber_of_the_history_too_keeps_the_publishers_results(db, subscribe):
    estate.populate(db)
    there = subscribe("FOR ALL TABLES")
    estate.assert_exact(there)
    estate.wait_until_stored(there)

    for change in [
        "SELECT fold.retire('plain', timestamptz '2025-02-01 00:03Z', 'ts')",
        "SELECT fold.retire('jan'), fold.retire('parted', timestamptz '2025-02-01 00:03Z')",
        "SELECT fold.retire('feb')",
    ]:
        db.execute(change)
        catch_up(db, there)
        estate.assert_exact(there)
        estate.wait_until_stored(there)
        estate.assert_exact(there)
    assert counts(there) == counts(db) and counts(db)[0] == 0
    assert value(there, "SELECT apply_error_count FROM pg_stat_subscription_stats") == 0

    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="from a publisher"):
        there.execute("SELECT fold.retire('plain', now(), 'ts')")
