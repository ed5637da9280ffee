"""Makes the pause image from this machine's own files, so that no registry is needed."""

import hashlib
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

MEDIA = "application/vnd.oci.image"


def add_file(root, path):
    target = root / Path(path).relative_to("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not target.exists():
        shutil.copy(path, target)


def add_libraries(root, program):
    listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        add_file(root, library)


def add_programs(root, *paths):
    for path in paths:
        add_file(root, path)
        add_libraries(root, path)


def pack(root, archive, **config):
    """Writes the tree as an OCI archive of one layer."""
    blobs = root.with_suffix(".blobs")
    blobs.mkdir()
    draft = blobs / "draft"

    def keep(kind):
        with draft.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        size = draft.rename(blobs / digest).stat().st_size
        return {"mediaType": f"{MEDIA}.{kind}", "digest": f"sha256:{digest}", "size": size}

    def keep_json(kind, value):
        draft.write_text(json.dumps(value))
        return keep(f"{kind}.v1+json")

    subprocess.run(["tar", "-cf", draft, "-C", root, "."], check=True)
    layer = keep("layer.v1.tar")
    rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
    description = {"architecture": "amd64", "os": "linux", "config": config, "rootfs": rootfs}
    manifest = {"schemaVersion": 2, "config": keep_json("config", description), "layers": [layer]}
    index = {"schemaVersion": 2, "manifests": [keep_json("manifest", manifest)]}
    with tarfile.open(archive, "w") as out:
        out.add(blobs, "blobs/sha256")
        for name, value in {
            "index.json": index,
            "oci-layout": {"imageLayoutVersion": "1.0.0"},
        }.items():
            draft.write_text(json.dumps(value))
            out.add(draft, name)
    shutil.rmtree(blobs)
