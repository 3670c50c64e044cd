"""The output plugin, through the SQL slot functions and through pg_recvlogical."""

import json
import math
import random
import re
import struct
from collections import Counter
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
from background import repeating
from hourly import TABLES, create_live, create_paused, insert, query, refresh, value
from slots import Slot, body, flatten, history, parse, replay


@pytest.fixture
def db(db):
    db.execute(TABLES)
    return db


@pytest.fixture
def encoded_db(cluster):
    """encoded_db(encoding) connects to a new database in that encoding."""
    connections = []

    def encoded_db(encoding):
        with cluster.connect() as conn:
            conn.execute(
                f"CREATE DATABASE encoded ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0"
            )
        connections.append(cluster.connect("encoded"))
        connections[0].execute("SET client_encoding = UTF8")
        connections[0].execute("CREATE EXTENSION pg_fold")
        return connections[0]

    yield encoded_db
    connections[0].close()
    with cluster.connect() as conn:
        conn.execute("DROP DATABASE encoded WITH (FORCE)")


def receive(cluster, slot, wait_until, *arguments, **options):
    """The lines that pg_recvlogical gets, up to the present."""
    end = slot.flush()
    arguments = [*slot.recvlogical_arguments(**options), "--endpos", end, *arguments]
    lines = cluster.run("pg_recvlogical", *arguments).stdout.splitlines()
    active = "SELECT active FROM pg_replication_slots WHERE slot_name = %s"
    wait_until(lambda: not value(slot.conn, active, slot.name))
    return lines


@contextmanager
def following(cluster, slot, wait_until, **options):
    """Run pg_recvlogical, and yield a function that waits for the next transaction's messages."""
    with cluster.spawn("pg_recvlogical", *slot.recvlogical_arguments(**options)) as process:

        def next_transaction():
            messages = [parse(process.stdout.readline())]
            while messages[-1]["op"] != "commit":
                messages.append(parse(process.stdout.readline()))
            return body(messages)

        try:
            started = "SELECT count(*) FROM pg_stat_replication WHERE state <> 'startup'"
            wait_until(lambda: value(slot.conn, started))
            yield next_transaction
        finally:
            process.kill()


def test_numbers_survive_a_reader_of_doubles(db):
    sums = ["NaN", "Infinity", "-Infinity", None, "9007199254740993", "1234567890" * 6 + ".5"]
    create_paused(db)
    slot = Slot(db)
    for number, x in enumerate(sums):
        insert(db, x and Decimal(x), k=str(number))
    refresh(db)
    rows = sorted((message["new"] for message in body(slot.take(view="v"))), key=lambda r: r["k"])
    assert [row["s"] for row in rows] == sums


