"""A command's event stream, followed across any number of connections."""

import base64
import codecs
import json
from collections import deque
from typing import Any

from ._failures import from_fields
from .errors import ConflictError, SpaceError
from .models import Output


class Transcript:
    """Parses the stream's bytes, and keeps the output, the exit and the position to resume from."""

    def __init__(self) -> None:
        self.unread: deque[Output] = deque()
        self.last_event_id: str | None = None
        self.exit: dict[str, Any] | None = None
        self.has_gap = False
        self._partial = b""
        self._error: SpaceError | None = None
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {"stdout": decoder("replace"), "stderr": decoder("replace")}

    def begin_connection(self) -> None:
        """Discards any partly received event, which the server will send again."""
        self._partial, self._error = b"", None

    def feed(self, data: bytes) -> None:
        *events, self._partial = (self._partial + data).split(b"\n\n")
        for event in events:
            fields = dict(line.partition(b":")[::2] for line in event.split(b"\n"))
            if b"data" in fields:
                self._note(json.loads(fields[b"data"]))
            if b"id" in fields:
                self.last_event_id = fields[b"id"].strip().decode()

    def why_it_ended(self) -> SpaceError | None:
        """Returns the error, if any, that the server sent before ending the stream early."""
        return self._error

    def _note(self, frame: dict[str, Any]) -> None:
        match frame["type"]:
            case "stdout" | "stderr":
                data = base64.b64decode(frame["data_base64"])
                text = self._decoders[frame["type"]].decode(data)
                self.unread.append(Output(frame["type"], data, text))
            case "resync_required":
                self.has_gap = True
            case "process_exited":
                self.exit = frame
                self.has_gap |= frame["output_truncated"]
            case "error":
                self._error = from_fields(frame)
            case "closed" if frame["reason"] == "revoked":
                self._error = ConflictError("the command's session was revoked", code="conflict")
