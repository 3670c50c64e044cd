"""Nothing is lost: not when the client, the server or the broker dies, and not on an error."""

import json
import random
from collections import Counter
from contextlib import suppress

import psycopg
import pytest
from background import repeating
from hourly import create_live, value
from subscriber import resident_kilobytes

from kafka.broker import PASSWORD, USER, free_addresses
from kafka.feed import Feed, compacted, without_repeats

TABLE = "CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (1, 'one');"

PROMPT = "-Xreconnect.backoff.max.ms=200"

QUERY = """
    SELECT k, j, count(*) AS n, sum(x) AS s, max(x) AS peak FROM m GROUP BY k, j HAVING count(*) < 4
"""


def write_at_random(cluster, generator):
    """A few changes, which end early if the server is down."""
    with suppress(psycopg.OperationalError), cluster.connect() as conn:
        for _ in range(10):
            statement = generator.choice(
                [
                    "INSERT INTO m SELECT %(k)s, j, %(x)s FROM generate_series(0, %(j)s) j",
                    "UPDATE m SET x = x + %(x)s WHERE k = %(k)s AND j < %(j)s",
                    "UPDATE m SET k = %(k)s WHERE j = %(j)s AND x %% 7 = 0",
                    "DELETE FROM m WHERE k = %(k)s AND j > %(j)s",
                ]
            )
            conn.execute(statement, {name: generator.randrange(30) for name in "kjx"})
        conn.execute("SELECT fold.refresh('v')")


def replay_strictly(records, decode):
    """Apply each change once, checking that it starts from the row that the last one left."""
    rows = {}
    for record in without_repeats(records):
        if record.value is None:
            assert rows.pop(record.key, None) or record.headers["pg_fold.op"] == "truncate"
        else:
            change = decode(record.value)
            assert change["old"] == rows.get(record.key), record
            rows[record.key] = change["new"]
    return rows.values()


def tally(rows):
    return Counter(tuple(row.values()) for row in rows)


def test_replay_reproduces_the_view_through_failures(own_cluster, pg_fold_on, broker, registry_url):
    cluster = own_cluster()
    pg_fold = pg_fold_on(cluster)
    with cluster.connect() as conn:
        conn.execute("CREATE TABLE m (k int, j int, x int)")
        conn.execute("INSERT INTO m SELECT i / 30, i % 30, i FROM generate_series(0, 899) i")
        create_live(conn, "v", QUERY)
    streams = [
        Feed(pg_fold, broker, "--view=v", PROMPT),
        Feed(pg_fold, broker, "--view=v", PROMPT).use_avro(registry_url),
    ]

    def carry_on():
        """Wait until each stream has delivered more, so that the next failure is mid-stream."""
        for stream in streams:
            stream.records(len(stream.records()) + 50)

    def restart_clients():
        for stream in streams:
            stream.program.kill()
            stream.start()

    def restart_broker():
        broker.kill()
        for stream in streams:
            stream.until(lambda stream=stream: "warning: Kafka: " in stream.log())
        cluster.crash()
        broker.start()

    generator = random.Random(1)
    with repeating(lambda: write_at_random(cluster, generator)):
        for stream in streams:
            stream.start()
        for failure in [restart_clients, cluster.crash, restart_broker, restart_clients]:
            carry_on()
            failure()
        carry_on()

    with cluster.connect() as conn:
        conn.execute("SELECT fold.refresh('v')")
        truth = Counter(conn.execute(QUERY).fetchall())
        end = value(conn, "SELECT pg_logical_emit_message(true, 'end', '')")
    assert truth
    for stream in streams:
        stream.until(lambda stream=stream: stream.has_passed(end))
        stream.stop()
        records = broker.read(stream.topic)
        assert {"insert", "update", "delete"} <= {each.headers["pg_fold.op"] for each in records}
        assert tally(stream.decode(last)["new"] for last in compacted(records)) == truth
        assert tally(replay_strictly(records, stream.decode)) == truth


