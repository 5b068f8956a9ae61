"""A schema's fields as the rows of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from registry.contracts.model import Contract, Treatment
from registry.errors import InputError
from registry.formats import parse_schema
from registry.formats.json_text import to_plain_json
from registry.limits import Limits
from registry.paths import EACH, FieldPath, parse_path, path_text, walk_fields
from registry.server.catalog.texts import brief
from registry.shapes import Field, Shape

_MOST_ROWS = 500
_MOST_SYMBOLS = 20


@dataclass(frozen=True, slots=True)
class FieldRow:
    parent: str
    name: str
    """With `parent` before it, the field's path."""
    type: str
    is_required: bool
    is_key: bool
    treatment: Treatment | None
    description: str
    details: list[tuple[str, str]]


@dataclass(slots=True)
class FieldTable:
    root: Shape | None = None
    rows: list[FieldRow] = field(default_factory=list)
    is_whole: bool = False


def field_table(contract: Contract, limits: Limits) -> FieldTable:
    """As much as can be listed: a few types that use each other twice have billions of paths."""
    table = FieldTable()
    tags = {parse_path(path): treatment for path, treatment in contract.pii.items()}
    keys = set(map(parse_path, contract.key.fields if contract.key else ()))
    try:
        table.root = parse_schema(contract.schema_source, limits).shape
        for path, declared in walk_fields(table.root):
            if len(table.rows) == _MOST_ROWS:
                return table
            table.rows.append(_row(path, declared, path in keys, _treatment(path, tags)))
    except (InputError, RecursionError):
        return table
    table.is_whole = True
    return table


def _treatment(path: FieldPath, tags: dict[FieldPath, Treatment]) -> Treatment | None:
    """A tag covers all that its field holds, and a tag on a list's elements shows on the list."""
    places = ((*path, EACH), *(path[:length] for length in range(len(path), 0, -1)))
    return next((tags[place] for place in places if place in tags), None)


def _row(path: FieldPath, declared: Field, is_key: bool, treatment: Treatment | None) -> FieldRow:
    shape, parent = declared.shape, path_text(path[:-1])
    return FieldRow(
        parent,
        path_text(path).removeprefix(parent),
        shape.label or shape.kind,
        declared.required and not declared.has_default,
        is_key,
        treatment,
        declared.description or shape.description,
        list(_details(declared)),
    )


def _details(declared: Field) -> Iterator[tuple[str, str]]:
    shape = declared.shape
    if shape.symbols:
        more = f" and {len(shape.symbols) - _MOST_SYMBOLS:,} more" * (len(shape.symbols) > _MOST_SYMBOLS)
        yield "one of", ", ".join(map(brief, shape.symbols[:_MOST_SYMBOLS])) + more
    if shape.format:
        yield "format", shape.format
    for name, limit in shape.constraints.items():
        yield name, brief(limit)
    if declared.has_default and declared.default is not None:
        yield "default", brief(to_plain_json(declared.default))
