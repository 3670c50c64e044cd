"""Comparing a view with its query.

Only the thread that compares changes rows, so the two see the same rows even when they are separate
statements at READ COMMITTED.
"""

from collections import Counter
from dataclasses import dataclass

from psycopg import errors

from .columns import quote
from .replay import entry
from .session import Lock

SHOWN_ROWS = 5
NEWEST = 3


@dataclass(frozen=True)
class PartialRead:
    """A way to read some of a view's rows, and to tell from the reference which."""

    clauses: str
    mark: str = "true"
    order: str | None = None
    ordered_column: int | None = None


class Checker:
    def __init__(self, rng):
        self.rng = rng
        self.last_rows = {}

    def check(self, session):
        """Compare every view, unless another transaction's DDL or its own doom is in the way."""
        excusable = session.expect_waits(Lock.DDL)
        try:
            for view in session.catalog.views:
                self._check_view(session, view)
        except errors.SerializationFailure:
            if session.isolation != "SERIALIZABLE":
                raise
            session.rollback()
        except excusable:
            session.database.tally["blocked checks"] += 1

    def _check_view(self, session, view):
        query = view.query
        columns = ", ".join(output.read.format(f"c{i}") for i, output in enumerate(query.outputs))
        whole = f"SELECT {columns} FROM {view.name}"
        partial = self._partial_read(view)
        reference = query.reference_sql(partial.mark, partial.order)
        part = f"SELECT {columns} FROM {partial.clauses}"

        sent = []
        try:
            try:
                marked = list(query.expected(read(session, reference, sent)))
            except errors.DivisionByZero:
                assert raises(session, whole, sent), f"{view.name} has rows, but its query raises"
                session.database.tally["checks of a query that raises"] += 1
                return

            rows = [spell(row) for _, row in marked]
            assert_same(view, read(session, whole, sent), rows)
            self.last_rows[view.name] = rows

            if partial.ordered_column is not None:
                assert_first(view, read(session, part, sent), rows, partial.ordered_column)
            elif query.selected_keys:
                assert_same(view, read(session, part, sent), [spell(r) for m, r in marked if m])
            session.database.tally[f"checks at {session.isolation or 'top level'}"] += 1
        except (errors.LockNotAvailable, errors.SerializationFailure):
            raise
        except Exception:
            session.database.log += [entry(session.name, statement) for statement in sent]
            raise

    def _partial_read(self, view):
        rng, keys = self.rng, view.query.selected_keys
        if not keys:
            return PartialRead(view.name)

        position = rng.choice(list(keys))
        column, meaning = f"c{position}", keys[position].meaning
        known = sorted({row[position] for row in self.last_rows.get(view.name, ())} - {None})
        style = rng.random()

        if style < 0.2 or not known:
            direction = rng.choice(("DESC", "DESC", "ASC"))
            clauses = f"{view.name} ORDER BY {view.name}.{column} {direction} LIMIT {NEWEST}"
            return PartialRead(clauses, order=f"{meaning} {direction}", ordered_column=position)

        def constant():
            return f"{quote(rng.choice(known))}::{view.types[position]}"

        if style < 0.35:
            a, b = constant(), constant()
            clauses = (
                f"(SELECT {a} UNION SELECT {b}) wanted (key), "
                f"LATERAL (SELECT * FROM {view.name} WHERE {column} = key OFFSET 0) found"
            )
            return PartialRead(clauses, f"({meaning} = {a} OR {meaning} = {b})")

        a, b = constant(), constant()
        tests = {
            position: rng.choice(
                (
                    *(f"{operator} {a}" for operator in ("=", "=", "<", "<=", ">", ">=", "<>")),
                    f"BETWEEN SYMMETRIC {a} AND {b}",
                    f"IN ({a}, {b})",
                    "IS NULL",
                )
            )
        }
        if rng.random() < 0.3:
            tests.setdefault(rng.choice(list(keys)), "IS NOT NULL")
        return PartialRead(
            f"{view.name} WHERE " + " AND ".join(f"c{i} {test}" for i, test in tests.items()),
            "(" + " AND ".join(f"{keys[i].meaning} {test}" for i, test in tests.items()) + ")",
        )


def read(session, statement, sent):
    """Rolling a read back frees its locks, which lets DDL happen under an old snapshot."""
    sent.append(statement)
    conn = session.conn
    if not session.in_transaction:
        return conn.execute(statement).fetchall()

    ending = "ROLLBACK TO reading; RELEASE reading"
    conn.execute("SAVEPOINT reading")
    try:
        rows = conn.execute(statement).fetchall()
        if session.keeps_read_locks:
            ending = "RELEASE reading"
            session.hold(Lock.READ)

        # Other reads change nothing for later statements, and are left out of the log.
        if session.keeps_read_locks or session.isolation == "SERIALIZABLE":
            session.database.log.append(
                entry(session.name, f"SAVEPOINT reading; {statement}; {ending}")
            )
        return rows
    finally:
        if not conn.broken:
            conn.execute(ending)


def raises(session, statement, sent):
    try:
        read(session, statement, sent)
    except errors.DivisionByZero:
        return True
    return False


def spell(row):
    """A float's repr gives its every bit, and lets NaN equal NaN."""
    return tuple(repr(value) if isinstance(value, float) else value for value in row)


def assert_same(view, actual, expected):
    actual, expected = Counter(map(spell, actual)), Counter(expected)
    assert actual == expected, (
        f"{view.name} differs from {view.query.sql}\n"
        f"only in the view:{show(actual - expected)}\nonly in the query:{show(expected - actual)}"
    )


def assert_first(view, actual, ordered, column):
    """Rows that tie may come in any order."""
    actual = [spell(row) for row in actual]
    keys, wanted = ([row[column] for row in rows[:NEWEST]] for rows in (actual, ordered))
    assert keys == wanted, f"{view.name} starts with keys {keys}, and its query with {wanted}"
    extra = Counter(actual) - Counter(ordered)
    assert not extra, f"{view.name} starts with rows that its query lacks:{show(extra)}"


def show(rows):
    shown = [
        tuple(value and value[:80] for value in row) for row in list(rows.elements())[:SHOWN_ROWS]
    ]
    return f" {rows.total()} rows" + "".join(f"\n  {row}" for row in shown)
