"""Lines of text that stay, and under them a panel that a terminal redraws in place."""

import os
import shutil
import sys
import textwrap
import time
from collections.abc import Sequence
from typing import NamedTuple

PLAIN, BOLD, DIM, GREEN, YELLOW, CYAN = "", "1", "2", "32", "1;33", "36"


class Line(NamedTuple):
    text: str
    style: str = PLAIN


class Screen:
    def __init__(self, pace: float) -> None:
        """`pace` multiplies every pause."""
        self.live = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self.live and not os.environ.get("NO_COLOR")
        self._pace = pace
        self._panel_height = 0

    @property
    def columns(self) -> int:
        # Some terminals wrap as soon as the last column is written.
        return shutil.get_terminal_size().columns - 1 if self.live else 100

    def say(self, text: str = "", style: str = PLAIN) -> None:
        """Print a paragraph, leaving any panel above it as it is."""
        self._panel_height = 0
        lines = textwrap.wrap(text, self.columns, break_long_words=False) or [""]
        self._write([Line(line, style) for line in lines])

    def code(self, text: str) -> None:
        self._panel_height = 0
        self._write([Line(f"  {line}", CYAN) for line in text.splitlines()])

    def panel(self, lines: Sequence[Line]) -> None:
        if self.live:
            # A line that wraps or scrolls away would put the count of lines to go back up out.
            lines = lines[-max(shutil.get_terminal_size().lines - 1, 1) :]
            lines = [Line(text[: self.columns], style) for text, style in lines]
            if self._panel_height:
                sys.stdout.write(f"\x1b[{self._panel_height}F")
            self._panel_height = len(lines)
        self._write(lines)

    def pause(self, seconds: float) -> None:
        """Give a person time to read."""
        if self.live:
            time.sleep(max(seconds, 0) * self._pace)

    def _write(self, lines: Sequence[Line]) -> None:
        clear_line, clear_below = ("\x1b[K", "\x1b[J") if self.live else ("", "")
        texts = [
            f"\x1b[{style}m{text}\x1b[m" if style and self._colour else text
            for text, style in lines
        ]
        sys.stdout.write("".join(f"{text}{clear_line}\n" for text in texts) + clear_below)
        sys.stdout.flush()
