"""Wakes whoever waits on a topic. A notification carries no data; listeners read the tables."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

EVERY_STACK = "stacks"  # An operation began or ended, on any stack. A refresh may not say so.


def stack_topic(root_id: str) -> str:
    """Anything under this root stack was written."""
    return f"stack:{root_id}"


def operations_topic(root_id: str) -> str:
    """An operation of this root stack was queued, told to stop, or ended."""
    return f"operations:{root_id}"


def resource_topic(resource_id: str) -> str:
    """Something arrived for this resource, such as a signal."""
    return f"resource:{resource_id}"


def cloud_topic(name: str) -> str:
    """This cloud's settings or credential changed."""
    return f"cloud:{name}"


class Notifier:
    """Use it on the event loop only."""

    def __init__(self) -> None:
        self._listeners: dict[str, set[asyncio.Event]] = {}
        self.relay: Callable[[Iterable[str]], None] | None = None  # Tells the other nodes.

    def notify(self, *topics: str) -> None:
        """Wake the listeners on every node. Call it after the commit that they are to see."""
        self.deliver(topics)
        if self.relay:
            self.relay(topics)

    def deliver(self, topics: Iterable[str] | None) -> None:
        """Wake this process's listeners. None wakes all, in case a notification was lost."""
        for topic in self._listeners if topics is None else topics:
            for listener in self._listeners.get(topic, ()):
                listener.set()

    @contextmanager
    def listening(self, *topics: str) -> Iterator[asyncio.Event]:
        """Listen first, then read the tables, then wait: nothing is missed in between."""
        listener = asyncio.Event()
        for topic in topics:
            self._listeners.setdefault(topic, set()).add(listener)
        try:
            yield listener
        finally:
            for topic in set(topics):
                self._listeners[topic].discard(listener)
                if not self._listeners[topic]:
                    del self._listeners[topic]
