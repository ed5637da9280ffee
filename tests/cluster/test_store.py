"""The store's unit tests, on PostgreSQL."""

import os
import re
import subprocess

import pytest

from harness import REPO, TIMEOUT, until

PROGRAM = REPO / "build/space-unit-tests"


@pytest.mark.skipif(not PROGRAM.exists(), reason="build/space-unit-tests has not been built")
def test_the_store_passes_the_same_tests_as_on_sqlite(shared):
    url = shared.postgres.new_database()
    result = subprocess.run(
        [PROGRAM, "--gtest_filter=*Store*", "--gtest_brief=1"],
        env=os.environ | {"SPACE_TEST_DATABASE_URL": url},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"PASSED +\] [1-9]", result.stdout), result.stdout
    # Check that PostgreSQL was used, because the tests would also pass on SQLite if the variable
    # were ignored.
    written = "SELECT tup_inserted FROM pg_stat_database WHERE datname = current_database()"
    until(lambda: shared.postgres.sql(written, url) != ["0"], "a sign that they used PostgreSQL")
