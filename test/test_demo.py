"""The demo's CSV reader, and short runs of the demo and the benchmark."""

import os
import pty
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from scripts.demo.cells import BadInput
from scripts.demo.csv_file import Options, read_series
from scripts.demo.database import Database, Mismatch
from scripts.demo.feed import Reading, choose_width, from_files

TOP = Path(__file__).parent.parent
FIRST = datetime(2026, 2, 1, 9, 30, tzinfo=UTC)
SECOND = datetime(2026, 2, 13, 21, 0, tzinfo=UTC)
POINTS = [(FIRST, 1234.5), (SECOND, -2)]
PLAIN = "timestamp,value\n2026-02-01 09:30:00,1234.5\n2026-02-13 21:00:00,-2\n"

FORMS = {
    "plain": PLAIN,
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "cp1252": PLAIN.replace("value", "°C").encode("cp1252"),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "spaces": PLAIN.replace(",", " , "),
    "trailing commas": PLAIN.replace("\n", ",\n"),
    "no header": PLAIN.partition("\n")[2],
    "blank lines": PLAIN.replace("\n", "\n\n,\n"),
    "comments": "# exported 2026-03-01, 5\n" + PLAIN,
    "title and total": "Boiler log\nExported on,2026-03-01\n" + PLAIN + "Total,1232.5\n",
    "units row": PLAIN.replace("value\n", "value\nUTC,kPa\n"),
    "repeated header": PLAIN.replace(".5\n", ".5\ntimestamp,value\n"),
    "value first": "value,ts\n1234.5,2026-02-01 09:30\n-2,2026-02-13 21:00",
    "row numbers": ",when,kPa\n0,2026-02-01 09:30,1234.5\n1,2026-02-13 21:00,-2",
    "date and time": "date,time,kPa\n2026-02-01,09:30,1234.5\n2026-02-13,21:00,-2",
    "iso": "2026-02-01T09:30:00.000Z,1.2345e3\n2026-02-13T23:00:00+02:00,-2",
    "epoch": "1769938200,1234.5\n1771016400000,-2",
    "compact": "20260201T093000Z,1234.5\n20260213210000,-2",
    "german": "Zeit;Wert\n01.02.2026 09:30;1.234,5\n13.02.2026 21:00;-2",
    "american": '2/1/26 9:30 AM,"1,234.5"\n2/13/26 9:00 PM,-2',
    "british": "01/02/2026 09:30,1234.5\n13/02/2026 21:00,-2",
    "month names": '1-Feb-2026 09:30,1234.5\n"February 13, 2026 21:00",\N{MINUS SIGN}2',
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_series(path, Options(**options))

    return read


@pytest.mark.parametrize("form", FORMS)
def test_reads_files_as_people_save_them(read, form):
    assert read(FORMS[form]).points == POINTS


def test_says_what_it_left_out(read):
    series = read("Boiler log\n" + PLAIN + "2026-02-14,\n2026-02-15,n/a\nTotal,1232.5\n")
    assert series.points == POINTS
    assert series.notes == [
        "line 1 left out: 'Boiler log'",
        "line 7 left out: 'Total 1232.5'",
        "lines left out for having no value: 2",
    ]


@pytest.mark.parametrize(
    ("content", "message", "answer", "point"),
    [
        ("01/02/2026 09:30,1", "line 1: '01/02/2026 09:30'.*--dates", {"dates": "dmy"}, (FIRST, 1)),
        ("2026-02-01 09:30;1.234", "line 1: '1.234'.*--decimal", {"decimal": ","}, (FIRST, 1234)),
        ("ts,a,b\n2026-02-01 09:30,1,2", "columns a, b.*--value", {"value": "B"}, (FIRST, 2)),
        ("2026-01-01,2026-02-01 09:30,1", "columns 1, 2.*--time", {"time": "2"}, (FIRST, 1)),
    ],
)
def test_asks_rather_than_guesses(read, content, message, answer, point):
    with pytest.raises(BadInput, match=message):
        read(content)
    assert read(content, **answer).points == [point]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no readings"),
        ("timestamp,value\n", "no readings"),
        ("timestamp\n2026-02-01\n", "line 2: '2026-02-01' has no value"),
        ("46054.4,1\n", "line 1: .*format the column as dates"),
        (b"PK\x03\x04\0\0", "not plain text"),
        (PLAIN + "2026-02-30,1\n", "line 4: '2026-02-30' is not a timestamp"),
        ("2026-02-30,1\n2026-03-01,1\n", "line 1: '2026-02-30' is not a timestamp"),
        (PLAIN + "soon,1\n2026-03-01,1\n", "line 4: 'soon' is not a timestamp"),
        (PLAIN + "2026-02-14,high\n", "line 4: 'high' is not a finite number"),
        (PLAIN + "2026-02-14,1e999\n", "line 4: '1e999' is not a finite number"),
        (PLAIN + "2026-02-14,1,5\n", "line 4: .* more than 2 fields"),
    ],
)
def test_names_the_line_it_cannot_read(read, content, message):
    with pytest.raises(BadInput, match=f"data.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("count", "step", "width"),
    [(3000, 1, "1 minute"), (4000, 300, "6 hours"), (1000, 86400, "1 month"), (2, 0, "1 second")],
)
def test_buckets_suit_the_span(count, step, width):
    assert choose_width([FIRST + timedelta(seconds=i * step) for i in range(count)]) == width


