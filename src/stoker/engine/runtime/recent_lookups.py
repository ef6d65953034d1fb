"""Spares a cloud the questions that each member of a large group would ask again.

The answer about an image, a machine type, a zone, a network or a subnet serves one walker for a
second. Any call of that walker which might change one of those drops all the answers.
"""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

from stoker.clouds.networks import Network, Subnet
from stoker.clouds.view import CloudCall

R = TypeVar("R")

_SECONDS = 1.0
_LOOKUPS = frozenset({"image", "machine_type", "machine_types", "zones", "default_network"})
_HARMLESS = frozenset(
    {"find", "owned", "every", "placements", "member_health", "set_members"}
    | {"ensure_port", "ensure_volume", "ensure_instance", "attach", "associate"}
)


class RecentLookups:
    def __init__(self) -> None:
        self._answers: dict[Hashable, Any] = {}
        self._until = 0.0
        self._changing = 0  # The calls in flight that might change an answer.

    def answer(
        self, region: str | None, call: CloudCall[R], ask: Callable[[], Awaitable[R]]
    ) -> Awaitable[R]:
        if call.method in _LOOKUPS or (call.method == "find" and call.args[0] in (Network, Subnet)):
            return self._look_up((region, call.method, call.args, *call.kwargs.items()), ask)
        return ask() if call.method in _HARMLESS else self._change(ask)

    async def _look_up(self, key: Hashable, ask: Callable[[], Awaitable[R]]) -> R:
        if self._changing:
            return await ask()
        if (now := asyncio.get_running_loop().time()) > self._until:
            self._answers, self._until = {}, now + _SECONDS
        answers = self._answers  # An answer that a change has overtaken goes to the dropped map.
        if key not in answers:
            answers[key] = await ask()
        found: R = answers[key]
        return found

    async def _change(self, ask: Callable[[], Awaitable[R]]) -> R:
        self._answers, self._changing = {}, self._changing + 1
        try:
            return await ask()
        finally:
            self._changing -= 1
