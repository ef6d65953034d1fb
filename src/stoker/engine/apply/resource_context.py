"""The ResourceContext that a resource type is given, inside an operation or outside one."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar, cast

from sqlalchemy import Connection

from stoker.clouds.cloud import Cloud
from stoker.clouds.errors import CloudError
from stoker.clouds.token import Token
from stoker.engine.requests.adjustments import AdjustmentQueue, OwnAdjustments
from stoker.engine.runtime.cloud_gate import Impatient
from stoker.engine.runtime.context import EngineContext
from stoker.engine.state.events import resource_event
from stoker.engine.state.partial_loading import find_resource, load_part, load_stack
from stoker.engine.state.recorded_ids import RecordedIds
from stoker.engine.state.resource_node import ResourceNode, physical_name
from stoker.engine.state.tree import Tree
from stoker.model.errors import StokerError, Unavailable
from stoker.model.states import Action, Status
from stoker.model.values import Json, JsonObject
from stoker.plugin import Provider, StepFailed
from stoker.plugin.private.adjustments import Adjustments
from stoker.plugin.relatives import Relatives
from stoker.store.db.notifier import stack_topic
from stoker.store.queries.stacks import add_events, lock_epoch
from stoker.store.records import EventRecord, ResourceRecord, StackRecord

T = TypeVar("T")


class RecordedContext(ABC):
    def __init__(
        self,
        context: EngineContext,
        record: ResourceRecord,
        stack: StackRecord,
        cloud: Cloud | Exception,
    ) -> None:
        self.context, self.record, self.stack, self._cloud = context, record, stack, cloud
        self._token: Token | None = None
        self._view: Cloud | None = None

    def close(self) -> None:
        """Its view of the cloud refers back to it, so only the collector would free the two."""
        self._view = None

    @property
    def token(self) -> Token:
        if self._token is None:
            installation, ids = self.context.database.installation, RecordedIds(self.record)
            self._token = Token(self.record.id, installation, self.stack.project, recorded_ids=ids)
        return self._token

    @property
    def name(self) -> str:
        return self.record.name

    @property
    @abstractmethod
    def path(self) -> str: ...

    @property
    def stack_name(self) -> str:
        return self.stack.name

    @property
    def stack_id(self) -> str:
        return self.stack.id

    @property
    def root_id(self) -> str:
        return self.stack.root_id

    @property
    def project(self) -> str:
        return self.stack.project

    @property
    def id(self) -> str | None:
        return self.record.physical_id

    @property
    def attributes(self) -> Mapping[str, Json]:
        return self.record.state.attributes

    @property
    def data(self) -> Mapping[str, Json]:
        return self.record.state.data

    @property
    def secret(self) -> frozenset[str]:
        return frozenset(self.record.state.secret)

    @property
    def metadata(self) -> JsonObject:
        return self.record.state.metadata

    def id_behind(self, kind: str, name: str) -> str | None:
        bound = self.record.state.names
        return next((each.id for each in bound if (each.kind, each.name) == (kind, name)), None)

    @property
    def cloud(self) -> Cloud:
        if self._view is None:
            if isinstance(self._cloud, Exception):
                raise self._cloud
            self._view = self._guard(self._cloud)
        return self._view

    def provider(self, name: str) -> Provider:
        return Provider(self.cloud, name)

    def physical_name(self, limit: int = 255) -> str:
        return physical_name(self.stack.name, self.record, limit)

    @abstractmethod
    def note(self, message: str) -> None: ...

    def service(self, protocol: Callable[..., T]) -> T:
        return cast(T, self._service(protocol))

    def _service(self, protocol: object) -> object:
        if protocol is Relatives:
            return _Relatives(self.context, self._tree, self.record.stack_id)
        if protocol is Adjustments:
            return OwnAdjustments(AdjustmentQueue(self.context), self.record)
        if protocol not in self.context.services:
            raise StepFailed(f"this server does not offer {getattr(protocol, '__name__', '')} here")
        return self.context.services[protocol](self)

    @abstractmethod
    def _guard(self, cloud: Cloud) -> Cloud: ...

    @abstractmethod
    async def _tree(self) -> Tree: ...


class DetachedContext(RecordedContext):
    """A context outside any operation. It keeps its notes until `save_notes`."""

    def __init__(
        self,
        context: EngineContext,
        record: ResourceRecord,
        stack: StackRecord,
        cloud: Cloud | Exception,
        path: str,
    ) -> None:
        super().__init__(context, record, stack, cloud)
        self._path = path
        self._notes: list[EventRecord] = []
        self._loaded: Tree | None = None

    @property
    def path(self) -> str:
        return self._path

    def note(self, message: str) -> None:
        self._notes.append(resource_event(self.record, self.path, message))

    async def save_notes(self, *, as_signal: bool = False) -> None:
        notes, self._notes = self._notes, []
        for note in notes if as_signal else ():
            note.action, note.status = Action.SIGNAL, Status.COMPLETE
        if notes:
            await self.context.database.write(_add_notes, self.root_id, notes)
            self.context.database.notifier.notify(stack_topic(self.root_id))

    def _guard(self, cloud: Cloud) -> Cloud:
        return self.context.gate.guard(cloud, self.stack.region, Impatient())

    async def _tree(self) -> Tree:
        self._loaded = self._loaded or await load_part(self.context, self.root_id, [self.record.id])
        return self._loaded


def _add_notes(connection: Connection, root_id: str, notes: list[EventRecord]) -> None:
    """The root's lock keeps events in commit order, so a reader that follows them skips none."""
    if lock_epoch(connection, root_id) is not None:
        add_events(connection, notes)


async def open_cloud(context: EngineContext, stack: StackRecord) -> Cloud | Exception:
    """Returns an error instead of raising it, for the first call that needs the cloud."""
    try:
        return await context.gate.source.open(stack.cloud, stack.root_id)
    except Unavailable:
        raise
    except (StokerError, CloudError) as error:
        return error


class _Relatives:
    def __init__(
        self, context: EngineContext, tree: Callable[[], Awaitable[Tree]], stack_id: str
    ) -> None:
        self._context, self._tree, self._stack_id = context, tree, stack_id

    async def find(self, reference: str) -> ResourceNode | None:
        return await find_resource(self._context, await self._tree(), reference)

    async def find_all(self, reference: str) -> list[ResourceNode]:
        return (await self._tree()).find_all(reference) if await self.find(reference) else []

    async def is_leaving(self, reference: str) -> bool:
        return (await self._tree()).is_leaving(reference)

    async def named(self, name: str) -> ResourceNode | None:
        stack = (await self._tree()).stack(self._stack_id)
        if stack and stack.partial and not stack.parent and name not in stack.resources:
            await load_stack(self._context, stack, deep=False)
        return stack.resources.get(name) if stack else None
