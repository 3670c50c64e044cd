"""One seed's run: which step comes next, and on which connection."""

import itertools
from dataclasses import dataclass
from random import Random

from psycopg import errors

from . import columns
from .changes import Changes
from .check import Checker
from .ddl import Ddl
from .session import Database, Lock, Session
from .tables import Schema

ISOLATION_LEVELS = ("READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE")
SESSION_SETTINGS = (
    "enable_seqscan = off",
    "enable_hashagg = off",
    "enable_sort = off",
    "enable_partitionwise_aggregate = on",
    "work_mem = '64kB'",
    "session_replication_role = replica",
)
MAX_PREPARED = 2

# More groups than fit in the least memory that every major version allows.
SPILLING_ROWS = 8000
SPILLING_SETTINGS = ("work_mem = '64kB'", "maintenance_work_mem = '1MB'")

# The weights of the methods of Changes and of Ddl.
WRITES = {
    "insert": 6,
    "copy": 3,
    "update": 4,
    "move": 3,
    "delete": 2,
    "delete_extreme": 2,
    "delete_and_insert": 1,
    "merge": 2,
    "upsert": 2,
    "failing_insert": 1,
    "spoil": 1,
    "repair": 2,
}
ALTERATIONS = {
    "create_view": 4,
    "drop_view": 2,
    "truncate": 2,
    "detach": 3,
    "attach": 12,
    "drop_partition": 2,
    "create_partition": 12,
    "disable_triggers": 1,
    "enable_triggers": 12,
    "shift_columns": 1,
    "vacuum": 1,
}
ONLY_ADD_ROWS = ("insert", "copy", "failing_insert")


@dataclass(frozen=True)
class Style:
    live: bool  # does the worker fold too?
    spills: bool

    @classmethod
    def of(cls, seed):
        return cls(live=seed % 4 == 3, spills=seed % 16 == 6)


