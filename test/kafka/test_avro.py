"""Avro records, decoded by fastavro, and the dealings with a schema registry."""

import base64
import math
import struct
import subprocess
from datetime import UTC, date, datetime

import pytest
from hourly import TABLES, create_paused, insert, refresh

from kafka.broker import free_addresses
from kafka.registry import Registry

TABLE = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)"


def single(number):
    return struct.unpack("f", struct.pack("f", number))[0]


# Each type's literals, and what they decode to. The first of each fits the type's narrow field.
VALUES = {
    "boolean": {"true": True, "false": False},
    "smallint": {"-32768": -32768},
    "integer": {"2147483647": 2**31 - 1},
    "bigint": {"-9223372036854775808": -(2**63), "9007199254740993": 2**53 + 1, "7": 7},
    "real": {
        "0.1": single(0.1),
        "NaN": math.nan,
        "1e-45": single(1e-45),
        # Read as a double first, this rounds to its neighbour.
        "7.038531e-26": struct.unpack(">f", bytes.fromhex("15ae43fd"))[0],
    },
    "double precision": {
        "5e-324": 5e-324,
        "-0": -0.0,
        "NaN": math.nan,
        "Infinity": math.inf,
        "-Infinity": -math.inf,
    },
    "numeric": {text: text for text in ["1" * 200 + ".2500", "NaN", "-Infinity"]},
    "bytea": {r"\x00ff5c": b"\0\xff\\", "": b""},
    "text": {text: text for text in ['é"\\\n\x01😀', "", "null"]},
    "jsonb": {text: text for text in ['{"a": 1.00000000000000000001}', "null"]},
    "interval": {"1 day 2 hours": "P1DT2H"},
    "date": {
        "1969-12-31": date(1969, 12, 31),
        "0001-01-01": date.min,
        "infinity": "infinity",
        "0044-03-15 BC": "0044-03-15 BC",
        "10000-01-01": "10000-01-01",
    },
    "timestamp": {
        "2026-01-01 10:00:00.25": datetime(2026, 1, 1, 10, 0, 0, 250000),
        "-infinity": "-infinity",
    },
    "timestamptz": {
        "1969-12-31 23:59:59.999999Z": datetime(1969, 12, 31, 23, 59, 59, 999999, UTC),
        "2026-01-01 12:00+02": datetime(2026, 1, 1, 10, tzinfo=UTC),
        "infinity": "infinity",
        "294276-12-31 00:00Z": "294276-12-31T00:00:00+00:00",
        "0001-01-01 00:00Z BC": "0001-01-01T00:00:00+00:00 BC",
    },
    "integer[]": {
        "{1,NULL}": [1, None],
        "{}": [],
        "{{1},{2}}": "[[1],[2]]",
        "[0:0]={1}": "[0:0]={1}",
    },
    "text[]": {'{"[a",",","null",NULL}': ["[a", ",", "null", None]},
    "date[]": {"{2026-01-01}": [date(2026, 1, 1)], "{infinity}": '["infinity"]'},
}


def row_fields(stream, record):
    """The type of each field of a row, in a record's schema."""
    change = {field["name"]: field for field in stream.decode.schema(record.value)[0]["fields"]}
    return {field["name"]: field["type"] for field in change["old"]["type"][1]["fields"]}


def test_no_value_is_lost(db, feed, registry_url):
    columns = [f"c{number}" for number in range(len(VALUES))]
    definitions = ", ".join(f"{name} {kind}" for name, kind in zip(columns, VALUES, strict=True))
    db.execute(f"CREATE TABLE t (id int PRIMARY KEY, {definitions})")
    stream = feed("--table=t").use_avro(registry_url).start().live()

    expected = []
    for number in range(1 + max(map(len, VALUES.values()))):
        pairs = [[*values.items(), *[(None, None)] * 9][number] for values in VALUES.values()]
        literals, decoded = zip(*pairs, strict=True)
        db.execute(f"INSERT INTO t VALUES (%s{', %s' * len(VALUES)})", [number, *literals])
        expected.append({"id": number, **dict(zip(columns, decoded, strict=True))})

    # repr tells -0.0 from 0.0, and takes NaN as equal to itself.
    rows = [value["new"] for _, _, value in stream.decoded(len(expected))]
    assert [repr(row) for row in rows] == [repr(row) for row in expected]
    assert {len(union) for union in row_fields(stream, stream.records()[0]).values()} == {2}


