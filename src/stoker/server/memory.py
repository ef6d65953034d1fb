"""Gives back to the system the memory that a burst of work has left behind."""

import asyncio
import ctypes
import gc
import sys
import time

_CHECK_SECONDS = 1
_BURST_CPU_SECONDS = 0.5
_QUIET_CPU_SECONDS = 0.05  # In one period between checks.


async def release_memory_when_quiet() -> None:
    """A stack's tree has cycles. Only a full collection frees it, and an idle server runs none."""
    checked = time.process_time()
    due = checked + _BURST_CPU_SECONDS
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        before, checked = checked, time.process_time()
        if checked > due and checked - before < _QUIET_CPU_SECONDS:
            sys._clear_type_cache()  # Each name in it would keep a megabyte from being freed.
            gc.collect()
            _trim_heap()
            began, checked = checked, time.process_time()
            # A large tree that is still in use makes each collection long, so they become rare.
            due = checked + max(_BURST_CPU_SECONDS, 5 * (checked - began))


def _trim_heap() -> None:
    """glibc keeps freed pages unless it is asked. Other C libraries lack the call."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
