"""The parts of a Dockerfile that came with BuildKit, and the layers that steps leave."""

import pytest

from harness import images
from harness.images import entry, folder, link, stderr_of_failure, steps_run, succeeds, tar_of


def write_files(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path + "\n")


def test_here_documents_are_scripts_and_files(build, busybox, create, name):
    tab = "\t"
    dockerfile = rf"""# syntax=docker/dockerfile:1
FROM {busybox}
ARG WHO=you.txt
COPY --chmod=u+x,go-r <<one <<-'two' /d/
"${{WHO%.*}}" \$WHO
one
{tab}$WHO
{tab}two
RUN <<EOF
# A comment, and then a blank line.

echo $WHO > /d/plain
EOF
RUN <<EOF
#!/bin/awk -f
BEGIN {{ print "awk" > "/d/shebang" }}
EOF
RUN cat <<A > /d/first && cat <<"B" > /d/second
$WHO
A
$WHO
B
""".replace("\n", "\r\n")
    succeeds(build("\ufeff" + dockerfile))
    output = create(template=name).output(
        "cd /d; cat one two plain shebang first second; stat -c %a one"
    )
    assert output == '"you" $WHO\n$WHO\nyou.txt\nawk\nyou.txt\n$WHO\n700\n'


@pytest.mark.engine
def test_mounts_serve_one_step_and_stay_out_of_the_image(
    server, build, busybox, tmp_path, create, name
):
    write_files(tmp_path, "src/a")
    (tmp_path / "token").write_text("open sesame\n")
    dockerfile = f"""FROM {busybox}
ARG ROUND
USER app
RUN --mount=type=cache,id={name},target=/var/cache/c,uid=70,mode=0700,sharing=locked \\
    --mount=source=src,target=/ro --mount=target=/rw,rw --mount=type=tmpfs,dst=/ro/t,size=1m \\
    --mount=type=secret,id=file,uid=70,required --mount=type=secret,id=var,env=VAR \\
    --mount=source=src/a,target=/tmp/a --mount=type=secret,id=absent --mount=type=ssh <<EOF
set -e
echo $ROUND >> /var/cache/c/rounds
cat /var/cache/c/rounds /ro/a /tmp/a > /tmp/seen
stat -c '%u %a' /var/cache/c /run/secrets/* >> /tmp/seen
echo $VAR $(cat /run/secrets/file) | tee /ro/t/copy | wc -c >> /tmp/seen
cat /ro/t/copy
/usr/bin/sudo sh -c 'touch /rw/new && ! touch /ro/new'
test $ROUND != failing
EOF
"""

    def build_round(round_name, value="hidden value"):
        secrets = ("--secret", f"id=file,src={tmp_path}/token", "--secret", "id=var,env=VALUE")
        arguments = ("--build-arg", f"ROUND={round_name}", *secrets)
        return build(dockerfile, *arguments, env={"VALUE": value})

    (tmp_path / ".dockerignore").write_text("token\n")
    failed = stderr_of_failure(build_round("failing"))
    assert failed.count("************ ***********") == 2  # In the log, and in the error.
    assert len(steps_run(build_round("second"))) == 1
    assert steps_run(build_round("second", "another value")) == []
    box = create(template=name)
    assert box.output("cat /tmp/seen") == "failing\nsecond\nsrc/a\nsrc/a\n70 700\n70 400\n25\n"
    assert box.output("ls -d /var/cache /ro /rw /run/secrets /tmp/a || true") == ""
    stored = server.database_bytes() + server.log.encode() + failed.encode()
    assert b"open sesame" not in stored
    assert b"hidden value" not in stored


def test_a_cache_is_one_organisations_and_force_empties_it(server, build, name):
    dockerfile = f"""FROM template://seed
USER root
ARG ROUND
RUN --mount=type=cache,target=/{name} cd /{name} && touch $ROUND && echo has $(ls)."""
    assert "has 1." in build(dockerfile, "--build-arg", "ROUND=1").stderr
    stranger = {"SPACE_API_TOKEN": server.new_org().token, "SPACE_API_URL": server.api.url}
    assert "has 2." in build(dockerfile, "--build-arg", "ROUND=2", env=stranger).stderr
    assert "has 3." in build(dockerfile, "--build-arg", "ROUND=3", "--force").stderr