def test_slot_and_memory_hold_still_while_the_broker_is_down(own_cluster, pg_fold_on, broker):
    rows, megabytes = 10_000, 100
    cluster = own_cluster()
    pg_fold = pg_fold_on(cluster)
    with cluster.connect() as conn:
        conn.execute("CREATE TABLE t (id int PRIMARY KEY, body text)")
        options = ["--table=t", "-Xqueue.buffering.max.kbytes=4096", "-Xcompression.type=lz4"]
        stream = Feed(pg_fold, broker, *options, PROMPT).start().live()
        stopped = Feed(pg_fold, broker, "--table=t", "--filter=id = 0").start().live()
        limited = Feed(pg_fold, broker, "--table=t", "-Xmessage.timeout.ms=1000").start().live()
        broker.kill()
        conn.execute("INSERT INTO t VALUES (0, '')")
        first = value(conn, "SELECT pg_current_wal_flush_lsn()")
        assert "Message timed out" in limited.failure()
        stopped.stop()
        assert not stopped.has_passed(first)

        conn.execute(
            "INSERT INTO t SELECT i, repeat('x', %s) FROM generate_series(1, %s) i",
            [megabytes * 1_000_000 // rows, rows],
        )
        last = value(conn, "SELECT pg_current_wal_flush_lsn()")

        # A report made after the program has stopped reading would show any wrong advance.
        blocked = "SELECT now() FROM pg_stat_activity WHERE wait_event ILIKE 'WalSenderWriteData'"
        since = stream.until(lambda: stream.query(blocked))
        replied = "SELECT reply_time > %s FROM pg_stat_replication"
        stream.until(lambda: stream.query(replied, since))
        assert not stream.has_passed(first)

        broker.start()
        stream.until(lambda: stream.has_passed(last))
    assert len(stopped.start().records(1)) == 1
    assert resident_kilobytes(stream.program) < megabytes * 700
    assert len(broker.read(stream.topic)) == rows + 1
    assert "Kafka is acknowledging records again" in stream.log()


def test_history_cut_short_leaves_no_stale_row(db, feed):
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    db.execute("INSERT INTO t SELECT generate_series(1, 5000)")
    stream = feed("--table=t")
    stream.start("-Xqueue.buffering.max.messages=1", "-Xlinger.ms=50").records(3)
    stream.program.kill()
    assert len(stream.records()) < 5000

    db.execute("DELETE FROM t WHERE id NOT IN (2, 5000)")
    stream.start().live()
    records = stream.broker.read(stream.topic)
    expected = tally([{"id": 2}, {"id": 5000}])
    assert tally(json.loads(last)["new"] for last in compacted(records)) == expected
    assert tally(replay_strictly(records, json.loads)) == expected


@pytest.mark.parametrize("limit", ["producer", "broker", "queue"])
def test_oversized_record_stops_the_stream_and_loses_nothing(db, feed, limit):
    large = "-Xmessage.max.bytes=5000000"
    options, error = {
        "producer": ([], "Message size too large"),
        "broker": ([large], "Message size too large"),
        "queue": ([large, "-Xqueue.buffering.max.kbytes=1000"], "queue.buffering.max.kbytes"),
    }[limit]
    db.execute(TABLE)
    stream = feed("--table=t")
    stream.start(*options).live()
    db.execute("""
        INSERT INTO t VALUES (2, repeat('x', 2000000));
        INSERT INTO t SELECT generate_series(3, 30), 'small';
    """)
    assert error in stream.failure()
    assert "Nothing is lost" in stream.log()

    # Even a consumer that drops repeats must get the row, so no later one may have overtaken it.
    def rows():
        records = without_repeats(stream.broker.read(stream.topic))
        return {row["id"]: row["body"] for row in (json.loads(r.value)["new"] for r in records)}

    assert error in stream.start(*options).failure()
    stream.start(large, "-Xcompression.type=gzip")
    stream.until(lambda: len(rows()) == 30)
    assert rows()[2] == "x" * 2000000


def test_settings_come_from_a_file_and_stay_secret(db, feed, broker, tmp_path):
    db.execute(TABLE)
    config = tmp_path / "feed.conf"
    config.write_text(f"""
        table = t
        kafka-option = security.protocol=sasl_plaintext
        kafka-option = sasl.mechanism=PLAIN
        kafka-option = sasl.username={USER}
        kafka-option = sasl.password={PASSWORD}
    """)
    stream = feed(f"--config={config}", f"--kafka={broker.sasl_address}", "-Xdebug=all")
    refused = feed(*stream.options, f"-Xsasl.password=not-{PASSWORD}").start()

    # A sweep reads with the same settings.
    stream.start().live()
    db.execute("TRUNCATE t")
    assert [op for op, _, _ in stream.decoded(2)] == ["insert", "truncate"]
    stream.stop()
    assert "could not connect to Kafka" in refused.failure(2)
    assert "Authentication failed" in refused.log()
    assert PASSWORD not in refused.log() + stream.log()


@pytest.mark.parametrize("setting", ["acks=1", "enable.idempotence=false"])
def test_defaults_give_way_to_settings(db, feed, setting):
    db.execute(TABLE)
    assert len(feed("--table=t", "-X", setting).start().records(1)) == 1


def test_wrong_address_and_missing_topic_are_errors(db, feed):
    db.execute(TABLE)
    [address] = free_addresses(1)
    stream = feed("--table=t", "-Xsocket.connection.setup.timeout.ms=1000")
    unreachable = feed("--table=t", f"--kafka={address}").start()
    assert "Create the topic" in stream.start("-Xallow.auto.create.topics=false").failure()
    assert f'could not connect to Kafka at "{address}"' in unreachable.failure(2)
    assert "Connection refused" in unreachable.log()


def test_mistakes_in_options(db, feed):
    stream = feed("--table=t")
    avro = ["--format=avro", "--schema-registry=http://127.0.0.1"]
    for options, error in [
        (["--topic=a b"], 'invalid topic "a b"'),
        (["--topic=${vue}"], 'at "${vue}"'),
        (["--topic=.."], "invalid topic"),
        (["--topic="], "invalid topic"),
        (["--key=a,,b"], "must be a list of column names"),
        (['--key="a'], "must be a list of column names"),
        (["--key=a,A"], 'names column "a" twice'),
        (["--tombstones=maybe"], "must be auto, on or off"),
        (["-Xno.such=s3cret"], 'No such configuration property: "no.such"'),
        (["-Xsasl.password s3cret=="], "must have the form NAME=VALUE"),
        (["-Xpartitioner=random"], "partitioner=random cannot be used"),
        (["-Xacks=0"], "acks=0 cannot be used"),
        (["-Xdelivery.report.only.error=true"], "cannot be used"),
        (["-Xtransactional.id=a"], "cannot be used"),
        (["--format=avro"], "needs --schema-registry"),
        (avro[1:], "needs --format=avro"),
        ([*avro, "--schema-registry=me:s3cret@127.0.0.1"], "must have the form"),
        ([*avro, "--registry-option=no.such=s3cret"], 'unrecognized registry option "no.such"'),
        ([*avro, "--registry-option=subject.name.strategy=x"], "topic, record or topic_record"),
    ]:
        assert error in stream.start(*options).failure()
        assert "s3cret" not in stream.log()
