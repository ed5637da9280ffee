#!/usr/bin/env python3
"""Writes src/space/_sync from src/space/_async, so that each rule is written once.

The wheel's build runs this. Run it yourself before type-checking a checkout.
"""

import re
import shutil
from pathlib import Path

PACKAGE = Path(__file__).parent / "src/space"
REWRITES = {
    r"\b(async|await) ": "",
    r"\bAsync(?=[A-Z])": "",
    r"\bStopAsyncIteration\b": "StopIteration",
    r"\bfrom asyncio import sleep\b": "from time import sleep",
    r"\bfrom asyncio import to_thread\b": "from .._background import to_thread",
    r"(?:\b|(?<=__))a(enter|exit|iter|next|close|read|iter_bytes)(?=\b|__)": r"\1",
}


def main() -> None:
    target = PACKAGE / "_sync"
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    for source in (PACKAGE / "_async").glob("*.py"):
        text = source.read_text()
        for pattern, replacement in REWRITES.items():
            text = re.sub(pattern, replacement, text)
        (target / source.name).write_text(f"# Made from _async/{source.name}. Edit that.\n{text}")


if __name__ == "__main__":
    main()
