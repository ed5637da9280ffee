from .._wire import parse
from ..models import EgressDecision
from ..policy import AnyPolicy, document_of
from .api import AsyncApi


class AsyncNetwork:
    """A sandbox's outgoing traffic: its network policy and its egress log."""

    def __init__(self, api: AsyncApi, sandbox_path: str) -> None:
        self._api = api
        self._sandbox_path = sandbox_path

    async def set_policy(self, policy: AnyPolicy) -> None:
        """Replaces the whole policy, and cuts the connections that the new one does not allow."""
        change = {"mode": "set", "policy": document_of(policy)}
        await self._api.operate("PATCH", self._sandbox_path, {"network_policy": change})

    async def log(self) -> list[EgressDecision]:
        """Returns the last 500 decisions to allow or deny traffic, oldest first."""
        found = await self._api.collect(f"{self._sandbox_path}/egress-log")
        return [parse(EgressDecision, item) for item in found]
