"""Real servers, and clients for them, for the black-box tests."""

import os
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
SPACE = os.environ.get("SPACE_BINARY", str(REPO / "build/space"))

# Generous, because an emulated guest on a busy machine is very slow. Only failures wait it out.
PATIENCE = int(os.environ.get("SPACE_TEST_PATIENCE", "120"))


def until(condition, what):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    pause = 0.005
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 2, 0.25)
    return value
