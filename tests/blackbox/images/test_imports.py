import tarfile

import pytest

from harness import images, until
from harness.images import entry, folder, link, oci_archive, stderr_of_failure, succeeds, tar_of


@pytest.mark.engine
def test_an_image_behaves_as_under_docker(server, registry, create, name):
    lower = tar_of(
        *map(folder, ("opaque", "data")),
        *(entry(path, b"old") for path in ("gone", "opaque/old", "data/kept")),
        entry("tmp/from-image", b"tmp", uid=70, mode=0o600),
    )
    upper = tar_of(
        entry(".wh.gone"),
        entry("opaque/.wh..wh..opq"),
        entry("opaque/new"),
        entry(
            "data/é owned",
            b"x",
            uid=70,
            gid=50,
            mode=0o4750,
            mtime=86400,
            pax_headers={"SCHILY.xattr.user.note": "kept"},
        ),
        link("data/hard", "data/é owned", tarfile.LNKTYPE),
        link("data/soft", "/data/kept"),
    )
    image = registry.push(
        name,
        images.busybox(),
        lower,
        upper,
        User="app:staff",
        WorkingDir="/work/here",
        Env=["PATH=/bin", "A=image", "B=image", "C=image"],
        Cmd=["touch", "/tmp/started"],
    )
    reference = succeeds(server.cli("template", "import", name, f"docker://{image}"))
    box = create(template=name, env={"B": "sandbox", "C": "sandbox"})
    assert reference == f"{name}@{box.get()['template_digest']}"
    assert box.output("echo $A $B $C $PATH $HOME $PWD; id", env={"C": "command"}) == (
        "image sandbox command /bin /srv /work/here\nuid=70(app) gid=50(staff) groups=50(staff)\n"
    )
    assert (
        box.output("ls /opaque /tmp; ls /gone || cat /data/soft /tmp/from-image")
        == "/opaque:\nnew\n\n/tmp:\nfrom-image\noldtmp"
    )
    assert box.output(["stat", "-c", "%u %g %a %h %Y", "/data/hard"]) == "70 50 4750 2 86400\n"
    image_file = max(
        (server.stored_path("images", name) for name in server.stored("images")),
        key=lambda file: file.stat().st_mtime,
    )
    # Look for the extended attribute in the image file, because busybox has no tool to read one.
    assert b"notekept" in image_file.read_bytes()
    box.do("suspend")
    box.do("wake")
    assert box.output("pwd; cat /tmp/from-image") == "/work/here\ntmp"


@pytest.mark.engine
def test_an_image_with_no_shell_runs_from_either_kind_of_archive(server, tmp_path, name):
    source = oci_archive(tmp_path / "oci.tar", tar_of(entry("echo", images.BUSYBOX)), User="1234")
    docker = f"docker-archive:{tmp_path}/docker.tar"
    images.skopeo("copy", source, docker)
    for kind, archive in (("oci", source), ("docker", docker)):
        succeeds(server.cli("template", "import", f"{name}:{kind}", archive))
        assert (
            succeeds(server.cli("run", "--template", f"{name}:{kind}", "--", "/echo", kind)) == kind
        )


def test_run_imports_on_first_use_only(server, registry, name):
    image = registry.push(name, images.busybox())
    for _ in range(2):
        assert (
            succeeds(server.cli("run", "--image", image, "--", "sh", "-c", "id -u; pwd")) == "0\n/"
        )
    assert registry.pulls(name) == 1


def test_start_makes_the_command_an_app(server, registry, create, name):
    image = registry.push(
        name, images.busybox(), Entrypoint=["sh", "-c"], Cmd=["echo $$ > /up; sleep 1000"]
    )
    succeeds(server.cli("template", "import", "--start", name, image))
    box = create(template=name)
    until(lambda: box.run("kill -0 $(cat /up)").exit["exit_code"] == 0, "the app")


@pytest.mark.one_machine("its registry is on a loopback that the workers do not share")
def test_a_login_is_used_and_a_wrong_one_is_named(server, tmp_path, name):
    registry = images.Registry(tmp_path, with_login=True)
    try:
        command = ("template", "import", name, registry.push(name, images.busybox()))
        user, password = images.LOGIN
        assert "wants a login" in stderr_of_failure(server.cli(*command))
        assert "refused the login" in stderr_of_failure(
            server.cli(*command, "--username", user, input="wrong")
        )
        succeeds(server.cli(*command, "--username", user, input=password + "\r\n"))
    finally:
        registry.close()
    stored = server.database_bytes()
    assert password.encode() not in stored + server.log.encode()


