"""Connections that one thread drives in turn, and what their transactions hold.

With one thread, a wait for another session's lock would never end. So a statement says which kinds
of lock it may have to wait for. If another transaction holds one, the statement gives up almost at
once, which is an outcome like any other. If none does, a long wait is a fault.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import Flag, auto

from psycopg import errors
from psycopg.pq import TransactionStatus

from .queries import Query
from .replay import entry, send

GIVE_UP = "5ms"
PERSIST = "20s"


class Lock(Flag):
    NONE = 0
    READ = auto()
    ROWS = auto()
    FOLD = auto()
    DDL = auto()
    ANY = READ | ROWS | FOLD | DDL


@dataclass(frozen=True)
class View:
    name: str
    query: Query
    types: tuple[str, ...]


@dataclass(frozen=True)
class Catalog:
    """What DDL has changed since the tables were made. Tables are given by name."""

    views: tuple[View, ...] = ()
    detached: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    triggers_disabled: frozenset[str] = frozenset()  # somewhere in these trees, perhaps


@dataclass(frozen=True)
class Holdings:
    """What a transaction has that a rollback takes away."""

    locks: Lock = Lock.NONE
    catalog: Catalog | None = None


@dataclass
class Database:
    """What the sessions share."""

    catalog: Catalog = field(default_factory=Catalog)
    sessions: list["Session"] = field(default_factory=list)
    prepared: dict[str, Holdings] = field(default_factory=dict)
    log: list[str] = field(default_factory=list)
    tally: Counter = field(default_factory=Counter)

    def locks(self, but=None):
        locks = Lock.NONE
        for holdings in [*self.prepared.values(), *(s.held for s in self.sessions if s is not but)]:
            locks |= holdings.locks
        return locks


class Session:
    def __init__(self, name, conn, database, zone):
        self.name = name
        self.conn = conn
        self.database = database
        self.zone = zone
        self.isolation = None
        self.keeps_read_locks = False
        self.held = Holdings()
        self.savepoints = []
        self._lock_timeout = None
        self.run(f"SET TIME ZONE '{zone}'")

    @property
    def in_transaction(self):
        return self.isolation is not None

    @property
    def has_old_snapshot(self):
        return self.isolation in ("REPEATABLE READ", "SERIALIZABLE")

    @property
    def catalog(self):
        return self.held.catalog or self.database.catalog

    def change_catalog(self, **changes):
        catalog = replace(self.catalog, **changes)
        if self.in_transaction:
            self.held = replace(self.held, catalog=catalog)
        else:
            self.database.catalog = catalog

    def hold(self, locks):
        if self.in_transaction:
            self.held = replace(self.held, locks=self.held.locks | locks)

    def run(self, statement):
        self.database.log.append(entry(self.name, statement))
        return send(self.conn, statement)

    def expect_waits(self, waits_for):
        """Set the lock timeout, and return the errors that other transactions may cause."""
        contended = bool(waits_for & self.database.locks(but=self))
        timeout = GIVE_UP if contended else PERSIST
        if timeout != self._lock_timeout:
            self.run(f"SET lock_timeout = '{timeout}'")
            self._lock_timeout = timeout
        return (
            *([errors.LockNotAvailable] if contended else []),
            *([errors.SerializationFailure] if self.has_old_snapshot else []),
        )

    def attempt(self, statement, *, takes=Lock.NONE, waits_for=Lock.NONE, may_raise=()):
        """Whether it succeeded. If not, the transaction or its last savepoint is rolled back."""
        excusable = (*may_raise, *self.expect_waits(waits_for))
        try:
            self.run(statement)
        except excusable as error:
            self.database.tally[type(error).__name__] += 1
            self._recover(error)
            return False
        self.hold(takes)
        return True

    def begin(self, isolation, *, keeps_read_locks=False):
        self.run(f"BEGIN ISOLATION LEVEL {isolation}")
        self.run("SELECT 'takes the snapshot'")
        self.isolation = isolation
        self.keeps_read_locks = keeps_read_locks

    def commit(self):
        catalog = self.held.catalog
        if self.attempt("COMMIT"):
            self.database.catalog = catalog or self.database.catalog
        self._forget_transaction()

    def rollback(self):
        self.run("ROLLBACK")
        self._forget_transaction()

    def prepare(self, name):
        held = self.held
        if self.attempt(f"PREPARE TRANSACTION '{name}'"):
            self.database.prepared[name] = held
        self._forget_transaction()

    def finish_prepared(self, name, *, commit):
        self.run(f"{'COMMIT' if commit else 'ROLLBACK'} PREPARED '{name}'")
        catalog = self.database.prepared.pop(name).catalog
        if commit and catalog:
            self.database.catalog = catalog

    def savepoint(self):
        self.run("SAVEPOINT s")
        self.savepoints.append(self.held)

    def release(self):
        self.run("RELEASE s")
        self.savepoints.pop()

    def rollback_to_savepoint(self):
        self.run("ROLLBACK TO s")
        self.held = self.savepoints[-1]
        self._lock_timeout = None

    def _recover(self, error):
        if self.conn.info.transaction_status != TransactionStatus.INERROR:
            return
        if self.savepoints and not isinstance(error, errors.SerializationFailure):
            self.rollback_to_savepoint()
        else:
            self.rollback()

    def _forget_transaction(self):
        self.isolation = None
        self.held = Holdings()
        self.savepoints = []
        self._lock_timeout = None
