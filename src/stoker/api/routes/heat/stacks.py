"""Creating, showing, updating and deleting a stack, and the actions on one."""

from dataclasses import replace
from typing import NotRequired, cast

from fastapi import Request, Response
from typing_extensions import TypedDict

from stoker.api.http.answers import Answer, Router
from stoker.api.http.dependencies import (
    PROJECT,
    STACK,
    CurrentRequest,
    TheBackend,
    TheCaller,
    TheStack,
    caller_of,
    context_of,
    stack_of,
)
from stoker.api.schemas import heat
from stoker.application.changes.requests import (
    Creation,
    Update,
    check_reserved_types,
    new_stack,
    revision_of,
)
from stoker.application.inputs import Body
from stoker.identity.callers import Role
from stoker.model.diagnostics import Diagnostic
from stoker.model.errors import BadRequest
from stoker.model.states import Action
from stoker.model.values import Json, JsonObject

router = Router(tags=["stacks"])


class StackAction(Body):
    """Exactly one key. Its value does not matter."""

    suspend: Json = None
    resume: Json = None
    check: Json = None
    cancel_update: Json = None
    cancel_without_rollback: Json = None


class StackAnswer(TypedDict):
    stack: heat.StackWithOutputs | heat.StackDetail


class Warnings(TypedDict):
    warnings: list[Diagnostic]


class StackReference(TypedDict):
    id: str
    links: list[heat.Link]


class CreatedStack(Warnings):
    stack: StackReference


class Export(TypedDict):
    """What adoption takes. `stoker` has what only Stoker reads, encrypted unless plain."""

    name: str
    id: str
    action: str
    status: str
    project_id: str
    stack_user_project_id: None
    tags: list[str]
    files: dict[str, str]
    template: NotRequired[JsonObject]
    environment: NotRequired[JsonObject]
    resources: dict[str, JsonObject]
    left_behind: NotRequired[list[JsonObject]]
    stoker: NotRequired[JsonObject]


@router.get(STACK)
async def show_stack(request: Request, resolve_outputs: bool = True) -> Answer[StackAnswer]:
    stack, base_url = await stack_of(request), context_of(request).base_url
    if not resolve_outputs or stack.action is Action.DELETE:
        return Answer({"stack": heat.stack_detail(base_url, stack)})
    secrets = caller_of(request).sees_secrets
    return Answer({"stack": heat.stack_with_outputs(base_url, stack, secrets=secrets)})


@router.post(PROJECT + "/stacks", status_code=201)
async def create_stack(request: Request, project: str, body: Creation) -> Answer[CreatedStack]:
    """Create a stack, or adopt the resources in `adopt_stack_data`."""
    context, caller = context_of(request), caller_of(request)
    context.target = body.stack_name or ""
    new = replace(await new_stack(context.backend, caller, project, body), refuses_rehearsal=True)
    # The audit entry shares the create's commit, so it must name the new stack beforehand.
    context.target = f"{new.name}/{new.id}"
    try:
        accepted = await context.backend.engine.changes.create(new)
    except Exception:
        context.target = new.name
        raise
    stack, url = accepted.stack, heat.url_of(context.base_url, accepted.stack)
    answer: CreatedStack = {
        "stack": {"id": stack.id, "links": [heat.link(url)]},
        "warnings": [*body.warnings(), *accepted.warnings],
    }
    return Answer(answer, 201, {"Location": url})


@router.put(STACK, status_code=202)
@router.patch(STACK, status_code=202)
async def update_stack(
    request: Request, body: Update, stack: TheStack, backend: TheBackend, caller: TheCaller
) -> Answer[Warnings]:
    """PUT replaces the definition. PATCH keeps whatever the request leaves out."""
    revised = await revision_of(backend, caller, stack, body, patch=request.method == "PATCH")
    accepted = await backend.engine.changes.update(stack.id, revised)
    return Answer({"warnings": [*body.warnings(), *accepted.warnings]}, 202)


@router.delete(STACK, status_code=204)
async def delete_stack(stack: TheStack, backend: TheBackend, caller: TheCaller) -> Response:
    await check_reserved_types(backend, caller, stack)
    await backend.engine.actions.delete(stack.id)
    return Response(status_code=204)


@router.post(STACK + "/actions")
async def act_on_stack(body: StackAction, stack: TheStack, context: CurrentRequest) -> Answer[None]:
    if len(body.model_fields_set) != 1:
        names = ", ".join(StackAction.model_fields)
        raise BadRequest(f"name exactly one action, of {names}", kind="HTTPBadRequest")
    (name,) = body.model_fields_set
    context.action, actions = name, context.backend.engine.actions
    if name.startswith("cancel"):
        await actions.cancel(stack.id, rollback=name == "cancel_update")
    else:
        act = {"suspend": actions.suspend, "resume": actions.resume, "check": actions.check}[name]
        await act(stack.id)
    return Answer(None)


@router.get(STACK + "/export")
async def export_stack(
    request: Request, stack: TheStack, context: CurrentRequest, plain: bool = False
) -> Answer[Export]:
    """Secrets are encrypted under this installation's key, unless `plain` is asked for."""
    caller_of(request, Role.MEMBER)  # An export is enough to adopt the stack's resources.
    context.action = "export_stack_plain" if plain else "export_stack"
    return Answer(
        cast(Export, await context.backend.engine.transfers.export(stack.id, plain=plain))
    )


@router.delete(STACK + "/abandon")
async def abandon_stack(
    stack: TheStack, backend: TheBackend, caller: TheCaller, plain: bool = False
) -> Answer[Export]:
    """Forget the stack and leave its resources running. The answer is its export."""
    await check_reserved_types(backend, caller, stack)
    return Answer(cast(Export, await backend.engine.transfers.abandon(stack.id, plain=plain)))
