"""Small OCI images, made entry by entry, and a real registry to push them to."""

import contextlib
import gzip
import hashlib
import http.client
import http.server
import io
import json
import socket
import subprocess
import tarfile
import threading
from pathlib import Path

from harness import TIMEOUT, until

BUSYBOX = Path("/bin/busybox").read_bytes()
LOGIN = ("robot", "open sesame")


def entry(name, data=b"", kind=tarfile.REGTYPE, **fields):
    info = tarfile.TarInfo(name)
    info.type, info.size, info.mode = kind, len(data), 0o755
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def folder(name, **fields):
    return entry(name, kind=tarfile.DIRTYPE, **fields)


def link(name, target, kind=tarfile.SYMTYPE):
    return entry(name, kind=kind, linkname=target)


def tar_of(*entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for info, data in entries:
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


def busybox():
    applets = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    return tar_of(
        *map(folder, ("bin", "etc")),
        folder("tmp", mode=0o1777),
        entry("bin/busybox", BUSYBOX),
        *(link(f"bin/{name}", "busybox") for name in applets if name != "busybox"),
        entry("etc/passwd", b"root:x:0:0::/root:/bin/sh\napp:x:70:71::/srv:/bin/sh\n"),
        entry("etc/group", b"root:x:0:\napp:x:71:\nstaff:x:50:\n"),
    )


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def gzipped(data):
    return gzip.compress(data, 1, mtime=0)


def image_blobs(*layers, architecture="amd64", compress=gzipped, **config):
    """Returns an image's index, and its other blobs by their digests."""
    blobs = {}

    def blob(kind, data):
        blobs[digest_of(data)] = data
        media = f"application/vnd.oci.image.{kind}"
        return {"mediaType": media, "digest": digest_of(data), "size": len(data)}

    image = {
        "architecture": architecture,
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": list(map(digest_of, layers))},
    }
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(image).encode()),
        "layers": [blob("layer.v1.tar+gzip", compress(layer)) for layer in layers],
    }
    index = {
        "schemaVersion": 2,
        "manifests": [blob("manifest.v1+json", json.dumps(manifest).encode())],
    }
    return json.dumps(index).encode(), blobs


def oci_archive(file, *layers, **options):
    """Writes an OCI archive, and returns its name as the source of an import."""
    index, blobs = image_blobs(*layers, **options)
    layout = entry("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
    file.write_bytes(
        tar_of(
            folder("blobs"),
            folder("blobs/sha256"),
            *(entry(f"blobs/{digest.replace(':', '/')}", data) for digest, data in blobs.items()),
            layout,
            entry("index.json", index),
        )
    )
    return f"oci-archive:{file}"


def skopeo(*arguments):
    subprocess.run(["skopeo", *arguments], check=True, capture_output=True, timeout=TIMEOUT)


class Registry:
    def __init__(self, home, with_login, address="127.0.0.1", certificate=None):
        with socket.create_server((address, 0)) as probe:
            self.port = probe.getsockname()[1]
        self.host = f"{address}:{self.port}"
        self.home = home
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(home / "store")}},
            "http": {"addr": self.host},
        }
        if certificate:
            config["http"]["tls"] = {"certificate": str(certificate), "key": str(certificate)}
        if with_login:
            subprocess.run(
                ["htpasswd", "-Bbc", home / "users", *LOGIN], check=True, capture_output=True
            )
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(home / "users")}}
        (home / "config.yml").write_text(json.dumps(config))
        self.log = home / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                ["docker-registry", "serve", home / "config.yml"], stdout=log, stderr=log
            )
        until(lambda: "listening on" in self.log.read_text(), "the registry")

    def push(self, name, *layers, **config):
        source = oci_archive(self.home / "image.tar", *layers, **config)
        skopeo(
            "copy",
            "--dest-tls-verify=false",
            f"--dest-creds={':'.join(LOGIN)}",
            source,
            f"docker://{self.host}/{name}",
        )
        return f"{self.host}/{name}"

    def pulls(self, name):
        return self.log.read_text().count(f'"GET /v2/{name}/manifests/')

    def close(self):
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def throttled(registry, refusals):
    """Runs a proxy for the registry that first responds 429 `refusals` times.

    Yields the proxy's host, and a list of its responses.
    """
    answers = []

    class Front(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if "/manifests/" in self.path and answers.count(429) < refusals:
                status, headers, body = 429, [("Retry-After", "1"), ("Content-Length", "0")], b""
            else:
                with contextlib.closing(http.client.HTTPConnection(registry.host)) as behind:
                    behind.request(
                        "GET",
                        self.path,
                        headers={"Accept": ", ".join(self.headers.get_all("Accept", []))},
                    )
                    reply = behind.getresponse()
                    status, headers, body = reply.status, reply.getheaders(), reply.read()
            answers.append(status)
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Front) as front:
        threading.Thread(target=front.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{front.server_port}", answers
        front.shutdown()


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def stderr_of_failure(result):
    assert result.returncode != 0, result.stdout
    return result.stderr


def steps_run(result):
    """Returns the instructions that a successful `space template build` did not find cached."""
    succeeds(result)
    return [
        line.split(": ", 1)[1] for line in result.stderr.splitlines() if line.startswith("[run]")
    ]


def finished(api, build):
    path = f"/v1/templates/{build['template_name']}/builds/{build['job_id']}"
    return api.get(path, headers={"Prefer": f"wait={TIMEOUT - 5}"}).expect(200)


def build_with(api, name, **body):
    return finished(api, api.post(f"/v1/templates/{name}/builds", body).expect(202))
