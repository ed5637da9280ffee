import base64
import gzip

import pytest

from harness import until
from harness.images import (
    build_with,
    entry,
    finished,
    stderr_of_failure,
    steps_run,
    succeeds,
    tar_of,
)


@pytest.mark.engine
def test_stages_copy_into_an_image_with_no_shell(build, busybox, tmp_path, create, name):
    (tmp_path / "note").write_text("from the context\n")
    succeeds(
        build(f"""
        FROM {busybox} AS maker
        COPY note /tmp/
        RUN mkdir /out && cp /bin/busybox /out/cat && ln /out/cat /out/stat \\
            && tr a-z A-Z < /tmp/note > /out/é && chown 70 /out/é
        FROM scratch
        COPY --from=maker /out /app
        ENV PATH=/app
    """)
    )
    box = create(template=name)
    assert box.output(["cat", "/app/é"]) == "FROM THE CONTEXT\n"
    assert box.output(["stat", "-c", "%u %h", "/app/é", "/app/cat"]) == "70 1\n0 2\n"


def test_instructions_mean_what_they_do_to_docker(build, busybox, tmp_path, create, name):
    for path in (
        "src/a.py",
        "src/deep/b.py",
        "src/deep/c.log",
        "src/keep.log",
        "one.txt",
        "two.txt",
        ".git/x",
    ):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    (tmp_path / "pack.tgz").write_bytes(gzip.compress(tar_of(entry("inner/file", b"packed"))))
    (tmp_path / ".dockerignore").write_text(
        "\ufeff**/*.log\r\n!src/keep.log\r\n.git\r\nDockerfile\r\n"
    )
    succeeds(
        build(
            f"""
        ARG BASE={busybox}
        FROM $BASE AS unused
        RUN false
        FROM ${{BASE}}
        LABEL purpose=test
        ARG WHO=nobody
        ENV GREETING="hello $WHO" PATH=/extra:$PATH EMPTY=${{MISSING:-fallback}}
        WORKDIR /w
        WORKDIR sub
        COPY --chown=app:staff src ./code
        COPY --chmod=600 *.txt texts/
        COPY one.txt renamed
        ADD pack.tgz added
        COPY . /all
        RUN rm /bin/vi && echo $WHO > who && (sleep 1000 &)
        USER app
        RUN ["sh", "-c", "id -un > code/user"]
    """,
            "--build-arg",
            "WHO=you",
        )
    )
    box = create(template=name)
    assert (
        box.output('echo "$GREETING|$PATH|$EMPTY|$WHO|$PWD"; cat who code/user renamed')
        == "hello you|/extra:/bin|fallback||/w/sub\nyou\napp\none.txt"
    )
    assert box.output("find . -type f | sort").split() == [
        *(
            "./added/inner/file",
            "./code/a.py",
            "./code/deep/b.py",
            "./code/keep.log",
            "./code/user",
        ),
        *("./renamed", "./texts/one.txt", "./texts/two.txt", "./who"),
    ]
    assert (
        box.output("stat -c '%U:%G %a' code code/deep/b.py texts/one.txt")
        == "app:staff 755\napp:staff 644\nroot:root 600\n"
    )
    assert (
        box.output("ls -d /bin/vi /all/.git /all/Dockerfile /all/pack.tgz || true")
        == "/all/pack.tgz\n"
    )


def test_only_what_has_changed_runs_again(build, busybox, tmp_path):
    (tmp_path / "used").write_text("1")
    dockerfile = f"FROM {busybox}\nRUN echo {tmp_path} > /a\nCOPY used /\nRUN cat /a /used\n"
    first = build(dockerfile)
    assert len(steps_run(first)) == 3
    (tmp_path / "unused").write_text("new")
    (tmp_path / "used").touch()
    again = build(dockerfile)
    assert (steps_run(again), again.stdout) == ([], first.stdout)
    (tmp_path / "used").write_text("2")
    changed = build(dockerfile)
    assert steps_run(changed) == ["COPY used /", "RUN cat /a /used"]
    assert f"{tmp_path}\n2" in changed.stderr
    assert len(steps_run(build(dockerfile, "--force"))) == 3


def test_a_dockerfile_as_people_save_it_builds_the_same(build, busybox):
    clean = succeeds(build(f"FROM {busybox}\nRUN echo a    b > /f\nENV A=1\n"))
    assert (
        succeeds(
            build(f"\ufefffrom {busybox}\r\nrun echo a \\  \r\n  # why\r\n\r\n   b > /f\r\nEnv A=1")
        )
        == clean
    )


