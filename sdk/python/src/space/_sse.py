"""Parses server-sent events."""

import json
from typing import Any


class EventParser:
    """Reads one connection. Its bytes may arrive in any pieces."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[tuple[str | None, Any]]:
        """Returns the id and the JSON data of each event that is now complete."""
        *blocks, self._partial = (self._partial + data).split(b"\n\n")
        events = []
        for block in blocks:
            fields = dict(line.partition(b":")[::2] for line in block.split(b"\n"))
            if b"data" in fields:
                event_id = fields.get(b"id", b"").strip().decode()
                events.append((event_id or None, json.loads(fields[b"data"])))
        return events
