"""Apache Avro."""

from registry.formats.avro.parser import imports
from registry.formats.avro.schema import AvroSchema
from registry.formats.interface import Schema, SchemaSource
from registry.limits import Limits

__all__ = ["imports", "parse"]


def parse(source: SchemaSource, limits: Limits) -> Schema:
    return AvroSchema(source, limits)
