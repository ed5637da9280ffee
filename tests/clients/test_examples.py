import os
import subprocess
import sys

import pytest

from harness import REPO, TIMEOUT


def example(server, name, *arguments, typed="", **env):
    result = subprocess.run(
        [sys.executable, REPO / "examples" / name, *arguments],
        input=typed,
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert result.returncode == 0, result.stderr
    assert server.sandboxes() == []
    return result.stdout


@pytest.mark.parametrize(("answer", "page"), [("y", "Open every day"), ("", "Open on weekdays")])
def test_approval(server, answer, page):
    output = example(server, "approval.py", typed=f"{answer}\n")
    changes = {
        (kind, path.split("/")[-1]) for kind, path, *_ in map(str.split, output.splitlines())
    }
    assert {("modified", "index.html"), ("removed", "prices.html")} <= changes
    assert output.endswith(f"says: {page}\n")


def test_parallel_attempts(server):
    lines = example(server, "parallel_attempts.py").splitlines()
    assert [line.split(":")[0] for line in lines] == ["failed", "failed", "passed"]


def test_hidden_credential(server, sites):
    sites.login = "Bearer a-secret-of-some-length"
    url = "https://good.test/private/account"
    output = example(server, "hidden_credential.py", url, API_TOKEN=sites.login.split()[1])
    assert output.endswith("The sandbox saw the token: False\n")
    assert sites.requests[-1] == ("GET", "good.test", "/private/account", sites.login)
    assert server.api.get("/v1/credential-references").expect(200)["data"] == []
