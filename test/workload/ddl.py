"""Steps that change tables and views other than row by row. Each returns whether it did."""

import itertools

from psycopg import errors

from .queries import random_query
from .session import Lock, View


class Ddl:
    max_views = 4

    def __init__(self, rng, schema, changes, style):
        self.rng = rng
        self.schema = schema
        self.changes = changes
        self.style = style
        self.view_numbers = itertools.count(1)

    def tables(self, session):
        """Those that exist along with all above them, whether attached or not."""
        dropped = session.catalog.dropped
        return [
            table
            for table in self.schema.root.tree()
            if not any(one.name in dropped for one in table.lineage())
        ]

    def some_table(self, session):
        return (
            self.schema.root if self.rng.random() < 0.7 else self.rng.choice(self.tables(session))
        )

    def fits(self, session, table):
        """The condition on which a row can be inserted into the table."""
        away = session.catalog.detached | session.catalog.dropped

        def finds_a_leaf(parent):
            routes = [
                f"({child.condition}) AND {finds_a_leaf(child)}"
                for child in parent.children
                if child.name not in away
            ]
            whole = not any(one.name in away for one in parent.tree()[1:])
            return "true" if whole else f"({' OR '.join(routes) or 'false'})"

        return f"{table.admits()} AND {finds_a_leaf(table)}"

    def random_query(self, session, table):
        source = (table or self.some_table(session)).name
        return random_query(
            self.rng, self.schema, source, session.zone, many_groups=self.style.spills
        )

    def create_view(self, session, table=None):
        if len(session.catalog.views) >= self.max_views:
            return False
        name = f"v{next(self.view_numbers)}"
        query = self.random_query(session, table)
        call = f"fold.create_view('{name}', $${query.sql}$$, max_lag => '20 ms')"
        if not alter(session, f"SELECT {call if self.style.live else f'fold.pause({call})'}"):
            return False

        shape = column_types(session, f"TABLE {name}")
        assert shape == column_types(session, query.sql), f"{name} has other columns than its query"
        types = tuple(
            session.conn.execute("SELECT format_type(%s, -1)", [oid]).fetchone()[0]
            for _, oid, _ in shape
        )
        session.change_catalog(views=(*session.catalog.views, View(name, query, types)))
        return True

    def drop_view(self, session):
        if not (views := session.catalog.views):
            return False
        name = self.rng.choice(views).name
        gone = [view.name for view in views if name in (view.name, *view.query.lowers)]
        cascade = len(gone) > 1 and self.rng.random() < 0.5
        if not alter(session, f"DROP VIEW {f'{name} CASCADE' if cascade else ', '.join(gone)}"):
            return False
        session.change_catalog(views=tuple(view for view in views if view.name not in gone))
        return True

    def truncate(self, session):
        return alter(session, f"TRUNCATE {self.rng.choice(self.tables(session)).name}")

    def detach(self, session):
        catalog = session.catalog
        attached = [one for one in self.tables(session)[1:] if one.name not in catalog.detached]
        if not attached:
            return False
        table = self.rng.choice(attached)
        statement = f"ALTER TABLE {table.parent.name} DETACH PARTITION {table.name}"

        # It must not give up halfway. And PostgreSQL can leave a constraint behind that names a
        # hashed parent's OID, or that has the wrong column numbers for the table's own partitions.
        if (
            not table.children
            and not session.in_transaction
            and not session.database.locks()
            and all(sibling.bound != "DEFAULT" for sibling in table.parent.children)
            and not any(one.scheme.startswith("HASH") for one in table.lineage()[1:])
            and self.rng.random() < 0.7
        ):
            statement += " CONCURRENTLY"
        if not alter(session, statement):
            return False
        session.change_catalog(detached=catalog.detached | {table.name})
        return True

    def attach(self, session):
        catalog = session.catalog
        detached = [table for table in self.tables(session) if table.name in catalog.detached]
        if not detached:
            return False
        table = self.rng.choice(detached)
        strays = f"DELETE FROM {table.name} WHERE ({table.admits()}) IS NOT TRUE"
        if not (
            self._make_room(session, table)
            and alter(session, strays)
            and alter(session, self.schema.attach(table))
        ):
            return False
        session.change_catalog(detached=catalog.detached - {table.name})
        return True

    def drop_partition(self, session):
        catalog = session.catalog
        if not (partitions := self.tables(session)[1:]):
            return False
        table = self.rng.choice(partitions)
        if not alter(session, f"DROP TABLE {table.name} CASCADE"):
            return False
        gone = {table.name} | ({one.name for one in table.children} - catalog.detached)
        session.change_catalog(
            dropped=catalog.dropped | gone,
            detached=catalog.detached - gone,
            views=tuple(view for view in catalog.views if view.query.source not in gone),
        )
        return True

    def create_partition(self, session):
        """In place and empty, or apart, to be filled and then attached."""
        catalog = session.catalog
        missing = [
            child
            for table in self.tables(session)
            for child in table.children
            if child.name in catalog.dropped
        ]
        if not missing:
            return False
        table = self.rng.choice(missing)
        dropped = catalog.dropped - {table.name}

        if self.rng.random() < 0.5:
            statement = self.schema.create_partition(table)
            if not (self._make_room(session, table) and alter(session, statement)):
                return False
            session.change_catalog(dropped=dropped)
            return True

        if not alter(session, "; ".join(self.schema.create_alone(self.rng, table))):
            return False
        session.change_catalog(dropped=dropped, detached=catalog.detached | {table.name})
        fill = self.changes.insert(table, self.fits(session, table), 20)
        return alter(session, fill) and self.attach(session)

    def disable_triggers(self, session):
        table, which = self.some_table(session), self.rng.choice(("ALL", "USER"))
        if not alter(session, f"ALTER TABLE {table.name} DISABLE TRIGGER {which}"):
            return False
        disabled = session.catalog.triggers_disabled | {self.schema.root.name}
        session.change_catalog(triggers_disabled=disabled)
        return True

    def enable_triggers(self, session):
        catalog = session.catalog
        if self.schema.root.name not in catalog.triggers_disabled:
            return False
        statements = [
            f"ALTER TABLE {table.name} ENABLE TRIGGER ALL"
            for table in self.schema.root.tree()
            if table.name not in catalog.dropped
        ]
        if not alter(session, "; ".join(statements)):
            return False
        session.change_catalog(
            triggers_disabled=catalog.triggers_disabled - {self.schema.root.name}
        )
        return True

    def shift_columns(self, session):
        """Leave one more dropped column in the tables that are attached now."""
        name = self.schema.root.name
        return alter(
            session,
            f"ALTER TABLE {name} ADD spare text DEFAULT 'unused'; ALTER TABLE {name} DROP spare",
        )

    def vacuum(self, session):
        if session.in_transaction:
            return alter(session, f"ANALYZE {self.schema.root.name}")
        options = self.rng.choice(("ANALYZE", "FREEZE", "FULL"))
        names = session.conn.execute(
            "SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'm') "
            "AND relnamespace IN ('public'::regnamespace, 'fold_data'::regnamespace) ORDER BY 1"
        ).fetchall()
        return alter(session, f"VACUUM ({options}) {', '.join(name for (name,) in names)}")

    def _make_room(self, session, table):
        """While the partition was away, its rows went to any default partition."""
        return alter(session, f"DELETE FROM {table.parent.name} WHERE {table.condition}")


def alter(session, statement):
    # An old snapshot does not see all the rows that are in the way of a partition.
    refusals = (errors.CheckViolation,) if session.has_old_snapshot else ()
    return session.attempt(
        statement,
        takes=Lock.DDL,
        waits_for=Lock.ANY,
        may_raise=(*refusals, errors.UniqueViolation),
    )


def column_types(session, query):
    result = session.conn.execute(f"{query} LIMIT 0").pgresult
    return [(result.fname(i), result.ftype(i), result.fmod(i)) for i in range(result.nfields)]