def test_a_list_resumes_and_waits_out_a_429(server, registry, tmp_path, name):
    for index in range(3):
        registry.push(f"{name}-{index}", tar_of(entry(f"file{index}")))
    with images.throttled(registry, 11) as (host, answers):
        lines = [f"{name}-{index}\t{host}/{name}-{index}" for index in range(4)]
        listing = tmp_path / "list"
        listing.write_text("\ufeff# images\r\n" + "\r\n".join(lines))
        command = ("template", "import", "--list", listing, "--parallel", "2")
        first = server.cli(*command)
        assert "1 of 4 failed" in stderr_of_failure(first)
        assert answers.count(429) == 11
        registry.push(f"{name}-3", tar_of(entry("late")))
        assert len(succeeds(server.cli(*command)).splitlines()) == 4
    assert [registry.pulls(f"{name}-{index}") for index in range(3)] == [1, 1, 1]


def test_bad_images_are_refused_by_name_and_leave_nothing(new_server, tmp_path):
    server = new_server("--image-max-mib", "4", "--image-max-files", "50").start()
    outside = tmp_path / "outside"
    outside.mkdir()
    cases = {
        "outside/file' leads out": [tar_of(entry(f"{'../' * 12}{outside}/file"))],
        "'../secret' leads out": [tar_of(link("hard", "../secret", tarfile.LNKTYPE))],
        "4 MiB (--image-max-mib) at 'big'": [tar_of(entry("big", bytes(5 << 20)))],
        "50 files (--image-max-files) at 'f50'": [tar_of(*(entry(f"f{i}") for i in range(60)))],
    }
    for expected, layers in cases.items():
        assert expected in stderr_of_failure(
            server.cli("template", "import", "bad", oci_archive(tmp_path / "bad.tar", *layers))
        )
    arm = oci_archive(tmp_path / "arm.tar", tar_of(entry("a")), architecture="arm64")
    assert "linux/arm64" in stderr_of_failure(server.cli("template", "import", "bad", arm))
    (tmp_path / "junk").write_text("no archive")
    assert "cannot import the archive" in stderr_of_failure(
        server.cli("template", "import", "bad", f"oci-archive:{tmp_path}/junk")
    )
    assert server.api.get("/v1/templates/bad").status == 404
    assert server.stored("images") == []
    # A symlink whose target is outside the image is an ordinary link, and must not be followed on
    # the host.
    through = oci_archive(
        tmp_path / "link.tar", tar_of(link("out", str(outside))), tar_of(entry("out/file"))
    )
    succeeds(server.cli("template", "import", "link", through))
    assert list(outside.iterdir()) == []
    until(
        lambda: not [name for name in server.stored("scratch") if "blank" not in name],
        "the scratch folders to go",
    )


def test_a_layer_may_lack_its_last_padding_but_no_data(server, tmp_path, name):
    base, whole = images.busybox(), tar_of(entry("last", b"all of it"))
    end = whole.index(b"all of it") + len(b"all of it")
    unpadded = oci_archive(tmp_path / "unpadded.tar", base, whole[:end])
    succeeds(server.cli("template", "import", name, unpadded))
    assert succeeds(server.cli("run", "--template", name, "--", "cat", "/last")) == "all of it"
    cut = oci_archive(tmp_path / "cut.tar", base, whole[: end - 1])
    assert "unexpected EOF" in stderr_of_failure(server.cli("template", "import", name, cut))


def test_other_organisations_name_no_file_or_registry_of_the_host(server, busybox, name):
    member = server.new_org()
    path = f"/v1/templates/{name}/builds"
    assert (
        "SHA-256"
        in member.post(path, {"import": "oci-archive:/etc/passwd"}).error(400, "invalid_request")[
            "message"
        ]
    )
    member.post(path, {"import": "dir:/etc;"}).error(400, "invalid_request")
    assert "--registries" in images.build_with(member, name, **{"import": busybox})["error"]
    member.request("PUT", f"/v1/uploads/{'0' * 64}", b"other bytes").error(400, "invalid_request")
