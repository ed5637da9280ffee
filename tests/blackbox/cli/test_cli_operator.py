"""The CLI as an operator meets it: accounts, names, settings files, help and completion."""

import json
import os
import re
import shlex

import pytest

from harness import SPACE
from harness.server import PASSWORD, space


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(result):
    assert result.returncode != 0, result.stdout
    return result.stderr


def test_an_organisation_from_its_first_user_to_its_last_key(server):
    org = f"Acme {os.urandom(3).hex()}"
    email, password = f"{org[5:]}@example.test", "pass word é "

    def cli(*arguments, **options):
        return server.cli(*arguments, "--org", org.upper(), **options)

    output(server.cli("org", "create", org))
    assert "space user create" in refusal(cli("key", "create", "ci"))
    output(cli("user", "create", email, input=f"\ufeff{password}\r\n"))
    server.log_in(email, password)
    assert "organization_admin" in output(cli("user", "set-role", email, "organization_admin"))
    output(cli("user", "set-password", email, input=PASSWORD))
    server.log_in(email)

    robot = server.client(output(cli("key", "create", "ci")).strip())
    assert robot.get("/v1/sandboxes").expect(200)["data"] == []
    head, row = output(cli("key", "list")).splitlines()
    assert row.index(email) == head.index("USER")
    output(server.cli("quota", "set", org, "--sandboxes", 3))
    output(cli("key", "revoke", "ci"))
    assert robot.get("/v1/sandboxes").status == 401
    output(cli("user", "delete", email))
    assert json.loads(output(cli("user", "list", "--json"))) == []
    assert "deleteUser" in output(server.cli("audit", "--limit", 1))


@pytest.mark.one_machine("it trusts the server's own authority")
def test_a_login_over_tls_is_enough_for_a_terminal(server, box, tmp_path):
    url = server.api.url.replace("http://127.0.0.1", "https://localhost")
    trust = {"SSL_CERT_FILE": server.variables["SSL_CERT_FILE"], "SPACE_DATA_DIR": str(tmp_path)}
    assert "SSL_CERT_FILE" in refusal(space("login", "--api-url", url, input=PASSWORD))
    assert "password" in refusal(space("login", "--api-url", url, input="wrong", env=trust))

    lines = output(space("login", "--api-url", url, "--password-stdin", input=PASSWORD, env=trust))
    env = trust | dict(shlex.split(line)[1].split("=", 1) for line in lines.splitlines())
    assert env.pop("SPACE_DATA_PLANE_URL").startswith("https://")
    text = "over wss\n" * 300_000
    assert output(space("exec", "-i", box.id, "--", "cat", input=text, env=env)) == text
    output(space("logout", env=env))
    assert "space login" in refusal(space("sandbox", "list", env=env))


def test_a_password_does_not_leave_the_machine_in_the_clear():
    # Run without any network, in case the CLI wrongly tries to send the password.
    login = ["--net", SPACE, "login", "--api-url", "http://space.test"]
    assert "unencrypted" in refusal(space(*login, binary="unshare", input=PASSWORD))


def test_a_sandbox_answers_to_its_name_and_the_start_of_its_id(server, create, tmp_path):
    name = f"dev-{os.urandom(3).hex()}"
    sandbox = create(name=name)
    for word in (name, name.upper(), sandbox.id[:-4], sandbox.id[4:-4], sandbox.id[-8:]):
        assert json.loads(output(server.cli("sandbox", "get", word, "--json")))["id"] == sandbox.id
    (tmp_path / "a:b").write_text("copied")
    output(server.cli("cp", tmp_path / "a:b", f"{name}:file"))
    assert output(server.cli("exec", name, "--", "cat", "file")) == "copied"
    assert output(server.cli("complete", "--", "shell", name[:-1])) == f"{name}\n"
    assert "4 or more" in refusal(server.cli("sandbox", "delete", sandbox.id[:6]))
    create(name=name)
    assert "fits 2" in refusal(server.cli("sandbox", "delete", name))
    assert sandbox.exists()


