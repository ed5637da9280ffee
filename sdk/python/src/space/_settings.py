"""The server's URLs and token. There is no default, so nothing is sent to a guessed address."""

import ipaddress
import os
import ssl
from dataclasses import dataclass, field
from typing import Any

import httpx

from .errors import ConfigurationError

# The longest that the server holds a response. An idle stream sends a keep-alive every 15 s.
LONGEST_WAIT_SECONDS = 30
_TIMEOUT = httpx.Timeout(120, connect=10)


@dataclass(frozen=True)
class Settings:
    api_url: str
    data_plane_url: str  # Empty if it was not given.
    token: str = field(repr=False)
    retry_for: float

    @staticmethod
    def resolve(
        api_url: str | None, data_plane_url: str | None, token: str | None, retry_for: float
    ) -> "Settings":
        has_data_plane = data_plane_url or os.environ.get("SPACE_DATA_PLANE_URL", "").strip()
        return Settings(
            _url(api_url, "SPACE_API_URL"),
            _url(data_plane_url, "SPACE_DATA_PLANE_URL") if has_data_plane else "",
            _token(token),
            retry_for,
        )

    def http_options(self) -> dict[str, Any]:
        urls = httpx.URL(self.api_url), httpx.URL(self.data_plane_url or self.api_url)
        # Loading the root certificates takes longer than creating a sandbox, so skip it for plain
        # HTTP.
        has_tls = any(url.scheme == "https" for url in urls)
        tls = ssl.create_default_context() if has_tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return {
            "verify": tls,
            "timeout": _TIMEOUT,
            # Each running command holds a connection, so a cap would starve the other calls.
            "limits": httpx.Limits(max_connections=None, max_keepalive_connections=20),
            # A company's proxy cannot reach this machine's loopback.
            "trust_env": not all(_is_loopback(url.host) for url in urls),
        }


def _setting(given: str | None, variable: str) -> str:
    value = (os.environ.get(variable, "") if given is None else given).strip()
    if not value:
        raise ConfigurationError(
            f'{variable} is not set: run `eval "$(space env)"`, or give the value to the client'
        )
    return value


def _url(given: str | None, variable: str) -> str:
    text = _setting(given, variable).rstrip("/")
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ConfigurationError(f"{variable} is not a URL: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigurationError(f"{variable} must start with http:// or https:// and a host")
    return text.removesuffix("/v1")


def _token(given: str | None) -> str:
    token = _setting(given, "SPACE_API_TOKEN")
    # The HTTP library would reject such a token too, but its error message would reveal the token.
    if not (token.isascii() and token.isprintable()):
        raise ConfigurationError("SPACE_API_TOKEN has characters that no token has")
    return token


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
