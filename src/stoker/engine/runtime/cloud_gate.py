"""Every call to a cloud passes here: it gets a slot and a deadline, and is retried."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol, TypeVar

from stoker.clouds.cloud import Cloud
from stoker.clouds.errors import BadCredential, CallTimedOut, CloudError, RateLimited, Transient
from stoker.clouds.token import Token
from stoker.clouds.view import CloudCall, CloudView
from stoker.engine.runtime.recent_lookups import RecentLookups
from stoker.model.backoff import Backoff

R = TypeVar("R")

TRIES = 10
_TRIES_UNANSWERED = 3
_BACKOFF = Backoff(first=0.2, longest=20)


class CloudSource(Protocol):
    async def open(self, name: str, root_id: str | None = None) -> Cloud:
        """The cloud of that name, started. Raises NotFound.

        A cloud that acts as its callers uses the trust of the root stack. With no stack it uses
        the token of the current request, and with neither it refuses every call.
        """


class Caller(Protocol):
    """The work on whose behalf calls are made."""

    def before_call(self) -> None:
        """A slot has come free. Raise to give it up."""

    async def before_retry(self, error: CloudError, tries: int, pause: float) -> None:
        """Wait about that long, or raise to give up."""


class CloudGate:
    def __init__(self, source: CloudSource) -> None:
        self.source = source
        # It is told of a cloud, and of the resources whose calls to it may yet take effect.
        self.on_cut_off: Callable[[str, set[str]], None] = lambda cloud, keys: None
        self._slots: dict[tuple[str, int], asyncio.Semaphore] = {}

    def guard(
        self, cloud: Cloud, region: str | None, caller: Caller, recent: RecentLookups | None = None
    ) -> Cloud:
        """A view of the cloud whose capability calls go through `call`, unless `recent` answers."""

        def through_gate(call: CloudCall[R]) -> Awaitable[R]:
            ask = partial(self.call, cloud, region, caller, call)
            return recent.answer(region, call, ask) if recent else ask()

        return CloudView(_in_region(cloud, region), through_gate)

    def guard_questions(self, cloud: Cloud, region: str | None) -> Cloud:
        """Like `guard`, for one round of calls that change nothing. Each is made only once."""
        answers: dict[str, asyncio.Task[Any]] = {}

        def once(call: CloudCall[R]) -> Awaitable[R]:
            if call.capability is None:  # A provider's call holds a function, so has no key.
                return self.call(cloud, region, Impatient(), call)
            if (key := repr(call)) not in answers:
                answers[key] = asyncio.create_task(self.call(cloud, region, Impatient(), call))
            return answers[key]

        return CloudView(_in_region(cloud, region), once)

    async def call(
        self,
        opened: Cloud,
        region: str | None,
        caller: Caller,
        work: Callable[[Cloud], Awaitable[R]],
    ) -> R:
        """Run `work` in one of the cloud's slots, and again after each passing error."""
        actor = opened.context.actor
        tries = unanswered = 0
        while True:
            # The cloud is opened for each try, since a new credential brings a new object.
            cloud = await self.source.open(opened.name, actor.root_id if actor else None)
            try:
                async with self.slots(cloud):
                    caller.before_call()
                    return await self._within_deadline(_in_region(cloud, region), work)
            except (Transient, RateLimited, BadCredential) as error:
                tries += 1
                unanswered += isinstance(error, CallTimedOut)
                if unanswered == _TRIES_UNANSWERED:
                    raise
                asked = error.retry_after if isinstance(error, RateLimited) else None
                pause = max(asked or 0, _BACKOFF.pause(tries))
                await caller.before_retry(error, tries, pause)

    async def _within_deadline(self, cloud: Cloud, work: Callable[[Cloud], Awaitable[R]]) -> R:
        try:
            async with asyncio.timeout(cloud.call_timeout) as deadline:
                return await work(cloud)
        except (TimeoutError, asyncio.CancelledError) as error:
            arguments = work.args if isinstance(work, CloudCall) else ()
            if keys := {each.id for each in arguments if isinstance(each, Token)}:
                self.on_cut_off(cloud.name, keys)
            if not (isinstance(error, TimeoutError) and deadline.expired()):
                raise
        raise CallTimedOut(
            f'the cloud "{cloud.name}" did not answer within {cloud.call_timeout:g} s '
            "(setting call_timeout)"
        )

    def slots(self, cloud: Cloud) -> asyncio.Semaphore:
        key = (cloud.name, int(cloud.context.settings.get("concurrency", cloud.concurrency)))
        if key not in self._slots:
            self._slots[key] = asyncio.Semaphore(key[1])
        return self._slots[key]


def _in_region(cloud: Cloud, region: str | None) -> Cloud:
    return cloud.in_region(region) if region else cloud


class Impatient:
    """A caller that someone is waiting for: a request, or one pass of a loop."""

    def before_call(self) -> None:
        pass

    async def before_retry(self, error: CloudError, tries: int, pause: float) -> None:
        if isinstance(error, BadCredential | CallTimedOut) or tries >= 3 or pause > 2:
            raise error
        await asyncio.sleep(pause)
