"""A real S3 server, with one bucket."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import TIMEOUT, until
from harness.server import SYSTEM_DIR

MINIO = shutil.which("minio", path=f"{SYSTEM_DIR}/minio/bin:{os.environ['PATH']}")
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "a secret/with+signs"}


class Minio:
    """A MinIO server, started inside the context `within()`, such as a network namespace."""

    def __init__(self, folder, host="127.0.0.1", port=None, within=contextlib.nullcontext):
        self.folder, self.within, self.process = folder, within, None
        self.region = None  # Without one, MinIO accepts a signature for any region.
        (folder / "bucket").mkdir(parents=True)
        if port is None:
            with socket.create_server((host, 0)) as probe:
                port = probe.getsockname()[1]
        self.address = f"{host}:{port}"
        self.flags = (
            *("--blob-store", "s3://bucket/some/prefix"),
            *("--s3-endpoint", f"http://{self.address}"),
        )

    def start(self):
        assert MINIO, "there is no minio on the PATH or in the system folder"
        user, password = KEYS.values()
        env = {
            "MINIO_ROOT_USER": user,
            "MINIO_ROOT_PASSWORD": password,
            "HOME": str(self.folder.parent),
        }
        if self.region:
            env["MINIO_SITE_REGION"] = self.region
        with self.within():
            self.process = subprocess.Popen(
                [MINIO, "server", "--quiet", "--address", self.address, self.folder],
                env=env | {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off"},
                stdout=subprocess.DEVNULL,
            )
        ready = ["curl", "-fs", "--noproxy", "*", f"http://{self.address}/minio/health/cluster"]
        until(lambda: subprocess.run(ready).returncode == 0, "MinIO")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait(TIMEOUT)

    def new_session(self):
        """Returns temporary keys from MinIO's own STS, under the names that STS gives them."""
        command = [
            *("curl", "-fsS", "--noproxy", "*", "--user", ":".join(KEYS.values())),
            *("--aws-sigv4", f"aws:amz:{self.region or 'us-east-1'}:sts"),
            *("--data", "Action=AssumeRole&Version=2011-06-15", f"http://{self.address}/"),
        ]
        answer = ElementTree.fromstring(subprocess.check_output(command, timeout=TIMEOUT))
        return {each.tag.split("}")[1]: each.text for each in answer.find(".//{*}Credentials")}

    def objects(self):
        # Unlike rglob, os.walk skips a folder that is removed during the walk.
        walk = os.walk(self.folder / "bucket")
        return [Path(folder, "xl.meta") for folder, _, names in walk if "xl.meta" in names]
