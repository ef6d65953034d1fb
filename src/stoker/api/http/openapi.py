"""The OpenAPI document: FastAPI's, with our errors, our token and every path parameter."""

import re
from functools import lru_cache

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from stoker.api.http.errors import Error
from stoker.api.http.routing import RouteIndex
from stoker.model.values import JsonObject

_TEXT = {"type": "string"}
_REFUSAL = {
    "description": "The request was refused.",
    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}},
}


@lru_cache(1)
def openapi_document(app: FastAPI) -> JsonObject:
    routes = [route for each in app.routes if isinstance(each, RouteIndex) for route in each.routes]
    document = get_openapi(title=app.title, version=app.version, routes=routes)
    components = document.setdefault("components", {})
    schemas = components.setdefault("schemas", {})
    error = TypeAdapter(Error).json_schema(
        ref_template="#/components/schemas/{model}", mode="serialization"
    )
    schemas |= {**error.pop("$defs"), "Error": error}
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    components["securitySchemes"] = {
        "token": {"type": "apiKey", "in": "header", "name": "X-Auth-Token"}
    }
    document["security"] = [{"token": []}]
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = _REFUSAL
            parameters = operation.setdefault("parameters", [])
            declared = {each["name"] for each in parameters if each["in"] == "path"}
            parameters[:0] = [
                {"name": name, "in": "path", "required": True, "schema": _TEXT}
                for name in re.findall(r"{(\w+)}", path)
                if name not in declared
            ]
    return document
