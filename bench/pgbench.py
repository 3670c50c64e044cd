"""Load from pgbench, which is quick enough not to be what is measured."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench.products import Contender

CLIENTS = 2


class Outcome(NamedTuple):
    commits: int
    rate: float
    # When each was acknowledged, by time.time(), if that was asked for.
    times: list[float]


def drive(
    contender: Contender, script: str, seconds: int, rate: float = 0, with_times: bool = False
) -> Outcome:
    """Run a script as prepared statements, `rate` times a second or else as fast as it goes."""
    options = [f"--client={CLIENTS}", f"--jobs={CLIENTS}", f"--time={seconds}", "--file=-"]
    options += ["--no-vacuum", "--protocol=prepared", *([f"--rate={rate}"] if rate else [])]
    with tempfile.TemporaryDirectory() as logs:
        if with_times:
            options += ["--log", f"--log-prefix={logs}/log"]
        said = contender.cluster.run("pgbench", *options, dbname=contender.dbname, input=script)
        lines = [
            line.split() for log in Path(logs).iterdir() for line in log.read_text().splitlines()
        ]
    [commits] = re.findall(r"actually processed: (\d+)", said.stdout)
    [tps] = re.findall(r"tps = ([\d.]+)", said.stdout)
    times = sorted(int(line[4]) + int(line[5]) / 1e6 for line in lines)
    return Outcome(int(commits), float(tps), times)
