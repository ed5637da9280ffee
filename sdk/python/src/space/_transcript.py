"""A command's event stream, followed across any number of connections."""

import base64
import codecs
from collections import deque
from typing import Any

from .models import Output


class Transcript:
    """Keeps what a process's frames have said: its id, its output and its exit."""

    def __init__(self) -> None:
        self.unread: deque[Output] = deque()
        self.process_id = ""
        self.offset: int | None = None  # Just past the output so far. None before the start.
        self.exit: dict[str, Any] | None = None
        self.has_gap = False
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {"stdout": decoder("replace"), "stderr": decoder("replace")}

    def note(self, frame: dict[str, Any]) -> None:
        match frame["type"]:
            case "process_started":
                self.process_id, self.offset = frame["process_id"], frame["offset"]
            case "stdout" | "stderr":
                data = base64.b64decode(frame["data_base64"])
                text = self._decoders[frame["type"]].decode(data)
                self.offset = (self.offset or 0) + len(data)
                self.unread.append(Output(frame["type"], data, text, self.offset))
            case "resync_required":
                self.has_gap = True
            case "process_exited":
                self.exit = frame
                self.has_gap |= frame["output_truncated"]
