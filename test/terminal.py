"""Running the pg_fold program on a terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import termios

LEAVE = "\x1b[?1049l"


class Terminal:
    def __init__(self, pg_fold, *args, command="watch"):
        self.master, self.slave = pty.openpty()
        self.usual_mode = termios.tcgetattr(self.slave)
        self.received = b""
        self.resize(10, 60)
        self.program = pg_fold(
            command,
            "--interval=20ms",
            *args,
            env={"TERM": "xterm", "NO_COLOR": ""},
            stdin=self.slave,
            stdout=self.slave,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, lines, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys):
        os.write(self.master, keys.encode())

    @property
    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            self.received += os.read(self.master, 65536)
        return self.received.decode(errors="replace")

    @property
    def lines(self):
        """Of the last whole frame."""
        frames = re.findall(r"\x1b\[H(.*?)\x1b\[J", self.text, re.DOTALL) or [""]
        return re.sub(r"\x1b\[[\d;]*[Km]", "", frames[-1]).split("\r\n")

    def shows(self, text):
        return self.program.until(lambda: text in "\n".join(lines := self.lines) and lines)

    def ends(self, status=0):
        self.program.until(lambda: self.text.endswith(LEAVE))
        self.program.finish(status)
        assert termios.tcgetattr(self.slave) == self.usual_mode
