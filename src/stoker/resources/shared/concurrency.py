"""What the types need of asyncio. It is imported on first use, as `stoker validate` needs none."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakValueDictionary

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_locks: "WeakValueDictionary[Hashable, asyncio.Lock]" = WeakValueDictionary()


def lock(*key: Hashable) -> "asyncio.Lock":
    """The one lock of this event loop for the key. It lasts while anything refers to it."""
    import asyncio

    return _locks.setdefault((asyncio.get_running_loop(), key), asyncio.Lock())


async def pause(seconds: float) -> None:
    """Unlike `Step.sleep`, it records nothing."""
    import asyncio

    await asyncio.sleep(seconds)


async def in_thread(function: Callable[[], T]) -> T:
    import asyncio

    return await asyncio.to_thread(function)
