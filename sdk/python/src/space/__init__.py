"""Disposable Linux machines for AI agents.

with Sandbox.create() as box:
    print(box.run("uname -a").stdout)
"""

# The build writes _sync from _async: see unasync.py.
from ._async.client import AsyncClient
from ._async.events import AsyncEventStream
from ._async.process import AsyncProcess
from ._async.sandbox import AsyncSandbox
from ._sync.client import Client
from ._sync.events import EventStream
from ._sync.process import Process
from ._sync.sandbox import Sandbox
from .errors import (
    BuildError,
    CommandError,
    ConfigurationError,
    ConflictError,
    EventsExpiredError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    QuotaExceededError,
    SignatureError,
    SpaceError,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
)
from .models import (
    Build,
    Change,
    Checkpoint,
    CommandRecord,
    Credential,
    Delivery,
    EgressDecision,
    Event,
    FileInfo,
    Login,
    Mount,
    Output,
    Port,
    Release,
    Result,
    SandboxInfo,
    Template,
    Volume,
    Webhook,
)
from .policy import NetworkPolicy
from .signatures import verify_webhook

__all__ = [
    "AsyncClient",
    "AsyncEventStream",
    "AsyncProcess",
    "AsyncSandbox",
    "Build",
    "BuildError",
    "Change",
    "Checkpoint",
    "Client",
    "CommandError",
    "CommandRecord",
    "ConfigurationError",
    "ConflictError",
    "Credential",
    "Delivery",
    "EgressDecision",
    "Event",
    "EventStream",
    "EventsExpiredError",
    "FileInfo",
    "ForbiddenError",
    "InvalidRequestError",
    "Login",
    "Mount",
    "NetworkPolicy",
    "NotFoundError",
    "Output",
    "Port",
    "Process",
    "QuotaExceededError",
    "Release",
    "Result",
    "Sandbox",
    "SandboxInfo",
    "SignatureError",
    "SpaceError",
    "Template",
    "UnauthorizedError",
    "UnavailableError",
    "UnreachableError",
    "Volume",
    "Webhook",
    "verify_webhook",
]
