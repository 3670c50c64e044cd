"""The workload over three tables, whose views have every shape and read each other."""

import re
from dataclasses import dataclass

from . import columns
from .changes import Changes
from .check import Checker, raises, read
from .ddl import Ddl
from .shapes import Generator
from .steps import SPILLING_ROWS, Workload
from .tables import Schema

NAMES = ("t", "u", "w")
DIVISION_BY_ZERO = "22012"

# After a step each of three sessions checks this share of the views, so each view about once.
CHECKED_SHARE = 1 / 3


class WideDdl(Ddl):
    max_views = 5

    def random_query(self, session, table):
        views = {view.name: view.query for view in session.catalog.views}
        shape = Generator(self.rng, NAMES, views, many_groups=self.style.spills).shape()
        session.database.tally.update(shape.features)
        return shape


class WideChecker(Checker):
    def _check_view(self, session, view):
        if self.rng.random() > CHECKED_SHARE:
            return

        # Whether a bad row is ever divided by depends on the plan, so either side may raise.
        spoiled = " UNION ALL ".join(f"SELECT 1 FROM {name} WHERE divisor = 0" for name in NAMES)
        both = (f"SELECT r::text FROM {view.name} r", view.query.reference_sql())
        if not (
            view.query.can_fail
            and read(session, spoiled, [])
            and any(raises(session, statement, []) for statement in both)
        ):
            super()._check_view(session, view)


@dataclass(frozen=True)
class Subject:
    schema: Schema
    changes: Changes
    ddl: Ddl


class WideWorkload(Workload):
    """The inherited steps work on one table, so this turns them to each in turn."""

    first_views = (4, 5)

    def __init__(self, seed, connect):
        super().__init__(seed, connect)
        self.checker = WideChecker(self.checker.rng)
        self.subjects = []
        for name in NAMES:
            schema = Schema(self.rng, name, self.schema.period, required=(columns.LABEL,))
            changes = Changes(self.rng, schema)
            ddl = WideDdl(self.rng, schema, changes, self.style)
            ddl.view_numbers = self.ddl.view_numbers
            self.subjects.append(Subject(schema, changes, ddl))

        # A fold or a read that fails falls back on the tables, and would pass every comparison.
        self.fallbacks = set()
        for session in self.sessions:
            session.run("SET client_min_messages = debug1")
            if self.style.spills:  # the planner misjudges these joins, and would take minutes
                session.run("SET enable_nestloop = off")
            session.conn.add_notice_handler(self._note_fallback)

    def _note_fallback(self, notice):
        self.fallbacks.update(re.findall(r"recovered from error (\w+)", notice.message_primary))

    def _tables(self):
        for subject in self.rng.sample(self.subjects, len(self.subjects)):
            self.schema, self.changes, self.ddl = subject.schema, subject.changes, subject.ddl
            yield self.schema.root

    def _check(self):
        super()._check()
        unexpected = self.fallbacks - {DIVISION_BY_ZERO}
        assert not unexpected, f"a fold or a read has failed with SQLSTATE {unexpected}"

    def _step(self):
        next(self._tables())
        return super()._step()

    def _write(self, session):
        if self.rng.random() < 0.6:
            return super()._write(session)
        for _ in self._tables():
            super()._write(session)
        self.tally["writes to all tables in one transaction"] += session.in_transaction
        return True

    def _new_rows(self, root, fits):
        if self.style.spills and root.name != NAMES[-1]:
            return self.changes.bulk_insert(root, fits, SPILLING_ROWS // 3)
        return self.changes.insert(root, fits, 12)

    def _ensure_a_view(self, session):
        self.ddl.create_view(session)
