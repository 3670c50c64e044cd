"""A random table: its columns, indexes and tree of partitions."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

from .columns import TIME_FAMILIES, Period, quote, random_columns


@dataclass(eq=False)
class Table:
    name: str
    parent: "Table | None" = None
    bound: str = ""
    condition: str = "true"  # the bound, as a condition on rows
    scheme: str = ""  # what follows PARTITION BY
    children: list["Table"] = field(default_factory=list)

    def tree(self):
        return [self, *(table for child in self.children for table in child.tree())]

    def lineage(self):
        """The table and all above it."""
        return [self, *(self.parent.lineage() if self.parent else [])]

    def admits(self):
        return " AND ".join(f"({table.condition})" for table in self.lineage())

    def partition_by(self):
        return f" PARTITION BY {self.scheme}" if self.scheme else ""


class Schema:
    def __init__(self, rng, name="t", period=None, required=()):
        self.period = period or Period.random(rng)
        self.columns = random_columns(rng, self.period, required)
        self.root = Table(name)
        self.partition_keys = []
        if rng.random() < 0.65:
            self._partition(rng, self.root)
            if rng.random() < 0.4:
                self._partition(rng, rng.choice(self.root.children))
        self.unique_key = ["id", *self.partition_keys] if rng.random() < 0.7 else None
        self.names = ", ".join(column.name for column in self.columns)

    def column(self, name):
        return next(column for column in self.columns if column.name == name)

    def of_family(self, *families):
        return [column for column in self.columns if column.family in families]

    def setup(self, rng):
        yield from self.create_alone(rng, self.root)
        for table in self.root.tree()[1:]:
            if rng.random() < 0.6:
                yield self.create_partition(table)
            else:
                yield from self.create_alone(rng, table)
                yield self.attach(table)
        if self.unique_key:
            yield f"CREATE UNIQUE INDEX ON {self.root.name} ({', '.join(self.unique_key)})"
        for column in [*self.of_family(*TIME_FAMILIES), self.column("device")]:
            if rng.random() < 0.5:
                yield f"CREATE INDEX ON {self.root.name} ({column.name})"

    def create_alone(self, rng, table):
        """A table with a column order of its own, and perhaps with holes in it."""
        holes = [f"hole_{i}" for i in range(rng.choice((0, 0, 1, 2)))]
        columns = [f"{column.name} {column.type}" for column in self.columns]
        columns += [f"{hole} text" for hole in holes]
        rng.shuffle(columns)
        yield f"CREATE TABLE {table.name} ({', '.join(columns)}){table.partition_by()}"
        for hole in holes:
            yield f"ALTER TABLE {table.name} DROP COLUMN {hole}"

    def create_partition(self, table):
        return (
            f"CREATE TABLE {table.name} PARTITION OF {table.parent.name} "
            f"{table.bound}{table.partition_by()}"
        )

    def attach(self, table):
        return f"ALTER TABLE {table.parent.name} ATTACH PARTITION {table.name} {table.bound}"

    def _partition(self, rng, table):
        choices = [("RANGE", column.name) for column in self.of_family(*TIME_FAMILIES)] * 2
        choices += [("RANGE", "device"), ("LIST", "device"), ("LIST", "mood")]
        choices += [("HASH", "device"), ("HASH", "ts")]
        method, key = rng.choice([one for one in choices if one[1] not in self.partition_keys])
        self.partition_keys.append(key)
        table.scheme = f"{method} ({key})"

        if method == "HASH":
            bounds = hash_bounds(table, key, rng.randint(2, 3))
        elif method == "LIST":
            bounds = list_bounds(rng, key)
        else:
            bounds = range_bounds(key, self._cuts(rng, self.column(key)))

        if method != "HASH" and rng.random() < 0.5:
            bounds.pop(rng.randrange(len(bounds)))
            others = " OR ".join(condition for _, condition in bounds)
            bounds.append(("DEFAULT", f"({others}) IS NOT TRUE"))
        elif method == "RANGE":
            column = self.column(key)
            self.columns[self.columns.index(column)] = replace(column, null_rate=0)

        table.children = [
            Table(f"{table.name}_{i}", table, bound, condition)
            for i, (bound, condition) in enumerate(bounds)
        ]

    def _cuts(self, rng, column):
        """Bounds that may or may not be the edges of buckets."""
        count = rng.randint(1, 3)
        if column.family == "int":
            return [str(cut) for cut in sorted(rng.sample(range(1, 6), count))]
        times = [self.period.at(ticks) for ticks in rng.sample(range(-36, 37, 3), count)]
        cuts = {time.date() if column.family == "date" else time for time in times}
        zone = "+00" if column.family == "timestamptz" else ""
        return [quote(f"{cut}{zone}") for cut in sorted(cuts)]


def range_bounds(key, cuts):
    bounds = []
    for low, high in pairwise([None, *cuts, None]):
        tests = [f"{key} {test} {cut}" for test, cut in ((">=", low), ("<", high)) if cut]
        bound = f"FOR VALUES FROM ({low or 'MINVALUE'}) TO ({high or 'MAXVALUE'})"
        bounds.append((bound, " AND ".join(tests)))
    return bounds


def list_bounds(rng, key):
    values = ["'sad'", "'ok'", "'glad'"] if key == "mood" else [str(i) for i in range(6)]
    values.append("NULL")
    rng.shuffle(values)
    count = rng.randint(2, 3)
    return [
        (
            f"FOR VALUES IN ({', '.join(part)})",
            " OR ".join(f"{key} IS NOT DISTINCT FROM {value}" for value in part),
        )
        for part in (values[i::count] for i in range(count))
    ]


def hash_bounds(table, key, modulus):
    return [
        (
            f"FOR VALUES WITH (MODULUS {modulus}, REMAINDER {i})",
            f"satisfies_hash_partition('{table.name}'::regclass, {modulus}, {i}, {key})",
        )
        for i in range(modulus)
    ]