def test_a_failed_build_names_its_cause_and_moves_no_tag(server, build, busybox, name):
    good = succeeds(build(f"FROM {busybox}\n"))
    for lines, *expected in [
        ("RUN echo the reason >&2; exit 3", "line 2: RUN", "code 3", "the reason"),
        ("\nINCLUDE other", "line 3", "'INCLUDE' is not supported"),
        ("RUN --mount=type=secret,id=key,required true", "line 2", "'key' is required"),
        ("RUN touch /.wh.file", "line 2", "cannot hold '/.wh.file'"),
        ("RUN truncate -s 1000G /sparse", "line 2", "--image-max-mib"),
        ("COPY absent /", "line 2", "'absent' is not in the build"),
        ("COPY ../outside /", "line 2", "leads out of its root"),
        ("ADD git@host.test:repo.git /", "line 2", "Git repository"),
        ("USER nobody\nRUN true", "line 3", "no user 'nobody'"),
    ]:
        message = stderr_of_failure(build(f"FROM {busybox}\n{lines}\n")).partition("space: ")[2]
        assert all(part in message for part in expected), message
    (release,) = server.api.get(f"/v1/templates/{name}").expect(200)["variants"]
    assert (release["reference"], release["tags"]) == (good, ["latest"])


def start_slow_build(api, name, image):
    build = api.post(
        f"/v1/templates/{name}/builds",
        {
            "dockerfile": f"FROM {image}\nRUN echo begun; sleep 1000",
            "network_policy": {"egress": {"default_action": "deny"}},
        },
    ).expect(202)
    path = f"/v1/templates/{name}/builds/{build['job_id']}"
    log = api.events("GET", f"{path}/logs")
    assert any(event.get("text") == "begun" for event in log)
    return path, log


def test_a_log_streams_and_a_build_can_be_cancelled(server, busybox, name):
    before = server.stored("sandboxes")
    path, log = start_slow_build(server.api, name, busybox)
    server.new_org().post(f"{path}:cancel").error(404, "not_found")
    assert server.api.post(f"{path}:cancel").expect(200)["error"] == "the build was cancelled"
    assert log.next("build")["state"] == "failed"
    log.close()
    assert server.api.get(f"/v1/templates/{name}").status == 404
    assert server.stored("sandboxes") == before


def test_a_build_that_a_crash_interrupts_publishes_nothing(new_server, busybox, name):
    server = new_server().start()
    path, log = start_slow_build(server.api, name, busybox)
    server.restart()
    log.close()
    assert "server stopped" in server.api.get(path).expect(200)["error"]
    assert server.api.get(f"/v1/templates/{name}").status == 404
    until(lambda: server.stored("sandboxes") == [], "its guest to go")


def recipe(image, *steps):
    return {
        "recipe": {"origin": {"from_image": {"source": image}}, "steps": list(steps)},
        "network_policy": {"egress": {"default_action": "deny"}},
    }


def app(script, ready, **fields):
    readiness = {"type": "exec", "command": ["sh", "-c", ready]}
    described = {
        "name": "web",
        "command": ["sh", "-c", script],
        "readiness": readiness,
        "startup_policy": "required",
        **fields,
    }
    return {"set_runtime": {"schema_version": 1, "apps": [described]}}


@pytest.mark.engine
def test_apps_are_running_already_and_come_back(api, busybox, create, name):
    line = b"echo $$ $(head -c8 /dev/urandom | od -An -x) $OWN$SECRET > /up; exec sleep 1000"
    script = base64.b64encode(line).decode()
    copy = {"copy": {"inline_bytes_base64": script, "dest": "/opt/", "source_path": "app.sh"}}
    built = build_with(
        api,
        name,
        **recipe(busybox, copy, app("exec sh /opt/app.sh", "test -s /up", env={"OWN": "own"})),
    )
    assert built["state"] == "succeeded", built
    first, second = (create(template=name, env={"SECRET": "hidden"}) for _ in range(2))
    started = first.output("cat /up")
    assert second.output("cat /up") == started
    first.output(f"kill {started.split()[0]}")
    assert until(lambda: (now := first.output("cat /up")) != started and now, "a restart").endswith(
        " own\n"
    )


def test_without_base_snapshots_no_spare_starts_the_apps_early(new_server, name):
    server = new_server("--base-snapshots=false", "--spare-engines=1").start()
    script = "grep -z ^WHO= /.space/environ > /tmp/who; touch /tmp/up; exec sleep 1000"
    body = recipe("", app(script, "test -e /tmp/up", user="root"))
    body["recipe"]["origin"] = {"from_template": {"base": "seed"}}
    assert build_with(server.api, name, **body)["error"] is None
    first = server.create(template=name, env={"WHO": "first"})
    until(
        lambda: "apps cannot start before their sandbox" in server.log,
        "the server to do without a spare",
    )
    second = server.create(template=name, env={"WHO": "second"})
    assert first.output("cat /tmp/who") == "WHO=first\0"
    assert second.output("cat /tmp/who") == "WHO=second\0"


def test_a_template_that_is_deleted_during_its_build_stays_deleted(api, busybox, name):
    assert build_with(api, name, dockerfile=f"FROM {busybox}")["error"] is None
    steps = f"FROM {busybox}\nRUN sleep 3"  # Far longer than the next request takes.
    build = api.post(f"/v1/templates/{name}/builds", {"dockerfile": steps}).expect(202)
    assert api.delete(f"/v1/templates/{name}").status < 300
    assert "was deleted" in finished(api, build)["error"]
    assert api.get(f"/v1/templates/{name}").status == 404


