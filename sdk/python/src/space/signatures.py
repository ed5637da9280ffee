"""The receiver's side of a webhook."""

import base64
import hmac
import json
import time
from collections.abc import Mapping

from ._wire import parse
from .errors import SignatureError
from .models import Event


def verify_webhook(
    secret: str, headers: Mapping[str, str], body: bytes, *, tolerance: float = 300
) -> Event:
    """Returns the event in a webhook's request, given the body exactly as it arrived.

    Raises SignatureError unless it was signed with `secret` within `tolerance` seconds of now.
    """
    given = {name.lower(): value for name, value in headers.items()}
    stamp = given.get("webhook-timestamp", "")
    signed = f"{given.get('webhook-id')}.{stamp}.".encode() + body
    digest = hmac.digest(base64.b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    expected = b"v1," + base64.b64encode(digest)
    signatures = given.get("webhook-signature", "").encode().split()
    if not any(hmac.compare_digest(expected, each) for each in signatures):
        raise SignatureError("the request was not signed with this secret")
    if abs(time.time() - int(stamp)) > tolerance:
        raise SignatureError(f"the request was not signed within {tolerance:g} s of now")
    return parse(Event, json.loads(body))
