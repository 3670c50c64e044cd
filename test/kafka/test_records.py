"""Which records a stream becomes: topics, keys, tombstones and headers."""

import json
import re
import subprocess

import pytest
from hourly import create_paused, refresh

from kafka.broker import PARTITIONS
from kafka.feed import compacted, without_repeats

PEOPLE = """
    CREATE TABLE people (id int PRIMARY KEY, mail text, team text);
    ALTER TABLE people REPLICA IDENTITY FULL;
    INSERT INTO people VALUES (1, 'a', 'x');
"""


def person(number, mail, team):
    return {"id": number, "mail": mail, "team": team}


def changes(feed, count, old="old", new="new"):
    return [(op, key, value and (value[old], value[new])) for op, key, value in feed.decoded(count)]


def test_view_is_keyed_by_group(db, feed):
    db.execute("CREATE TABLE m (k text, x int); INSERT INTO m VALUES ('a', 1)")
    create_paused(db, "v", "SELECT k, sum(x) AS s FROM m GROUP BY k")
    stream = feed("--view=v").start().live()
    for change in ["INSERT INTO m VALUES ('a', 2)", "INSERT INTO m VALUES (NULL, 5)"]:
        db.execute(change)
        refresh(db)
    db.execute("DELETE FROM m WHERE k = 'a'")
    refresh(db)

    assert changes(stream, 4) == [
        ("insert", {"k": "a"}, (None, {"k": "a", "s": 1})),
        ("update", {"k": "a"}, ({"k": "a", "s": 1}, {"k": "a", "s": 3})),
        ("insert", {"k": None}, (None, {"k": None, "s": 5})),
        ("delete", {"k": "a"}, None),
    ]
    first, second, _, tombstone = stream.records()
    assert first.key == second.key == tombstone.key == b'{"k":"a"}'
    assert first.partition == second.partition == tombstone.partition
    assert second.headers["pg_fold.pos"] == json.loads(second.value)["pos"]
    assert tombstone.headers["pg_fold.relation"] == "public.v"
    stream.stop()
    assert "warning" not in stream.log()


def test_view_of_one_row_has_an_empty_key(db, feed):
    db.execute("CREATE TABLE m (x int); INSERT INTO m VALUES (1)")
    create_paused(db, "v", "SELECT sum(x) AS s FROM m HAVING sum(x) > 0")
    stream = feed("--view=v").start().live()
    db.execute("INSERT INTO m VALUES (-1)")
    refresh(db)
    assert changes(stream, 2) == [("insert", {}, (None, {"s": 1})), ("delete", {}, None)]


def test_rows_that_share_a_key_get_no_tombstone(db, feed):
    db.execute("CREATE TABLE m (k text, hidden int); INSERT INTO m VALUES ('a', 1), ('a', 2)")
    create_paused(db, "v", "SELECT k, count(*) AS n FROM m GROUP BY k, hidden")
    stream = feed("--view=v").start().live()
    db.execute("DELETE FROM m WHERE hidden = 1")
    refresh(db)

    row = {"k": "a", "n": 1}
    assert changes(stream, 3) == [
        *[("insert", {"k": "a"}, (None, row))] * 2,
        ("delete", {"k": "a"}, (row, None)),
    ]
    assert stream.log().count("deletes are sent in full") == 1


def test_deferrable_key_is_not_taken_as_unique(db, feed):
    db.execute("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE); INSERT INTO t VALUES (1), (2)")
    db.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    stream = feed("--table=t").start().live()

    # Row 1 takes key 2 before row 2 leaves it, so a tombstone would delete the wrong row.
    db.execute("UPDATE t SET id = id + 1")
    assert all(record.value for record in stream.records(4))
    assert "deletes are sent in full" in stream.log()


def test_update_of_a_chosen_unique_key(db, feed):
    db.execute(PEOPLE)
    stream = feed("--table=people", '--key= "mail"', "--tombstones=on").start().live()
    db.execute("UPDATE people SET team = 'y'; UPDATE people SET mail = 'b'")

    assert changes(stream, 4)[1:] == [
        ("update", {"mail": "a"}, (person(1, "a", "x"), person(1, "a", "y"))),
        ("delete", {"mail": "a"}, None),
        ("insert", {"mail": "b"}, (None, person(1, "b", "y"))),
    ]
    assert len({record.headers["pg_fold.pos"] for record in stream.records()}) == 4


def test_update_of_a_chosen_shared_key(db, feed):
    db.execute(PEOPLE)
    stream = feed("--table=people", "--key=TEAM").start().live()
    db.execute("UPDATE people SET team = 'y'; TRUNCATE people")

    decoded = stream.decoded(3 + PARTITIONS)
    assert [(op, key, value["old"], value["new"]) for op, key, value in decoded[1:3]] == [
        ("delete", {"team": "x"}, person(1, "a", "x"), None),
        ("insert", {"team": "y"}, None, person(1, "a", "y")),
    ]
    assert {(op, key, value["op"]) for op, key, value in decoded[3:]} == {
        ("truncate", b"", "truncate")
    }
    assert {record.partition for record in stream.records()[3:]} == set(range(PARTITIONS))


