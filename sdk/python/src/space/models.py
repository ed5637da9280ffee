"""The server's responses. Fields have the API's names. Newer servers may add new states."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True)
class SandboxInfo:
    id: str
    name: str | None
    state: str
    template: str
    runtime: str
    metadata: dict[str, str | int | bool]
    failure_message: str | None
    created_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True)
class Output:
    """A chunk of a command's output. `text` omits a split character until the rest arrives."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    text: str


@dataclass(frozen=True)
class Result:
    """How a command ended: by `exit`, `signal`, `timeout`, `out_of_memory` or `sandbox_stopped`."""

    exit_code: int
    cause: str
    stdout_bytes: bytes
    stderr_bytes: bytes
    output_truncated: bool

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True)
class FileInfo:
    path: str
    name: str
    file_type: str
    size_bytes: int
    mode: int
    modified_at: datetime
    owner_uid: int
    owner_gid: int
    symlink_target: str | None


@dataclass(frozen=True)
class Checkpoint:
    id: str
    name: str | None = field(metadata={"key": "label"})
    size_bytes: int
    created_at: datetime
    expires_at: datetime | None


@dataclass(frozen=True)
class Change:
    """A file that has been `created`, `modified` or `removed` since a checkpoint."""

    path: str
    kind: str
    file_type: str
    size_bytes: int


@dataclass(frozen=True)
class Credential:
    """A reference to a secret that the server stores."""

    id: str = field(metadata={"key": "credential_reference_id"})
    name: str | None
    hosts: list[str]
    header_name: str


@dataclass(frozen=True)
class EgressDecision:
    time: datetime
    protocol: str
    name: str | None
    address: str | None
    port: int | None
    verdict: str
    rule: str
    allow_with: dict[str, Any] | None
    error: str | None
    sent_bytes: int
    received_bytes: int


@dataclass(frozen=True)
class Port:
    port: int
    visibility: str
    url: str


@dataclass(frozen=True)
class Release:
    """One version of a template. A create takes its `reference` as the template."""

    template_name: str
    reference: str
    tags: list[str]
    user: str
    entrypoint: list[str]
    cmd: list[str]
    created_at: datetime
