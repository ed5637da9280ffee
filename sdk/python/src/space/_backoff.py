"""Exponential backoff for retries."""

import logging
import random
import time

from .errors import SpaceError

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2.0
_log = logging.getLogger("space")


class Backoff:
    """Spaces out the retries during one outage. The time limit starts at the first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.reset()

    def reset(self) -> None:
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE_SECONDS

    def after(self, error: SpaceError) -> float:
        """Returns the seconds to wait before a retry.

        Raises `error` if it is not retryable, or if the time limit would pass.
        """
        is_first = self._deadline is None
        if self._deadline is None:
            self._deadline = time.monotonic() + self._seconds
        # Jitter, or every client of a restarted server would come back at once.
        pause = error.retry_after + self._pause * random.uniform(0.5, 1)
        if not error.retryable or time.monotonic() + pause > self._deadline:
            raise error
        if is_first:
            _log.warning("%s; trying again for up to %g s", error, self._seconds)
        self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)
        return pause
