"""Network policies, which say what a sandbox may connect to."""

import ipaddress
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ._wire import present, strings
from .errors import InvalidRequestError
from .models import Credential

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


@dataclass(frozen=True, kw_only=True)
class NetworkPolicy:
    """Entries are domains, `*.domains`, addresses and ranges.

    Each credential's hosts are allowed too, and get its header on every HTTPS request. TLS is
    intercepted wherever names decide, except to the hosts in `exempt`, or with `intercept=False`.
    `record` and `replay` name a recording. A replay needs no `allow`.
    """

    allow: Sequence[str] = ()
    deny: Sequence[str] = ()
    credentials: Sequence[Credential] = ()
    allow_by_default: bool = False
    intercept: bool = True
    exempt: Sequence[str] = ()
    record: str | None = None
    replay: str | None = None

    def document(self) -> dict[str, Any]:
        """Returns the policy as the JSON document that the API takes."""
        hosts = [host for credential in self.credentials for host in credential.hosts]
        allowed = dict.fromkeys(strings(self.allow) + hosts)
        is_open = self.allow_by_default or (self.replay and not self.allow)
        interception = "credential_hosts" if self.credentials else None
        return present(
            tls_interception=interception if self.intercept else "off",
            record=self.record,
            replay=self.replay,
        ) | {
            "egress": {
                "default_action": "allow" if is_open else "deny",
                "allow": [_destination(entry) for entry in allowed],
                "deny": [_destination(entry) for entry in strings(self.deny)],
            },
            "tls_interception_exemptions": [_destination(entry) for entry in strings(self.exempt)],
            "network_credential_rules": [
                rule for credential in self.credentials for rule in _rules(credential)
            ],
        }


AnyPolicy = NetworkPolicy | Mapping[str, Any]


def document_of(policy: AnyPolicy) -> dict[str, Any]:
    return policy.document() if isinstance(policy, NetworkPolicy) else dict(policy)


def _destination(entry: str) -> dict[str, str]:
    try:
        ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return {"wildcard_domain" if entry.startswith("*.") else "domain": entry}
    return {"cidr" if "/" in entry else "ip": entry}


def _rules(credential: Credential) -> list[dict[str, Any]]:
    if not credential.hosts:
        raise InvalidRequestError(f"the credential {credential.id} names no host to send it to")
    binding = {"header_name": credential.header_name, "credential_reference_id": credential.id}
    return [
        {
            "rule_id": f"{credential.id}-{number}",
            "destination": {"exact_host": host},
            "supported_http_methods": _METHODS,
            "credential_header_bindings": [binding],
        }
        for number, host in enumerate(credential.hosts)
    ]
