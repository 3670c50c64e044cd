"""Random tables, views and interleaved changes: after every step, every view equals its query.

FOLD_SEED is the first seed, FOLD_SEEDS their number and FOLD_STEPS the length of each run. With
FOLD_SEED alone, just that seed runs. A seed fixes its statements unless the worker is live in it.
"""

import os
from collections import Counter

import pytest
from workload.replay import replay
from workload.shapes import FEATURES
from workload.steps import ALTERATIONS, WRITES, Style, Workload
from workload.wide import DIVISION_BY_ZERO, WideWorkload

DEFAULT_SEEDS = 20
DEFAULT_STEPS = 80

FIRST_SEED = int(os.environ.get("FOLD_SEED", "0"))
SEED_COUNT = int(os.environ.get("FOLD_SEEDS", 1 if "FOLD_SEED" in os.environ else DEFAULT_SEEDS))
STEPS = int(os.environ.get("FOLD_STEPS", DEFAULT_STEPS))

# Views of several tables take longer to check, so they get half the seeds and half the steps.
WIDE_SEEDS = range(FIRST_SEED, FIRST_SEED + (SEED_COUNT + 1) // 2)


@pytest.fixture(scope="module")
def tally():
    """What the seeds have done, all told."""
    return Counter()


@pytest.fixture(scope="module")
def wide_tally():
    return Counter()


@pytest.fixture
def run(connect, seed, tmp_path, request):
    """run(kind of workload, steps) returns its tally, or says how to repeat its failure."""

    def run(kind, steps):
        workload = kind(seed, connect)
        try:
            workload.run(steps)
        except BaseException as error:
            path = tmp_path / f"seed-{seed}.sql"
            path.write_text(workload.log)
            request.node.add_report_section("call", "SQL log", workload.log)
            error.add_note(f"Repeat with: FOLD_SEED={seed} FOLD_STEPS={STEPS}, {Style.of(seed)}")
            error.add_note(f"Replay with: python test/workload/replay.py DSN {path}")
            raise
        return workload.tally

    return run


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + SEED_COUNT))
def test_views_equal_their_queries_after_every_step(run, tally):
    tally.update(run(Workload, STEPS), seeds=1)


@pytest.mark.parametrize("seed", WIDE_SEEDS)
def test_wide_views_equal_their_queries_after_every_step(run, wide_tally):
    wide_tally.update(run(WideWorkload, STEPS // 2), seeds=1)


def test_the_wide_seeds_met_every_shape_with_views_that_were_trusted(wide_tally):
    if wide_tally["seeds"] < DEFAULT_SEEDS // 2 or STEPS < DEFAULT_STEPS:
        pytest.skip("too little has run to expect everything")

    expected = {*FEATURES, "truncate", "detach", "attach", "drop_view", "rollback_to_savepoint"}
    expected |= {"writes to all tables in one transaction", "refresh", "wait"}
    expected |= {"temporary files of folds", "checks at REPEATABLE READ"}
    assert {kind for kind in expected if not wide_tally[kind]} == set()
    assert wide_tally["views seen trusted and behind"] > wide_tally["views seen"] / 4


def test_the_seeds_met_every_kind_of_step_with_views_that_were_trusted(tally):
    if tally["seeds"] < DEFAULT_SEEDS or STEPS < DEFAULT_STEPS:
        pytest.skip("too little has run to expect everything")

    expected = {*WRITES, *ALTERATIONS} - {"failing_insert"}
    expected |= {"commit", "rollback", "prepare", "release", "rollback_to_savepoint"}
    expected |= {"refresh", "wait", "temporary files of folds", "DivisionByZero"}
    expected |= {"checks at READ COMMITTED", "checks at REPEATABLE READ", "checks at SERIALIZABLE"}
    assert {kind for kind in expected if not tally[kind]} == set()
    assert tally["views seen trusted"] > tally["views seen"] / 2
    assert tally["views seen trusted and behind"] > tally["views seen"] / 6


def test_the_wide_workload_notices_a_fold_that_fails_and_rebuilds(connect):
    workload = WideWorkload(0, connect)
    session = workload.sessions[0]
    session.run("CREATE TABLE t (x int)")
    session.run("SELECT fold.pause(fold.create_view('v', 'SELECT sum(1 / x) FROM t'))")
    session.run("SELECT fold.refresh('v')")
    assert workload.fallbacks == set()
    session.run("INSERT INTO t VALUES (0); DELETE FROM t; SELECT fold.refresh('v')")
    assert workload.fallbacks == {DIVISION_BY_ZERO}


def test_replaying_a_log_leaves_the_same_rows(connect, db):
    def contents():
        return db.execute("SELECT t::text FROM t ORDER BY 1").fetchall()

    workload = Workload(0, connect)
    workload.run(20)
    original = contents()
    db.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")

    assert len(list(replay(connect, workload.log))) == len(workload.database.log)
    assert contents() == original != []