def test_base_snapshots_and_the_original_spellings(server):
    def policy(*flags):
        shown = output(server.cli("template", "base-snapshot", "seed", "--json", *flags))
        return json.loads(shown)["snapshot_memory_mib"]

    assert policy("--state", "false", "--memory-mib", 1024) == policy() == 1024
    assert output(server.cli("list-nodes")).startswith("ID ")
    assert "replacing its binary" in refusal(server.cli("runtime", "env", "list"))


def test_a_flag_outranks_a_variable_which_outranks_the_file(server, box, tmp_path):
    file = tmp_path / "space.toml"
    file.write_text(
        f'\ufeffCWD = "/etc"\r\nenv = ["A=1,2", "B=3"]\r\ndata_dir = "{tmp_path}"\r\n'
        f'[api]\r\nurl = "{server.api.url}"\r\ntoken = "{server.api.token}"\r\n'
    )

    def run(*flags, **env):
        command = ["exec", box.id, "--config", file, *flags, "--", "sh", "-c", "echo $A $B $PWD"]
        return output(space(*command, env=env))

    assert run() == "1,2 3 /etc\n"
    assert run(SPACE_CWD="/usr") == "1,2 3 /usr\n"
    assert run("--cwd", "/var", SPACE_CWD="/usr") == "1,2 3 /var\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'\nlisen = "x"', ":2: there is no setting 'lisen'; did you mean 'listen'?"),
        (b"[egress]\nconections = 1", "did you mean 'egress-connections'?"),
        (b"queue-limit = 0", ":1: --queue-limit: Value 0 not in range"),
        (b"boot-timeout = 30", "not a duration"),
        (b"runtime = gvisor", "space.toml:1: "),
        (b"seed-pool = 1\nseed_pool = 2", "also set at"),
        ("seed-pool = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    (tmp_path / "space.toml").write_bytes(text)
    flags = ["--data-dir", tmp_path / "data", "--listen", "127.0.0.1:0"]
    assert message in refusal(
        space("up", *flags, env={"SPACE_CONFIG": str(tmp_path / "space.toml")})
    )
    assert not (tmp_path / "data").exists()


def test_every_command_has_examples_whose_flags_exist():
    for command in output(space("complete", "--", "")).split():
        examples = output(space(command, "--help")).partition("Examples:\n")[2].strip()
        assert examples, command
        for line in examples.splitlines():
            words = line.partition(" -- ")[0].removeprefix("  ").removeprefix("sudo ").split()[1:]
            flags = output(space("complete", "--", *words, "--")).split()
            assert {word for word in words if word.startswith("--")} <= set(flags), line


def test_a_misspelt_command_is_named():
    assert "did you mean 'suspend'?" in refusal(space("sandbox", "suspnd", "x"))
    assert re.search(r"First steps:\n.*space up", output(space()))


def test_bash_completes_commands_and_flags():
    def complete(*words):
        script = f"""source <({SPACE} completion bash); COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _space {SPACE}; echo "${{COMPREPLY[@]}}" """
        return output(space("-c", script, "bash", "space", *words, binary="bash")).split()

    assert complete("sandbox", "res") == ["resume", "restore"]
    assert complete("up", "--seed") == ["--seed-pool"]


def test_a_default_for_new_things_changes_no_old_one(server, create):
    sandbox = create(metadata={"mine": "kept"})
    defaults = {"SPACE_METADATA": "a=b", "SPACE_ALLOW": "all", "SPACE_MEMORY_MIB": "1024"}
    output(server.cli("sandbox", "update", sandbox.id, "--vcpu", 1, env=defaults))
    assert (sandbox.get()["metadata"], sandbox.get()["resources"]["memory_mib"]) == (
        {"mine": "kept"},
        None,
    )
    assert server.api.get(f"{sandbox.path}/network-policy").status == 404
    assert "empty" in refusal(server.cli("key", "revoke", "ci", "--org", ""))
    assert output(server.cli("run", "echo", "--config", "theirs")) == "--config theirs\n"
    assert "go after --" in refusal(server.cli("exec", sandbox.id, "ls", "-l"))
