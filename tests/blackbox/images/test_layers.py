"""The formats of layers, and what images that have layers in common share."""

import gzip
import os
import shutil
import struct
import subprocess

import pytest

from harness import images, until
from harness.images import (
    build_with,
    digest_of,
    entry,
    gzipped,
    oci_archive,
    stderr_of_failure,
    succeeds,
    tar_of,
)

MIB = 1 << 20
local_registry = pytest.mark.one_machine(
    "its registry is on a loopback that the workers do not share"
)


def zstd(data):
    return subprocess.check_output(["zstd", "-q", "-1"], input=data)


def in_frames(compress, between=b""):
    """Compresses each 100 KiB by itself, as zstd:chunked and eStargz do with each file."""
    step = 100 << 10
    return lambda data: b"".join(
        compress(data[at : at + step]) + between for at in range(0, len(data), step)
    )


SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A50, 5) + b"index"
FORMATS = {
    "plain": bytes,
    "zstd": zstd,
    "zstd-chunked": in_frames(zstd, SKIPPABLE_FRAME),
    "gzip-members": in_frames(gzipped),
}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_of_layer_is_read(server, tmp_path, name, kind):
    layer = tar_of(entry("cat", images.BUSYBOX), entry("name", name.encode()))
    source = oci_archive(tmp_path / "image.tar", layer, compress=FORMATS[kind])
    succeeds(server.cli("template", "import", name, source))
    assert succeeds(server.cli("run", "--template", name, "--", "/cat", "/name")) == name


@pytest.mark.engine
def test_a_hundred_layers_work(server, create, tmp_path, name):
    layers = [
        tar_of(entry(f"d/{i}"), entry("top", b"%d" % i), entry(f"d/.wh.{i - 50}"))
        for i in range(1, 100)
    ]
    source = oci_archive(tmp_path / "image.tar", images.busybox(), *layers)
    succeeds(server.cli("template", "import", name, source))
    assert create(template=name).output("ls /d | wc -l; cat /top") == "50\n99"


def test_a_compressed_docker_archive_may_repeat_a_layer(server, tmp_path, name):
    add, remove = tar_of(entry("file", name.encode())), tar_of(entry(".wh.file"))
    source = oci_archive(tmp_path / "oci.tar", images.busybox(), add, remove, add)
    saved = tmp_path / "docker.tar"
    images.skopeo("copy", source, f"docker-archive:{saved}")
    saved.write_bytes(gzip.compress(saved.read_bytes()))
    succeeds(server.cli("template", "import", name, f"docker-archive:{saved}"))
    assert succeeds(server.cli("run", "--template", name, "--", "cat", "/file")) == name


def test_an_image_may_have_no_layer(server, tmp_path, name):
    succeeds(server.cli("template", "import", name, oci_archive(tmp_path / "image.tar")))


@local_registry
def test_images_on_one_base_fetch_and_store_it_once(new_server, fake):
    server = new_server()
    base = tar_of(entry("big", os.urandom(32 * MIB)))

    def used_after_import(tag):
        image = fake.add(tag, base, tar_of(entry("own", tag.encode())), compress=bytes)
        succeeds(server.cli("template", "import", tag, image))
        subprocess.run(["sync", "--file-system", server.data_dir], check=True)
        return shutil.disk_usage(server.data_dir).used

    with server.on_own_disk("4G"):
        server.start()
        first, *_, last = (used_after_import(f"image{number}") for number in range(5))
    assert last - first < 16 * MIB
    assert len(fake.requests_for(digest_of(base))) == 1


@local_registry
def test_naming_another_organisations_layer_neither_gets_it_nor_shows_that_it_exists(
    new_server, fake
):
    server = new_server("--registries", fake.host).start()
    owner, stranger = server.new_org(), server.new_org()
    private, unknown = (tar_of(entry("secret", os.urandom(100))) for _ in range(2))
    assert build_with(owner, "own", **{"import": fake.add("own", private)})["state"] == "succeeded"

    def outcome(api, tag, layer):
        """Imports an image that names the layer, from a registry that does not have it."""
        image, blob = fake.add(tag, layer), digest_of(gzipped(layer))
        del fake.documents[blob]
        error = build_with(api, tag, **{"import": image}).get("error")
        return error and error.replace(image, "IMAGE").replace(blob, "BLOB")

    assert not outcome(owner, "again", private)
    assert "404" in outcome(stranger, "guess", private)
    assert outcome(stranger, "guess", private) == outcome(stranger, "guess", unknown)


