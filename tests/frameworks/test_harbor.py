"""Harbor's oracle solves tasks through our own environment, and through E2B's API."""

import json
import subprocess

from harness import TIMEOUT

NATIVE = "space.harbor:SpaceEnvironment"
STAGES = """FROM template://seed AS maker
RUN echo made > /tmp/made
FROM template://seed
USER root
COPY --from=maker /tmp/made /made
WORKDIR /app
ENTRYPOINT ["sh", "-c", "echo $WORD > /entered; exec \\"$@\\"", "sh"]
"""


def add_task(folder, solution, expected, settings="", files=None):
    """Writes a task whose solution must print `expected`."""
    check = f'[ "$(cat /tmp/answer)" = "{expected}" ]; echo $((! $?)) > /logs/verifier/reward.txt'
    contents = {
        "instruction.md": "Solve it.",
        "task.toml": f"[environment]\n{settings}",
        "solution/solve.sh": f"#!/bin/sh\n({solution}) 2>&1 | tee /tmp/answer",
        "tests/test.sh": f"#!/bin/sh\n{check}",
    } | {f"environment/{name}": text for name, text in (files or {}).items()}
    (folder / "environment").mkdir(parents=True)
    for name, text in contents.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text + "\n")


def outcomes(home, environment, *flags):
    """Returns for each trial of each task 1 if it was solved, and else what happened."""
    command = ["harbor", "run", "--path=tasks", "--agent=oracle", f"--env={environment}", *flags]
    run = subprocess.run(command, cwd=home, capture_output=True, text=True, timeout=10 * TIMEOUT)
    assert run.returncode == 0, run.stdout + run.stderr
    found = {}
    for file in sorted(home.glob("jobs/*/*/result.json")):
        result = json.loads(file.read_text())
        if error := result["exception_info"]:
            outcome = f"{error['exception_type']}: {error['exception_message']}"
        else:
            printed = (file.parent / "agent/oracle.txt").read_text
            outcome = result["verifier_result"]["rewards"]["reward"] or printed()
        found.setdefault(result["task_name"], []).append(outcome)
    return found


def test_dockerfiles_images_sizes_and_network_modes(server, registry, tmp_path):
    tasks, seed = tmp_path / "tasks", {"Dockerfile": "FROM template://seed"}
    add_task(
        tasks / "stages",
        "echo $(cat /made /entered) $PWD",
        "made entered /app",
        'env = {WORD = "entered"}',
        {"Dockerfile": STAGES},
    )
    prebuilt = f'docker_image = "{registry.host}/tools:1"\nworkdir = "/work"\nenv = {{A = "b"}}'
    add_task(tasks / "prebuilt", "echo $A $(cat given)", "b text", prebuilt, {"given": "text"})
    gib = "awk '/MemTotal/ {print int($2 / 1048576 + 0.5)}' /proc/meminfo"
    add_task(tasks / "large", gib, "12", "memory_mb = 12288", seed)
    reach = "for h in good other; do curl -kfso /dev/null https://$h.test; printf $((! $?)); done"
    for mode, expected in {"public": "11", "no-network": "00", "allowlist": "10"}.items():
        hosts = 'allowed_hosts = ["good.test"]' * (mode == "allowlist")
        add_task(tasks / mode, reach, expected, f'network_mode = "{mode}"\n{hosts}', seed)
    pulls = registry.pulls("tools")
    assert outcomes(tmp_path, NATIVE, "--n-attempts=2") == {
        task.name: [1, 1] for task in tasks.iterdir()
    }
    assert registry.pulls("tools") - pulls <= 1
    assert [each for each in server.sandboxes() if each.get()["state"] == "running"] == []


def test_a_compose_task_with_no_network(registry, tmp_path):
    compose = f"""
services:
  main:
    depends_on: {{site: {{condition: service_healthy}}}}
  once:
    image: {registry.host}/tools:1
    command: "true"
  site:
    image: {registry.host}/tools:1
    command: httpd -f -h /www
    volumes: [./www:/www]
    healthcheck: {{test: wget -qO- localhost, interval: 1s}}
"""
    files = {
        "Dockerfile": f"FROM {registry.host}/tools:1",
        "docker-compose.yaml": compose,
        "www/index.html": "served",
    }
    settings = 'network_mode = "no-network"\nenv = {PRICE = "$5"}'
    add_task(
        tmp_path / "tasks/shop", "echo $(wget -qO- site) $PRICE", "served \\$5", settings, files
    )
    assert outcomes(tmp_path, NATIVE) == {"shop": [1]}


def test_a_fault_of_the_platform_is_an_error_and_not_a_reward(tmp_path):
    files = {"Dockerfile": "FROM template://seed"}
    add_task(tmp_path / "tasks/vast", "true", "", "memory_mb = 99999999", files)
    assert outcomes(tmp_path, NATIVE)["vast"][0].startswith("RuntimeRequestError")


def test_an_agent_that_runs_out_of_time_leaves_its_server_for_the_verifier(tmp_path):
    task, files = tmp_path / "tasks/slow", {"Dockerfile": "FROM template://seed"}
    add_task(
        task, "setsid sleep 777 >/dev/null 2>&1 & sleep 600", "", "[agent]\ntimeout_sec = 8", files
    )
    (task / "tests/test.sh").write_text(
        "#!/bin/sh\npgrep -cf 'slee[p] 777' > /logs/verifier/reward.txt"
    )
    assert outcomes(tmp_path, NATIVE)["slow"][0].startswith("AgentTimeoutError")
    (result,) = tmp_path.glob("jobs/*/*/result.json")
    assert json.loads(result.read_text())["verifier_result"]["rewards"] == {"reward": 1}


def test_through_e2bs_api(tmp_path):
    dockerfile = "FROM e2bdev/base\nRUN useradd -u 1000 dev\nENV A=b\nWORKDIR /app\nCOPY given ."
    files = {"Dockerfile": dockerfile, "given": "text"}
    script = "echo $A $(cat given) $(id -nu 1000)"
    add_task(tmp_path / "tasks/built", script, "b text dev", "", files)
    assert outcomes(tmp_path, "e2b", "--n-attempts=2") == {"built": [1, 1]}
