"""JSON Schema, from draft 4 to 2020-12."""

from registry.formats.interface import SchemaSource
from registry.formats.json_schema.documents import imports
from registry.formats.json_schema.schema import JsonSchema
from registry.limits import Limits

__all__ = ["imports", "parse"]


def parse(source: SchemaSource, limits: Limits) -> JsonSchema:
    return JsonSchema(source, limits)
