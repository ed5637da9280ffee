import json
from pathlib import Path

import pytest

from harness.server import space


@pytest.mark.one_machine("it starts servers of its own")
@pytest.mark.durability
def test_bench_reports_every_contender_and_leaves_nothing():
    sizes = ("--rounds", 2, "--burst", 2, "--files", 20)
    result = space("bench", "--runtime", "gvisor", *sizes, "--json")
    assert result.returncode == 0, result.stderr
    rows = {(row["work"], row["by"]): row for row in json.loads(result.stdout)}
    for work in ("create and command", "burst of 2"):
        for by in ("bare runsc", "SPACE, pooled", "SPACE, no pool", "SPACE, no spare"):
            row = rows[work, by]
            assert row["count"] == 2
            assert 0 < row["p50_ms"] <= row["p90_ms"] <= row["p99_ms"]
    for work, by, count in [
        ("command", "spawn in the guest", 2),
        ("real work", "the host", 3),
        ("real work", "SPACE, no spare", 3),
    ]:
        assert rows[work, by]["count"] == count
        assert rows[work, by]["p50_ms"] > 0
    assert not list(Path("/var/tmp").glob("space-bench.*"))
