import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT


def test_the_javascript_sdks():
    if "SPACE_TEST_NODE" not in os.environ:
        pytest.skip("there is no Node 22, and no micromamba to install it")
    # Copy the script next to the installed packages, because Node resolves imports from there.
    script = shutil.copy(Path(__file__).with_name("sdk.test.mjs"), os.environ["SPACE_TEST_NODE"])
    result = subprocess.run(["node", script], capture_output=True, text=True, timeout=3 * TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr
