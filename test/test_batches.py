"""Values come out of the log as they went in, however narrowly it has packed them."""

from hourly import assert_exact, create_paused, refresh, status, value

# How to make a value of each type from an integer n, and how many bits n may have besides its sign.
COLUMNS = {
    "int2": ("n", 15),
    "int4": ("n", 31),
    "int8": ("n", 63),
    "oid": ("n::int4", 31),
    '"char"': ("n::int4", 7),
    "float4": ("n", 31),
    "float8": ("n", 63),
    "bool": ("n < 0", 7),
}


def check_widths(db, kind, expression, bits):
    low, high = -(2**bits), 2**bits - 1
    definition = "SELECT batch, x, count(*) FROM t GROUP BY 1, 2"
    db.execute(f"CREATE TABLE t (batch int, x {kind})")
    create_paused(db, "v", definition)

    ranges = [r for power in (0, 8, 16, 32, 64) for r in (2**power - 1, 2**power)]
    batches = [[None], [None, low], [high, None, None]]
    for size in (r for r in ranges if r <= high - low):
        for least in (low, -((size + 1) // 2), high - size):
            batches.append([least + size, None, least, least + size // 2])
    for number, numbers in enumerate(batches):
        db.execute(
            f"INSERT INTO t SELECT %s, ({expression})::{kind} FROM unnest(%s::int8[]) n",
            [number, numbers],
        )
    assert_exact(db, "v", definition)
    refresh(db)
    assert status(db, "rows_folded") == sum(map(len, batches))
    assert_exact(db, "v", definition)
    db.execute("DROP VIEW v; DROP TABLE t")


def test_every_width_at_both_ends_of_each_type(db):
    for kind, (expression, bits) in COLUMNS.items():
        check_widths(db, kind, expression, bits)


def test_batches_fill_a_page_and_no_more(db):
    definition = "SELECT device, count(*), max(ts), sum(hashfloat8(x)), min(note) FROM t GROUP BY 1"
    db.execute("CREATE TABLE t (ts timestamptz, device int, x float8, note text)")
    create_paused(db, "v", definition)

    db.execute("""
        INSERT INTO t SELECT timestamptz '2025-01-10' + i * interval '1 ms', i % 1000, sin(i)
        FROM generate_series(1, 100000) i
    """)
    assert value(db, "SELECT pg_relation_size('fold_data.log_1')") < 100000 * 16

    # An outlier widens all the values before it.
    db.execute("""
        INSERT INTO t
        SELECT CASE WHEN i % 997 = 0 THEN timestamptz 'infinity' ELSE '2025-01-10' END,
               CASE WHEN i % 1499 = 0 THEN -2147483648 WHEN i % 7 > 0 THEN 1 END, i % 2,
               CASE WHEN i % 300 = 0 THEN repeat('x', i % 511) END
        FROM generate_series(1, 100000) i
    """)
    toast = "SELECT pg_relation_size(reltoastrelid) FROM pg_class WHERE relname = 'log_1'"
    assert value(db, toast) == 0
    assert value(db, "SELECT count(pg_column_compression(data)) FROM fold_data.log_1") == 0
    assert_exact(db, "v", definition)
