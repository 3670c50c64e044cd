"""The benchmark at a tiny size, where its times mean nothing."""

import json
import subprocess
import sys

from bench.parts import PARTS


def bench(results, *args):
    command = [sys.executable, "-m", "bench", f"--results={results}", *args]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_part_completes_and_checks_its_results(bindir, tmp_path):
    ran = bench(tmp_path, "--rows=10000", "--rounds=1")
    assert ran.returncode == 0, ran.stderr
    for name, part in PARTS.items():
        results = json.loads((tmp_path / f"{name}.json").read_text())
        if not any(note.startswith("Not measured") for note in results["notes"]):
            assert results["checks"] > 0, name
            assert all(measure.title in ran.stdout for measure in part.measures), name
    assert bench(tmp_path, "--report").stdout == ran.stdout
