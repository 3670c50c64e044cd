"""What the threads of a soak share, and the loop that each of them runs."""

import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import Random

import psycopg

from scripts.cluster import Cluster, Connection

DATABASE = "soak"

Step = Callable[[Connection, Random], None]


class SoakError(Exception):
    """The server has broken a promise."""


class Spell:
    """A kind of fault, which excuses the errors of whatever it overlaps."""

    def __init__(self) -> None:
        self.mark = 0  # odd while it lasts

    @contextmanager
    def lasting(self) -> Iterator[None]:
        self.mark += 1
        try:
            yield
        finally:
            self.mark += 1

    def since(self, mark: int) -> bool:
        return self.mark != mark or mark % 2 == 1


class Run:
    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster = cluster
        self.seed = seed
        self.crash = Spell()
        self.full_disk = Spell()
        self.over = threading.Event()
        self.going = threading.Event()
        self.going.set()
        self.tally: Counter[str] = Counter()
        self.failures: list[str] = []
        self._tally_lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def connect(self, name: str = "") -> Connection:
        return psycopg.connect(self.cluster.dsn(DATABASE), autocommit=True, application_name=name)

    def count(self, what: str, number: int = 1) -> None:
        with self._tally_lock:
            self.tally[what] += number

    def sleep(self, seconds: float) -> None:
        """Let the load go on, unless it has failed."""
        if self.over.wait(seconds):
            raise SoakError("\n".join(self.failures))

    def start(self, name: str, step: Step, pause: float) -> None:
        """Repeat a step in a session of its own, until the run is over."""
        self._threads.append(threading.Thread(target=self._repeat, args=(name, step, pause)))
        self._threads[-1].daemon = True
        self._threads[-1].start()

    def finish(self) -> None:
        self.over.set()
        self.going.set()
        for thread in self._threads:
            thread.join()
        if self.failures:
            raise SoakError("\n".join(self.failures))

    def _repeat(self, name: str, step: Step, pause: float) -> None:
        random = Random(f"{self.seed} {name}")
        try:
            while not self.over.wait(0.05):
                mark = self.crash.mark
                try:
                    with self.connect(name) as conn:
                        while self.going.wait() and not self.over.wait(pause):
                            self._take(step, conn, random)
                except psycopg.OperationalError as error:
                    # No SQLSTATE means a lost connection, and 57P that the server is going down.
                    if not (self.crash.since(mark) and (error.sqlstate or "57P").startswith("57P")):
                        raise
        except Exception:
            self.failures.append(f"{name}: {traceback.format_exc(limit=-6)}")
            self.over.set()

    def _take(self, step: Step, conn: Connection, random: Random) -> None:
        mark = self.full_disk.mark
        try:
            step(conn, random)
        except psycopg.errors.DiskFull:
            if not self.full_disk.since(mark):
                raise
            self.count("statements that met a full disk")
