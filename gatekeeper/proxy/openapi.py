"""/openapi.json."""

import re
from importlib.metadata import version
from typing import Any, get_args

from pydantic.json_schema import models_json_schema

from gatekeeper.errors import Outcome
from gatekeeper.proxy.rest.requests import V2Record, V2Schemas, V3Entry, V3Record
from gatekeeper.proxy.routes import ROUTES, Route

_PARAMETER = re.compile(r"\{(\w+)(?::[^/]*)?\}")
_TEXT, _INTEGER, _BOOLEAN = {"type": "string"}, {"type": "integer"}, {"type": "boolean"}
_HEADERS = {
    "Idempotency-Key": "The event's id. In a request with several events, each gets `KEY:INDEX`.",
    "Gatekeeper-Key": "The Kafka key, where the contract does not take one from the event.",
    "Gatekeeper-Version": "Pins the contract's version: 2, 2.1 or 2.1.3.",
    "Gatekeeper-Contract": "Chooses the contract, where several share the topic.",
    "traceparent": "Copied to the record's headers, and `tracestate` with it.",
}
_OPEN_ROUTES = {
    "/healthz": "The process is alive",
    "/readyz": "It takes events; 503 once it is shutting down",
    "/metrics": "Prometheus metrics of all workers",
    "/openapi.json": "This document",
}


def document() -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for route in ROUTES:
        paths.setdefault(_PARAMETER.sub(r"{\1}", route.path), {})[route.method.lower()] = _operation(route)
    for path, summary in _OPEN_ROUTES.items():
        paths[path] = {
            "get": {"summary": summary, "security": [], "responses": {"200": {"description": "OK"}}}
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "gatekeeper proxy", "version": version("kafka-gatekeeper")},
        "security": [{"basic": []}, {"bearer": []}, {}],
        "paths": paths,
        "components": {
            "schemas": _own_schemas() | _rest_schemas(),
            "securitySchemes": {scheme: {"type": "http", "scheme": scheme} for scheme in ("basic", "bearer")},
        },
    }


def _operation(route: Route) -> dict[str, Any]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _INTEGER if name == "partition" else _TEXT}
        for name in _PARAMETER.findall(route.path)
    ]
    responses = {
        "2XX": _response("Done. A 207, and REST Proxy's 200, hold a result for each event.", route.answer),
        "default": _response(
            "Not published. A 503 has Retry-After.", "Result" if route.answer else "RestError"
        ),
    }
    operation: dict[str, Any] = {"summary": route.summary, "parameters": parameters, "responses": responses}
    if route.body is not None:
        parameters += [
            {"name": name, "in": "header", "description": meaning, "schema": _TEXT}
            for name, meaning in _HEADERS.items()
        ]
        content = {media_type: {"schema": _ref(route.body)} for media_type in route.takes}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _response(description: str, schema: str | None) -> dict[str, Any]:
    return {"description": description, "content": {"*/*": {"schema": _ref(schema) if schema else {}}}}


def _own_schemas() -> dict[str, Any]:
    violations = _array("Violation")
    return {
        "Event": {"description": "Plain JSON, whatever the format of the contract's schema."},
        "Events": _array("Event"),
        "Violation": _object(4, code=_TEXT, rule=_TEXT, path=_TEXT, message=_TEXT),
        "Result": _object(
            1,
            outcome={"enum": get_args(Outcome)},
            partition=_INTEGER,
            offset=_INTEGER,
            event_id=_TEXT,
            version={"type": ["string", "null"]},
            warnings=violations,
            violations=violations,
            error=_object(3, code=_TEXT, message=_TEXT, retriable=_BOOLEAN),
        ),
        "Results": _object(1, results=_array("Result")),
        "Verdict": _object(2, valid=_BOOLEAN, violations=violations, warnings=violations),
        "RestError": _object(3, error_code=_INTEGER, message=_TEXT, outcome=_TEXT, violations=violations),
    }


def _rest_schemas() -> dict[str, Any]:
    models = (V2Record, V2Schemas, V3Entry, V3Record)
    _, generated = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    schemas: dict[str, Any] = generated["$defs"]
    schemas["V2Request"] = _object(1, records=_array("V2Record"), **schemas.pop("V2Schemas")["properties"])
    schemas["V3Request"] = _object(1, entries=_array("V3Entry"))
    return schemas


def _object(required: int, /, **properties: Any) -> dict[str, Any]:
    """An object whose first `required` properties are required."""
    return {"type": "object", "properties": properties, "required": list(properties)[:required]}


def _array(name: str) -> dict[str, Any]:
    return {"type": "array", "items": _ref(name)}


def _ref(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}
