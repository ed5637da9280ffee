"""A kernel's process, and the process group that holds its children."""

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
        # Completed when the process exits, with a description of how it ended.
        self.ended: asyncio.Future[str] = self._loop.create_future()
        self.diagnostics = b""
        self._child = subprocess.Popen(
            # --pdeathsig kills the kernel if the service dies, so a restarted service finds no old
            # kernels.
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
        # Wait in a thread, because asyncio's wait() would also wait for every grandchild to close
        # the pipe.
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
