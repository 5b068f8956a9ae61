"""The OpenAPI document, derived from the routes."""

import inspect
import re
from collections.abc import Sequence

from pydantic.json_schema import models_json_schema

from registry.server.call import MEDIA_TYPES
from registry.server.operations import VERSION
from registry.server.routes import Needs, Route
from registry.store.records import Document

_FLAGS = "aliases defaultToGlobal deleted deletedAsNegative deletedOnly fetchMaxId force latestOnly normalize"
_TEXT = {"type": "string"}
_PARAMETERS: dict[str, Document] = {
    **{name: {"type": "boolean"} for name in (*_FLAGS.split(), "permanent", "recursive", "verbose")},
    **{name: {"type": "integer"} for name in ("before", "id", "limit", "offset")},
    **{name: {"type": "array", "items": _TEXT} for name in ("key", "value")},
    "format": _TEXT | {"examples": ["serialized", "ignore_extensions", "resolved"]},
    "referenceFormat": _TEXT | {"examples": ["qualified"]},
    "subject": _TEXT | {"examples": ["orders-value"]},
    "version": _TEXT | {"examples": ["1", "latest"]},
}
_ERROR = {
    "type": "object",
    "required": ["error_code", "message"],
    "properties": {"error_code": {"type": "integer"}, "message": _TEXT},
}


def describe(routes: Sequence[Route]) -> Document:
    models = dict.fromkeys(route.body for route in routes if route.body)
    _, definitions = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    paths: Document = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route)
    return {
        "openapi": "3.1.0",
        "info": {"title": "kafka-gatekeeper registry", "version": VERSION},
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"] | {"Error": _ERROR},
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("basic", "bearer")},
        },
    }


def _operation(route: Route) -> Document:
    operation: Document = {
        "summary": (inspect.getdoc(route.handler) or "").partition("\n")[0],
        "parameters": [
            *(_parameter(name, "path") for name in re.findall(r"{(\w+)}", route.path)),
            *(_parameter(name, "query") for name in route.query),
        ],
        "responses": {
            "2XX": {"description": "Done."},
            "4XX": {"description": "Refused.", "content": _content("Error")},
        },
    }
    if route.body is not None:
        operation["requestBody"] = {"required": True, "content": _content(route.body.__name__)}
    if route.needs is not Needs.NOTHING:
        operation["security"] = [{}, {"basic": []}, {"bearer": []}]
    return operation


def _parameter(name: str, place: str) -> Document:
    return {"name": name, "in": place, "required": place == "path", "schema": _PARAMETERS.get(name, _TEXT)}


def _content(schema: str) -> Document:
    return {media_type: {"schema": {"$ref": f"#/components/schemas/{schema}"}} for media_type in MEDIA_TYPES}
