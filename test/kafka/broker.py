"""A real Apache Kafka broker: one KRaft node on loopback, and kcat to read it."""

import base64
import json
import shutil
import socket
import subprocess
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from scripts.waiting import wait_until

TOP = Path(__file__).parents[2]
PARTITIONS = 3

# Chosen for a quick start.
JAVA = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]

USER, PASSWORD = "feeder", "broker-s3cret"

SETTINGS = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://{address},SASL_PLAINTEXT://{sasl_address},CONTROLLER://{controller}
listener.security.protocol.map=\
    PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
log.dirs={directory}/data
num.partitions={partitions}
# Such topics refuse more records. No segment gets old enough to be compacted in a test.
log.cleanup.policy=compact
offsets.topic.replication.factor=1
log.cleaner.dedupe.buffer.size=2097152
# A killed broker cannot register again until its session has expired.
broker.session.timeout.ms=2000
broker.heartbeat.interval.ms=200
"""


@dataclass
class Record:
    partition: int
    headers: dict[str, str]
    key: bytes | None
    value: bytes | None


def free_addresses(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]
    for each in sockets:
        each.close()
    return addresses


class Broker:
    """A running broker. It takes anybody at `address`, and USER alone at `sasl_address`."""

    def __init__(self):
        subprocess.run(["bash", "-ec", ". scripts/setup.sh; need_kafka"], cwd=TOP, check=True)
        self.directory = Path(tempfile.mkdtemp(prefix="pg_fold-kafka-"))
        self.address, self.sasl_address, controller = free_addresses(3)
        self._process = None
        self._settings = self.directory / "server.properties"
        self._settings.write_text(
            SETTINGS.format(
                address=self.address,
                sasl_address=self.sasl_address,
                controller=controller,
                directory=self.directory,
                partitions=PARTITIONS,
                user=USER,
                password=PASSWORD,
            )
        )
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        try:
            self._process = self._java(
                "kafka.tools.StorageTool",
                "format",
                f"--cluster-id={cluster_id}",
                f"--config={self._settings}",
            )
            assert self._process.wait() == 0, self.log()[-4000:]
            self.start()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def start(self):
        """Start the broker unless it is running, and wait until it serves."""
        if self._process is not None and self._process.poll() is None:
            return
        starts = self.log().count("Kafka Server started")
        self._process = self._java("kafka.Kafka", self._settings)

        def started():
            assert self._process.poll() is None, self.log()[-4000:]
            return self.log().count("Kafka Server started") > starts

        wait_until(started, timeout=180, what="the broker to start")

    def kill(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def log(self):
        return (self.directory / "log").read_text(errors="replace")

    def topics(self):
        listing = subprocess.check_output(["kcat", "-L", "-J", "-b", self.address], timeout=60)
        return [topic["topic"] for topic in json.loads(listing)["topics"]]

    def read(self, topic):
        """All of a topic, in order within each partition. Empty if there is no such topic."""
        result = subprocess.run(
            [
                *("kcat", "-C", "-b", self.address, "-t", topic, "-o", "beginning", "-e", "-q"),
                *("-X", "fetch.wait.max.ms=10", "-f", r"%p %K %S %h\n%k%s"),
            ],
            capture_output=True,
            timeout=60,
            check=False,
        )
        if b"Unknown topic" in result.stderr:
            return []
        assert result.returncode == 0, result.stderr
        return list(parse_records(result.stdout))

    def _java(self, *args):
        with (self.directory / "log").open("ab") as log:
            return subprocess.Popen(
                [*JAVA, "-cp", TOP / "build/kafka/jars/*", *args],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )


def parse_records(output):
    at = 0
    while at < len(output):
        end = output.index(b"\n", at)
        partition, *sizes, headers = output[at:end].decode().split(" ", 3)
        at = end + 1
        parts = []
        for size in map(int, sizes):
            parts.append(None if size < 0 else output[at : at + size])
            at += max(size, 0)
        pairs = (header.split("=", 1) for header in headers.split(",") if header)
        yield Record(int(partition), dict(pairs), *parts)
