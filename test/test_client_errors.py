"""What the pg_fold program says when it cannot start, and that the fixes it gives work."""

import json
import re
import subprocess

import pytest
from hourly import TABLES, create_live, value
from subscriber import make_view, slots

from scripts.cluster import knows_setting


def run(bindir, *args):
    return subprocess.run([bindir / "pg_fold", *args], capture_output=True, text=True, check=False)


def apply_fix(conn, program):
    """Run the statements that the hints give."""
    statements = re.findall(r"(?:ALTER|GRANT|CREATE|SELECT) [^;\n]*;", program.errors)
    assert statements, program.errors
    for statement in statements:
        conn.execute(statement)


@pytest.mark.parametrize("args", [["--help"], ["-?"], ["stream", "--help"], ["watch", "-?"]])
def test_help(bindir, args):
    result = run(bindir, *args)
    assert (result.returncode, result.stderr) == (0, "")
    assert "\nUsage:\n  pg_fold stream" in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


def test_version_is_the_extensions(bindir, db):
    version = value(db, "SELECT extversion FROM pg_extension WHERE extname = 'pg_fold'")
    assert run(bindir, "--version").stdout == run(bindir, "-V").stdout == f"pg_fold {version}\n"


MISTAKES = {
    "": "no command specified",
    "steam": 'unrecognized command "steam"',
    "-d x stream": "the command must come before",
    "stream": "one of --view, --table and --query is required",
    "stream --veiw v": 'option "--veiw"',
    "stream -Z": 'unrecognized option "-Z"',
    "stream --view": "--view needs a value",
    "stream --view v --verbose=1": "--verbose takes no value",
    "stream --view v extra": 'first is "extra"',
    "stream --view v --query q": "--query cannot be used with",
    "stream --view v --max-lag 1s": "--max-lag needs --query",
    "stream --view v --from offset": "--from=offset needs --slot",
    "stream --drop-slot": "--drop-slot needs --slot",
    "stream --view v --slot Feed": 'invalid slot name "Feed"',
    "stream --view v --duration soon": 'invalid value "soon" for --duration',
    "stream --view v --duration -1s": 'invalid value "-1s" for --duration',
    "stream --view v --duration nan": 'invalid value "nan" for --duration',
    "stream --view v --format xml": "give json, debezium or avro",
    "stream --view v --emit all": "give changes or final",
    "stream --view v --on-gap hide": "give stop, reload or continue",
    "stream --view v --topic t": "--topic needs --kafka",
    "stream --view v --format avro": "--format=avro needs --kafka",
    "watch": "watch needs one view",
    "watch v w": 'first is "w"',
    "watch v --slot s": '--slot does not apply to "watch"',
}


@pytest.mark.parametrize("args", MISTAKES)
def test_mistakes_on_the_command_line(bindir, args):
    result = run(bindir, *args.split())
    error, hint = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert error.startswith("pg_fold: error: ") and MISTAKES[args] in error
    assert hint == 'pg_fold: hint: Try "pg_fold --help" for more information.'


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("view = v\n\nveiw = w", ':3: unrecognized option "veiw"'),
        ("view v", ":1: expected name = value"),
        ("verbose = perhaps\r\n", ':1: "verbose" must be on or off'),
        ("config = other", ":1: one configuration file cannot name another"),
        (None, "could not open file"),
    ],
)
def test_mistakes_in_a_config_file(bindir, tmp_path, text, problem):
    if text:
        (tmp_path / "conf").write_text(text)
    result = run(bindir, "stream", "--config", tmp_path / "conf")
    assert result.returncode == 1 and problem in result.stderr


def test_no_server_is_status_2(bindir, tmp_path):
    for command in ("stream", "watch"):
        result = run(bindir, command, "--view=v", "-d", f"host={tmp_path} hostaddr=''")
        assert result.returncode == 2 and "error: connection to server" in result.stderr


