"""Work that goes on beside the caller's: in a task under asyncio, and else in a thread.

This is the one thing that unasync.py cannot derive, so both forms are written here.
"""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class AsyncBackground:
    def __init__(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        self._task = asyncio.create_task(work())

    def end(self) -> None:
        """Raises the work's error if it has failed, and otherwise gives it up."""
        if not self._task.cancel():
            self._task.result()


class Background:
    def __init__(self, work: Callable[[], None]) -> None:
        self._error: Exception | None = None
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def end(self) -> None:
        if self._error:
            raise self._error

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._error = error


def to_thread(work: Callable[..., T], *arguments: Any) -> T:
    """Stands for asyncio's function in blocking code, which has no loop to keep free."""
    return work(*arguments)