def test_floats_and_bigints_come_back_bit_for_bit(db):
    generator = random.Random(0)
    patterns = [generator.randbytes(8) for _ in range(2000)]
    patterns += [struct.pack("d", x) for x in (0.0, -0.0, 1.0, 2.0**53, 5e-324, -math.inf)]
    patterns += [struct.pack("q", x) for x in (2**53 - 1, 2**53 + 1, -(2**53) - 1, -(2**63))]
    rows = [
        (*struct.unpack("d", bits), *struct.unpack("f", bits[4:]), *struct.unpack("q", bits))
        for bits in patterns
    ]
    db.execute("CREATE TABLE t (d float8, f float4, i int8)")
    slot = Slot(db)
    with db.cursor().copy("COPY t FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(["float8", "float4", "int8"])
        for row in rows:
            copy.write_row(row)

    def exact(d, f, i):
        return repr(float(d)), repr(struct.unpack("f", struct.pack("f", float(f)))), int(i)

    received = [exact(**message["new"]) for message in body(slot.take(table="t"))]
    assert received == [exact(*row) for row in rows]


def test_bytes_are_utf8_and_the_same_for_every_reader(cluster, encoded_db, wait_until):
    db = encoded_db("LATIN1")
    db.execute("CREATE TABLE t (b bytea, d date, f float8, s text, i interval, r tstzrange)")
    create_paused(
        db, '"vü""e"', 'SELECT b, d, f, s AS "é""", i, r, count(*) FROM t GROUP BY 1, 2, 3, 4, 5, 6'
    )
    slot = Slot(db)
    for bytes_ in (b"", b"\x00\\\xffa"):
        db.execute(
            "INSERT INTO t VALUES (%s, '2025-02-01', %s, %s, '1 day', '[2025-01-01Z,)')",
            [bytes_, 0.1 + 0.2, 'a"b\nç\\'],
        )
        refresh(db, '"vü""e"')
    options = {"view": '"vü""e"', "filter": '"é""" LIKE $$%ç%$$ AND d = $$2025-02-01$$'}
    first = slot.raw(**options)
    present = history(db, **options)

    for setting in (
        "bytea_output = escape",
        "DateStyle = 'SQL, DMY'",
        "IntervalStyle = sql_standard",
        "TimeZone = 'Asia/Kathmandu'",
        "extra_float_digits = -3",
        "quote_all_identifiers = on",
        "client_encoding = UTF8",
    ):
        db.execute(f"SET {setting}")
        db.execute(f"ALTER DATABASE encoded SET {setting}")
    assert slot.raw(**options) == first
    assert history(db, **options) == present
    assert [line.encode() for line in receive(cluster, slot, wait_until, **options)] == first

    messages = body(parse(line.decode("utf-8")) for line in first)
    assert replay(messages) == replay(present)
    assert messages[0]["view"] == 'public."vü""e"'
    assert [message["key"] for message in messages] == [
        {
            "b": bytes_,
            "d": "2025-02-01",
            "f": 0.1 + 0.2,
            'é"': 'a"b\nç\\',
            "i": "P1D",
            "r": '["2025-01-01 00:00:00+00",)',
        }
        for bytes_ in ("\\x", "\\x005cff61")
    ]


def test_text_that_has_no_utf8_form_leaves_a_gap(encoded_db):
    db = encoded_db("SQL_ASCII")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, s text)")
    slot = Slot(db)
    db.execute("INSERT INTO t VALUES (1, convert_from('\\xff', 'SQL_ASCII')), (2, 'é😀')")
    gap, row = body(slot.take(table="t"))
    assert (gap["op"], gap["reason"]) == ("gap", "error")
    assert row["new"] == {"id": 2, "s": "é😀"}
    assert slot.take(table="t") == []


def test_unchanged_toasted_values_come_whole_after_vacuum(db):
    large = random.Random(0).randbytes(50_000).hex()
    create_paused(db, "v", "SELECT x, max(k) AS large, count(*) AS n FROM m GROUP BY x")
    create_paused(db, "w", "SELECT k AS large, count(*) AS n FROM m GROUP BY k")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, large text, n int)")
    db.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    slot = Slot(db)
    start = slot.confirmed()

    db.execute("INSERT INTO t VALUES (1, %s, 1)", [large])
    db.execute("UPDATE t SET n = 2")
    for k in (large, large):
        insert(db, 1, k=k)
        refresh(db)
    db.execute("DELETE FROM m; DELETE FROM t")
    refresh(db)
    db.execute("VACUUM t, fold_data.store_1, fold_data.store_2")

    for options in ({"view": "v"}, {"view": "w"}, {"table": "t"}):
        messages = body(slot.peek(filter="length(large) > 10", columns="large, n", **options))
        one, two = {"large": large, "n": 1}, {"large": large, "n": 2}
        assert [(m["old"], m["new"]) for m in messages] == [(None, one), (one, two), (two, None)]
    slot.take(view="v")
    assert value(db, "SELECT %s::pg_lsn > %s::pg_lsn", slot.confirmed(), start)


def test_a_state_can_be_read_back(db):
    create_paused(db, "v", "SELECT k, fold.distribution(x::float8) AS d FROM m GROUP BY k")
    slot = Slot(db)
    for _ in range(2):
        db.execute("INSERT INTO m SELECT now(), 'a', random() FROM generate_series(1, 3000)")
        refresh(db)
    state = body(slot.take(view="v"))[-1]["new"]["d"]
    assert value(db, "SELECT fold.count(%s::fold.distribution)", state) == 6000
    assert value(db, "SELECT d::text FROM v") == state


