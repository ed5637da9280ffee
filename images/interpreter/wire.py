"""Encodes and decodes Jupyter's messages as ZeroMQ frames."""

import hmac
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

DELIMITER = b"<IDS|MSG>"

Json = dict[str, Any]


@dataclass(frozen=True)
class Message:
    type: str
    # The id of the request that this message responds to.
    parent: str | None
    content: Json


def encode(key: str, kind: str, content: Json) -> tuple[str, list[bytes]]:
    """Returns the id of a new request, and its frames."""
    request = uuid.uuid4().hex
    header = {
        "msg_id": request,
        "msg_type": kind,
        "session": "space",
        "username": "space",
        "date": datetime.now(UTC).isoformat(),
        "version": "5.3",
    }
    parts = [json.dumps(part).encode() for part in (header, {}, {}, content)]
    signature = hmac.new(key.encode(), b"".join(parts), "sha256").hexdigest()
    return request, [DELIMITER, signature.encode(), *parts]


def decode(frames: list[bytes]) -> Message:
    """Parses a message. The signature is not checked, because the sender is our own child."""
    start = frames.index(DELIMITER) + 2
    header, parent, _, content = (
        json.loads(frame.decode(errors="replace")) for frame in frames[start : start + 4]
    )
    return Message(header["msg_type"], (parent or {}).get("msg_id"), content)
