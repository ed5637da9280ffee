import fcntl
import os
import pty
import select
import struct
import subprocess
import termios

from harness import SPACE, TIMEOUT
from harness.server import environment


class Terminal:
    """Runs `space` as a person would, on a terminal of its own."""

    def __init__(self, server, *arguments):
        self.master, slave = pty.openpty()
        self.resize(24, 80)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", SPACE, *arguments],
            env=environment(**server.variables),
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        self.slave, self.screen = slave, b""

    def resize(self, rows, cols):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))

    def expect(self, text, then=b""):
        while text not in self.screen:
            assert select.select([self.master], [], [], TIMEOUT)[0], self.screen
            self.screen += os.read(self.master, 4096)
        self.screen = self.screen.partition(text)[2]
        os.write(self.master, then)