def test_a_huge_fold_comes_in_small_messages_and_bounded_memory(cluster, db, wait_until):
    if not Path("/proc/self/status").exists():
        pytest.skip("needs /proc")
    groups = 150_000
    db.execute(f"ALTER DATABASE {db.info.dbname} SET logical_decoding_work_mem = '1MB'")
    create_paused(db, "v", "SELECT x, count(*) AS n FROM m GROUP BY x")
    slot = Slot(db)
    arguments = slot.recvlogical_arguments(view="v", filter="length(x::text) > 0")
    with cluster.spawn("pg_recvlogical", *arguments) as process:
        try:
            db.execute(f"INSERT INTO m (x) SELECT generate_series(1, {groups})")
            refresh(db)
            assert parse(process.stdout.readline())["op"] == "begin"
            status = Path(f"/proc/{value(db, 'SELECT pid FROM pg_stat_replication')}/status")
            seen, kilobytes = set(), []
            for number in range(groups):
                line = process.stdout.readline()
                assert len(line) < 200
                seen.add(json.loads(line)["key"]["x"])
                if number % 10_000 == 0:
                    kilobytes.append(int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1]))
            assert parse(process.stdout.readline())["op"] == "commit"
        finally:
            process.kill()
    assert len(seen) == groups
    assert max(kilobytes) - kilobytes[0] < 2000

    used = "SELECT sum(total_bytes) FROM pg_backend_memory_contexts"
    db.execute("SET work_mem = '1MB'")
    with db.transaction():
        db.execute("DECLARE c CURSOR FOR SELECT fold.stream_history('{view, v}')")
        before = value(db, used)
        assert db.execute(f"MOVE {groups - 1} IN c").rowcount == groups - 1
        assert value(db, used) - before < 4_000_000
        assert parse(value(db, "FETCH c"))["key"] == {"x": str(groups)}


def test_positions_are_ordered_and_the_same_each_time(cluster, db, connect, wait_until):
    create_paused(db)
    db.execute("ALTER TABLE m REPLICA IDENTITY FULL")
    slot = Slot(db)
    slow = connect()
    slow.execute("BEGIN; INSERT INTO m VALUES (now(), 'slow', 0); PREPARE TRANSACTION 'slow'")
    # COPY puts many rows in one WAL record, so they share an LSN.
    with db.cursor().copy("COPY m (k, x) FROM STDIN") as copy:
        copy.write("".join(f"k{i}\t{i}\n" for i in range(100)))
    refresh(db)
    slow.execute("COMMIT PREPARED 'slow'")
    db.execute("UPDATE m SET x = x + 1")
    refresh(db)

    options = {"view": "v", "table": "m"}
    messages = slot.peek(**options)
    positions = [message["pos"] for message in messages]
    assert len(body(messages)) == 100 + 100 + 1 + 101 + 101
    assert positions == sorted(set(positions))
    assert all(re.fullmatch("[0-9A-F]{16}-[0-9A-F]{12}", position) for position in positions)

    some = body(slot.peek(filter="k = 'k50'", **options))
    assert len(some) == 4
    assert all(message in messages for message in some)

    commit = next(message for message in messages if message["op"] == "commit")
    high, low = commit["lsn"].split("/")
    assert commit["pos"].startswith(f"{high:0>8}{low:0>8}")
    assert value(
        db, "SELECT %s::timestamptz BETWEEN now() - interval '1h' AND now()", commit["time"]
    )
    resumed = receive(cluster, slot, wait_until, "--startpos", commit["lsn"], **options)
    assert [parse(line) for line in resumed] == messages[messages.index(commit) + 1 :]


def test_history_then_changes_make_the_view_while_writers_run(cluster, dbname, db, connect):
    definition = query() + " HAVING count(*) > 1"
    options = {"view": "v", "filter": "s % 3 <> 0"}
    create_live(db, definition=definition, max_lag="5 ms")
    writer, generator = connect(), random.Random(0)

    def write():
        k, x = str(generator.randrange(8)), generator.randrange(20)
        choice = generator.random()
        if choice < 0.6:
            insert(writer, x, k=k, ts=f"2025-01-10 {generator.randrange(3)}:00Z")
        elif choice < 0.8:
            writer.execute("UPDATE m SET k = %s WHERE x = %s", [k, x])
        else:
            writer.execute("DELETE FROM m WHERE k = %s AND x > %s", [k, x])

    def let_it_fold():
        for _ in range(3):
            assert value(db, "SELECT fold.wait('v')")

    histories = {}
    with repeating(write):
        for name in ("first", "second", "third"):
            let_it_fold()
            with psycopg.connect(cluster.dsn(dbname), replication="database") as sender:
                command = f"CREATE_REPLICATION_SLOT {name} LOGICAL pg_fold (SNAPSHOT 'export')"
                created = sender.pgconn.exec_(command.encode())
                lsn, snapshot = (created.get_value(0, column).decode() for column in (1, 2))
                let_it_fold()
                with db.transaction():
                    db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                    db.execute(f"SET TRANSACTION SNAPSHOT '{snapshot}'")
                    histories[name] = history(db, lsn, **options)
    for _ in range(100):
        write()
    refresh(db)

    truth = db.execute(f"SELECT b, k, n, s, peak FROM ({definition}) q WHERE s % 3 <> 0")
    expected = sorted((b.isoformat(), k, n, str(s), str(peak)) for b, k, n, s, peak in truth)
    assert expected
    for name, past in histories.items():
        messages = past + Slot(db, name, create=False).take(**options)
        positions = [message["pos"] for message in messages]
        assert positions == sorted(set(positions))
        copy = [tuple(json.loads(row).values()) for row in replay(messages).elements()]
        assert sorted(copy) == expected


