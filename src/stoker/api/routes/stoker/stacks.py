"""Reading stacks as the command does: whole trees, and progress as it happens."""

from typing import Annotated

from fastapi import Query, Request
from typing_extensions import TypedDict

from stoker.api.http.answers import Answer, Router
from stoker.api.http.dependencies import (
    NAMED_STACK,
    STOKER_API,
    NamedStack,
    ResourcePath,
    TheBackend,
    TheCaller,
    context_of,
    named_stack,
)
from stoker.application.inputs import Name
from stoker.application.stacks import progress
from stoker.application.stacks.resources import resource_at
from stoker.application.stacks.views import ResourceDetails, ResourceView, resource_view

router = Router(tags=["overview"])


class ResourceAtPath(TypedDict):
    resource: ResourceView


@router.get(f"{STOKER_API}/stacks")
async def list_own_stacks(
    backend: TheBackend, caller: TheCaller, marker: Name | None = None
) -> Answer[progress.StackPage]:
    """The project's stacks, newest first."""
    return Answer(await progress.page_of_stacks(backend, caller.project, marker))


@router.get(NAMED_STACK)
async def show_stack_tree(
    stack: NamedStack,
    backend: TheBackend,
    caller: TheCaller,
    resources: bool = True,
    reveal: Annotated[bool, Query(description="Show secret outputs, to a member.")] = False,
) -> Answer[progress.StackTree]:
    """A stack with its resources at every depth."""
    secrets = reveal and caller.sees_secrets
    return Answer(await progress.stack_tree(backend, stack, resources=resources, secrets=secrets))


@router.get(f"{NAMED_STACK}/resource")
async def show_resource_at(
    stack: NamedStack, resource: ResourcePath, backend: TheBackend
) -> Answer[ResourceAtPath]:
    found, holder = await resource_at(backend, stack, resource)
    return Answer({"resource": resource_view(found, resource, holder.name)})


@router.get(f"{NAMED_STACK}/resource/details")
async def show_resource_details(
    stack: NamedStack, resource: ResourcePath, backend: TheBackend
) -> Answer[ResourceDetails]:
    found, holder = await resource_at(backend, stack, resource)
    return Answer(
        {
            **resource_view(found, resource, holder.name),
            "properties": found.shown_properties(),
            "attributes": await backend.engine.resources.attributes(found.id),
        }
    )


@router.get(f"{NAMED_STACK}/progress")
async def await_progress(
    request: Request,
    name: Name,
    after: Annotated[str, Query(pattern=r"^([0-9]{1,18}(\.[0-9a-f]{1,8})?)?$")] = "",
    wait: Annotated[float, Query(ge=0, le=60)] = 0,
    brief: bool = False,
) -> Answer[progress.Progress]:
    """The events since the cursor `after`, and what is under way.

    If nothing has changed since the answer that gave that cursor, it is held until something
    does, for `wait` seconds at most. With `brief`, the answer has no events and no resources,
    and is held until an operation is queued or ends.
    """
    backend, stack = context_of(request).backend, await named_stack(request, name)
    return Answer(await progress.await_progress(backend, stack, after, wait, brief=brief))
