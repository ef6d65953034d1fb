"""What a route may ask for in its signature.

A path under Heat's API starts with `PROJECT`, `STACK` or `RESOURCE` below, and one of
Stoker's with `NAMED_STACK`. These dependencies read their parameters.
"""

from typing import Annotated, Final

from fastapi import Depends, Query, Request
from starlette.convertors import StringConvertor, register_url_convertor

from stoker.api.http.request_context import CONTEXT_KEY, RequestContext
from stoker.application.backend import Backend
from stoker.application.inputs import Name
from stoker.application.records import ResourceRecord, StackRecord
from stoker.application.stacks.lookup import find_stack, find_stack_or_suggest
from stoker.application.stacks.resources import resource_in
from stoker.identity.callers import Caller, Role
from stoker.identity.tokens import NOT_AUTHENTICATED
from stoker.model.errors import NotFound, Unauthenticated


class _StackId(StringConvertor):
    """Tells `stacks/NAME/ID` from `stacks/NAME/events`."""

    regex = "[0-9a-f-]{36}"


register_url_convertor("stack_id", _StackId())

PROJECT: Final = "/v1/{project}"
STACK: Final = PROJECT + "/stacks/{stack_name}/{stack_id:stack_id}"
RESOURCE: Final = STACK + "/resources/{resource_name}"
STOKER_API: Final = "/stoker/v1"
NAMED_STACK: Final = STOKER_API + "/stacks/{name}"


def context_of(request: Request) -> RequestContext:
    context: RequestContext = request.scope[CONTEXT_KEY]
    return context


def caller_of(request: Request, role: Role | None = None) -> Caller:
    """Without a role, a GET needs a reader and anything else a member."""
    caller = context_of(request).caller
    if caller is None:
        raise Unauthenticated(NOT_AUTHENTICATED)
    if (project := request.path_params.get("project")) is not None:
        caller.check_project(project)
    caller.require(role or (Role.READER if request.method in ("GET", "HEAD") else Role.MEMBER))
    return caller


async def stack_of(request: Request, role: Role | None = None) -> StackRecord:
    """The stack that a path under `STACK` names."""
    caller, context = caller_of(request, role), context_of(request)
    name, stack_id = request.path_params["stack_name"], request.path_params["stack_id"]
    stack = await find_stack(context.backend, caller, stack_id)
    if (stack.name, stack.id) != (name, stack_id):
        raise NotFound(f"The Stack ({name}) could not be found.")
    context.target = f"{stack.name}/{stack.id}"
    return stack


# FastAPI runs a dependency that is not async on a thread, which is slower than the work itself.
async def _context(request: Request) -> RequestContext:
    return context_of(request)


async def _backend(request: Request) -> Backend:
    return context_of(request).backend


async def _caller(request: Request) -> Caller:
    return caller_of(request)


async def _reader(request: Request) -> Caller:
    return caller_of(request, Role.READER)


async def _admin(request: Request) -> Caller:
    return caller_of(request, Role.ADMIN)


async def _stack(request: Request) -> StackRecord:
    return await stack_of(request)


async def named_stack(request: Request, name: Name) -> StackRecord:
    context = context_of(request)
    stack = await find_stack_or_suggest(context.backend, caller_of(request), name)
    context.target = f"{stack.name}/{stack.id}"
    return stack


async def _resource(request: Request, stack: "TheStack") -> ResourceRecord:
    name = request.path_params["resource_name"]
    return await resource_in(context_of(request).backend, stack, name)


CurrentRequest = Annotated[RequestContext, Depends(_context)]
TheBackend = Annotated[Backend, Depends(_backend)]
TheCaller = Annotated[Caller, Depends(_caller)]
AnyReader = Annotated[Caller, Depends(_reader)]  # For a POST or a PUT that changes nothing.
TheAdmin = Annotated[Caller, Depends(_admin)]
TheStack = Annotated[StackRecord, Depends(_stack)]
TheResource = Annotated[ResourceRecord, Depends(_resource)]
NamedStack = Annotated[StackRecord, Depends(named_stack)]
ResourcePath = Annotated[Name, Query(description="A path through nested stacks, such as web/0.")]
