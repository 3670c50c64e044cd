"""The throwaway cluster does what other tests rely on."""

import psycopg
import pytest

from scripts.cluster import ClusterError


def test_listens_only_on_a_private_socket(db, cluster):
    assert db.execute("SHOW listen_addresses").fetchone() == ("",)
    assert db.execute("SHOW shared_preload_libraries").fetchone() == ("",)
    assert cluster.directory.stat().st_mode & 0o077 == 0


def test_ignores_the_users_variables(own_cluster, monkeypatch):
    monkeypatch.setenv("PGPORT", "1")
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    cluster = own_cluster()
    assert cluster.connect().execute("SHOW TimeZone").fetchone() == ("UTC",)
    assert cluster.run("psql", "-Atc", "SHOW TimeZone").stdout == "UTC\n"


@pytest.mark.parametrize("attempt", [1, 2])
def test_roles_and_prepared_transactions_do_not_outlive_a_test(db, connect, attempt):
    db.execute("CREATE ROLE visitor LOGIN")
    visitor = connect("visitor")
    visitor.execute("BEGIN; PREPARE TRANSACTION 'left behind'")


def test_crashes_are_noticed_and_recovered_from(own_cluster):
    cluster = own_cluster(work_mem="5MB")
    conn = cluster.connect()
    conn.execute("CREATE TABLE t AS SELECT 1 AS x")
    assert not cluster.crashed()

    cluster.kill_backend(conn.info.backend_pid)
    assert cluster.crashed()
    with pytest.raises(psycopg.OperationalError):
        conn.execute("SELECT")
    with pytest.raises(ClusterError, match="not one of this server's"):
        cluster.kill_backend(conn.info.backend_pid)

    cluster.crash()
    cluster.restart(work_mem="6MB")
    row = cluster.connect().execute("SELECT x, current_setting('work_mem') FROM t").fetchone()
    assert row == (1, "6MB")


def test_standby_follows_its_primary(own_cluster):
    primary = own_cluster()
    standby = primary.standby()
    primary.connect().execute("CREATE TABLE t AS SELECT 1 AS x")
    standby.catch_up(primary)
    assert standby.connect().execute("SELECT x, pg_is_in_recovery() FROM t").fetchone() == (1, True)
