"""Small packages for real package managers, published on the mock site good.test."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import zipfile
from pathlib import Path

from harness.images import entry, tar_of
from harness.sites import wheel

FOR_GOOD = {"Cache_Control": "public, max-age=31536000, immutable"}
WHEEL = "/files/hello-1.0-py3-none-any.whl"
TARBALL = "/npm/hello/-/hello-1.0.0.tgz"
DEB = "/debian/hello-space_1_all.deb"
CRATE = "/crates/hello/1.0.0/download"
GO_ZIP = "/go/good.test/hello/@v/v1.0.0.zip"


def tgz(files):
    return gzip.compress(tar_of(*(entry(name, text.encode()) for name, text in files.items())))


def publish_for_python(sites):
    sites.publish(
        "/simple/hello/", f'<a href="{WHEEL}">hello</a>'.encode(), Content_Type="text/html"
    )
    sites.publish(WHEEL, wheel(), **FOR_GOOD)


def publish_for_npm(sites):
    """Returns the files of a project that depends on the package."""
    about = {"name": "hello", "version": "1.0.0"}
    tarball = tgz(
        {"package/package.json": json.dumps(about), "package/index.js": "console.log('installed')"}
    )
    sites.publish(TARBALL, tarball, **FOR_GOOD)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(tarball).digest()).decode()
    project = {"name": "project", "dependencies": {"hello": "1.0.0"}}
    locked = {"version": "1.0.0", "resolved": f"https://good.test{TARBALL}", "integrity": integrity}
    lock = {"lockfileVersion": 3, "packages": {"": project, "node_modules/hello": locked}}
    return {"package.json": json.dumps(project), "package-lock.json": json.dumps(lock)}


def publish_for_apt(sites):
    """Like Debian's own mirrors, this says nothing about how long its files stay fresh."""
    tree = sites.folder / "deb"
    (tree / "DEBIAN").mkdir(parents=True, exist_ok=True)
    control = "Package: hello-space\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: b\n"
    (tree / "DEBIAN/control").write_text(control)
    (tree / "hello").write_text("installed\n")
    file = sites.folder / "hello.deb"
    subprocess.run(["dpkg-deb", "--build", tree, file], check=True, capture_output=True)
    deb = file.read_bytes()
    sites.publish(DEB, deb)
    digest = hashlib.sha256(deb).hexdigest()
    index = f"{control}Filename: {DEB.split('/')[2]}\nSize: {len(deb)}\nSHA256: {digest}\n"
    sites.publish("/debian/Packages", index.encode())
    for name in (
        "InRelease",
        "Release",
        "Packages.xz",
        "Packages.bz2",
        "Packages.lzma",
        "Packages.gz",
        "Packages.lz4",
        "Packages.zst",
    ):
        sites.pages[f"/debian/{name}"] = lambda web: web.reply(b"", 404)
    return """echo 'deb [trusted=yes] http://good.test/debian /' > /etc/apt/sources.list
        apt-get update -qo Acquire::Languages=none >&2 &&
        apt-get install -y hello-space >&2 && cat /hello"""


def publish_for_cargo(sites):
    package = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    crate = tgz({"hello-1.0.0/Cargo.toml": package.format("hello"), "hello-1.0.0/src/lib.rs": ""})
    sites.publish(CRATE, crate, **FOR_GOOD)
    sites.publish("/index/config.json", b'{"dl": "https://good.test/crates"}')
    listed = {"name": "hello", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    sites.publish(
        "/index/he/ll/hello",
        json.dumps(listed | {"cksum": hashlib.sha256(crate).hexdigest()}).encode(),
    )
    wants = '[dependencies]\nhello = {version = "1", registry = "mock"}\n[lib]\npath = "Cargo.toml"'
    return {"Cargo.toml": package.format("project") + wants}


def publish_for_go(sites):
    module = b"module good.test/hello\n"
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("good.test/hello@v1.0.0/go.mod", module)
    for ending, body in {
        "zip": data.getvalue(),
        "mod": module,
        "info": b'{"Version": "v1.0.0"}',
    }.items():
        sites.publish(GO_ZIP.removesuffix("zip") + ending, body, Cache_Control="max-age=10800")


def install_pip(sandbox):
    """Copies the host's pip into a sandbox, and returns a command that lacks only the index."""
    (pip,) = Path("/usr/share/python-wheels").glob("pip-*.whl")
    assert sandbox.server.cli("cp", pip, f"{sandbox.id}:pip.whl").returncode == 0
    # The host's pip may be older than the guest's Python, and need pkgutil.ImpImporter, which newer
    # Pythons lack.
    patch = "sed -i '1i import pkgutil; pkgutil.ImpImporter = type(None)' pip/__main__.py"
    sandbox.output(f"python3 -m zipfile -e pip.whl . && {patch}")
    return "python3 -m pip -q install --disable-pip-version-check -t lib hello -i"
