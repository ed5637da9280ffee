"""Disposable Linux machines for AI agents.

with Sandbox.create() as box:
    print(box.run("uname -a").stdout)
"""

# The build writes _sync from _async: see unasync.py.
from ._async.client import AsyncClient
from ._async.process import AsyncProcess
from ._async.sandbox import AsyncSandbox
from ._sync.client import Client
from ._sync.process import Process
from ._sync.sandbox import Sandbox
from .errors import (
    BuildError,
    CommandError,
    ConfigurationError,
    ConflictError,
    ForbiddenError,
    InvalidRequestError,
    NotFoundError,
    QuotaExceededError,
    SpaceError,
    UnauthorizedError,
    UnavailableError,
    UnreachableError,
)
from .models import (
    Change,
    Checkpoint,
    Credential,
    EgressDecision,
    FileInfo,
    Output,
    Port,
    Release,
    Result,
    SandboxInfo,
)
from .policy import NetworkPolicy

__all__ = [
    "AsyncClient",
    "AsyncProcess",
    "AsyncSandbox",
    "BuildError",
    "Change",
    "Checkpoint",
    "Client",
    "CommandError",
    "ConfigurationError",
    "ConflictError",
    "Credential",
    "EgressDecision",
    "FileInfo",
    "ForbiddenError",
    "InvalidRequestError",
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
    "SpaceError",
    "UnauthorizedError",
    "UnavailableError",
    "UnreachableError",
]
