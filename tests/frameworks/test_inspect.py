"""Inspect on our provider, which it finds by its entry point."""

import asyncio
import signal
import subprocess
import textwrap

import inspect_ai.solver
import pytest
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.util import sandbox
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._sandbox.registry import registry_find_sandboxenv

from harness import until
from harness.sandbox import Sandbox

# The checks add users with Debian's adduser, which the seed leaves out.
WITH_ADDUSER = """FROM template://seed
USER root
COPY --chmod=755 <<"END" /usr/bin/adduser
#!/bin/sh
for name; do :; done; exec /usr/sbin/useradd -m "$name"
END
RUN chmod 755 /home/user
USER user
WORKDIR /home/user
"""


@pytest.fixture(scope="module", params=["sandbox", "container"])
def checked(request, server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    (config := folder / "Dockerfile").write_text(WITH_ADDUSER)
    if request.param == "container":
        (config := folder / "compose.yaml").write_text(
            "services: {default: {build: ., command: sleep 9999, init: true}}"
        )
    provider = registry_find_sandboxenv("space")
    with asyncio.Runner() as runner:
        environments = runner.run(provider.sample_init("checks", str(config), {}))
        yield lambda check: runner.run(check(environments["default"]))
        runner.run(provider.sample_cleanup("checks", str(config), environments, False))


@pytest.mark.parametrize("name", self_check.__all__)
def test_self_check(checked, name):
    checked(getattr(self_check, name))


def evaluate(config, work, samples=1, **options):
    """Returns the log of a task whose answer is what `work` returns, and should have "right"."""

    @inspect_ai.solver.solver
    def answer():
        async def solve(state, _):
            state.output.completion = await work()
            return state

        return solve

    task = inspect_ai.Task(
        [Sample("go", target="right", metadata={"word": "right"}) for _ in range(samples)],
        solver=answer(),
        scorer=includes(),
        sandbox=("space", str(config)),
    )
    logs = config.parent / "logs"
    return inspect_ai.eval(task, "mockllm/model", log_dir=str(logs), display="none", **options)[0]


async def shell(script, service=None, **options):
    result = await sandbox(service).exec(["sh", "-c", script], **options)
    return result.stdout + result.stderr


def answers(log):
    assert log.status == "success", log.error
    return [sample.output.completion for sample in log.samples]


def test_samples_share_one_build_and_queue_for_the_quota(server, sites, monkeypatch, tmp_path):
    member = server.new_org()
    org = member.get("/auth/v1/me").json["org"]["id"]
    server.api.request("PUT", f"/admin/api/v1/orgs/{org}/quota", {"vcpu": 4}).expect(200)
    monkeypatch.setenv("SPACE_API_TOKEN", member.token)
    (tmp_path / ".dockerignore").write_text("logs\nsecret\n")
    (tmp_path / "secret").write_text("wrong")
    (tmp_path / "Dockerfile").write_bytes(
        b"\xef\xbb\xbfFROM template://seed AS first\r\nRUN curl -sS good.test/built >/tmp/got\r\n"
        b"FROM template://seed\r\nCOPY --from=first /tmp/got /right\r\nCOPY . /context\r\n"
    )
    script = "ls /right; ls /context; pwd; curl -s good.test || echo offline"
    log = evaluate(tmp_path / "Dockerfile", lambda: shell(script), samples=6)
    assert answers(log) == ["/right\nDockerfile\n/\noffline\n"] * 6
    assert [request[2] for request in sites.requests] == ["/built"]
    assert [
        each for each in member.get("/v1/sandboxes").json["data"] if each["state"] != "deleted"
    ] == []


def test_services_reach_each_other_and_only_what_docker_would_let_them(registry, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/Dockerfile").write_text(f"FROM {registry.host}/tools:1\nWORKDIR /www\n")
    (tmp_path / "compose.yaml").write_text(
        textwrap.dedent(f"""
        services:
          site:
            build: site
            command: sh -c 'echo ${{SAMPLE_METADATA_WORD}} > index.html; exec httpd -f'
            healthcheck: {{test: wget -qO- localhost, interval: 1s}}
            networks: [inner, default]
          agent:
            image: {registry.host}/tools:1
            x-default: true
            command: tail -f /dev/null
            networks: [inner]
        networks: {{inner: {{internal: true}}}}
        """)
    )

    async def work():
        out = "timeout 3 wget -qO- 203.0.113.10/zeros/0 2>/dev/null && echo out || echo shut"
        return await shell(f"wget -qO- site; {out}") + await shell(out, "site")

    assert answers(evaluate(tmp_path / "compose.yaml", work)) == ["right\nshut\nout\n"]


def test_a_projects_env_files_serve_it_and_do_not_stay(server, registry, tmp_path):
    (tmp_path / ".env").write_text("WORD=right\nAPI_KEY=hidden-4711\n")
    (tmp_path / "service.env").write_text("PRICE='$5'\n")
    (tmp_path / "compose.yaml").write_text(
        f"services: {{default: {{image: '{registry.host}/tools:1', command: sleep 9999,"
        " env_file: service.env, environment: {WORD: '${WORD}'}}}"
    )

    async def work():
        (outer,) = (each for each in server.sandboxes() if each.get()["state"] == "running")
        search = f"grep -rl hidden-4711 {tmp_path} /var/lib/trial || true"
        return await shell("echo $WORD $PRICE") + outer.output(search, user="root")

    assert answers(evaluate(tmp_path / "compose.yaml", work)) == ["right $5\n"]


def test_a_run_replays(sites, monkeypatch, tmp_path):
    (config := tmp_path / "compose.yaml").write_text(
        "services: {default: {image: 'template://seed', command: sleep infinity}}"
    )
    for variable, page in (("SPACE_RECORD", b"right"), ("SPACE_REPLAY", b"wrong")):
        sites.publish("/answer", page, Cache_Control="no-store")
        with monkeypatch.context() as patch:
            patch.setenv(variable, "inspected")
            log = evaluate(config, lambda: shell("curl -sS https://good.test/answer"))
        assert answers(log) == ["right"]


def test_a_sandbox_that_is_lost_is_an_error_and_is_not_scored(server, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM template://seed")

    async def work():
        waiting = asyncio.create_task(shell("exec sleep 600"))
        (victim,) = (each for each in server.sandboxes() if each.get()["state"] == "running")
        running = lambda: server.api.get(f"{victim.path}/processes").json["data"]  # noqa: E731
        await asyncio.to_thread(until, lambda: "600" in str(running()), "the command")
        await asyncio.to_thread(victim.do, "stop")
        return await waiting

    (sample,) = evaluate(tmp_path / "Dockerfile", work, fail_on_error=False).samples
    assert "ended during a command" in sample.error.message
    assert not sample.scores


def test_a_broken_dockerfile_stops_the_task_with_its_log(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM template://seed\nRUN echo the $((6 * 7)); false")
    assert "the 42" in evaluate(tmp_path / "Dockerfile", lambda: shell("true")).error.message


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_nothing_is_left_after_an_interrupt_or_a_crash(server, monkeypatch, tmp_path, how):
    monkeypatch.setenv("SPACE_TRIAL_LEASE_SECONDS", "600" if how == "SIGINT" else "5")
    (tmp_path / "Dockerfile").write_text("FROM template://seed")
    (tmp_path / "waiting.py").write_text(
        textwrap.dedent("""
        from inspect_ai import Task, task
        from inspect_ai.dataset import Sample
        @task
        def waiting():
            return Task([Sample("go", setup="echo busy; sleep 600")], sandbox="space")
        """)
    )

    def alive():
        found = server.api.get("/v1/sandboxes?metadata.task=waiting").json["data"]
        return [each["id"] for each in found if each["state"] not in ("deleting", "deleted")]

    command = ["inspect", "eval", "waiting.py", "--model=mockllm/model", "--display=none"]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        (held,) = until(alive, "the sandbox")
        history = Sandbox(server, held).history
        until(lambda: "busy\n" in [it["output_tail"] for it in history()], "the command")
        run.send_signal(getattr(signal, how))
    until(lambda: not alive(), "the sandbox to go")
