import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import REPO, SPACE, TIMEOUT, until
from harness.server import environment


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
    ran, *patch = output.splitlines()
    assert ran.endswith('rm site/prices.html", which ended with 0')
    assert {"+Open every day", "-Coffee: 3"} <= set(patch)
    assert output.endswith(f"says: {page}\n")


def test_a_repository_in_and_a_patch_out(server, tmp_path):
    script = (REPO / "docs/guides.md").read_text().split("```sh\n")[1].split("```")[0]
    (tmp_path / "README.md").write_text("# Mine\n")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    path = f"{Path(SPACE).parent}:{os.environ['PATH']}"
    env = environment(**server.variables, PATH=path, XDG_STATE_HOME=f"{tmp_path}/.git/state")
    subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=tmp_path,
        env=env,
        check=True,
        timeout=TIMEOUT,
    )
    assert (tmp_path / "README.md").read_text() == "# Mine\nRun make to build.\n"
    assert server.sandboxes() == []


def test_a_backend_that_restarts(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job, log = (
        "echo once; until [ -e gate ]; do sleep 0.05; done; echo done; exit 3",
        Path("job.log"),
    )
    with subprocess.Popen([sys.executable, REPO / "examples/resume_job.py", "job", job]) as first:
        until(lambda: log.exists() and log.read_text(), "the first output")
        first.kill()
    server.restart()
    server.sandboxes()[0].output("touch gate")
    assert (
        example(server, "resume_job.py", "job", job, **server.variables) == "The job ended with 3\n"
    )
    assert log.read_text() == "once\ndone\n"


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
