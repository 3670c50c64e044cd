"""pg_fold stream: what its options do."""

import signal

import pytest
from hourly import FEBRUARY, JANUARY, TABLES, create_live, insert, refresh, value
from subscriber import QUERY, Copy, fold, make_view, slots, touch

ROW_OPS = ("insert", "update", "delete")


def rows_of(program):
    return [(m["op"], m["new"] or m["old"]) for m in program.messages if m["op"] in ROW_OPS]


def query_views(conn):
    return [name for (name,) in conn.execute("SELECT view_name::text FROM fold.views ORDER BY 1")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_history_then_changes_until_a_signal(db, pg_fold, number):
    make_view(db)
    # The suite itself may be running under nohup.
    program = pg_fold.stream(
        "--view=v", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)
    ).following()
    assert [m["key"] for m in program.messages] == [{"k": 1}, {"k": 2}, {"k": 3}]

    db.execute("UPDATE t SET k = 4 WHERE k = 1")
    program.until(lambda: "commit" in program.ops)
    program.stop(number)
    assert sorted(program.ops[3:]) == ["begin", "commit", "delete", "insert"]
    assert Copy(program).equals(db, QUERY)
    assert slots(db) == []


def test_it_is_silent_when_all_is_well(db, pg_fold):
    make_view(db)
    program = pg_fold("stream", "--view", "v", "--duration", "50ms").finish()
    assert (program.ops, program.errors) == (["insert"] * 3, "")


def test_history_is_up_to_date_and_waits_for_the_build(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int)")
    touch(db, 2000)
    db.execute("SELECT fold.create_view('v', %s, max_lag => '1 hour')", [QUERY])
    assert Copy(pg_fold.catch_up("--view=v")).equals(db, QUERY)
    touch(db, 5)
    assert Copy(pg_fold.catch_up("--view=v")).equals(db, QUERY)


def test_from_now_and_from_a_time(db, pg_fold):
    db.execute(TABLES)
    insert(db, 1, ts=JANUARY)
    insert(db, 2, ts=FEBRUARY)
    create_live(db)
    assert [row["s"] for _, row in rows_of(pg_fold.catch_up("--view=v", "--from=begin"))] == [
        "1",
        "2",
    ]
    late = pg_fold.catch_up("--view=v", "--from=2025-02-10 10:30Z")
    assert [row["s"] for _, row in rows_of(late)] == ["2"]

    program = pg_fold.stream("--view=v", "--from=now").following()
    insert(db, 3)
    program.until(lambda: "commit" in program.ops)
    assert program.stop().ops == ["begin", "update", "commit"]


def test_a_slot_resumes_with_no_gap_and_no_repeat(db, pg_fold):
    make_view(db)
    runs = [pg_fold.catch_up("--view=v", "--slot=s")]
    for arguments in ([], ["--from=offset"]):
        fold(db, 5)
        runs.append(pg_fold.catch_up("--view=v", "--slot=s", *arguments))
        assert runs[-1].ops[0] == "begin"
        assert Copy(*runs).equals(db, QUERY)
    assert pg_fold.catch_up("--view=v", "--slot=s").messages == []
    assert slots(db) == ["s"]

    db.execute("DELETE FROM t WHERE k = 1")
    runs.append(pg_fold.catch_up("--view=v", "--slot=s", "--from=begin"))
    assert runs[-1].ops == ["truncate"] + ["insert"] * 4
    assert Copy(*runs).equals(db, QUERY)

    fold(db)
    skipping = pg_fold.catch_up("--view=v", "--slot=s", "--from=now")
    assert skipping.messages == [] and "warning: skipping" in skipping.errors

    pg_fold("stream", "--slot=s", "--drop-slot").finish()
    assert slots(db) == [] and not list(pg_fold.directory.glob("pg_fold/*"))
    assert "does not exist" in pg_fold("stream", "--slot=s", "--drop-slot").finish(1).errors


def test_a_slot_made_in_sql_can_be_read(db, pg_fold):
    make_view(db)
    db.execute("SELECT pg_create_logical_replication_slot('s', 'pg_fold')")
    fold(db)
    assert pg_fold.catch_up("--view=v", "--slot=s").ops == ["begin", "update", "commit"]


def test_duration_covers_a_commit_that_is_not_flushed(db, pg_fold):
    make_view(db)
    pg_fold.catch_up("--view=v", "--slot=s")
    db.execute("SET synchronous_commit = off")
    fold(db)
    assert pg_fold.catch_up("--view=v", "--slot=s").ops == ["begin", "update", "commit"]


def test_filter_and_columns_reach_history_and_changes_alike(db, pg_fold):
    make_view(db)
    condition = r"s >= 3 AND k::text <> 'it''s \ é'"
    program = pg_fold.stream("--view=v", "--filter", condition, "--columns=s").following()
    fold(db, 2)
    program.until(lambda: "commit" in program.ops)
    assert rows_of(program.stop()) == [("insert", {"s": 3}), ("insert", {"s": 4})]


