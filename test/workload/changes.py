"""Random statements that change rows."""

import itertools

from . import expressions
from .columns import LongText, quote

COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n"})


class Changes:
    """Each method takes a table and the condition that new rows must meet to fit into it."""

    def __init__(self, rng, schema):
        self.rng = rng
        self.schema = schema
        self.next_id = 1

    def insert(self, table, fits, count=None):
        return f"INSERT INTO {table.name} ({self.schema.names}) {self._new_rows(fits, count)}"

    def bulk_insert(self, table, fits, count):
        """Each column cycles through a few values, at a pace of its own."""
        columns = []
        for column, length in zip(self.schema.columns, itertools.count(7)):
            values = [column.value(self.rng) for _ in range(length)]
            short = [one for one in values if not isinstance(one, LongText)]
            pool = ", ".join("NULL" if one is None else quote(one) for one in short)
            pick = f"(ARRAY[{pool}]::text[])[1 + i % {len(short)}]::{column.type}"
            columns.append(f"{'i' if column.name == 'id' else pick} AS {column.name}")
        first, self.next_id = self.next_id, self.next_id + count
        return (
            f"INSERT INTO {table.name} ({self.schema.names}) SELECT * FROM (SELECT "
            f"{', '.join(columns)} FROM generate_series({first}, {self.next_id - 1}) i) new "
            f"WHERE {fits}"
        )

    def copy(self, table, fits):
        lines = [
            "\t".join("\\N" if value is None else value.translate(COPY_ESCAPES) for value in row)
            for row in self._values(self.rng.choice((1, 5, 30)))
        ]
        command = f"COPY {table.name} ({self.schema.names}) FROM STDIN WHERE {fits};"
        return "\n".join([command, *lines, "\\."])

    def update(self, table, fits):
        return f"UPDATE {table.name} SET {self._assignments()} WHERE {self._some_rows()}"

    def move(self, table, fits):
        """Change the columns that decide a row's partition or bucket."""
        column = self.schema.column(self.rng.choice([*self.schema.partition_keys, "ts"]))
        value = column.random_literal(self.rng)
        return f"UPDATE {table.name} SET {column.name} = {value} WHERE {self._some_rows()}"

    def delete(self, table, fits):
        return f"DELETE FROM {table.name} WHERE {self._some_rows()}"

    def delete_extreme(self, table, fits):
        column = self.rng.choice(self.schema.columns).name
        order = f"{column} {self.rng.choice(('ASC', 'DESC NULLS LAST'))}, id"
        return (
            f"DELETE FROM {table.name} "
            f"WHERE id IN (SELECT id FROM {table.name} ORDER BY {order} LIMIT 2)"
        )

    def delete_and_insert(self, table, fits):
        """Both in one statement, leaving the same rows."""
        names = self.schema.names
        return (
            f"WITH gone AS (DELETE FROM {table.name} WHERE {self._some_rows()} RETURNING {names}) "
            f"INSERT INTO {table.name} ({names}) SELECT * FROM gone"
        )

    def merge(self, table, fits):
        count = self.rng.randint(2, 12)
        rows = self._new_rows(fits, count)
        columns = self._some_columns()
        back = self.rng.randrange(self.next_id)
        return (
            f"MERGE INTO {table.name} old USING ({rows}) new "
            f"ON old.id = new.id - {back} AND new.id % 4 > 0 "
            "WHEN MATCHED AND new.id % 4 = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET "
            + ", ".join(f"{column.name} = new.{column.name}" for column in columns)
            + f" WHEN NOT MATCHED THEN INSERT ({self.schema.names}) VALUES ("
            + ", ".join(f"new.{column.name}" for column in self.schema.columns)
            + ")"
        )

    def upsert(self, table, fits):
        names, key = self.schema.names, self.schema.unique_key
        action = "DO NOTHING"
        if key and self.rng.random() < 0.8:
            action = f"({', '.join(key)}) DO UPDATE SET {self._assignments(but=key)}"
        return (
            f"INSERT INTO {table.name} ({names}) "
            f"SELECT {names} FROM {table.name} WHERE {self._some_rows()} "
            f"UNION ALL {self._new_rows(fits, 2)} ON CONFLICT {action}"
        )

    def failing_insert(self, table, fits):
        """It raises a division by zero at its last row, if that fits."""
        rows = self._new_rows(fits, 5)
        return (
            f"INSERT INTO {table.name} ({self.schema.names}) {rows} "
            f"AND 1 / (id - {self.next_id - 1}) < 9"
        )

    def spoil(self, table, fits):
        """Make the queries that divide raise."""
        last = f"SELECT max(id) FROM {table.name}"
        return f"UPDATE {table.name} SET divisor = 0 WHERE id = ({last})"

    def repair(self, table, fits):
        return f"UPDATE {table.name} SET divisor = 1 WHERE divisor = 0"

    def _values(self, count):
        for _ in range(count):
            yield [
                str(self.next_id) if column.name == "id" else column.value(self.rng)
                for column in self.schema.columns
            ]
            self.next_id += 1

    def _new_rows(self, fits, count):
        rows = []
        for row in self._values(count or self.rng.choice((1, 1, 2, 5, 20))):
            pairs = zip(self.schema.columns, row, strict=True)
            rows.append(f"({', '.join(column.literal(value) for column, value in pairs)})")
        return f"SELECT * FROM (VALUES {', '.join(rows)}) new ({self.schema.names}) WHERE ({fits})"

    def _some_rows(self):
        modulus = self.rng.choice((2, 5, 5, 13, 13, 29))
        sample = f"id % {modulus} = {self.rng.randrange(modulus)}"
        return self.rng.choice(
            (
                sample,
                sample,
                f"{sample} AND {expressions.condition(self.rng, self.schema)}",
                f"id > {self.next_id - self.rng.randint(2, 8)}",
                f"device = {self.rng.randrange(6)}",
            )
        )

    def _some_columns(self, but=()):
        columns = [column for column in self.schema.columns if column.name not in ("id", *but)]
        return self.rng.sample(columns, self.rng.choice((1, 2, 4, len(columns))))

    def _assignments(self, but=()):
        return ", ".join(
            f"{column.name} = {column.random_literal(self.rng)}"
            for column in self._some_columns(but)
        )