def test_every_shape_of_view_can_be_replayed(db):
    db.execute("CREATE TABLE names (k text, name text)")
    db.execute("INSERT INTO names VALUES ('0', 'zero'), ('1', 'one'), ('1', 'uno')")
    shapes = {
        "grouped": ("SELECT k, count(*) AS n FROM m GROUP BY k", True),
        "rolled": ("SELECT n, count(*) AS groups FROM grouped GROUP BY n", True),
        "joined": ("SELECT name, count(*) FROM m JOIN names USING (k) GROUP BY name", True),
        "sets": ("SELECT k, count(*) FROM m GROUP BY ROLLUP (k)", False),
        "staged": ("SELECT max(n) FROM (SELECT count(*) AS n FROM m GROUP BY k) s", True),
        "ranked": ("SELECT k, rank() OVER (ORDER BY count(*)) FROM m GROUP BY k", True),
        "plain": ("SELECT k, x::int % 2 AS odd FROM m", False),
    }
    slot, generator = Slot(db), random.Random(0)
    for name, (definition, _) in shapes.items():
        create_paused(db, name, definition)
    for _ in range(10):
        for _ in range(6):
            insert(db, generator.randrange(8), k=generator.choice([None, "0", "1", "2"]))
        db.execute("DELETE FROM m WHERE x = %s", [generator.randrange(8)])
        for name in shapes:
            refresh(db, name)

    messages = body(slot.take(view=", ".join(shapes)))
    for name, (definition, unique) in shapes.items():
        rows = db.execute(f"SELECT to_json(q)::text FROM ({definition}) q")
        expected = Counter(json.dumps(parse(row)) for (row,) in rows)
        assert replay(m for m in messages if m["view"] == f"public.{name}") == expected, name
        assert replay(history(db, view=name)) == expected, name
        described = "SELECT bool_and(unique_key) FROM fold.stream_describe(%s)"
        assert value(db, described, ["view", name]) == unique, name
        keys = [json.dumps(message["key"]) for message in history(db, view=name)]
        assert not unique or len(set(keys)) == len(keys), name


def test_messages_do_not_depend_on_where_decoding_starts(db, connect):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, x int) PARTITION BY LIST (id)")
    db.execute("CREATE TABLE t0 PARTITION OF t DEFAULT; ALTER TABLE t0 REPLICA IDENTITY FULL")
    create_paused(db)
    slot, spanning = Slot(db), connect()
    changes = [
        "ALTER TABLE t ADD c{n} int",
        "ALTER TABLE t ADD d{n} int DEFAULT 1; UPDATE t SET x = 0; ALTER TABLE t DROP d{n}",
        "CREATE TABLE t{n} (LIKE t); ALTER TABLE t ATTACH PARTITION t{n} FOR VALUES IN (-{n})",
        "ALTER TABLE t ALTER x TYPE bigint USING x + 1",
        "ALTER TABLE t RENAME TO u; UPDATE u SET x = {n}; ALTER TABLE u RENAME TO t",
        "ALTER VIEW v RENAME peak TO p; SELECT fold.refresh('v'); ALTER VIEW v RENAME p TO peak",
        "TRUNCATE t",
    ]
    for n, change in enumerate(changes * 2, start=1):
        # This transaction is decoded after the DDL, but begins in the catalogs from before it.
        with spanning.transaction():
            insert(spanning, n)
            db.execute(change.format(n=n))
            spanning.execute(f"INSERT INTO t VALUES ({n}, {n}); CREATE TEMP TABLE temp{n} ()")

    options = {"view": "v", "table": "t"}
    whole = slot.peek(**options)
    assert Counter(message.get("reason", message["op"]) for message in body(whole)) == {
        "insert": 14 + 1,
        "update": 1 + 4 + 2 + 5 + 1,
        "alter": 2 + 1,
        "rewrite": 2,
        "truncate": 2,
    }

    pieces = []
    for commit in (message for message in whole if message["op"] == "commit"):
        rows = db.execute(
            "SELECT data FROM pg_logical_slot_get_changes('feed', %s, NULL, VARIADIC %s::text[])",
            [commit["lsn"], flatten(options)],
        )
        pieces += [parse(data) for (data,) in rows]
    assert pieces == whole


