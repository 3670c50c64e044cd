"""Run one of examples/*.sql on a throwaway PostgreSQL."""

import subprocess
import sys

from scripts.cluster import Cluster, interrupt_on_termination


def main() -> int:
    interrupt_on_termination()
    with Cluster({"fsync": "off", "wal_level": "logical"}) as cluster:
        command = ["psql", "--pset", "pager=off", "--file", sys.argv[1]]
        return subprocess.run(command, env=cluster.client_environment(), check=False).returncode


sys.exit(main())
