"""The two applications: one for users, and one for the machines of a cloud."""

from fastapi import FastAPI

import stoker
from stoker.api.http.errors import answer_errors
from stoker.api.http.middleware import RequestMiddleware
from stoker.api.http.routing import RouteIndex
from stoker.api.routes import API_ROUTES, RouteTable
from stoker.application.backend import Backend


def full_app(backend: Backend, *more: RouteTable) -> FastAPI:
    """It serves the API's routes, and those of `more` after them."""
    tables = (API_ROUTES, *more)
    routes = RouteIndex(
        [router for table in tables for router in table.for_users],
        [router for table in tables for router in (*table.for_guests, *table.for_anyone)],
    )
    return _app(backend, routes, for_guests=False)


def guest_app(backend: Backend) -> FastAPI:
    return _app(backend, RouteIndex((), API_ROUTES.for_guests), for_guests=True)


def _app(backend: Backend, routes: RouteIndex, *, for_guests: bool) -> FastAPI:
    app = FastAPI(
        title="Stoker", version=stoker.__version__, openapi_url=None, redirect_slashes=False
    )
    app.router.routes.append(routes)
    app.add_middleware(RequestMiddleware, backend=backend, for_guests=for_guests)
    answer_errors(app)
    return app
