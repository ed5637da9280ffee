"""The server's responses. Fields have the API's names. Newer servers may add new states."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal


@dataclass(frozen=True)
class SandboxInfo:
    id: str
    name: str | None
    forked_from: str | None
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
    end_offset: int = 0  # Pass it to `attach`, to go on after this chunk.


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

    id: str | None  # None for a system template's.
    template_name: str
    reference: str
    tags: list[str]
    user: str
    entrypoint: list[str]
    cmd: list[str]
    created_at: datetime


@dataclass(frozen=True)
class Template:
    name: str
    description: str
    is_system: bool = field(metadata={"key": "system"})
    created_at: datetime


@dataclass(frozen=True)
class Build:
    """A build is `pending`, `running`, `succeeded` or `failed`."""

    id: str = field(metadata={"key": "job_id"})
    template_name: str
    state: str
    error: str | None
    created_at: datetime


@dataclass(frozen=True)
class Volume:
    id: str = field(metadata={"key": "volume_id"})
    name: str | None
    size_gib: int
    state: str
    sandbox_ids: list[str]
    created_at: datetime


@dataclass(frozen=True)
class Mount:
    """A volume to attach, by its name or id. Several sandboxes may share one that is read-only."""

    volume: str
    read_only: bool = False


@dataclass(frozen=True)
class CommandRecord:
    """One entry of a sandbox's history. Its state is `running`, `exited` or `not_started`."""

    process_id: str
    number: int
    api: str
    command: list[str]
    command_truncated: bool
    command_masked: bool
    terminal: bool
    user: str | None
    cwd: str | None
    env_names: list[str]
    state: str
    exit_code: int | None
    cause: str | None
    error: str | None
    started_at: datetime
    ended_at: datetime | None
    output_tail: str
    output_bytes: int


@dataclass(frozen=True)
class Event:
    id: str
    sequence: int
    type: str
    timestamp: datetime
    data: dict[str, Any]


@dataclass(frozen=True)
class Webhook:
    id: str
    url: str
    name: str
    types: list[str]
    enabled: bool
    secret: str | None = field(repr=False)  # Only from `create`.
    created_at: datetime


@dataclass(frozen=True)
class Delivery:
    """One event on its way to a webhook. Its state is `pending`, `succeeded` or `failed`."""

    id: str
    event_id: str
    event_type: str
    sequence: int
    state: str
    attempts: int
    last_attempt_at: datetime | None
    last_status: int | None
    last_error: str | None
    next_attempt_at: datetime | None


@dataclass(frozen=True)
class Login:
    """A login for a registry of images, such as "ghcr.io". The server does not store it."""

    registry: str
    username: str
    password: str = field(repr=False)
