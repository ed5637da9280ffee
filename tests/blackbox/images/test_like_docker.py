"""An image's own settings, such as its user and working folder, apply in every API."""

import base64
import struct

import pytest

from harness import images
from harness.e2b_wire import Box, pieces
from harness.images import build_with, entry, folder, succeeds, tar_of
from harness.sudo import check_sudo

pytestmark = pytest.mark.engine

ACCOUNTS = tar_of(
    folder("root"),
    folder("srv", uid=70),
    entry(
        "etc/passwd",
        b"root:x:0:0::/root:/bin/sh\napp:x:70:71::/srv:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n",
    ),
    entry("etc/group", b"root:x:0:\napp:x:71:\nnogroup:x:65534:\n"),
)


@pytest.fixture
def imported(server, tmp_path, name):
    def imported(*layers, **config):
        archive = images.oci_archive(tmp_path / "image.tar", images.busybox(), *layers, **config)
        succeeds(server.cli("template", "import", name, archive))
        return name

    return imported


def write(box, path, text):
    box.files("write", path=path, data_base64=base64.b64encode(text.encode()).decode()).expect(200)


def test_files_and_commands_start_in_the_same_folder(server, imported, create):
    layer = tar_of(folder("work", uid=70), folder("work/inner"), folder("srv/inner"))
    template = imported(ACCOUNTS, layer, User="app", WorkingDir="/work")
    box = create(template=template)
    write(box, "hello.sh", "echo hello")
    write(box, "~/note", "at home\n")
    box.files("rename", old_path="hello.sh", new_path="hi.sh").expect(200)
    assert box.output("sh hi.sh; cat /srv/note", output_file="log") == "hello\nat home\n"
    assert box.output("cat /work/log") == "hello\nat home\n"
    assert box.output("pwd", cwd="inner") + box.output("pwd", cwd="~") == "/work/inner\n/srv\n"
    line = server.api.events("POST", f"{box.path}/commands", {"command": "echo $0"})
    assert line.finish().stdout == b"sh\n"

    # E2B resolves a relative path against the home folder, whatever the working folder is.
    e2b = Box.create(server, templateID=template)
    assert e2b.upload("file", b"")[0]["path"] == "/srv/file"
    for fields, expected in [({}, b"/work\n"), ({"cwd": "inner"}, b"/srv/inner\n")]:
        events = e2b.stream("process.Process/Start", {"process": {"cmd": "pwd", **fields}})
        assert pieces(events) == [expected]
    e2b.kill()


def test_a_command_starts_in_a_folder_that_its_user_may_not_enter(server, imported, create):
    layer = tar_of(
        folder("closed", mode=0o700), folder("closed/open"), entry("closed/open/a", b"a")
    )
    box = create(template=imported(ACCOUNTS, layer, User="app", WorkingDir="/closed/open"))
    assert box.output("id -un; pwd -P; cat a") == "app\n/closed/open\na"
    assert box.output("pwd -P; ls 2>/dev/null || echo no", cwd="/closed") == "/closed\nno\n"
    server.api.get(f"{box.path}/files/archive?path=/closed").error(403, "forbidden")


def test_an_image_with_no_sudo_gets_one(imported, create):
    box = create(template=imported(ACCOUNTS, User="app"))
    check_sudo(box, "app")
    # The agent picks its role by the name that it is run under. Its setuid copy must refuse every
    # role but sudo, such as the shim's ("keeper").
    sneak = box.run("ln -s /.space/sudo /tmp/keeper; /tmp/keeper pid 0 1 id", user="nobody")
    assert (sneak.stdout, b"may use sudo" in sneak.stderr) == (b"", True)


@pytest.mark.parametrize("place", ["bin", "opt"])
def test_an_images_own_sudo_is_never_shadowed(imported, create, place):
    own = tar_of(folder("opt"), entry(f"{place}/sudo", b"#!/bin/sh\necho own\n"))
    box = create(template=imported(own, Env=["PATH=/usr/local/bin:/usr/bin:/bin:/opt"]))
    assert box.output("sudo id") == "own\n"


def test_a_built_image_keeps_extended_attributes_and_file_capabilities(server, imported, create):
    # A file capability: format version 2, the effective flag set, and CAP_DAC_READ_SEARCH
    # permitted.
    capability = struct.pack("<5I", 0x02000001, 1 << 2, 0, 0, 0)
    attributes = {"SCHILY.xattr.security.capability": capability.decode()}
    reader = entry("opt/cat", images.BUSYBOX, pax_headers=attributes)
    base = imported(ACCOUNTS, tar_of(folder("opt"), reader, entry("secret", b"read\n", mode=0o600)))
    steps = f"""FROM template://{base} AS capable
        RUN touch /built
        FROM template://seed AS tagged
        RUN cd && touch f && python3 -c "import os; os.setxattr('f', 'user.k', b'v')"
        """
    for target in ("capable", "tagged"):
        built = build_with(server.api, f"{base}-{target}", dockerfile=steps, target=target)
        assert built["error"] is None

    capable = create(template=f"{base}-capable")
    assert capable.output(["/opt/cat", "/secret"], user="app") == "read\n"
    assert capable.run(["cat", "/secret"], user="app").exit["exit_code"] == 1
    script = "import os; print(os.getxattr('/home/user/f', 'user.k'))"
    assert create(template=f"{base}-tagged").output(["python3", "-c", script]) == "b'v'\n"
