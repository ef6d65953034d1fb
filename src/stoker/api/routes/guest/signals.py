"""Signals and metadata, by every transport. Each route authenticates; the engine does the rest."""

from typing import Annotated

from fastapi import Query, Request, Response
from typing_extensions import TypedDict

from stoker.api.http.answers import Answer, Router
from stoker.api.http.dependencies import RESOURCE, TheBackend, context_of, stack_of
from stoker.api.routes.guest.common import GUEST, TheGuest, guest_of, signal_body
from stoker.application.guests import GuestAccess
from stoker.application.records import ResourceRecord
from stoker.application.stacks.resources import metadata_of, resource_in
from stoker.model.errors import BadRequest, Forbidden
from stoker.model.guests.keys import Purpose, token_key_id
from stoker.model.ids import new_id
from stoker.model.values import JsonObject

router = Router(tags=["signals"])

_WEBHOOK = GUEST + "/signals/{key_id}"
_OBJECT = GUEST + "/objects/{key_id}"
_MESSAGES = GUEST + "/zaqar/{version}/queues/{queue}/messages"
_MESSAGE_SECONDS = 3600


class MetadataAnswer(TypedDict):
    metadata: JsonObject


class PostedMessages(TypedDict):
    resources: list[str]


class Message(TypedDict):
    id: str
    href: str
    age: int
    ttl: int
    body: JsonObject


class MessageList(TypedDict):
    messages: list[Message]


@router.post(RESOURCE + "/signal")
@router.post(GUEST + RESOURCE + "/signal", include_in_schema=False)
async def signal_resource(
    request: Request, project: str, stack_name: str, stack_id: str, resource_name: str
) -> Answer[None]:
    backend = context_of(request).backend
    if _from_guest(request):
        access, resource = await _guest_and_resource(request, project, stack_id, resource_name)
        await access.signal(await signal_body(request), resource)
    else:
        stack = await stack_of(request)
        resource = await resource_in(backend, stack, resource_name)
        await backend.engine.resources.deliver(resource, stack, await signal_body(request))
    return Answer(None)


@router.get(RESOURCE + "/metadata")
@router.get(GUEST + RESOURCE + "/metadata", include_in_schema=False)
async def show_resource_metadata(
    request: Request, project: str, stack_name: str, stack_id: str, resource_name: str
) -> Answer[MetadataAnswer]:
    backend = context_of(request).backend
    if _from_guest(request):
        access, resource = await _guest_and_resource(request, project, stack_id, resource_name)
        metadata = await access.metadata(resource)
    else:
        stack = await stack_of(request)
        resource = await resource_in(backend, stack, resource_name)
        metadata = await metadata_of(backend, stack, resource)
    return Answer({"metadata": metadata})


def _from_guest(request: Request) -> bool:
    return bool(token_key_id(request.headers.get("x-auth-token", "")))


async def _guest_and_resource(
    request: Request, project: str, stack_id: str, name: str
) -> tuple[GuestAccess, ResourceRecord]:
    access = await guest_of(request)
    if project != access.guest.stack.project:
        raise Forbidden("This credential is not good for that project.")
    return access, await access.resource(stack_id, name)


@router.post(_WEBHOOK)
@router.put(_WEBHOOK)
async def signal_by_webhook(
    request: Request, key_id: str, signature: Annotated[str, Query(alias="Signature")] = ""
) -> Answer[None]:
    backend = context_of(request).backend
    guest = await backend.guests.by_signature(key_id, signature, Purpose.SIGNAL)
    await GuestAccess(backend, guest).signal(await signal_body(request))
    return Answer(None)


@router.put(_OBJECT, status_code=201, response_class=Response)
async def signal_by_temp_url(request: Request, key_id: str, temp_url_sig: str = "") -> Response:
    await signal_by_webhook(request, key_id, temp_url_sig)
    return Response(status_code=201)


@router.get(_OBJECT)
@router.head(_OBJECT, include_in_schema=False)
async def read_temp_url(
    backend: TheBackend, key_id: str, temp_url_sig: str = ""
) -> Answer[JsonObject]:
    guest = await backend.guests.by_signature(key_id, temp_url_sig, Purpose.READ)
    return Answer(await GuestAccess(backend, guest).metadata())


@router.post(_MESSAGES, status_code=201)
async def signal_by_queue(
    request: Request, access: TheGuest, version: str, queue: str
) -> Answer[PostedMessages]:
    """Each message's body is a signal. They are taken in order, up to the first bad one."""
    _check_queue(access, queue)
    posted = await signal_body(request)
    messages = posted.get("messages") if isinstance(posted, dict) else posted  # Version 1's list.
    if not (
        isinstance(messages, list)
        and messages
        and all(isinstance(each, dict) and "body" in each for each in messages)
    ):
        raise BadRequest('The request needs "messages", a list of objects that each have a "body".')
    for message in messages:
        await access.signal(message["body"])
    return Answer({"resources": [_message_path(version, queue, new_id()) for _ in messages]}, 201)


@router.delete(_MESSAGES)
async def pop_from_queue(access: TheGuest, version: str, queue: str) -> Answer[MessageList]:
    """A server's queue always holds one message: its metadata as it is now."""
    _check_queue(access, queue)
    id = new_id()
    href, body = _message_path(version, queue, id), await access.metadata()
    return Answer({"messages": [Message(id=id, href=href, age=0, ttl=_MESSAGE_SECONDS, body=body)]})


def _check_queue(access: GuestAccess, queue: str) -> None:
    if queue != access.guest.key.id:
        raise Forbidden("This credential is not good for that queue.")


def _message_path(version: str, queue: str, id: str) -> str:
    return f"/{version}/queues/{queue}/messages/{id}"
