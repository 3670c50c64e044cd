"""pg_fold status, and the manual's queries for Prometheus."""

import re
from pathlib import Path

import pytest
from hourly import TABLES, create_live, create_paused, insert, query, refresh, value
from terminal import Terminal

UNHEALTHY = 3


@pytest.fixture(autouse=True)
def tables(db):
    db.execute(TABLES)


def rows(program):
    heading, _, *lines = program.output.splitlines()
    cells = [
        [cell.strip() for cell in line.split("|")] for line in [heading, *lines] if "|" in line
    ]
    return {row[0]: dict(zip(cells[0], row, strict=True)) for row in cells[1:]}


def break_view(db):
    create_paused(db, "frail", "SELECT k, sum(1 / x) FROM m GROUP BY k")
    create_paused(db)
    insert(db, 0)
    refresh(db)


def test_no_views_is_healthy(pg_fold):
    assert pg_fold("status").finish().output.endswith("(0 views)\n")


def test_shows_state_backlog_and_progress(db, pg_fold):
    insert(db, 1, table="mp")
    create_live(db, "live", query("mp"))
    create_paused(db)
    db.execute("SELECT fold.create_view('unbuilt', %s)", [query()])
    for x in range(3):
        insert(db, x)

    shown = rows(pg_fold("status", "--tolerance=0").finish())
    assert [(name, row["state"], row["backlog"], row["groups"]) for name, row in shown.items()] == [
        ("public.live", "live", "0", "1"),
        ("public.unbuilt", "paused", "3", "0"),
        ("public.v", "paused", "3", "0"),
    ]
    assert [row["build"] for row in shown.values()] == ["", "[--------------------] 0%", ""]


def test_failed_view_is_unhealthy_unless_others_are_named(db, pg_fold):
    break_view(db)
    output = pg_fold("status").finish(UNHEALTHY).output
    assert output.endswith("public.frail: division by zero\n(2 views, 1 unhealthy)\n")
    assert list(rows(pg_fold("status", "v").finish())) == ["public.v"]
    assert list(rows(pg_fold("status", "v", "frail").finish(UNHEALTHY))) == [
        "public.frail",
        "public.v",
    ]


def test_reader_learns_of_a_failure_but_not_its_text(db, pg_fold):
    break_view(db)
    db.execute("CREATE ROLE reader LOGIN; GRANT SELECT ON frail TO reader")
    assert "zero" not in pg_fold("status", "-U", "reader").finish(UNHEALTHY).output
    assert "pg_read_all_stats" in pg_fold("status", "-U", "reader", "v").finish(1).errors


def test_view_past_its_deadline_and_the_tolerance_is_late(db, connect, pg_fold, wait_until):
    create_live(db, max_lag="1 ms")
    holder = connect(autocommit=False)
    refresh(holder)
    insert(db, 1)
    wait_until(lambda: value(db, "SELECT lag > '20 ms' FROM fold.views"))

    assert rows(pg_fold("status", "--tolerance=1h").finish())["public.v"]["state"] == "live"
    late = pg_fold("status", "--tolerance=10ms").finish(UNHEALTHY)
    assert rows(late)["public.v"]["state"] == "late"
    assert re.search(r"public.v: changes have waited [\d.]+ s, and max_lag is 0.001 s", late.output)


def test_large_backlog_is_unhealthy_even_while_paused(own_cluster, pg_fold_on):
    cluster = own_cluster(**{"fold.backlog_warning": "64kB"})
    with cluster.connect() as conn:
        conn.execute(TABLES)
        create_paused(conn)
        conn.execute("INSERT INTO m SELECT now(), md5(i::text), i FROM generate_series(1, 9999) i")
    assert "public.v: " in pg_fold_on(cluster)("status").finish(UNHEALTHY).output


def test_watch_follows_a_view_as_it_heals(db, pg_fold):
    break_view(db)
    assert pg_fold("status", "--watch", "--duration=0").finish(UNHEALTHY)
    program = pg_fold("status", "--watch", "--interval=20ms")
    program.until(lambda: "(2 views, 1 unhealthy)" in program.output)
    db.execute("DELETE FROM m")
    refresh(db, "frail")
    program.until(lambda: "(2 views)" in program.output)
    program.stop()


def test_watch_fits_a_terminal_with_the_unhealthy_first(db, pg_fold):
    break_view(db)
    for name in "abcdef":
        create_paused(db, name)
    terminal = Terminal(pg_fold, "--watch", command="status")
    lines = terminal.shows("(8 views, 1 unhealthy, 3 not shown)  q quits")
    assert len(lines) == 10 and "public.frail: division by zero" in lines
    terminal.type("q")
    terminal.ends(UNHEALTHY)


def test_mistakes_have_their_own_statuses(db, pg_fold, tmp_path):
    assert '"nothing" does not exist' in pg_fold("status", "nothing").finish(1).errors
    assert "not a continuous view" in pg_fold("status", "m").finish(1).errors
    assert "--tolerance" in pg_fold("status", "--tolerance=soon").finish(1).errors
    assert "not installed" in pg_fold("status", "-d", "postgres").finish(1).errors
    assert pg_fold("status", "--host", tmp_path).finish(2).output == ""


def test_manuals_query_gives_a_monitor_the_metrics_that_it_declares(db):
    manual = (Path(__file__).parent.parent / "docs/monitoring.md").read_text()
    statement, metrics = re.search(r"query: \|\n(.*?)  metrics:\n(.*?)```", manual, re.S).groups()
    usages = dict(re.findall(r"- (\w+): \{usage: (\w+)", metrics))
    break_view(db)
    insert(db, 1)
    db.execute("CREATE ROLE monitor IN ROLE pg_monitor; SET ROLE monitor")

    cursor = db.execute(statement)
    names = [column.name for column in cursor.description]
    assert names == list(usages)
    samples = {row[names.index("view")]: dict(zip(names, row, strict=True)) for row in cursor}
    assert {name: sample["failed"] for name, sample in samples.items()} == {"frail": 1, "v": 0}
    assert samples["v"]["pending_rows"] == 1
    for name, usage in usages.items():
        assert isinstance(samples["v"][name], str if usage == "LABEL" else (int, float)), name
    assert set(re.findall(r"\bpg_fold_view_(\w+)", manual)) <= set(names)
