"""The Step that a resource type is handed: durable notes, pauses and waits."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from stoker.clouds.cloud import Cloud
from stoker.clouds.errors import BadCredential, CloudError, Transient
from stoker.engine.apply.halt import Cause, Halt
from stoker.engine.apply.remaking import WalkRemaking
from stoker.engine.apply.resource_context import RecordedContext
from stoker.engine.apply.secrets import SecretsAround
from stoker.engine.apply.walk import Walk
from stoker.engine.requests.adjustments import AdjustmentQueue, OwnAdjustments
from stoker.engine.runtime.cloud_gate import TRIES
from stoker.engine.state.journal import retry_outages
from stoker.engine.state.resource_node import ResourceNode
from stoker.engine.state.tree import Tree
from stoker.model import clock
from stoker.model.claims import Claim
from stoker.model.states import Action
from stoker.model.values import Json, JsonObject, scrub, secret_values
from stoker.plugin import WaitTimedOut
from stoker.plugin.private.adjustments import REPAIR, Adjustments
from stoker.plugin.private.nesting import ChildStack
from stoker.plugin.private.remaking import Remaking
from stoker.plugin.private.services import Secrets
from stoker.store.db.notifier import cloud_topic

T = TypeVar("T")

_LAST_SHOWN_END = 2.0**33  # In the year 2242. A much later end cannot be written as a date.


class RunningStep(RecordedContext):
    def __init__(
        self, walk: Walk, node: ResourceNode, halt: Halt, *, resumed: bool, recorded: bool = True
    ) -> None:
        super().__init__(walk.context, node.record, node.stack.record, walk.cloud)
        self.walk, self.node, self.halt = walk, node, halt
        self.resumed = resumed
        self._recorded = recorded  # False for a stand-in, which has no row.
        self.changed: frozenset[str] = frozenset()
        self.requests: Sequence[Json] = ()
        self._wording = ""
        self.child_stack: ChildStack | None = None
        self.attempt = node.record.state.attempt or walk.operation.id
        self._under_way = resumed  # Once a call has been made, a halt lets the step finish.

    @property
    def path(self) -> str:
        return "/".join(self.node.path)

    @property
    def member_path(self) -> str | None:
        return self.node.member_path

    @property
    def stack_action(self) -> Action:
        return self.walk.action

    @property
    def answers_waits(self) -> bool:
        return self.walk.tree.root.record.answers_waits

    @property
    def repairing(self) -> bool:
        return REPAIR in self.requests

    @property
    def follows_aws(self) -> bool:
        checked = self.node.stack.checked
        return bool(checked and checked.blueprint.follows_aws)

    @property
    def creation_policy(self) -> JsonObject:
        return self.record.state.creation_policy

    @property
    def given_up(self) -> Sequence[Claim]:
        return self.record.state.given_up

    @property
    def placement_hints(self) -> Sequence[JsonObject]:
        return self.node.placement_hints

    def note(self, message: str) -> None:
        self.walk.note(self.node, self._scrubbed(message))

    async def save(self, *, id: str | None = None, **data: Json) -> None:
        state = self.record.state
        self.record.physical_id = id or self.record.physical_id
        self.walk.tree.renamed(self.node)
        state.data = {k: v for k, v in {**state.data, **data}.items() if v is not None}
        self._put()
        await self.walk.journal.flush()

    async def sleep(self, seconds: float, *, what: str = "a pause") -> None:
        if seconds <= 0:
            return
        until = await self.timer(what, seconds)
        try:
            while (left := until - clock.steady()) > 0:
                if self.halt.cause is not Cause.CANCELLED:
                    self.halt.check()
                self._show_wait(what, until)
                await self.halt.sleep(left)
        finally:
            self._end_wait()

    async def wait(
        self,
        probe: Callable[[], Awaitable[T | None]],
        *,
        what: str,
        timeout: float | None = None,
        topics: Iterable[str] = (),
        every: float | None = None,
    ) -> T:
        until = None if timeout is None else await self.timer(what, timeout)
        self._wording = what
        try:
            with self.context.database.notifier.listening(*topics) as announced:
                while (result := await retry_outages(probe)) is None:
                    self.halt.check()
                    left = None if until is None else until - clock.steady()
                    shown = self._wording
                    if left is not None and left <= 0:
                        raise WaitTimedOut(f"gave up waiting for {shown} after {timeout:g} s")
                    self._show_wait(shown, until or self.walk.operation.deadline)
                    pauses = [each for each in (left, every) if each is not None]
                    await self.halt.sleep(min(pauses, default=None), announced)
        finally:
            self._end_wait()
        return result

    def waiting_for(self, what: str) -> None:
        self._wording = what  # A probe calls this, and the wait then shows it.

    def before_call(self) -> None:
        if self.walk.journal.error:
            raise self.walk.journal.error
        if not self._under_way:
            self.halt.check()
            self._under_way = True

    async def before_retry(self, error: CloudError, tries: int, pause: float) -> None:
        if isinstance(error, Transient) and tries >= TRIES:
            raise error
        self.halt.check()
        if not isinstance(error, BadCredential):
            self.note(f"try {tries} failed, trying again in {pause:.1f} s: {error}")
            await self.halt.sleep(pause)
            return
        what = f'a working credential for the cloud "{self.stack.cloud}": {error}'
        if self.record.waiting_for != self._scrubbed(what):
            self.note(f"waiting for {what}")
            self._show_wait(what, self.walk.operation.deadline)
        with self.context.database.notifier.listening(cloud_topic(self.stack.cloud)) as mended:
            await self.halt.sleep(pause, mended)

    async def timer(self, what: str, seconds: float) -> float:
        """Returns when the wait ends, and commits that time before the wait starts."""
        state = self.record.state
        what = self._scrubbed(what)
        if what not in state.timers:
            state.timers = {**state.timers, what: clock.steady() + seconds}
            self._put()
            await self.walk.journal.flush()
        return state.timers[what]

    def _show_wait(self, what: str | None, until: float | None) -> None:
        what = what and self._scrubbed(what)
        until = clock.to_wall(until) if until and until < _LAST_SHOWN_END else None
        if (self.record.waiting_for, self.record.waiting_until) != (what, until):
            self.record.waiting_for, self.record.waiting_until = what, until
            self._put()

    def _end_wait(self) -> None:
        if self.halt.cause is not Cause.TIMED_OUT:  # Then it stays, to explain the timeout.
            self._show_wait(None, None)

    def _put(self) -> None:
        if self._recorded:
            self.walk.journal.put(self.record)

    def _scrubbed(self, message: str) -> str:
        state = self.record.state
        sources = (state.properties, state.pending or {})
        return scrub(message, (secret_values(each, state.secret) for each in sources))

    def close(self) -> None:
        super().close()
        self.child_stack = None

    def _service(self, protocol: object) -> object:
        if protocol is ChildStack and self.child_stack:
            return self.child_stack
        if protocol is Remaking:
            return WalkRemaking(self.walk)
        if protocol is Secrets:
            return SecretsAround(self.node)
        if protocol is Adjustments:
            queue, under_way = AdjustmentQueue(self.context), self.walk.mode.adjusting
            return OwnAdjustments(queue, self.record, self.requests, under_way)
        return super()._service(protocol)

    def _guard(self, cloud: Cloud) -> Cloud:
        return self.context.gate.guard(cloud, self.stack.region, self, self.walk.lookups)

    async def _tree(self) -> Tree:
        return self.walk.tree
