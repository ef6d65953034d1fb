"""Plans and applies a definition under a name, whether or not that stack exists yet."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from stoker.application.backend import Backend
from stoker.application.changes import outbound
from stoker.application.changes.definitions import StackDefinition
from stoker.application.changes.plans import PlanView, passed_parameters, plan_view
from stoker.application.changes.requests import Creation, Update, new_stack, revision_of
from stoker.application.inputs import Body, Name
from stoker.application.stacks.lookup import find_stack
from stoker.application.stacks.progress import cursor_of
from stoker.application.stacks.views import StackView, stack_view
from stoker.engine.planning.approval import Approval, ShownChange
from stoker.engine.requests.change_requests import Accepted, NewStack, Revised
from stoker.engine.runtime.worker import off_the_loop
from stoker.identity.callers import Caller
from stoker.model.diagnostics import Diagnostic
from stoker.model.errors import BadRequest, Conflict, NotFound
from stoker.model.values import JsonObject
from stoker.store.records import StackRecord
from stoker.template.blueprint import Bundle
from stoker.template.compile.parameter_changes import (
    ParameterChange,
    interface_changes,
    with_kept_parameters,
)

_FROM_THE_START = "0"  # The cursor of a new stack.


class PlannedChange(BaseModel):
    """A change as the plan gave it. Its other keys may be sent too, and are not read."""

    resource_id: Name | None
    action: str
    retained: bool
    loses_data: bool


class Planned(Body):
    stack_id: Name | None
    revision: int | None
    changes: list[PlannedChange] | None = Field(
        None,
        description="The update deletes, replaces and rebuilds nothing that these do not show. "
        "If they are left out, the server makes the plan again and holds the update to that.",
    )


class ApplyRequest(Update):
    existing: bool = Field(False, description="Keep the files and environment left out.")
    outbound: bool | None = Field(
        None, description="On local, whether the stack's machines reach the outside. It is kept."
    )
    planned: Planned | None = Field(
        None, description="From a plan. The request is refused if the stack has changed since."
    )


class Adoption(Creation):
    adopt_stack_data: JsonObject = Field(min_length=1)


class StackPlan(PlanView):
    """`stack_id` is null if there is no such stack yet. `outputs` are those that change."""

    name: str
    cloud: str
    stack_id: str | None
    parameters: list[ParameterChange]
    outputs: list[str]
    warnings: list[Diagnostic]


class AcceptedOperation(TypedDict):
    """The operation's events follow `cursor`."""

    stack: StackView
    action: str
    operation_id: str | None
    cursor: str
    warnings: list[Diagnostic]


async def existing_stack(backend: Backend, caller: Caller, name: str) -> StackRecord | None:
    try:
        return await find_stack(backend, caller, name)
    except NotFound:
        return None


async def plan(backend: Backend, caller: Caller, name: str, request: ApplyRequest) -> StackPlan:
    _check_name(name, request)
    changes = backend.engine.changes
    if stack := await existing_stack(backend, caller, name):
        name, cloud, stored = stack.name, stack.cloud, await changes.bundle(stack.id)
        bundle = (await _revision(backend, caller, stack, stored, request)).bundle
        found, cleared = await changes.plan_update(stack.id, bundle), request.clear_parameters or ()
        passed = passed_parameters(found)
        parameters, outputs = await off_the_loop(
            interface_changes, stored, bundle, found.blueprints, passed, cleared, backend.limits
        )
        outputs = list(dict.fromkeys([*outputs, *found.outputs]))
    else:
        new = await _creation(backend, caller, name, request)
        found, cloud = await changes.plan_create(new), new.cloud
        parameters, outputs = [], []
    stack_id = stack.id if stack else None
    access = await outbound.plan_warnings(backend, caller, cloud, stack_id, request.outbound, found)
    return {
        **plan_view(found),
        "name": name,
        "cloud": cloud,
        "stack_id": stack_id,
        "parameters": parameters,
        "outputs": outputs,
        "warnings": [*request.warnings(), *found.warnings, *access],
    }


