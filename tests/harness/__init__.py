"""Real servers, and clients for them, for the black-box tests."""

import os
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
SPACE = os.environ.get("SPACE_BINARY", str(REPO / "build/space"))

# The timeout in seconds for every wait. It is generous, because an emulated guest on a busy machine
# is very slow, and only a failing test waits this long.
TIMEOUT = int(os.environ.get("SPACE_TEST_PATIENCE", "120"))


def until(condition, what):
    """Polls `condition()` and returns its first true value. `what` describes it on a timeout."""
    deadline = time.monotonic() + TIMEOUT
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 2, 0.25)
    return value
