"""Translates a kernel's messages into the events of an /execute stream."""

import re
from datetime import UTC, datetime

from .mime import FIELDS
from .wire import Json, Message

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def error_event(name: str, value: str, traceback: str = "") -> Json:
    return {"type": "error", "name": name, "value": value, "traceback": traceback}


def to_event(message: Message) -> Json | None:
    content = message.content
    match message.type:
        case "stream" if content["text"]:
            now = datetime.now(UTC).isoformat()
            return {"type": content["name"], "text": content["text"], "timestamp": now}
        case "execute_result" | "display_data" | "update_display_data" if content["data"]:
            return result_event(content["data"], is_main=message.type == "execute_result")
        case "error":
            traceback = COLOUR.sub("", "\n".join(content["traceback"]))
            return error_event(content["ename"], content["evalue"], traceback)
    return None


def result_event(bundle: Json, *, is_main: bool) -> Json:
    event: Json = {"type": "result", "is_main_result": is_main}
    for mime_type, value in bundle.items():
        if mime_type in FIELDS:
            event[FIELDS[mime_type]] = value
        else:
            event.setdefault("extra", {})[mime_type] = value
    text = event.get("text")
    if isinstance(text, str) and len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        event["text"] = text[1:-1]
    return event
