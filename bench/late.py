"""Late rows in a bucket that is stored: reading while they are pending, and then folding them."""

from bench.measures import Measure
from bench.products import Field, field
from bench.run import Part, Run, in_turn, timed_often, value
from bench.workload import DEVICES, START, Workload

ONE_GROUP = f"SELECT * FROM summary WHERE bucket = {START} AND device = 7"
ROWS_IN_IT = f"SELECT count(*) FROM readings WHERE ts < {START} + '1 hour' AND device = 7"


def _round(run: Run, entries: Field, number: int) -> None:
    products = [entries.ours, *entries.peers]
    for contender in entries.lineup(0):
        contender.conn.execute(f"INSERT INTO readings {Workload().rows(DEVICES)}")
    run.check(entries.ours.status("pending_rows") == DEVICES, "the late rows are not pending")
    if number == 0:
        entries.ours.verify(run.rows + DEVICES)

    reads = {each: timed_often(each.conn, ONE_GROUP) for each in in_turn(entries.lineup(0), number)}
    common = {"table's read": reads[entries.bare], "GROUP BY": entries.bare.time_group_by()}
    expected = value(entries.bare.conn, ROWS_IN_IT)
    counted = f"SELECT n FROM ({ONE_GROUP}) q"
    for product in products:
        stale = value(product.conn, counted) != expected
        run.check(not stale or product is not entries.ours, "a read missed the late rows")
        figures = common | {"read": reads[product], "stale": stale}
        if product.refresh:
            figures["fold"] = product.time_fold()
        run.expect(product.conn, counted, expected)
        run.record(figures, product=product.name)


def measure(run: Run) -> None:
    run.note(f"{DEVICES:,} late rows, one for each group, after {run.rows:,} that are stored.")
    with field(run) as entries:
        copy = Workload().copy(run, entries.cluster, run.rows)
        for contender in entries.lineup(0):
            contender.load(Workload(), copy)
        rounds = run.rounds(7)
        for number in rounds:
            _round(run, entries, number)
        for product in entries.products():
            product.verify(run.rows + len(rounds) * DEVICES)


PART = Part(
    "Late rows",
    [
        Measure(
            "Speed of folding 1,000 late rows ÷ one serial `GROUP BY`",
            "GROUP BY",
            "fold",
            at_least=40,
            headline=True,
        ),
        Measure(
            "Time to read a group with 1,000 rows pending ÷ a table's",
            "read",
            "table's read",
            at_most=3,
            caveat="stale",
            headline=True,
        ),
    ],
    measure,
)
