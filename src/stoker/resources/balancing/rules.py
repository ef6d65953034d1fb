"""What the types that write to one listener share."""

from contextlib import AbstractAsyncContextManager

from stoker.resources.shared.concurrency import lock


def changing_rules(listener_id: str) -> AbstractAsyncContextManager[None]:
    """A listener and each of its rules rewrite its whole list of rules, so they take turns."""
    return lock("rules", listener_id)
