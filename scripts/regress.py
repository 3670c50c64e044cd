"""Run pg_regress and the isolation specs in a throwaway cluster, and print what differs.

REGRESS or ISOLATION in the environment names the only tests to run.
"""

import os
import subprocess
import sys
from pathlib import Path

from scripts.cluster import Cluster, interrupt_on_termination

# The variable of PGXS that lists each suite's tests, and where the suite leaves its differences.
SUITES = {"REGRESS": "regression.diffs", "ISOLATION": "output_iso/regression.diffs"}


def run_suite(cluster: Cluster, builddir: Path, suite: str) -> bool:
    diffs = builddir / SUITES[suite]
    diffs.unlink(missing_ok=True)
    command = ["make", "--silent", "installcheck", f"PG_CONFIG={cluster.bindir / 'pg_config'}"]
    command += [f"{other}=" for other in SUITES if other != suite]
    if chosen := os.environ.get(suite):
        command.append(f"{suite}={chosen}")
    result = subprocess.run(command, cwd=builddir, env=cluster.client_environment(), check=False)
    if diffs.exists():
        print(diffs.read_text(errors="replace"), flush=True)
    return result.returncode == 0


def main() -> int:
    interrupt_on_termination()
    builddir = Path(os.environ["FOLD_BUILDDIR"])
    suites = [suite for suite in SUITES if os.environ.get(suite)] or list(SUITES)
    with Cluster() as cluster:
        results = [run_suite(cluster, builddir, suite) for suite in suites]
        crashed = cluster.crashed()
        (builddir / "server.log").write_text(cluster.log())
    if crashed:
        print("The server crashed.")
    if crashed or not all(results):
        print(f"The server's log is {builddir / 'server.log'}.")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