def test_records_have_the_members_of_json(db, feed, registry_url):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, n int, large text);
        ALTER TABLE t ALTER large SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (1, 1, repeat('x', 9000));
    """)
    stream = feed("--table=t").use_avro(registry_url).start().live()
    db.execute("UPDATE t SET n = 2; DELETE FROM t")

    first, update, delete = stream.decoded(3)
    assert first[2]["new"] == {"id": 1, "n": 1, "large": "x" * 9000}
    assert update[2] == {
        "op": "update",
        "relation": "public.t",
        "key": {"id": 1},
        "old": None,
        "new": {"id": 1, "n": 2, "large": None},
        "unchanged": ["large"],
        "correction": None,
        "pos": stream.records()[1].headers["pg_fold.pos"],
    }
    assert delete == ("delete", {"id": 1}, None)


def test_corrections_are_marked(db, feed, registry_url):
    db.execute(TABLES)
    insert(db, 1)
    create_paused(db)
    stream = feed("--view=v", "--emit=final", "--columns=s").use_avro(registry_url).start().live()
    insert(db, 2)
    refresh(db)

    key = {"b": datetime(2025, 1, 10, 10, tzinfo=UTC), "k": "a"}
    assert [(k, v["correction"], v["old"], v["new"]) for _, k, v in stream.decoded(2)] == [
        (key, False, None, {"s": "1"}),
        (key, True, {"s": "1"}, {"s": "3"}),
    ]


def test_odd_names_and_no_key(db, feed, registry_url):
    db.execute("""
        CREATE TABLE "1 t" ("a b" int, "a_20b" int, "9" int, "é" int, "a.b" int);
        INSERT INTO "1 t" VALUES (1, 2, 3, 4, 5);
    """)
    stream = feed('--table="1 t"').use_avro(registry_url).start().live()
    [(_, key, value)] = stream.decoded(1)
    assert key == {}
    assert value["new"] == {"a_20b_": 1, "a_20b": 2, "_39": 3, "_C3_A9": 4, "a_2Eb": 5}

    db.execute('TRUNCATE "1 t"')
    _, key, value = stream.decoded(4)[-1]
    assert (key, value["op"], value["new"]) == (b"", "truncate", None)


def test_equal_keys_stay_equal_when_a_schema_widens(db, feed, registry_url):
    db.execute("CREATE TABLE t (day date PRIMARY KEY)")
    stream = feed("--table=t").use_avro(registry_url).start().live()
    db.execute("INSERT INTO t VALUES ('infinity'), ('2026-01-01')")
    stream.records(2)
    stream.stop()

    # The next run has to learn that the field is wide, or its new schema is refused.
    db.execute("ALTER TABLE t ADD n int; INSERT INTO t VALUES ('2026-01-02', 1)")
    db.execute("DELETE FROM t WHERE day = 'infinity'; DELETE FROM t WHERE day = '2026-01-01'")
    stream.start()
    infinite, finite, third, *tombstones = stream.records(5)
    assert [record.key for record in tombstones] == [infinite.key, finite.key]
    assert stream.decode(infinite.key) == {"day": "infinity"}
    assert stream.decode(third.value)["new"] == {"day": date(2026, 1, 2), "n": 1}


def test_rows_have_the_columns_of_their_time(db, feed, registry_url):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a float8)")
    stream = feed("--table=t").use_avro(registry_url).start().live()
    stream.stop()
    for change in [
        "INSERT INTO t VALUES (1, 0.5)",
        "ALTER TABLE t ADD b bytea",
        "INSERT INTO t VALUES (2, 1.5, 'b')",
        "ALTER TABLE t DROP a",
        "INSERT INTO t VALUES (3, 'c')",
    ]:
        db.execute(change)
    stream.start().records(3)
    db.execute("ALTER TABLE t ADD c boolean; INSERT INTO t VALUES (4, 'd', true)")

    assert [value["new"] for _, _, value in stream.decoded(4)] == [
        {"id": 1, "a": 0.5},
        {"id": 2, "a": 1.5, "b": b"b"},
        {"id": 3, "b": b"c"},
        {"id": 4, "b": b"d", "c": True},
    ]
    assert len({record.key[:5] for record in stream.records()}) == 1


def test_incompatible_schema_stops_the_stream_and_loses_nothing(db, feed, registry):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t VALUES (1, 1)")
    stream = feed("--table=t").use_avro(registry.url).start().live()
    db.execute("ALTER TABLE t DROP a, ADD a text; INSERT INTO t VALUES (2, 'two')")
    assert f'refused subject "{stream.topic}-value" with HTTP status 409' in stream.failure()

    del registry.subjects[f"{stream.topic}-value"]
    assert stream.start().decoded(2)[1][2]["new"] == {"id": 2, "a": "two"}


def test_outage_of_the_registry_is_waited_out(db, feed, registry):
    db.execute("CREATE TABLE t (id int PRIMARY KEY)")
    stream = feed("--table=t").use_avro(registry.url).start().live()
    registry.available = False
    db.execute("INSERT INTO t VALUES (1), (2)")
    stream.until(lambda: registry.refusals >= 2)
    assert "HTTP status 503; retrying" in stream.log()

    registry.available = True
    assert [key for _, key, _ in stream.decoded(2)] == [{"id": 1}, {"id": 2}]


@pytest.mark.parametrize(
    ("strategy", "subjects"),
    [
        ("topic", ["TOPIC-key", "TOPIC-value"]),
        ("record", ["pg_fold.public.t.Key", "pg_fold.public.t.Change"]),
        ("topic_record", ["TOPIC-pg_fold.public.t.Key", "TOPIC-pg_fold.public.t.Change"]),
    ],
)
def test_subjects(db, feed, registry, strategy, subjects):
    db.execute(TABLE)
    stream = feed("--table=t", f"--registry-option=subject.name.strategy={strategy}")
    stream.use_avro(registry.url).start().records(1)
    assert [subject.replace(stream.topic, "TOPIC") for subject in registry.subjects] == subjects


def test_schemas_can_be_looked_up_only(db, feed, registry):
    db.execute(TABLE)
    stream = feed("--table=t").use_avro(registry.url)
    look_up = "--registry-option=auto.register.schemas=false"
    assert 'Register this schema: {"type":"record"' in stream.start(look_up).failure()
    assert not registry.subjects

    stream.start().live().stop()
    db.execute("INSERT INTO t VALUES (2)")
    assert stream.start(look_up).decoded(2)[1][1] == {"id": 2}


@pytest.mark.parametrize("way", ["url", "basic", "bearer"])
def test_authentication(db, feed, registry, way):
    def options(password):
        return {
            "url": "--schema-registry=" + registry.url.replace("//", f"//me:{password}%40@"),
            "basic": f"--registry-option=basic.auth.user.info=me:{password}@",
            "bearer": f"--registry-option=bearer.auth.token={password}",
        }[way]

    db.execute(TABLE)
    basic = "Basic " + base64.b64encode(b"me:s3cret@").decode()
    registry.authorization = "Bearer s3cret" if way == "bearer" else basic
    stream = feed("--table=t").use_avro(registry.url)
    log = stream.start(options("wrong-s3cret")).failure()
    assert "HTTP status 401" in log
    assert len(stream.start(options("s3cret")).records(1)) == 1
    assert "s3cret" not in log + stream.log()


def test_tls(db, feed, tmp_path):
    pem = tmp_path / "loopback.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=loopback"
    request += " -addext subjectAltName=IP:127.0.0.1 -keyout -"
    pem.write_bytes(subprocess.check_output(["openssl", *request.split()], stderr=subprocess.PIPE))
    db.execute(TABLE)
    with Registry(pem) as registry:
        stream = feed("--table=t").use_avro(registry.url)
        assert "certificate" in stream.start().failure(2)
        names = ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location"]
        stream.start(*(f"--registry-option={name}={pem}" for name in names))
        assert len(stream.records(1)) == 1


def test_wrong_address_is_an_error(db, feed):
    db.execute(TABLE)
    [address] = free_addresses(1)
    log = feed("--table=t").use_avro(f"http://me:s3cret@{address}").start().failure(2)
    assert f'could not connect to the schema registry at "http://{address}"' in log
    assert "s3cret" not in log
