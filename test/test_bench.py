"""The benchmark at a tiny size, where its times mean nothing."""

import json
import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from bench.measures import Measure, Results
from bench.parts import PARTS
from bench.products import Fold
from bench.report import markdown
from bench.run import Part, Run, WrongResult
from bench.workload import Workload


def bench(results, *args, **environment):
    command = [sys.executable, "-m", "bench", f"--results={results}", *args]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )


@pytest.mark.timeout(900)
def test_every_part_completes_and_checks_its_results(bindir, tmp_path):
    ran = bench(tmp_path, "--rows=10000", "--rounds=1")
    assert ran.returncode == 0, ran.stderr
    for name, part in PARTS.items():
        results = json.loads((tmp_path / f"{name}.json").read_text())
        if not any(note.startswith("Not measured") for note in results["notes"]):
            assert results["checks"] > 0, name
            assert all(measure.title in ran.stdout for measure in part.measures), name
    assert "Time of COPY" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert bench(tmp_path, "--report").stdout == ran.stdout


def test_a_failure_loses_no_other_results(tmp_path):
    rounds = {"": {"pg_fold": [{"large": 3, "small": 2}]}}
    Results(10_000, "a machine", rounds=rounds).save(tmp_path / "groups.json")
    assert bench(tmp_path, "states", "joins", FOLD_BINDIR="").returncode == 1
    report = bench(tmp_path, "--report").stdout
    assert "**Failed:** states" in report
    assert "**Failed:** joins" in report
    assert "| 1.50 |" in report


@pytest.mark.parametrize(
    "wrong",
    [
        "UPDATE summary SET sd = sd + 0.001 WHERE device = 7",
        "UPDATE summary SET low = NULL WHERE device = 7",
        "DELETE FROM summary WHERE device = 7",
        "INSERT INTO summary (bucket, device, n) VALUES (now(), 7, 0)",
    ],
)
def test_a_wrong_group_is_noticed(cluster, tmp_path, wrong):
    ours = Fold(Run(Results(10_000, "a machine"), tmp_path, None, False), cluster, "bench")
    try:
        ours.create(Workload())
        ours.conn.execute(f"INSERT INTO readings {Workload().rows(3000)}")
        ours.verify(3000)
        ours.conn.execute(f"CREATE TEMP TABLE summary AS TABLE summary; {wrong}")
        with pytest.raises(WrongResult, match="1 groups wrong"):
            ours.verify()
    finally:
        ours.conn.close()
        with cluster.connect() as conn:
            conn.execute("DROP DATABASE bench WITH (FORCE)")


def test_ratios_are_within_rounds_and_a_stale_answer_meets_no_mark():
    measure = Measure("Read", "a", "b", at_most=3, caveat="stale")
    fresh = [{"a": 1, "b": 1}, {"a": 20, "b": 10}, {"a": 8, "b": 2}]
    rounds = {"x": {"pg_fold": fresh}, "y": {"pg_fold": [{"a": 1, "b": 1, "stale": 1}]}}
    report = markdown([(Part("", [measure], print), Results(1, "", rounds=rounds))], False)
    assert "| Read | x | 2.00 (1.00 to 4.00) | at most 3: met |" in report
    assert "|  | y | 1.00, stale | at most 3: missed |" in report
