"""The context in which a resource type takes a signal. All that it stores shares one commit."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection

from stoker.engine.apply.resource_context import DetachedContext
from stoker.engine.requests.adjustments import AdjustmentQueue, OwnAdjustments, queue_refresh
from stoker.engine.state.events import resource_event
from stoker.model.states import Action, Status
from stoker.plugin.private.adjustments import Adjustments
from stoker.store.db.notifier import stack_topic
from stoker.store.queries.stacks import add_events, lock_epoch

Change = Callable[[Connection], str | None]  # It may return the message of an event.


class SignalContext(DetachedContext):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._changes: list[Change] = []
        self._topics = [stack_topic(self.root_id)]
        self.wants_refresh = False

    def defer(self, change: Change, *topics: str) -> None:
        """`commit` makes the change, and then announces the topics."""
        self._changes.append(change)
        self._topics += topics

    def note(self, message: str) -> None:
        self.defer(lambda _: message)

    async def commit(self) -> None:
        """Nothing is stored if a change raises."""
        if not (self._changes or self.wants_refresh):
            return
        queued = await self.context.database.write(self._store)
        self.context.database.notifier.notify(*self._topics)
        if queued:
            self.context.queue_changed(self.root_id, queued, quiet=True)

    def _store(self, connection: Connection) -> str | None:
        """The root's lock keeps events in commit order, and comes before that of any other row."""
        stack_exists = lock_epoch(connection, self.root_id) is not None
        messages = [message for change in self._changes if (message := change(connection))]
        if not stack_exists:
            return None
        events = [resource_event(self.record, self.path, each) for each in messages]
        for event in events:
            event.action, event.status = Action.SIGNAL, Status.COMPLETE
        add_events(connection, events)
        return queue_refresh(connection, self.record) if self.wants_refresh else None

    def _service(self, protocol: object) -> object:
        return _SignalAdjustments(self) if protocol is Adjustments else super()._service(protocol)


class _SignalAdjustments(OwnAdjustments):
    def __init__(self, signal: SignalContext) -> None:
        super().__init__(AdjustmentQueue(signal.context), signal.record)
        self._signal = signal

    async def refresh(self) -> None:
        self._signal.wants_refresh = True
