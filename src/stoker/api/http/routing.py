"""Finds a request's route. FastAPI's own search would cost more than most requests' work."""

from collections.abc import Iterable

from fastapi import APIRouter, Request
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor
from starlette.routing import BaseRoute, Match
from starlette.types import Receive, Scope, Send

from stoker.api.http.dependencies import caller_of
from stoker.identity.callers import Role


class RouteIndex(BaseRoute):
    """Stands for many routes. It tries, in their order, only those as deep as the request's path.

    The routes of `for_users` come first, and refuse all but users before they read a body.
    """

    def __init__(self, for_users: Iterable[APIRouter], others: Iterable[APIRouter]) -> None:
        guarded = _routes_of(for_users)
        self.routes = [*guarded, *_routes_of(others)]
        self._guarded = set(map(id, guarded))
        self._deepest = max(_depth(each.path) for each in self.routes) + 1
        self._by_depth = [
            [each for each in self.routes if _reaches(each, depth)]
            for depth in range(self._deepest + 1)
        ]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        path, partial = scope["path"], None
        for route in self._by_depth[min(_depth(path), self._deepest)]:
            if route.path_regex.match(path):
                found = route.matches(scope)
                if found[0] is Match.FULL:
                    return found
                if found[0] is Match.PARTIAL:  # It answers 405, unless a later one fits.
                    partial = partial or found
        return partial or (Match.NONE, {})

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope["route"]
        if id(route) in self._guarded and scope["method"] in route.methods:
            caller_of(Request(scope), Role.READER)
        await route.handle(scope, receive, send)


def _routes_of(routers: Iterable[APIRouter]) -> list[APIRoute]:
    return [route for each in routers for route in each.routes if isinstance(route, APIRoute)]


def _depth(path: str) -> int:
    return path.count("/")


def _reaches(route: APIRoute, depth: int) -> bool:
    """Only a `path` parameter may hold slashes."""
    open_ended = any(isinstance(each, PathConvertor) for each in route.param_convertors.values())
    return depth >= _depth(route.path) if open_ended else depth == _depth(route.path)