def test_reads_every_line_of_real_files(test_data):
    lines = sum(len(f.read_text().splitlines()) - 1 for f in (test_data / "nab").glob("*.csv"))
    assert len(from_files(test_data / "nab", Options()).readings) == lines


def test_the_check_notices_a_wrong_view(db):
    db.execute("DROP EXTENSION pg_fold")
    demo = Database(db, "1 hour")
    demo.append([Reading(FIRST, "boiler", 1), Reading(FIRST, "boiler", 2)])
    db.execute(f"CREATE TABLE summary AS {demo.query}")
    assert demo.check() == 1
    db.execute("UPDATE summary SET mean = 1.5001")
    with pytest.raises(Mismatch):
        demo.check()
    with pytest.raises(Mismatch):
        demo.latest(1)


def run(module, *args):
    command = [sys.executable, "-m", module, *args]
    result = subprocess.run(command, cwd=TOP, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_demo_runs_to_its_end(bindir):
    output = run("scripts.demo", "--days=0")
    assert output.count("Right at once") == 3
    assert '{"op":"update","view":"public.summary"' in output and "equals the view" in output
    assert "asked of 81,000 rows" in output
    assert "\x1b" not in output


def test_demo_runs_on_the_smallest_file(bindir, tmp_path):
    path = tmp_path / "100% o'clock.csv"
    path.write_text(PLAIN)
    assert "asked of 2 rows" in run("scripts.demo", path)


def test_demo_runs_on_real_data(bindir, test_data):
    path = test_data / "nab" / "machine_temperature_system_failure.csv"
    assert "asked of 22,695 rows" in run("scripts.demo", path)


def test_demo_redraws_on_a_terminal_and_cleans_up_when_interrupted(bindir):
    terminal, device = pty.openpty()
    with tempfile.TemporaryDirectory(dir="/tmp") as temp, open(terminal, "rb", 0) as screen:
        os.chmod(temp, 0o711)
        with subprocess.Popen(
            [sys.executable, "-m", "scripts.demo", "--days=0", "--pace=0.2"],
            cwd=TOP,
            env={**os.environ, "TERM": "xterm", "TMPDIR": temp, "LINES": "24"},
            stdout=device,
            # A shell's background job, which the tests may be, passes on an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as demo:
            os.close(device)
            output = b""
            while b"\x1b[13F" not in output:
                output += screen.read(4096)
            [pid_file] = Path(temp).glob("*/data/postmaster.pid")
            postmaster = int(pid_file.read_text().split()[0])
            demo.send_signal(signal.SIGINT)
        assert demo.returncode == 130
        assert os.listdir(temp) == []
    with pytest.raises(ProcessLookupError):
        os.kill(postmaster, 0)