@local_registry
def test_a_layer_cannot_pass_for_another(server, fake, name):
    real, false = (tar_of(entry("file", os.urandom(100))) for _ in range(2))
    lying = fake.add("lying", real, compress=lambda _: gzipped(false))
    assert "diff_id" in stderr_of_failure(server.cli("template", "import", name, lying))
    succeeds(server.cli("template", "import", name, fake.add("honest", real)))
    assert len(fake.requests_for(digest_of(gzipped(real)))) == 1


def test_the_limits_count_the_layers_that_the_node_has(new_server, tmp_path):
    server = new_server("--image-max-mib", "4", "--image-max-files", "50").start()
    base = tar_of(entry("big", bytes(3 * MIB)), *(entry(f"f{i}") for i in range(40)))

    def pull(*layers):
        return server.cli("template", "import", "app", oci_archive(tmp_path / "image.tar", *layers))

    succeeds(pull(base))
    cases = {
        "(--image-max-mib) at 'more'": tar_of(entry("more", bytes(2 * MIB))),
        "(--image-max-files) at 'g9'": tar_of(*(entry(f"g{i}") for i in range(20))),
        "4 MiB (--image-max-mib)": tar_of(entry("padded")) + bytes(20 * MIB),
    }
    for expected, layer in cases.items():
        assert expected in stderr_of_failure(pull(base, layer))


@pytest.mark.one_machine("a cluster's uploads are in its blob store")
def test_an_imported_archive_leaves_the_disk_and_can_still_be_named(new_server, tmp_path):
    server = new_server().start()
    oci_archive(tmp_path / "image.tar", images.busybox())
    archive = (tmp_path / "image.tar").read_bytes()
    upload = digest_of(archive).removeprefix("sha256:")
    assert server.api.request("PUT", f"/v1/uploads/{upload}", archive).status < 300
    request = {"import": f"oci-archive:{upload}"}
    rivals = [server.api.post(f"/v1/templates/t{i}/builds", request).expect(202) for i in range(8)]
    assert {images.finished(server.api, build)["state"] for build in rivals} == {"succeeded"}
    until(lambda: server.stored("uploads") == [], "the upload to go")
    assert build_with(server.api, "later", **request)["state"] == "succeeded"

    # A client that is told that it need not send the archive may rely on that.
    assert server.api.request("PUT", f"/v1/uploads/{upload}", archive).status < 300
    assert server.api.get(f"/v1/uploads/{upload}").status < 300
    for _ in range(2):
        assert build_with(server.api, "forced", force=True, **request)["state"] == "succeeded"
    assert len(server.stored("uploads")) == 1


def test_listings_that_layers_write_again_count_as_size(new_server, tmp_path):
    server = new_server("--image-max-mib", "2").start()
    names = tar_of(*(entry(f"d/{i:0250}") for i in range(2000)))
    layers = [tar_of(entry(f"d/new{i}")) for i in range(8)]
    archive = oci_archive(tmp_path / "image.tar", names, *layers)
    for _ in range(2):
        message = stderr_of_failure(server.cli("template", "import", "app", archive))
        assert "--image-max-mib" in message
        assert "layer 9 of 9" not in message


def test_a_sparse_map_cannot_go_on_for_ever(server, tmp_path, name):
    sparse = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.realsize": "1"}
    layer = tar_of(entry("file", b"999999999\n" + b"0\n" * 5 * MIB, pax_headers=sparse))
    (tmp_path / "outer.tar").write_bytes(layer)
    for archive in (oci_archive(tmp_path / "a.tar", layer), f"oci-archive:{tmp_path}/outer.tar"):
        result = server.cli("template", "import", name, archive)
        assert "a header of over 4 MiB" in stderr_of_failure(result)
    context = images.gzipped(layer)
    upload = digest_of(context).removeprefix("sha256:")
    assert server.api.request("PUT", f"/v1/uploads/{upload}", context).status < 300
    build = build_with(server.api, name, dockerfile="FROM scratch\nCOPY . /", context_sha256=upload)
    assert "a header of over 4 MiB" in build["error"]