class Workload:
    first_views = (2, 3)

    def __init__(self, seed, connect):
        self.rng = rng = Random(seed)
        self.style = Style.of(seed)
        self.database = Database()
        self.tally = self.database.tally
        self.schema = Schema(rng)
        self.changes = Changes(rng, self.schema)
        self.ddl = Ddl(rng, self.schema, self.changes, self.style)
        self.checker = Checker(Random(rng.random()))
        self.transaction_names = (f"seed_{seed}_{i}" for i in itertools.count(1))
        self.sessions = self.database.sessions
        for name in "ab" if self.style.spills else "abc":
            self.sessions.append(Session(name, connect(), self.database, rng.choice(columns.ZONES)))

    @property
    def log(self):
        return "".join(self.database.log)

    def run(self, steps):
        self._set_up()
        self._fold_some_rows()
        for _ in range(steps // 8 if self.style.spills else steps):
            while not self._step():
                pass
            self._check()
        self._settle()
        self._fold_some_rows()

    def _tables(self):
        """Each root table, while `schema`, `changes` and `ddl` are its own."""
        yield self.schema.root

    def _set_up(self):
        rng, first = self.rng, self.sessions[0]
        for statement in columns.SETUP:
            first.run(statement)
        for _ in self._tables():
            for statement in self.schema.setup(rng):
                first.run(statement)
        for session in self.sessions:
            settings = [setting for setting in SESSION_SETTINGS if rng.random() < 0.2]
            for setting in ("jit = off", *settings, *(SPILLING_SETTINGS * self.style.spills)):
                session.run(f"SET {setting}")
        for root in self._tables():
            if rng.random() < 0.8:
                first.run(self.changes.insert(root, "true", rng.choice((5, 40))))
        fewest, most = self.first_views
        for _ in range(fewest - 1 if self.style.spills else rng.randint(fewest, most)):
            self.ddl.create_view(rng.choice(self.sessions), self.schema.root)
            self._check()

    def _check(self):
        for session in self.sessions:
            self.checker.check(session)
        if Lock.DDL not in self.database.locks() and (idle := self._idle_sessions()):
            for status in statuses(idle[0]).values():
                trusted = status.build_progress == 1
                self.tally["views seen"] += 1
                self.tally["views seen trusted"] += trusted
                self.tally["views seen trusted and behind"] += trusted and status.pending_rows > 0

    def _idle_sessions(self):
        return [session for session in self.sessions if not session.in_transaction]

    def _step(self):
        """Try something, and return whether that has changed anything."""
        rng = self.rng
        session = rng.choice(self.sessions)

        # DDL shuts the other sessions out, so it should not stay uncommitted for long.
        altering = [one for one in self.sessions if Lock.DDL in one.held.locks]
        if altering and rng.random() < 0.7:
            session = altering[0]
        shut_out = Lock.DDL in self.database.locks()

        weights = {self._write: 20, self._fold: 9, self._alter: 6}
        if not session.in_transaction:
            weights[self._begin] = 9
            weights[self._finish_prepared] = 40 if shut_out else 6
        else:
            weights[self._end] = 16 if shut_out else 3 if session.has_old_snapshot else 7
            weights[self._savepoint] = 20 if session.savepoints else 8
        return pick(rng, weights)(session)

    def _write(self, session):
        kind = pick(self.rng, WRITES)
        table = self.schema.root if kind == "repair" else self.ddl.some_table(session)
        statement = getattr(self.changes, kind)(table, self.ddl.fits(session, table))

        # New rows wait for no writer and no fold. Changed ones may collide, or fit no partition.
        waits_for, may_raise = Lock.DDL, [errors.DivisionByZero] * (kind == "failing_insert")
        if kind not in ONLY_ADD_ROWS:
            waits_for |= Lock.ROWS
            may_raise += [errors.CheckViolation, errors.UniqueViolation]
        if kind == "upsert":
            may_raise += [errors.InvalidColumnReference, errors.CardinalityViolation]

        done = session.attempt(statement, takes=Lock.ROWS, waits_for=waits_for, may_raise=may_raise)
        self.tally[kind] += done
        return True

    def _fold(self, session):
        if session.has_old_snapshot or not session.catalog.views:
            return False
        view = self.rng.choice(session.catalog.views)
        worker_is_free = not (Lock.FOLD | Lock.DDL) & self.database.locks()
        can_be_built = not (view.query.can_fail or session.catalog.triggers_disabled)
        if self.style.live and worker_is_free and can_be_built and not session.in_transaction:
            self._wait_for_worker(session, view)
        else:
            self.tally["refresh"] += session.attempt(
                f"SELECT fold.refresh('{view.name}')",
                takes=Lock.FOLD,
                waits_for=Lock.FOLD | Lock.DDL,
                may_raise=[errors.DivisionByZero] * view.query.can_fail,
            )
        return True

    def _wait_for_worker(self, session, view):
        session.expect_waits(Lock.NONE)
        caught_up = session.run(f"SELECT fold.wait('{view.name}', '30 s')")
        assert caught_up == [(True,)], f"the worker has not caught up: {statuses(session)}"
        self.tally["wait"] += 1

    def _alter(self, session):
        """Only one transaction at a time has uncommitted DDL, so that there are two catalogs."""
        if Lock.DDL in self.database.locks(but=session):
            return False
        if self.rng.random() < 0.85:
            self._end_transactions(lambda other: other is not session and other.held.locks)
            self._finish_all_prepared()
        if not session.in_transaction and self.rng.random() < 0.2:
            session.begin("READ COMMITTED")

        # A step that has nothing to work on sends no statement.
        start = len(self.database.log)
        while len(self.database.log) == start:
            kind = pick(self.rng, ALTERATIONS) if session.catalog.views else "create_view"
            self.tally[kind] += getattr(self.ddl, kind)(session)
        return True

    def _begin(self, session):
        session.begin(self.rng.choice(ISOLATION_LEVELS), keeps_read_locks=self.rng.random() < 0.3)
        return not session.has_old_snapshot and self._write(session)

    def _end(self, session):
        ending = pick(self.rng, {"commit": 5, "rollback": 2, "prepare": 3})
        if ending != "prepare":
            getattr(session, ending)()
        elif len(self.database.prepared) < MAX_PREPARED:
            session.prepare(next(self.transaction_names))
        else:
            return False
        self.tally[ending] += 1
        return True

    def _savepoint(self, session):
        if not session.savepoints or self.rng.random() < 0.2:
            session.savepoint()
            return self._write(session)
        kind = self.rng.choice(("release", "rollback_to_savepoint"))
        getattr(session, kind)()
        self.tally[kind] += 1
        return True

    def _finish_prepared(self, session):
        if not self.database.prepared:
            return False
        name = self.rng.choice(list(self.database.prepared))
        session.finish_prepared(name, commit=self.rng.random() < 0.75)
        return True

    def _end_transactions(self, chosen):
        for session in self.sessions:
            if session.in_transaction and chosen(session):
                session.commit()

    def _finish_all_prepared(self):
        for session in self._idle_sessions()[:1]:
            while self._finish_prepared(session):
                pass

    def _settle(self):
        """Remove every reason for a view not to be trusted."""
        session = self.sessions[0]
        self._end_transactions(lambda _: True)
        self._finish_all_prepared()
        self._check()
        for _ in self._tables():
            self.ddl.enable_triggers(session)
            while self.ddl.create_partition(session) or self.ddl.attach(session):
                self._check()
            for table in self.ddl.tables(session):
                session.run(self.changes.repair(table, "true"))
        self._ensure_a_view(session)
        self._check()

    def _ensure_a_view(self, session):
        if not any(view.query.source == self.schema.root.name for view in session.catalog.views):
            self.ddl.drop_view(session)
            self.ddl.create_view(session, self.schema.root)

    def _new_rows(self, root, fits):
        if self.style.spills:
            return self.changes.bulk_insert(root, fits, SPILLING_ROWS)
        return self.changes.insert(root, fits, 20)

    def _fold_some_rows(self):
        """Show that the views are answered from what was folded, and not from the table."""
        session = self.sessions[0]
        views = self.database.catalog.views

        self._fold_all(session)
        before = statuses(session)
        for root in self._tables():
            insert = self._new_rows(root, self.ddl.fits(session, root))
            [(added,)] = session.run(f"WITH new AS ({insert} RETURNING 1) SELECT count(*) FROM new")
        self._check()
        for view in views:
            assert untrusted_groups(session, view) == 0, f"{view.name} is read from its table"

        self._fold_all(session)
        after = statuses(session)
        self._check()
        for view in views:
            status = after[view.name]
            assert status.state == ("live" if self.style.live else "paused"), (view.name, status)
            assert (status.pending_rows, status.build_progress) == (0, 1), (view.name, status)
            if view.query.source == root.name:
                folded = status.rows_folded - before[view.name].rows_folded
                assert folded == added, f"{view.name} has folded {folded} of {added} rows"
            assert session.run(f"SELECT fold.verify('{view.name}')") == [(0,)], view.name

    def _fold_all(self, session):
        for view in self.database.catalog.views:
            if self.style.live:
                self._wait_for_worker(session, view)
            else:
                self.tally["temporary files of folds"] += refresh_counting_files(session, view)


@dataclass(frozen=True)
class Status:
    state: str
    pending_rows: int
    rows_folded: int
    build_progress: float
    last_error: str | None


def statuses(session):
    session.expect_waits(Lock.NONE)
    fields = ", ".join(Status.__annotations__)
    rows = session.conn.execute(f"SELECT view_name::text, {fields} FROM fold.views")
    return {name: Status(*rest) for name, *rest in rows}


def untrusted_groups(session, view):
    [([explained],)] = session.run(f"EXPLAIN (ANALYZE, FORMAT JSON) TABLE {view.name}")

    def total(node):
        return node.get("Untrusted Groups", 0) + sum(map(total, node.get("Plans", ())))

    return total(explained["Plan"])


def refresh_counting_files(session, view):
    messages = []

    def note(notice):
        messages.append(notice.message_primary)

    session.conn.add_notice_handler(note)
    session.run(
        "SET LOCAL log_temp_files = 0; SET LOCAL client_min_messages = debug1; "
        f"SELECT fold.refresh('{view.name}')"
    )
    session.conn.remove_notice_handler(note)
    return sum(message.startswith("temporary file") for message in messages)


def pick(rng, weights):
    return rng.choices(list(weights), list(weights.values()))[0]
