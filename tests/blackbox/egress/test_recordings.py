"""Recording a sandbox's traffic, and replaying it with nothing leaving the node."""

import json
import os

import pytest

from harness import images, packages, until
from harness.egress import SECRET, Doorstep, basic, injecting, log_of, policy, probe, register
from harness.internet import SHARED, inside, ip


@pytest.fixture
def name():
    return f"run-{os.urandom(4).hex()}"


def run(server, flags, script):
    return server.cli("run", *flags.split(), "--", "sh", "-c", script)


def shown(server, name):
    return json.loads(images.succeeds(server.cli("recording", "show", name, "--json")))


def test_pip_npm_apt_and_git_replay_on_another_server_with_the_sites_gone(
    sites, server, new_server, name, tmp_path
):
    sites.login = basic(SECRET)
    sites.publish_repository({"README": "installed\n"})
    packages.publish_for_python(sites)
    apt, project = packages.publish_for_apt(sites), packages.publish_for_npm(sites)

    def install_all(sandbox):
        door = Doorstep(sandbox, tmp_path / sandbox.id)
        for file, text in project.items():
            (door.folder / file).write_text(text)
        door.run(
            "npm", "ci", "--no-audit", "--no-update-notifier", "--registry=https://good.test/npm"
        )
        pip = f"{packages.install_pip(sandbox)} https://good.test/simple && python3 lib/hello.py"
        git = "git clone -q https://good.test/private/repo.git && cat repo/README"
        assert (
            door.run("node", "node_modules/hello")
            == sandbox.output(apt, user="root")
            == "installed\n"
        )
        assert sandbox.output(pip) == sandbox.output(git) == "installed\n"
        return sandbox.output("curl -sS https://good.test/private/echo")

    original = server.create(network_policy=injecting(register(server.api), record=name))
    echoed = install_all(original)
    original.delete()
    file, shown_before = tmp_path / "exported", shown(server, name)
    images.succeeds(server.cli("recording", "export", name, file))
    assert not any(secret.encode() in file.read_bytes() for secret in (SECRET, basic(SECRET)[6:]))

    # This server's network has nothing but its own loopback.
    with inside():
        ip("link set lo up")
        offline = new_server().start()
        images.succeeds(offline.cli("recording", "import", "next-year", file))
        assert shown(offline, "next-year") == shown_before
        assert install_all(offline.create(network_policy={"replay": "next-year"})) == echoed
        offline.down("--stop")


def test_answers_come_in_order_and_the_rest_is_refused_and_logged(sites, server, create, name):
    counter = iter(range(9))
    sites.pages["/next"] = lambda web: web.reply(b"%d" % next(counter))
    sites.pages["/cut"] = lambda web: setattr(
        web, "close_connection", not web.reply(b"half", Content_Length=8)
    )
    script = "curl -s https://good.test/next good.test/next https://good.test/next"
    script += "; curl -sd one good.test"
    recorded = run(
        server, f"--allow good.test --record {name}", f"curl -so /dev/null good.test/cut; {script}"
    )
    assert recorded.stdout.startswith("0123 ")
    assert [each["url"] for each in shown(server, name)].count("http://good.test/cut") == 0

    sites.forget()
    assert run(server, f"--replay {name}", script).stdout == recorded.stdout
    sandbox = create(network_policy={"replay": name})
    assert sandbox.output("curl -s https://good.test/next") == "0"
    sandbox.suspend()
    sandbox.do("wake")
    (fork,) = sandbox.fork(1)
    for each in (fork, sandbox):
        assert each.output("curl -s" + " https://good.test/next" * 2) == "22"
    fork.delete()
    for options in ("good.test/cut", "-d two good.test", "-H Range:bytes=0-1 good.test/next"):
        assert f"the recording {name} has no" in sandbox.output(f"curl -s {options}")
    assert probe(sandbox, f"ask('other.test'), say('{SHARED}', 5432, b'ping\\n')") == (
        (5, 0),
        "cut",
    )
    assert [entry["rule"] for entry in log_of(sandbox) if entry["verdict"] == "deny"][-3:] == [
        f"the recording {name} has no GET http://good.test/next",
        f"the recording {name} has no such lookup",
        f"the recording {name} has only DNS and HTTP",
    ]
    assert (sites.connections, sites.lookups) == ([], [])
    assert (
        "denied"
        in run(
            server,
            f"--replay {name} --allow other.test",
            f"curl -s -H Host:good.test {SHARED}/next",
        ).stdout
    )

    assert sandbox.id in images.stderr_of_failure(server.cli("recording", "delete", name))
    sandbox.delete()
    images.succeeds(server.cli("recording", "delete", name))
    assert f"no recording '{name}'" in run(server, f"--replay {name}", "true").stderr