def test_chosen_key_keeps_the_spelling_of_values(db, feed):
    db.execute("""CREATE TABLE t (x float8 PRIMARY KEY, "a""\\b" text[])""")
    db.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    db.execute("INSERT INTO t VALUES (0.1, %s)", [['}",:\\', "]"]])
    stream = feed("--table=t", '--key="a""\\b",x').start().live()
    db.execute("DELETE FROM t")

    row, tombstone = stream.records(2)
    assert row.key == tombstone.key == rb'{"a\"\\b":["}\",:\\","]"],"x":0.1}'
    assert tombstone.value is None


def test_debezium_sends_an_event_before_each_tombstone(db, feed):
    db.execute(PEOPLE)
    stream = feed("--table=people", "--format=debezium", "--key=id,mail").start().live()
    db.execute("UPDATE people SET team = 'y'; UPDATE people SET mail = 'b'")

    old, new = {"id": 1, "mail": "a"}, {"id": 1, "mail": "b"}
    assert changes(stream, 5, "before", "after") == [
        ("r", old, (None, person(1, "a", "x"))),
        ("u", old, (person(1, "a", "x"), person(1, "a", "y"))),
        ("d", old, (person(1, "a", "y"), None)),
        ("d", old, None),
        ("c", new, (None, person(1, "b", "y"))),
    ]
    db.execute("TRUNCATE people")
    *events, last = stream.decoded(5 + PARTITIONS + 1)[5:]
    assert [value["op"] for _, _, value in events] == ["t"] * PARTITIONS
    assert last == ("t", new, None)


def test_truncate_and_drop_delete_each_live_key(db, feed):
    db.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 30)")
    stream = feed("--table=t").start().live()
    db.execute("DELETE FROM t WHERE id <= 10; TRUNCATE t; INSERT INTO t VALUES (30), (31)")

    decoded = stream.decoded(30 + 10 + 20 + 2)
    swept = [(key["id"], value) for op, key, value in decoded if op == "truncate"]
    assert sorted(swept) == [(number, None) for number in range(11, 31)]
    records = stream.broker.read(stream.topic)
    assert list(without_repeats(records)) == records
    assert sorted(json.loads(value)["new"]["id"] for value in compacted(records)) == [30, 31]

    db.execute("DROP TABLE t")
    stream.records(len(records) + 2)
    assert compacted(stream.broker.read(stream.topic)) == []


def test_history_read_again_clears_records_under_an_old_key(db, feed):
    db.execute(PEOPLE + "INSERT INTO people VALUES (2, 'b', 'x')")
    stream = feed("--table=people").start().live()
    db.execute("ALTER TABLE people DROP CONSTRAINT people_pkey, ADD PRIMARY KEY (mail)")
    db.execute("DELETE FROM people WHERE id = 1")
    stream.records(3)
    assert "the key of public.people has changed" in stream.log()

    stream.stop()
    stream.start("--from=begin").live()
    rows = compacted(stream.broker.read(stream.topic))
    assert [json.loads(value)["new"] for value in rows] == [person(2, "b", "x")]


@pytest.mark.parametrize("partitioner", [None, "consistent_random", "fnv1a"])
def test_keys_go_where_other_producers_put_them(db, feed, broker, partitioner):
    db.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20)")
    stream = feed("--table=t", *([f"-Xpartitioner={partitioner}"] if partitioner else []))
    ours = stream.start().records(20)
    kcat = ["kcat", "-P", "-b", broker.address, "-t", stream.topic, "-K", "|", "-H", "pg_fold.pos="]
    kcat += ["-X", f"partitioner={partitioner or 'murmur2'}"]
    subprocess.run(kcat, input=b"".join(record.key + b"|x\n" for record in ours), check=True)
    assert len({(record.key, record.partition) for record in stream.records(40)}) == 20


def test_topics_are_named_after_relations(db, feed, broker):
    wide = "é" * 31
    names = ["plain", '"Odd name.1"', f"{wide}.{wide}"]
    db.execute(f"CREATE SCHEMA {wide}")
    for name in names:
        db.execute(f"CREATE TABLE {name} (id int PRIMARY KEY); INSERT INTO {name} VALUES (1)")
    stream = feed(*(f"--table={name}" for name in names))
    prefix = stream.topic
    stream.start(f"--topic={prefix}-${{table}}").live()

    topics = sorted(topic for topic in broker.topics() if topic.startswith(prefix))
    assert re.fullmatch(f"{prefix}-(_C3_A9){{31}}\\.[_0-9A-F]+-[0-9a-f]{{8}}", topics[0])
    assert len(topics[0]) == 249
    assert topics[1:] == [f"{prefix}-public.Odd_20name_2E1", f"{prefix}-public.plain"]
    assert [len(broker.read(topic)) for topic in topics] == [1, 1, 1]


def test_relations_share_a_topic_only_without_tombstones(db, feed):
    db.execute(PEOPLE + "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    stream = feed("--table=people", "--table=t")
    assert "would share the keys of topic" in stream.start().failure()
    stream.start("--tombstones=off")
    assert {value["table"] for _, _, value in stream.decoded(2)} == {"public.people", "public.t"}


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ("nothing", 'column "nothing", which is not in the stream of public.people'),
        ("mail", "ALTER TABLE public.people REPLICA IDENTITY FULL"),
    ],
)
def test_unusable_key_is_refused_before_a_slot_is_made(db, feed, key, error):
    db.execute(PEOPLE + "ALTER TABLE people REPLICA IDENTITY DEFAULT")
    assert error in feed("--table=people", f"--key={key}").start().failure()
    slots = "SELECT FROM pg_replication_slots WHERE database = current_database()"
    assert not db.execute(slots).rowcount