def test_requests_that_the_server_refuses(db, pg_fold, tmp_path):
    make_view(db)
    db.execute(TABLES)
    create_live(db, "hourly")
    db.execute("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')")
    (tmp_path / "notes").write_text("Not to be overwritten.")
    with db.transaction():
        db.execute("SELECT fold.pause(fold.create_view('unbuilt', 'SELECT count(*) FROM mp'))")

    refusals = {
        ("--view=missing",): "does not exist",
        ("--view=v", "--filter=nothing > 1"): 'column "nothing"',
        ("--view=v", "--columns=nothing"): '"nothing"',
        ("--view=hourly", "--slot=s", "--from=begin?"): "a value of type timestamp with time zone",
        ("--view=unbuilt",): "Call fold.resume or fold.refresh",
        ("--query=SELECT now(), count(*) FROM t",): "now",
        ("--view=v", "--slot=theirs", "--from=begin"): "does not use the output plugin pg_fold",
        ("--view=v", "--slot=s", "--from=offset"): "the slot does not exist",
        ("--view=v", "--slot=s", f"--position-file={tmp_path}/notes"): "is not a position file",
    }
    for arguments, message in refusals.items():
        program = pg_fold.catch_up(*arguments, status=1)
        assert message in program.errors and program.output == ""
    assert slots(db) == ["theirs"]


def test_a_misspelt_start_leaves_the_slot_alone(db, pg_fold):
    make_view(db)
    pg_fold.catch_up("--view=v", "--slot=s")
    program = pg_fold.catch_up("--view=v", "--slot=s", "--from=ofset", status=1)
    assert "Give begin, offset or now" in program.errors and program.output == ""
    assert pg_fold.catch_up("--view=v", "--slot=s", "--from=offset").output == ""


def test_a_full_disk_is_an_error_and_loses_nothing(db, pg_fold):
    make_view(db)
    with open("/dev/full", "wb") as full:
        program = pg_fold.catch_up("--view=v", "--slot=s", stdout=full, status=1)
    assert "could not write to standard output" in program.errors
    assert pg_fold.catch_up("--view=v", "--slot=s").ops.count("insert") == 3


def test_a_line_that_was_cut_short_does_not_swallow_the_next(db, pg_fold, tmp_path):
    make_view(db)
    feed = tmp_path / "feed.jsonl"
    feed.write_text('{"op":"ins')
    for _ in range(2):
        with feed.open("ab") as out:
            pg_fold.catch_up("--view=v", stdout=out)
    cut, *lines = feed.read_text().splitlines()
    assert cut == '{"op":"ins'
    assert [json.loads(line)["key"]["k"] for line in lines] == [1, 2, 3] * 2


def test_a_slot_whose_view_is_gone_is_told_how_to_go(db, pg_fold):
    make_view(db)
    pg_fold.catch_up("--view=v", "--slot=s")
    db.execute("DROP VIEW v")
    errors = pg_fold.catch_up("--view=v", "--slot=s", status=1).errors
    assert "--drop-slot" in errors and "missing_ok" not in errors


def test_no_place_for_the_position_file_is_a_warning(db, pg_fold):
    make_view(db)
    program = pg_fold.catch_up("--view=v", "--slot=s", env={"XDG_STATE_HOME": "/dev/null"})
    assert "--position-file" in program.errors and len(program.messages) == 3


def test_the_fixes_for_missing_privileges_work(db, pg_fold):
    make_view(db)
    db.execute('CREATE ROLE "A reader" LOGIN')
    arguments = ("--username=A reader", "--view=v", "--table=t")
    for fix in ('ALTER ROLE "A reader" REPLICATION;', 'GRANT SELECT ON t TO "A reader";'):
        program = pg_fold.catch_up(*arguments, status=1)
        assert fix in program.errors
        apply_fix(db, program)
    assert len(pg_fold.catch_up(*arguments).messages) == 6

    arguments = ("--username=A reader", "--query=SELECT count(*) FROM t")
    program = pg_fold.catch_up(*arguments, status=1)
    assert 'GRANT CREATE ON SCHEMA public TO "A reader";' in program.errors
    assert "SELECT and TRIGGER on each table" in program.errors
    db.execute('GRANT CREATE ON SCHEMA public TO "A reader"; GRANT TRIGGER ON t TO "A reader"')
    assert len(pg_fold.catch_up(*arguments).messages) == 1


