"""What the engine's pieces share."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from stoker.catalog.catalog import Catalog
from stoker.engine.runtime.cloud_gate import CloudGate
from stoker.engine.runtime.kept_definitions import Compiled, KeptDefinitions
from stoker.model.ids import new_id
from stoker.model.limits import Limits
from stoker.plugin.step import ResourceContext
from stoker.store.db.database import Database
from stoker.store.db.notifier import EVERY_STACK, operations_topic, stack_topic

Services: TypeAlias = Mapping[Any, Callable[[ResourceContext], object]]

_COMPILED_KEPT = 256


@dataclass(slots=True)
class EngineContext:
    database: Database
    catalog: Catalog
    gate: CloudGate
    limits: Limits
    services: Services
    # Has an operation run, given its id. Until a runner sets this, operations wait in the store.
    dispatch: Callable[[str], object] | None = None
    process: str = field(default_factory=new_id)  # Tells this engine from those before a restart.
    probation: asyncio.Lock = field(default_factory=asyncio.Lock)  # See `queue/crash_loops.py`.
    # By definition id: what a request compiled, until its operation runs.
    compiled: dict[str, Compiled] = field(default_factory=dict)
    definitions: KeptDefinitions = field(default_factory=KeptDefinitions)  # For adjustments.
    resting: dict[str, float] = field(default_factory=dict)  # See `queue/refresh_pacing.py`.

    def keep_compiled(self, definition_id: str, compiled: Compiled) -> None:
        self.compiled[definition_id] = compiled
        if len(self.compiled) > _COMPILED_KEPT:  # Another node ran those operations.
            del self.compiled[next(iter(self.compiled))]

    def queue_changed(self, root_id: str, added: str | None = None, *, quiet: bool = False) -> None:
        """Call it after committing a change to the root's operations.

        A `quiet` one wakes nobody who watches all stacks. That suits a refresh, which changes no
        status and no cloud object.
        """
        topics = operations_topic(root_id), stack_topic(root_id)
        self.database.notifier.notify(*topics, *(() if quiet else [EVERY_STACK]))
        if added and self.dispatch:
            self.dispatch(added)