async def create(
    backend: Backend, caller: Caller, name: str, request: ApplyRequest
) -> AcceptedOperation:
    _check_expectations(name, None, request)
    new = await _creation(backend, caller, name, request)
    async with outbound.granted(backend, caller, new.cloud, new.id, request.outbound, new=True):
        accepted = await backend.engine.changes.create(new)
    return _operation(accepted, request, _FROM_THE_START)


async def update(
    backend: Backend, caller: Caller, name: str, stack: StackRecord, request: ApplyRequest
) -> AcceptedOperation:
    """`name` is the name or the id by which the request found the stack."""
    _check_expectations(name, stack, request)
    changes = backend.engine.changes
    revised = await _revision(backend, caller, stack, await changes.bundle(stack.id), request)
    if planned := request.planned:
        shown: Sequence[ShownChange] | None = planned.changes
        if shown is None:
            shown = (await changes.plan_update(stack.id, revised.bundle)).changes
        revised = replace(revised, expected_revision=planned.revision, approval=Approval.of(shown))
    cursor = await cursor_of(backend, stack)
    async with outbound.granted(
        backend, caller, stack.cloud, stack.id, request.outbound, new=False
    ):
        return _operation(await changes.update(stack.id, revised), request, cursor)


async def adopt(
    backend: Backend, caller: Caller, name: str, request: Adoption
) -> AcceptedOperation:
    _check_name(name, request)
    named = request.model_copy(update={"stack_name": name})
    new = await new_stack(backend, caller, caller.project, named)
    return _operation(await backend.engine.changes.create(new), request, _FROM_THE_START)


def _check_name(name: str, request: StackDefinition) -> None:
    if request.stack_name not in (None, name):
        raise BadRequest("stack_name differs from the name in the path; leave it out")


def _check_expectations(name: str, stack: StackRecord | None, request: ApplyRequest) -> None:
    """The engine checks the revision itself, in the transaction that accepts the update."""
    _check_name(name, request)
    planned, revision = request.planned, request.expected_revision
    if planned and revision is not None:
        raise BadRequest("give planned or expected_revision, and not both")
    if stack is None and revision is not None:
        raise Conflict(f"{name} is not at revision {revision}: it does not exist")
    if planned and planned.stack_id != (stack.id if stack else None):
        happened = "deleted" if planned.stack_id else "created"
        raise Conflict(f"{name} was {happened} after the plan was made; plan again")


async def _creation(backend: Backend, caller: Caller, name: str, request: ApplyRequest) -> NewStack:
    given = {field: getattr(request, field) for field in StackDefinition.model_fields}
    given["stack_name"] = name
    return await new_stack(backend, caller, caller.project, Creation.model_construct(**given))


async def _revision(
    backend: Backend, caller: Caller, stack: StackRecord, stored: Bundle, request: ApplyRequest
) -> Revised:
    """Unlike Heat's update, this keeps the tags and the parameters that the request leaves out."""
    revised = await revision_of(backend, caller, stack, request, patch=request.existing)
    given = replace(revised.bundle, parameters=request.parameters or {})
    cleared = request.clear_parameters or ()
    bundle = await off_the_loop(with_kept_parameters, given, stored, cleared, backend.limits)
    return replace(revised, bundle=bundle, tags=None if request.tags is None else revised.tags)


def _operation(accepted: Accepted, request: StackDefinition, cursor: str) -> AcceptedOperation:
    warnings = [*request.warnings(), *accepted.warnings]
    return {**newly_accepted(accepted), "cursor": cursor, "warnings": warnings}


def newly_accepted(accepted: Accepted) -> AcceptedOperation:
    """The answer for a stack that has just been created."""
    return {
        "stack": stack_view(accepted.stack),
        "action": accepted.stack.action,
        "operation_id": accepted.stack.operation_id,
        "cursor": _FROM_THE_START,
        "warnings": [*accepted.warnings],
    }