@pytest.mark.engine
def test_a_layer_holds_what_its_step_changed_and_nothing_else(build, registry, create, name):
    below = tar_of(
        *map(folder, ("moved", "moved/inner", "emptied", "gone", "to-file")),
        *map(entry, ("moved/inner/file", "emptied/old", "gone/file", "to-folder", "linked")),
        link("host", "/proc/1/root/etc"),
    )
    succeeds(
        build(f"""FROM {registry.push(name, images.busybox(), below)} AS changed
RUN <<EOF
set -e
mv /moved /renamed && touch /renamed/inner/new
rm -r /emptied /gone /to-file /to-folder
mkdir /emptied /to-folder && touch /to-file && ln -s /etc /emptied/link
touch /etc/profile.d/own
ln /linked /again && chown 70:71 /again && chmod 4750 /again && touch -d @86400 /again
setsid sh -c 'while :; do echo >> /tmp/busy; done' > /dev/null 2>&1 &
EOF
FROM {registry.host}/{name}
RUN --mount=from=changed,target=/image cd /image && find . -path ./bin -prune -o -print > /list \\
    && stat -c '%h %u:%g %a %Y' again >> /list
""")
    )
    *paths, status = create(template=name).output("cat /list").splitlines()
    assert status == "2 70:71 4750 86400"
    assert {path[2:] for path in paths} - {"", "dev", "proc", "sys", "tmp/busy"} == {
        *("renamed", "renamed/inner", "renamed/inner/file", "renamed/inner/new"),
        *("emptied", "emptied/link", "to-file", "to-folder", "linked", "again", "host"),
        *("etc", "etc/passwd", "etc/group", "etc/profile.d", "etc/profile.d/own", "tmp"),
    }


def test_copy_keeps_parents_and_excludes_and_triggers_run(build, busybox, tmp_path, create, name):
    write_files(tmp_path, "a/x/p.json", "a/x/q.md", "a/y/p.json", "a/r.md")
    succeeds(
        build(f"""# escape=`
FROM {busybox} AS parent
COPY --link --exclude=*.md a /all
ONBUILD COPY --parents a/./*/p.json `
    /out/context/
FROM parent
COPY --from=parent --parents --exclude=**/y /all/**/*.json /out/stage/
ENV DIR=c:\\dir`$
RUN echo "10.0.0.1 kept" >> /etc/hosts
""")
    )
    box = create(template=name)
    assert box.output("find /all /out -type f | sort").split() == [
        *("/all/x/p.json", "/all/x/q.md", "/all/y/p.json"),
        *("/out/context/x/p.json", "/out/context/y/p.json", "/out/stage/all/x/p.json"),
    ]
    script = "echo $DIR; grep -c kept /etc/hosts; grep -c nameserver /etc/resolv.conf"
    assert box.output(script) == "c:\\dir$\n1\n1\n"


def test_a_health_check_tells_when_the_started_command_is_ready(build, registry, name):
    never = {"Test": ["CMD-SHELL", "false"], "Interval": 500_000_000, "Retries": 1}
    image = registry.push(name, images.busybox(), Healthcheck=never)
    slow = f"FROM {image}\nCMD sleep 0.3; touch /up; exec sleep 1000\n"
    assert "'main' was not ready within 1 s" in stderr_of_failure(build(slow, "--start"))
    succeeds(build(slow + "HEALTHCHECK --interval=1m30s CMD test -e /up", "--start"))
    succeeds(build(slow + "HEALTHCHECK NONE", "--start"))


def test_a_small_dockerfile_cannot_make_a_huge_plan(build, tmp_path):
    (tmp_path / "key").write_text("k" * 500_000)
    mounts = " ".join(f"--mount=type=secret,id=key,target=/{i}" for i in range(64))
    documents = f"ENV A={'a' * 100_000}\n" + f"COPY <<E /f\n{'$A' * 160}\nE\n" * 5
    for lines in (f"RUN {mounts} true\n" * 3, documents):
        result = build(f"FROM scratch\n{lines}", "--secret", f"id=key,src={tmp_path}/key")
        assert "expand to over 64 MiB" in stderr_of_failure(result)


def test_the_id_of_a_secret_variable_is_in_the_cache_key(build, busybox, name):
    for secret in ("one", "two"):
        dockerfile = f"""FROM {busybox}
ENV A={name}
ARG B=${{A:?}}
RUN --mount=type=secret,id={secret},env=KEY test $B = {name}"""
        result = build(dockerfile, "--secret", f"id={secret},env=VALUE", env={"VALUE": "hidden"})
        assert len(steps_run(result)) == 1


@pytest.mark.engine
def test_a_bind_mount_shows_the_owner_and_mode_of_its_source(build, busybox):
    result = build(f"""FROM {busybox} AS source
RUN mkdir -m 750 /d && touch /d/f && ln /d/f /d/g && chown -R 70:71 /d
FROM {busybox}
RUN --mount=from=source,source=d,target=/d --mount=from=source,source=d/f,target=/f \\
    echo has $(stat -c %u:%g:%a /d /f) $(ls /d)""")
    assert "has 70:71:750 70:71:644 f g" in result.stderr


def test_the_limit_on_files_counts_all_steps(new_server, tmp_path):
    server = new_server("--image-max-files", "50").start()
    write_files(tmp_path, *(f"context/files/{i}" for i in range(30)))
    (tmp_path / "context/Dockerfile").write_text("FROM scratch\nCOPY files /a\nCOPY files /b\n")
    message = stderr_of_failure(server.cli("template", "build", "app", tmp_path / "context"))
    assert "COPY files /b: the image passes the limit of 50 files" in message


@pytest.mark.engine
def test_a_copy_leaves_no_tool_in_the_image(build, busybox):
    result = build(f"FROM {busybox}\nCOPY <<E /copied\nE\nRUN echo has $(ls -A /)")
    assert " copied " in result.stderr
    assert "packer" not in result.stderr