def test_select_on_the_columns_that_it_uses_is_enough(db, pg_fold):
    make_view(db)
    db.execute("CREATE ROLE of_columns LOGIN REPLICATION; GRANT SELECT (k, n) ON v TO of_columns")
    arguments = ("--username=of_columns", "--view=v", "--columns=n")
    assert [m["new"] for m in pg_fold.catch_up(*arguments).messages] == [{"n": 1}] * 3
    program = pg_fold.catch_up(*arguments, "--filter=s > 1", status=1)
    assert 'needs column "s"' in program.errors and program.output == ""


def test_the_fixes_for_a_server_that_is_not_set_up_work(own_cluster, pg_fold_on, bindir):
    settings = {"wal_level": "replica", "max_wal_senders": 0, "max_replication_slots": 1}
    if knows_setting(bindir, "output_plugin_libraries"):
        settings["output_plugin_libraries"] = "pgoutput, test_decoding"
    cluster = own_cluster(**settings)
    pg_fold = pg_fold_on(cluster)
    with cluster.connect() as conn:
        conn.execute("SELECT pg_create_physical_replication_slot('forgotten')")
        conn.execute("DROP EXTENSION pg_fold")
        apply_fix(conn, pg_fold.catch_up("--view=v", status=1))
        make_view(conn)
    assert "(3 rows)" in pg_fold("watch", "v", "--duration=0").finish().output

    fixed = []
    for _ in settings:
        program = pg_fold.catch_up("--view=v", status=1)
        fixed += re.findall(r"ALTER SYSTEM SET (\w+)", program.errors)
        with cluster.connect() as conn:
            apply_fix(conn, program)
        cluster.restart()
    assert sorted(fixed) == sorted(settings)
    assert len(pg_fold.catch_up("--view=v").messages) == 3
    with cluster.connect() as conn:
        conn.execute("SELECT pg_create_logical_replication_slot('still_allowed', 'test_decoding')")


def test_passwords_and_host_rules(own_cluster, pg_fold_on, tmp_path):
    cluster = own_cluster()
    pg_fold = pg_fold_on(cluster)
    rules = cluster.datadir / "pg_hba.conf"
    with cluster.connect() as conn:
        make_view(conn)
        conn.execute("CREATE ROLE reader LOGIN REPLICATION PASSWORD 'secret'")
        conn.execute("GRANT SELECT ON v TO reader")
    rules.write_text("local all postgres trust\nlocal replication reader trust\n")
    cluster.restart()

    arguments = (
        "-h",
        cluster.directory,
        "-p",
        "5432",
        "-U",
        "reader",
        "-d",
        "postgres",
        "--view=v",
    )
    nothing = {"PGHOST": str(tmp_path), "PGPASSFILE": str(tmp_path / "none")}
    refused = pg_fold.catch_up(*arguments, env=nothing, status=2)
    rules.write_text(rules.read_text() + re.search(r"rejects it: (.*\n)", refused.errors)[1])
    cluster.restart()

    def answering(typed, *more, status=0, **env):
        (tmp_path / "typed").write_text(typed)
        with (tmp_path / "typed").open() as stdin:
            options = {"env": {**nothing, **env}, "stdin": stdin, "status": status}
            return pg_fold.catch_up(*arguments, *more, **options).errors

    assert answering("secret\n").count("Password:") == 1
    assert "authentication failed" in answering("wrong\n", status=2)
    assert "Password:" not in answering("secret\n", "-w", status=2)
    assert "Password:" not in answering("", PGPASSWORD="secret")
    assert "Password:" in answering("secret\n", "-W", PGPASSWORD="wrong")
