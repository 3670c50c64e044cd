"""Reading the output plugin's messages, and keeping a copy of a relation from them."""

import json
from collections import Counter

from hourly import value


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def parse(text):
    """Strictly, and with every number as a double, as many consumers have it."""
    return json.loads(text, parse_constant=refuse_constant, parse_int=float)


def flatten(options):
    return [part for option in options.items() for part in option]


class Slot:
    """A slot in the connection's database. Its methods take the plugin's options."""

    def __init__(self, conn, name="feed", *, create=True):
        self.conn = conn
        self.name = name
        if create:
            conn.execute("SELECT pg_create_logical_replication_slot(%s, 'pg_fold')", [name])

    def flush(self):
        """The end of WAL, after flushing what the worker has committed asynchronously."""
        self.conn.execute("SELECT pg_logical_emit_message(true, 'flush', '')")
        return value(self.conn, "SELECT pg_current_wal_flush_lsn()")

    def raw(self, function="peek", **options):
        self.flush()
        rows = self.conn.execute(
            f"SELECT data FROM pg_logical_slot_{function}_binary_changes"
            "(%s, NULL, NULL, VARIADIC %s::text[])",
            [self.name, flatten(options)],
        )
        return [data for (data,) in rows]

    def peek(self, **options):
        return [parse(data.decode()) for data in self.raw(**options)]

    def take(self, **options):
        return [parse(data.decode()) for data in self.raw("get", **options)]

    def confirmed(self):
        return value(
            self.conn,
            "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = %s",
            self.name,
        )

    def recvlogical_arguments(self, **options):
        """Older minor releases do not escape a single quote in an option."""
        return [
            *("--dbname", self.conn.info.dbname, "--slot", self.name),
            *("--start", "--no-loop", "--file", "-"),
            *(f"--option={name}={setting}" for name, setting in options.items()),
        ]


def history(conn, lsn="0/0", **options):
    rows = conn.execute("SELECT fold.stream_history(%s, lsn => %s)", [flatten(options), lsn])
    return [parse(text) for (text,) in rows]


def body(messages):
    return [message for message in messages if message["op"] not in ("begin", "commit")]


def replay(messages):
    """The rows that the messages leave, counted. Each must fit the rows that are there."""
    rows = Counter()
    for message in body(messages):
        assert message["op"] in ("insert", "update", "delete", "expire"), message
        assert message["old"] != message["new"], message
        if message["op"] != "insert":
            old = json.dumps(message["old"])
            assert rows[old] > 0, message
            rows[old] -= 1
        if message["op"] not in ("delete", "expire"):
            rows[json.dumps(message["new"])] += 1
    return +rows
