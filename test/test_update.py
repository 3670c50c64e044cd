"""ALTER EXTENSION UPDATE, from each version that there is to the newest, and to a made-up one."""

import re
import shutil
import subprocess
from pathlib import Path

import estate
import pytest
from hourly import value

TOP = Path(__file__).parent.parent
CURRENT = re.search(r"default_version = '(.*)'", (TOP / "pg_fold.control").read_text())[1]
RELEASED = sorted(path.stem for path in TOP.glob("updates/*.sql") if "--" not in path.stem)
NEXT = "99.0"

ADDITION = """
CREATE FUNCTION fold.made_up() RETURNS integer RETURN 99;
COMMENT ON FUNCTION fold.made_up() IS 'new in the next version';
"""

# Every view depends on this function.
CHANGE = 'ALTER FUNCTION fold.clean(bigint, "any") COST 0.002;\n'


@pytest.fixture(scope="module")
def next_version(bindir, tmp_path_factory):
    """Change a copy of the SQL as a developer would, and install the scripts that are new."""
    tree = tmp_path_factory.mktemp("next")
    for pattern in ("Makefile", "src/**/*.sql", "src/**/*.mk", "updates/*"):
        for path in TOP.glob(pattern):
            (tree / path.parent.relative_to(TOP)).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tree / path.relative_to(TOP))
    control = (TOP / "pg_fold.control").read_text()
    (tree / "pg_fold.control").write_text(control.replace(f"'{CURRENT}'", f"'{NEXT}'"))
    (tree / "src/view/zz_next.sql").write_text(ADDITION + CHANGE)
    (tree / f"updates/{CURRENT}--{NEXT}.sql").write_text(ADDITION + CHANGE)
    (tree / f"updates/{CURRENT}--forgetful.sql").write_text(ADDITION)

    make = [
        "make",
        "--silent",
        "install",
        f"PG_CONFIG={bindir / 'pg_config'}",
        f"DESTDIR={tree}/to",
    ]
    subprocess.run([*make, "MODULE_big=", "with_client=no"], cwd=tree, check=True)
    new = {
        Path("/", path.relative_to(tree / "to")): path for path in tree.glob("to/**/pg_fold--*.sql")
    }
    new = {target: built for target, built in new.items() if not target.exists()}
    assert len(new) == 3
    for target, built in new.items():
        shutil.copy(built, target)
    yield
    for target in new:
        target.unlink()


def install(conn, version):
    """Where new functions are not for everybody, the scripts' own grants have to do."""
    conn.execute(f"""
        DROP EXTENSION pg_fold;
        ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
        CREATE EXTENSION pg_fold VERSION '{version}'
    """)


def objects(cluster, dbname):
    """Only a dump for pg_upgrade spells out an extension's objects. It also has their OIDs."""
    dump = cluster.run("pg_dump", "--binary-upgrade", "--schema-only", dbname=dbname).stdout
    varying = re.compile(r"binary_upgrade_(set_next|create_empty)|frozenxid|^\\(un)?restrict")
    return [line for line in dump.splitlines() if not varying.search(line)]


@pytest.mark.parametrize(
    ("old", "new"),
    [(old, new) for old in sorted({*RELEASED, CURRENT}) for new in (CURRENT, NEXT) if old != new],
)
def test_update_keeps_views_and_gives_the_objects_of_a_fresh_install(
    next_version, cluster, dbname, db, connect, old, new
):
    install(db, old)
    estate.populate(db)
    counters = "SELECT stored_groups, pending_rows, rows_folded, build_progress FROM fold.views"
    before = db.execute(counters).fetchall()
    bystander = connect()
    estate.assert_exact(bystander)

    db.execute(f"ALTER EXTENSION pg_fold UPDATE TO '{new}'")
    assert db.execute(counters).fetchall() == before
    estate.assert_exact(bystander)
    estate.resume(db)
    estate.assert_carries_on(db)

    db.execute("DROP OWNED BY owner, reader CASCADE")
    updated = objects(cluster, dbname)
    install(db, new)
    assert updated == objects(cluster, dbname)


def test_an_incomplete_script_would_be_noticed(next_version, cluster, dbname, db):
    install(db, CURRENT)
    db.execute("ALTER EXTENSION pg_fold UPDATE TO forgetful")
    assert value(db, "SELECT has_function_privilege('public', 'fold.made_up()', 'EXECUTE')")
    updated = objects(cluster, dbname)
    install(db, NEXT)
    differences = [line for line in objects(cluster, dbname) if line not in updated]
    assert len(differences) == 1 and "COST 0.002" in differences[0]


def test_no_released_script_has_been_changed(db):
    scripts = Path(value(db, "SELECT setting FROM pg_config WHERE name = 'SHAREDIR'"), "extension")
    versions = db.execute(
        "SELECT version FROM pg_available_extension_versions WHERE name = 'pg_fold'"
    )
    assert {version for (version,) in versions} >= {*RELEASED, CURRENT}
    for version in RELEASED:
        installed = (scripts / f"pg_fold--{version}.sql").read_text()
        assert installed == (TOP / f"updates/{version}.sql").read_text(), "raise default_version"