def test_a_new_template_has_no_builds_of_a_deleted_one_of_its_name(api, busybox, name):
    builds = f"/v1/templates/{name}/builds"
    body, key = {"dockerfile": f"FROM {busybox}"}, {"Idempotency-Key": name}
    assert finished(api, api.post(builds, body, headers=key).expect(202))["error"] is None
    assert api.delete(f"/v1/templates/{name}").status < 300
    assert api.post(builds, body, headers=key).status == 404
    new = build_with(api, name, **body)
    assert [build["job_id"] for build in api.get(builds).expect(200)["data"]] == [new["job_id"]]


def test_a_list_of_changes_does_not_start_the_apps(server, busybox, create, name):
    starts = app("echo >> /starts; exec sleep 1000", "test -s /starts")
    assert build_with(server.api, name, **recipe(busybox, starts))["error"] is None
    box = create(template=name)
    snapshot = box.checkpoint()
    box.output("touch /mine")
    changes = server.api.get(f"{box.path}/snapshots/{snapshot}/changes").expect(200)["files"]
    assert [each["path"] for each in changes] == ["/mine"]


def test_a_cold_boot_waits_for_a_required_app(api, busybox, create, name):
    # A sandbox with a volume cannot start from a base snapshot, so the volume forces a cold boot.
    slow = app("test ! -d /refuse || exit 1; sleep 1; touch /up; exec sleep 1000", "test -e /up")
    slow["set_runtime"]["apps"][0]["startup_timeout_secs"] = 4
    assert build_with(api, name, **recipe(busybox, slow))["error"] is None
    box = create(template=name, volume_mounts=[{"size_gib": 1, "mount": "/data"}])
    box.files("stat", path="/up").expect(200)

    body = {"template": name, "volume_mounts": [{"size_gib": 1, "mount": "/refuse"}]}
    failed = api.wait(api.post("/v1/sandboxes", body).expect(202))
    assert "'web' was not ready" in failed["terminal_error"]["message"]


def test_an_app_that_is_never_ready_fails_the_build(api, busybox, name):
    built = build_with(
        api,
        name,
        **recipe(busybox, app("echo no database; sleep 1000", "false", startup_timeout_secs=1)),
    )
    assert built["error"] == "the app 'web' was not ready within 1 s: no database"
    assert api.get(f"/v1/templates/{name}").status == 404


def test_a_recipe_builds_on_a_system_template_and_keeps_its_secret(new_server, name):
    server = new_server(env={"SPACE_BUILD_EXPORT_TOKEN": "s3cret"}).start()
    copied = build_with(
        server.api,
        "copied",
        dockerfile="FROM template://seed\nRUN ls",
        network_policy={"egress": {"default_action": "deny"}},
    )
    assert copied["state"] == "succeeded", copied
    body = recipe(
        "",
        {"env": {"vars": {"PRICE": "$5 'each'"}}},
        {"run": {"command": "echo ${#TOKEN} > /length"}, "env_refs": ["TOKEN"]},
    )
    body["recipe"]["origin"] = {"from_template": {"base": "copied"}}
    server.new_org().post(f"/v1/templates/{name}/builds", body).error(403, "forbidden")
    assert build_with(server.api, name, **body)["error"] is None
    box = server.create(template=name)
    assert box.output('id -un; echo "$PRICE$TOKEN"; cat /length') == "user\n$5 'each'\n6\n"
    del body["recipe"]["steps"][1]["env_refs"]
    assert build_with(server.api, "without", **body)["error"] is None
    assert server.create(template="without").output("cat /length") == "0\n"


def test_dockerfile_edge_cases(build, busybox, tmp_path, create, name):
    (tmp_path / "real/deep").mkdir(parents=True)
    (tmp_path / "real/deep/key.pem").write_text("key")
    (tmp_path / "real/file").write_text("linked\n")
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "pack.tgz").write_bytes(gzip.compress(tar_of(entry("inner", b"packed\n"))))
    (tmp_path / ".dockerignore").write_text("**.pem\n")
    succeeds(
        build(f"""
        FROM {busybox} AS one
        ARG WORD=inherited
        FROM one
        RUN mkdir /d && echo $WORD $((1 <<2)) > /d/pack.tgz
        ADD pack.tgz /d/
        COPY link/file real /d/
        USER app
        RUN /usr/bin/sudo touch /d/by-root
    """)
    )
    box = create(template=name)
    assert box.output("cd /d; cat pack.tgz inner file") == "inherited 4\npacked\nlinked\n"
    assert box.output("ls /d/deep; stat -c %u /d/by-root") == "0\n"


def test_a_started_command_must_work(build, busybox, create, name):
    for command, cause in (("echo no port; false", "no port"), ('["no"]', "could not be started")):
        assert cause in stderr_of_failure(build(f"FROM {busybox}\nCMD {command}", "--start"))
    succeeds(build(f"FROM {busybox}\nCMD sleep 1000", "--start"))
    succeeds(build(f"FROM template://{name}\nCMD touch /second; sleep 1000", "--start"))
    assert create(template=name).output("ls /second") == "/second\n"