def test_a_recording_goes_on_through_a_crash_a_suspend_and_a_fork(
    sites, new_server, settings, tmp_path
):
    server = new_server("--blob-store", tmp_path / "blobs", env=settings).start()
    sandbox = server.create(network_policy=policy("good.test", record="long"))

    def paths():
        return [each["url"][-1] for each in shown(server, "long") if each["method"] == "GET"]

    sandbox.output("curl -s good.test/a")
    assert paths() == ["a"]
    sandbox.output("curl -s good.test/b")
    server.restart()
    sandbox.output("curl -s good.test/c")
    sandbox.suspend()
    sandbox.do("wake")
    sandbox.fork(1)[0].output("curl -s good.test/d")
    assert paths() == list("abcd")

    for each in server.sandboxes():
        each.delete()
    for file in server.stored_files("recordings"):
        file.write_bytes(file.read_bytes().replace(b"good.test", b"evil.test"))
    server.restart()
    assert paths() == list("abcd")  # The blob store has repaired it.
    images.succeeds(server.cli("recording", "delete", "long"))
    until(
        lambda: not server.stored_files("recordings")
        and not list(tmp_path.glob("blobs/**/recordings/*")),
        "its files to go",
    )


def test_a_build_replays(sites, server, name, tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM template://seed\nRUN curl -fsS https://good.test/a")
    build = ("template", "build", name, tmp_path, "--force")
    images.succeeds(server.cli(*build, "--allow=good.test", f"--record={name}"))
    assert len(sites.requests) == 1
    images.succeeds(server.cli(*build, f"--replay={name}"))
    assert len(sites.requests) == 1
    assert "no recording 'none'" in images.stderr_of_failure(server.cli(*build, "--replay=none"))


def test_a_damaged_recording_is_refused_by_name(sites, server, name, tmp_path):
    run(server, f"--allow good.test --record {name}", f"curl -s good.test/{name}")
    (part,) = (
        file for file in server.stored_files("recordings") if name.encode() in file.read_bytes()
    )
    intact = part.read_bytes()
    part.write_bytes(intact[:-9])
    refusal = run(server, f"--replay {name}", "echo ran")
    assert (refusal.stdout, f"the recording {name} is damaged" in refusal.stderr) == ("", True)

    part.write_bytes(intact)
    file = tmp_path / "exported"
    images.succeeds(server.cli("recording", "export", name, file))
    whole = file.read_bytes()
    assert "already" in images.stderr_of_failure(server.cli("recording", "import", name, file))
    for bad in (whole[:32], whole[:-1], whole.replace(b"GET", b"PUT"), b"not a recording"):
        file.write_bytes(bad)
        assert "the recording copy cannot be imported" in images.stderr_of_failure(
            server.cli("recording", "import", "copy", file)
        )
    assert "copy" not in server.cli("recording", "list").stdout


def test_a_recording_is_private_and_counts_against_the_quota(sites, server, name):
    member = server.new_org()
    org = member.get("/auth/v1/me").json["org"]["id"]
    quota = server.api.request("PUT", f"/admin/api/v1/orgs/{org}/quota", {"storage_mib": 20})
    quota.expect(200)
    env = server.variables | {"SPACE_API_TOKEN": member.token}
    script = "for n in 1 2 3; do curl -s good.test/zeros/150000$n | wc -c; done"
    flags = ("--disk-mib=16", "--allow=good.test", f"--record={name}")
    sizes = server.cli("run", *flags, "--", "sh", "-c", script, env=env).stdout.split()
    assert sizes[:2] == ["1500001", "1500002"]
    assert int(sizes[2]) < 1500003
    assert member.get("/v1/usage").json["storage_mib"]["used"] >= 3
    server.api.get(f"/v1/recordings/{name}").error(404, "not_found")
