"""Running `pg_fold stream` into a topic, and reading the topic as a consumer would."""

import io
import json
import urllib.request
import uuid

import fastavro


class Feed:
    """A stream with a slot and a topic of its own. Later options override earlier ones."""

    def __init__(self, launcher, broker, *options):
        self.launcher, self.broker, self.options = launcher, broker, options
        self.topic = self.slot = f"feed_{uuid.uuid4().hex[:12]}"
        self.program = None
        self.decode = json.loads

    def start(self, *options):
        ours = ["--kafka", self.broker.address, "--topic", self.topic, "--slot", self.slot]
        self.program = self.launcher.stream(*ours, *self.options, *options)
        return self

    def log(self):
        """What the program has printed since it was last started."""
        return self.program.errors

    def until(self, condition):
        return self.program.until(condition)

    def live(self):
        """Wait until history has been delivered, and the slot is being followed."""
        self.program.following()
        return self

    def query(self, statement, *params):
        with self.launcher.cluster.connect(self.launcher.dbname) as conn:
            row = conn.execute(statement, params).fetchone()
        return row and row[0]

    def has_passed(self, lsn):
        passed = "SELECT confirmed_flush_lsn >= %s FROM pg_replication_slots WHERE slot_name = %s"
        return self.query(passed, lsn, self.slot)

    def stop(self):
        assert self.program.stop().output == ""

    def failure(self, status=1):
        return self.program.finish(status).errors

    def use_avro(self, url):
        self.options += ("--format=avro", f"--schema-registry={url}")
        self.decode = AvroDecoder(url)
        return self

    def records(self, count=0):
        """The topic's records in the order of their positions, once there are `count`."""
        records = []

        def enough():
            records[:] = self.broker.read(self.topic)
            return len(records) >= count

        self.until(enough)
        return sorted(records, key=lambda record: record.headers["pg_fold.pos"])

    def decoded(self, count):
        """The op, the key and the value of each record, of which there must be `count`."""
        records = self.records(count)
        assert len(records) == count, records
        return [
            (
                record.headers["pg_fold.op"],
                record.key and self.decode(record.key),
                record.value and self.decode(record.value),
            )
            for record in records
        ]


class AvroDecoder:
    """Decodes Confluent's wire format, with schemas from a registry."""

    def __init__(self, url):
        self.url = url
        self._schemas = {}

    def schema(self, data):
        assert data[0] == 0
        number = int.from_bytes(data[1:5], "big")
        if number not in self._schemas:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{self.url}/schemas/ids/{number}") as answer:
                schema = json.loads(json.load(answer)["schema"])
            self._schemas[number] = schema, fastavro.parse_schema(schema)
        return self._schemas[number]

    def __call__(self, data):
        rest = io.BytesIO(data[5:])
        value = fastavro.schemaless_reader(rest, self.schema(data)[1])
        assert not rest.read()
        return value


def without_repeats(records):
    """What is left when a consumer remembers the last position of each partition."""
    last = {}
    for record in records:
        if record.headers["pg_fold.pos"] > last.get(record.partition, ""):
            last[record.partition] = record.headers["pg_fold.pos"]
            yield record


def compacted(records):
    """Each key's last value, unless that is a tombstone."""
    last = {record.key: record.value for record in records}
    return [value for value in last.values() if value is not None]