def test_views_and_tables_share_a_stream(db, pg_fold):
    make_view(db, groups=1)
    db.execute('CREATE TABLE "Odd, name" (id int PRIMARY KEY); INSERT INTO "Odd, name" VALUES (1)')
    db.execute("SELECT fold.create_view('w', 'SELECT count(*) FROM t')")
    arguments = ("--view=v", "--view=w", '--table="Odd, name"', "--slot=s", "--from=begin")
    first, again = pg_fold.catch_up(*arguments), pg_fold.catch_up(*arguments)
    names = [m.get("view") or m["table"] for m in first.messages]
    assert sorted(names) == ['public."Odd, name"', "public.v", "public.w"]

    # No message may pass for a repeat.
    assert again.ops == ["truncate"] * 3 + ["insert"] * 3
    positions = [m["pos"] for m in first.messages + again.messages]
    assert positions == sorted(set(positions))


def test_debezium_format(db, pg_fold):
    make_view(db, groups=1)
    assert pg_fold.catch_up("--view=v", "--slot=s", "--format=debezium").ops == ["r"]
    again = pg_fold.catch_up("--view=v", "--slot=s", "--format=debezium", "--from=begin")
    assert again.ops == ["t", "r"]
    ours, theirs = (message["source"] for message in again.messages)
    assert all(ours[name] == theirs[name] for name in ("db", "schema", "table", "relation"))


def test_emit_final_leaves_out_open_buckets(db, pg_fold):
    db.execute(TABLES)
    insert(db, 1, ts=JANUARY)
    insert(db, 2, ts="2999-01-01Z")
    query = "SELECT fold.bucket('1 hour', ts), sum(x) FROM m GROUP BY 1"
    program = pg_fold.catch_up("--query", query, "--emit=final", "--close-after=1 minute")
    assert [(m["new"]["sum"], m["correction"]) for m in program.messages] == [("1", False)]


def test_a_config_file_yields_to_the_command_line(db, pg_fold, dbname, tmp_path):
    make_view(db)
    config = tmp_path / "stream.conf"
    config.write_text(f"""
        # All of stream's options, and one of watch's.
        dbname = {dbname}
        view = missing
        filter = k > 1
            AND k::text <> '#'
        columns=n
        no_loop = on
        duration = 0
        interval = 1s
    """)
    program = pg_fold(
        "stream", "--config", config, "--view=v", "--columns=k", env={"PGDATABASE": "nowhere"}
    )
    assert rows_of(program.finish()) == [("insert", {"k": 2}), ("insert", {"k": 3})]


def test_a_closed_pipe_ends_it_quietly_and_cleanly(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int)")
    touch(db, 2000)
    program = pg_fold("stream", "--query", QUERY, piped=True)
    program.read(100)
    program.process.stdout.close()
    assert program.finish(128 + signal.SIGPIPE).errors == ""
    assert (slots(db), query_views(db)) == ([], [])


def test_query_reuses_a_view_of_the_same_definition(db, pg_fold):
    make_view(db)
    respelt = "select A.k, COUNT(*) n, sum(a.x) s from public.t as a group by 1"
    assert {m["view"] for m in pg_fold.catch_up("--query", respelt).messages} == {"public.v"}

    others = [["--query", QUERY.replace("sum", "max")], ["--query", QUERY, "--max-lag=5 ms"]]
    for arguments in others:
        assert "created view" in pg_fold.catch_up(*arguments).errors
    db.execute("ALTER VIEW v RENAME s TO total")
    assert Copy(pg_fold.catch_up("--query", QUERY)).equals(db, QUERY)
    assert query_views(db) == ["v"]


WIDER_QUERIES = [
    "SELECT a.k, count(*) AS n FROM t a JOIN t b ON a.k = b.x GROUP BY 1",
    "SELECT b.k, count(*) AS n FROM t a JOIN t b ON a.k = b.x GROUP BY 1",
    "SELECT k % 2 AS odd, max(s) FROM v GROUP BY 1",
    "SELECT k % 2 AS odd FROM t WHERE x > 1",
    "SELECT k FROM t UNION ALL SELECT x FROM t",
    "SELECT k, count(*) FROM (SELECT k FROM t WHERE x > 1) u GROUP BY ROLLUP (k)",
]


def test_joins_duplicates_and_views_on_views(db, pg_fold):
    make_view(db)
    runs = []
    for number, query in enumerate(WIDER_QUERIES):
        db.execute("SELECT fold.create_view(%s, %s)", [f"w{number}", query])
        runs.append(pg_fold.catch_up("--query", query, f"--slot=s{number}"))
        assert f"using view w{number}" in runs[-1].errors
    touch(db, 5)
    db.execute("DELETE FROM t WHERE k = 3")

    for number, query in enumerate(WIDER_QUERIES):
        refresh(db, f"w{number}")
        changes = pg_fold.catch_up("--query", query, f"--slot=s{number}")
        assert Copy(runs[number], changes).equals(db, query), query
        shown = pg_fold("watch", f"w{number}", "--duration=0").finish().output
        assert f"({db.execute(query).rowcount} rows)" in shown


