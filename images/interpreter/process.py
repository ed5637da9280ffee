"""A kernel's process, and the group of those that it starts."""

import asyncio
import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence

from . import limits


class Process:
    def __init__(self, command: Sequence[str], cwd: str, variables: Mapping[str, str]) -> None:
        self._loop = asyncio.get_running_loop()
        # Says how it ended.
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self.diagnostics = b""
        self._child = subprocess.Popen(
            # A service that is killed must leave no kernels for its successor to compete with.
            ["/usr/bin/setpriv", "--pdeathsig", "KILL", *command],
            cwd=cwd,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._child.stderr
        self._stderr = self._child.stderr
        self._loop.add_reader(self._stderr, self._read_stderr)
        # asyncio's own wait would last until every grandchild has closed the pipe too.
        threading.Thread(target=self._wait, daemon=True).start()

    def signal(self, number: signal.Signals) -> None:
        if not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, number)

    def _read_stderr(self) -> None:
        if chunk := os.read(self._stderr.fileno(), 65536):
            self.diagnostics = (self.diagnostics + chunk)[-limits.DIAGNOSTIC_BYTES :]
        else:
            self._loop.remove_reader(self._stderr)
            self._stderr.close()

    def _wait(self) -> None:
        status = self._child.wait()
        self._loop.call_soon_threadsafe(self._finish, status)

    def _finish(self, status: int) -> None:
        self.signal(signal.SIGKILL)
        how = f"exited with status {status}" if status >= 0 else f"was ended by signal {-status}"
        if status == -signal.SIGKILL:
            how += ", perhaps for lack of memory"
        self.ended.set_result(how)
