"""What each keyword expects, in words. They quote the schema, never a value from an event."""

from collections.abc import Callable
from functools import cache
from typing import Any

from registry.formats.json_schema.nodes import type_names
from registry.formats.json_text import dumps
from registry.violations import Code

_MOST_LISTED = 10
_LONGEST_QUOTE = 80


def quoted(value: Any) -> str:
    text = dumps(value).decode()
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def listed(values: list[Any]) -> str:
    more = f" and {len(values) - _MOST_LISTED} more" if len(values) > _MOST_LISTED else ""
    return ", ".join(map(quoted, values[:_MOST_LISTED])) + more


def one_of(values: list[Any]) -> str:
    return f"one of {listed(values)}" if len(values) > 1 else listed(values) or "no value here"


@cache
def a_value_of(kinds: frozenset[str]) -> str:
    """Such as `a string or null`."""
    names = [
        name if name == "null" else f"an {name}" if name[0] in "aio" else f"a {name}"
        for name in type_names(kinds)
    ]
    return " or ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _counted(limit: str, noun: str) -> Callable[[Any], str]:
    return lambda count: f"{limit} {int(count)} {noun}{'' if count == 1 else 's'}"


# The keywords that judge a value as a whole, without subschemas.
EXPECTATIONS: dict[str, tuple[Code, Callable[[Any], str]]] = {
    "enum": (Code.NOT_ALLOWED, one_of),
    "minimum": (Code.OUT_OF_RANGE, "at least {}".format),
    "maximum": (Code.OUT_OF_RANGE, "at most {}".format),
    "exclusiveMinimum": (Code.OUT_OF_RANGE, "more than {}".format),
    "exclusiveMaximum": (Code.OUT_OF_RANGE, "less than {}".format),
    "multipleOf": (Code.OUT_OF_RANGE, "a multiple of {}".format),
    "minLength": (Code.WRONG_SIZE, _counted("at least", "character")),
    "maxLength": (Code.WRONG_SIZE, _counted("at most", "character")),
    "pattern": (Code.PATTERN_MISMATCH, "text that matches {}".format),
    "format": (Code.BAD_FORMAT, "text in the format {}".format),
    "minItems": (Code.WRONG_SIZE, _counted("at least", "item")),
    "maxItems": (Code.WRONG_SIZE, _counted("at most", "item")),
    "uniqueItems": (Code.DUPLICATE_ITEM, lambda _: "no item twice"),
    "minProperties": (Code.WRONG_SIZE, _counted("at least", "field")),
    "maxProperties": (Code.WRONG_SIZE, _counted("at most", "field")),
}


def expectation(keyword: str, value: Any) -> str:
    return EXPECTATIONS[keyword][1](value)