def test_views_of_shows_only_what_may_be_read(db, connect):
    make_view(db)
    db.execute("CREATE ROLE reader LOGIN")
    found = "SELECT array(SELECT fold.views_of(%s)::text)"
    reader = connect("reader")
    assert value(reader, found, QUERY) == []
    db.execute("GRANT SELECT ON v TO reader")
    assert value(reader, found, QUERY) == ["v"]
    assert value(reader, found, QUERY + " HAVING count(*) > 1") == []


def test_the_last_to_leave_drops_a_shared_view(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int)")
    arguments = ("--query", QUERY, "--max-lag=10 ms")
    first, second = pg_fold.stream(*arguments), pg_fold.stream(*arguments)
    first.following(), second.following()
    assert len(query_views(db)) == 1

    creator, other = (first, second) if "created view" in first.errors else (second, first)
    creator.stop()
    touch(db, 2)
    other.until(lambda: Copy(other).equals(db, QUERY))
    other.stop()
    assert query_views(db) == []


def test_a_later_run_drops_the_view_of_one_that_was_killed(db, pg_fold, wait_until):
    db.execute("CREATE TABLE t (k int, x int)")
    pg_fold.stream("--query", QUERY).following().kill()
    wait_until(lambda: not value(db, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"))
    assert len(query_views(db)) == 1
    pg_fold.catch_up("--query", "SELECT count(*) FROM t")
    assert query_views(db) == []


def test_a_slot_keeps_its_query_view(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int)")
    touch(db, 2)
    first = pg_fold.catch_up("--query", QUERY, "--slot=a")
    pg_fold.catch_up("--query", QUERY, "--slot=b")
    pg_fold.catch_up("--query", QUERY)
    pg_fold("stream", "--slot=b", "--drop-slot").finish()
    [view] = query_views(db)

    touch(db, 3)
    refresh(db, view)
    assert Copy(first, pg_fold.catch_up("--query", QUERY, "--slot=a")).equals(db, QUERY)
    pg_fold("stream", "--slot=a", "--drop-slot").finish()
    assert query_views(db) == []


@pytest.mark.parametrize("existing", [False, True])
def test_a_query_stays_with_its_view_when_rows_are_retired(db, pg_fold, existing):
    db.execute("CREATE TABLE t (k int, x int, ts timestamptz DEFAULT '2020-01-01')")
    touch(db, 2)
    if existing:
        db.execute("SELECT fold.create_view('v', %s)", [QUERY])
    first = pg_fold.catch_up("--query", QUERY, "--slot=a")
    running = pg_fold.stream("--query", QUERY).following()
    [view] = query_views(db)
    assert value(db, "SELECT fold.retire('t', now(), 'ts')") == 2
    touch(db, 1)
    refresh(db, view)

    db.execute("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE temporary")
    assert Copy(running.following(2).stop()).equals(db, f"TABLE {view}")
    assert Copy(first, pg_fold.catch_up("--query", QUERY, "--slot=a")).equals(db, f"TABLE {view}")

    # A new subscriber gets what the query gives now.
    assert Copy(pg_fold.catch_up("--query", QUERY)).equals(db, QUERY)
    pg_fold("stream", "--slot=a", "--drop-slot").finish()
    assert query_views(db) == (["v"] if existing else [])


def test_an_expired_bucket_leaves_in_either_format(db, pg_fold, wait_until):
    db.execute("CREATE TABLE m (ts timestamptz)")
    db.execute("""
        SELECT fold.create_view('v', $$
            SELECT fold.bucket('1 second', ts) AS b, count(*) FROM m GROUP BY 1
        $$, keep => '1 second')
    """)
    formats = {"json": ["insert", "expire"], "debezium": ["c", "d"]}
    programs = [pg_fold.stream("--view=v", f"--format={name}").following() for name in formats]
    db.execute("INSERT INTO m VALUES (clock_timestamp() + '2 s'); SELECT fold.refresh('v')")
    for program, ops in zip(programs, formats.values(), strict=True):
        wait_until(lambda program=program: program.ops.count("commit") == 2)
        assert program.stop().ops[1::3] == ops


def test_a_query_view_that_others_have_built_on_stays(db, pg_fold):
    db.execute("CREATE TABLE t (k int, x int)")
    program = pg_fold.stream("--query", QUERY).following()
    db.execute(f"CREATE VIEW mine AS TABLE {query_views(db)[0]}")
    assert "warning: could not drop view" in program.stop().errors
    db.execute("TABLE mine")


@pytest.mark.parametrize("command", ["stream", "watch"])
def test_a_closed_pipe_ends_it_with_nothing_more_to_write(db, pg_fold, command):
    make_view(db)
    program = pg_fold(command, "--view=v", piped=True)
    program.read_until(lambda: len(program.output.splitlines()) >= 3)
    program.process.stdout.close()
    assert program.finish(128 + signal.SIGPIPE).errors == ""
    assert slots(db) == []
