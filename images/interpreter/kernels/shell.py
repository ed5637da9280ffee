"""A bash that keeps its state from one cell to the next.

It is interactive, so that SIGINT ends the cell and not the shell. It has pipes and no terminal, so
that the two streams stay apart and arrive unchanged.
"""

import codecs
import os
import select
import subprocess
import tempfile
import time
from collections.abc import Callable

CHUNK_BYTES = 1 << 20
# Output is throttled to this rate, or a flood would queue up faster than the service reads it.
BYTES_PER_SEC = 8 << 20


class Shell:
    def __init__(self) -> None:
        self._statuses, status_writer = os.pipe()
        # Reset signal handling: the kernel ignores SIGINT, and bash would inherit that.
        command = ["env", "--default-signal", "bash", "--norc", "--noediting", "+H", "+m", "-i"]
        self._bash = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[status_writer],
            bufsize=0,
        )
        os.close(status_writer)
        assert self._bash.stdout
        assert self._bash.stderr
        self._streams = {self._bash.stdout.fileno(): "stdout", self._bash.stderr.fileno(): "stderr"}
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {fd: decoder("replace") for fd in self._streams}
        self._cell = 0
        # Before each prompt, bash reports the cell's exit status, and clears PS1 in case the cell
        # set it.
        report = f'{{ echo "$__space_cell $?" >&{status_writer}; PS1=; }} 2>/dev/null'
        self.run(f"set +o history; PROMPT_COMMAND='{report}'", lambda _name, _text: None)

    @property
    def alive(self) -> bool:
        return self._bash.returncode is None

    def run(self, code: str, emit: Callable[[str, str], None]) -> int:
        """Runs a cell, calls emit(stream, text) with its output, and returns its exit status."""
        assert self._bash.stdin
        self._cell += 1
        # Run the cell from a file. If it came on stdin, its commands could read the rest of it as
        # input.
        with tempfile.NamedTemporaryFile("w", dir="/tmp", prefix="cell-") as file:
            file.write(code)
            file.flush()
            line = f"__space_cell={self._cell}; . {file.name} </dev/null\n"
            self._bash.stdin.write(line.encode())
            status = None
            while status is None:
                # The timeout lets us notice that the shell has exited while its children keep the
                # pipes open.
                ready = select.select([self._statuses, *self._streams], [], [], 0.5)[0]
                status = self._read_status() if self._statuses in ready else None
                if status is None:
                    status = self._bash.poll()
                self._forward(emit)
            return status

    def _read_status(self) -> int | None:
        # Check the cell number, because a late interrupt causes a second report for the previous
        # cell.
        for report in os.read(self._statuses, CHUNK_BYTES).decode().splitlines():
            cell, _, status = report.partition(" ")
            if cell == str(self._cell):
                return int(status)
        return None

    def _forward(self, emit: Callable[[str, str], None]) -> None:
        for fd in select.select(list(self._streams), [], [], 0)[0]:
            if chunk := os.read(fd, CHUNK_BYTES):
                emit(self._streams[fd], self._decoders[fd].decode(chunk))
                time.sleep(len(chunk) / BYTES_PER_SEC)
            else:
                del self._streams[fd]
