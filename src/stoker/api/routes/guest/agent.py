"""The agent's program, and the long poll through which it gets its work."""

import asyncio
import functools
import hashlib
import io
import zipfile
from importlib.resources import files
from typing import Annotated, NotRequired, cast

from fastapi import Query, Request, Response
from typing_extensions import TypedDict

from stoker.agent import SHARED_MODULES
from stoker.api.http.answers import Answer, Router, non_json
from stoker.api.routes.guest.common import GUEST, guest_of
from stoker.application.long_polling import first_of
from stoker.model.errors import Unavailable
from stoker.model.values import JsonObject

router = Router(prefix=GUEST, tags=["guests"])

_LONGEST_WAIT_SECONDS = 55  # Proxies commonly give up on a silent answer after 60.


class Work(TypedDict):
    """`work` has an entry for each of the agent's workers."""

    format: int
    work: dict[str, list[JsonObject]]
    names: NotRequired[dict[str, list[str]]]  # The addresses of the stack's services.


@router.get("/agent.pyz", response_class=Response, responses=non_json("application/zip"))
async def fetch_agent() -> Response:
    """It holds no secret, so it needs no credential."""
    return Response(_program(), media_type="application/zip")


@functools.cache
def _program() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__main__.py", "from stoker.agent.main import main\nmain()\n")
        own = (f"agent/{each.name}" for each in files("stoker.agent").iterdir())
        for name in ("__init__.py", "model/__init__.py", *SHARED_MODULES, *own):
            if name.endswith(".py"):
                archive.writestr(f"stoker/{name}", files("stoker").joinpath(name).read_bytes())
    return content.getvalue()


@router.get("/work", responses={304: {"description": "The work has not changed."}})
async def poll_for_work(
    request: Request,
    wait: Annotated[int, Query(ge=0)] = 0,
    agent: Annotated[int, Query(description="The version of the agent that asks.")] = 1,
) -> Answer[Work] | Response:
    """Answers 304 if the work still has the ETag in If-None-Match after `wait` seconds."""
    clock, access = asyncio.get_running_loop(), await guest_of(request)
    backend = access.backend
    deadline = clock.time() + min(wait, _LONGEST_WAIT_SECONDS)
    with access.polling_for_work() as changed:
        while True:
            # Read again each time: the server may have got its id, or gone, meanwhile.
            answer = Answer(cast(Work, await (await guest_of(request)).work(agent)))
            etag = answer.headers["ETag"] = f'"{hashlib.sha256(answer.body).hexdigest()}"'
            if etag != request.headers.get("if-none-match"):
                return answer
            await first_of(deadline - clock.time(), changed, backend.stopping)
            if backend.stopping.is_set():
                raise Unavailable("the server is stopping")
            if not changed.is_set():
                return Response(status_code=304)
            changed.clear()