def test_a_running_stream_follows_renames_and_a_new_view(cluster, db, connect, wait_until):
    create_paused(db)
    slot = Slot(db)
    with following(cluster, slot, wait_until, view="v", filter="s > 0") as next_transaction:

        def ops():
            return [(message["op"], message["view"]) for message in next_transaction()]

        db.execute("ALTER VIEW v RENAME s TO total; ALTER VIEW v RENAME TO w")
        assert ops() == [("alter", "public.v")]
        insert(db, 1)
        refresh(db, "w")
        [message] = next_transaction()
        assert (message["view"], message["new"]["s"]) == ("public.v", "1")

        # Another transaction with DDL spans the drop, and must not report it again.
        bystander = connect()
        with bystander.transaction():
            bystander.execute("CREATE TABLE before ()")
            db.execute("DROP VIEW w")
            bystander.execute("CREATE TABLE after ()")
        assert ops() == [("drop", "public.v")]

        create_paused(db, "v", "SELECT sum(x) + 1 AS s FROM m")
        assert [message["new"] for message in next_transaction()] == [{"s": "2"}]

        db.execute("DROP VIEW v")
        assert ops() == [("drop", "public.v")]
        create_paused(db, "v", "SELECT count(*) FROM m")
        [gap] = next_transaction()
        assert (gap["op"], gap["detail"]) == ("gap", 'column "s" of public.v does not exist')


def test_a_running_stream_says_when_its_name_passes_to_another_table(cluster, db, wait_until):
    db.execute("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a)")
    with following(cluster, Slot(db), wait_until, table="a") as next_transaction:
        db.execute("ALTER TABLE a RENAME TO old; ALTER TABLE b RENAME TO a")
        assert [(m["op"], m["reason"]) for m in next_transaction()] == [("gap", "replaced")]


def test_a_bucket_comes_once_when_it_closes_though_nobody_writes(cluster, db, wait_until):
    db.execute(
        "SELECT fold.create_view('v', %s, max_lag => '20 ms')",
        ["SELECT fold.bucket('1 second', ts) AS b, count(*) AS n FROM m GROUP BY 1"],
    )
    assert value(db, "SELECT fold.wait('v')")
    slot = Slot(db)
    with following(cluster, slot, wait_until, view="v", emit="final") as next_transaction:
        # The refresh keeps the worker from closing the bucket before its rows are committed.
        with db.transaction():
            refresh(db)
            moment = value(db, "SELECT clock_timestamp() + interval '1 second'")
            insert(db, 1, ts=moment)
            insert(db, 2, ts=moment)
        [closed] = next_transaction()
        assert (closed["op"], closed["new"]["n"], closed["correction"]) == ("insert", 2, False)
        assert value(db, "SELECT now() >= %s::timestamptz + '1 second'", closed["key"]["b"])

        insert(db, 3, ts=moment)
        [late] = next_transaction()
        assert (late["op"], late["new"]["n"], late["correction"]) == ("update", 3, True)


def test_replication_clients_get_errors_at_the_start(cluster, db):
    create_paused(db)
    db.execute("CREATE ROLE subscriber LOGIN REPLICATION")
    slot = Slot(db)
    arguments = ["--username", "subscriber", *slot.recvlogical_arguments(view="v")]
    result = cluster.run("pg_recvlogical", *arguments, check=False)
    assert result.returncode == 1
    assert "GRANT SELECT ON public.v TO subscriber" in result.stderr


def test_virtual_columns_are_left_out(db):
    if db.info.server_version < 180000:
        pytest.skip("needs PostgreSQL 18")
    db.execute("CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (2 * id), x int)")
    slot = Slot(db)
    db.execute("INSERT INTO t (id, x) VALUES (1, 5)")
    assert [message["new"] for message in body(slot.take(table="t"))] == [{"id": 1, "x": 5}]
    with pytest.raises(psycopg.errors.UndefinedColumn):
        slot.take(table="t", filter="twice > 0")
