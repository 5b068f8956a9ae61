"""The fast path: generated code that recognises an event which is already its own checked value.

Protobuf's constructor refuses integers out of range and broken Unicode, but coerces much else: a string into
a list, 1 into true, two members of a oneof into the last. The guard rules those out. It only ever says yes
or no; whatever it turns down takes the careful path, which converts it or explains what is wrong.
There a sieve, generated too, picks out the fields that need a closer look.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from registry.formats.protobuf.descriptors import (
    INTEGER_RANGES,
    FieldType,
    MessageType,
    element,
    is_map,
    map_key,
    names_by_number,
    reachable_messages,
    type_keyword,
    zero_value,
)
from registry.formats.protobuf.well_known import takes_null, well_known

_MISFITS = {
    **dict.fromkeys(INTEGER_RANGES, "type({0}) is not int"),
    "string": "type({0}) is not str",
    "bytes": "type({0}) is not bytes",
    "bool": "type({0}) is not bool",
    "double": "type({0}) is not float or {0} - {0} != 0.0",  # NaN for what is not finite
}
# No constructor stands behind the sieve, so it looks at ranges and Unicode itself.
_DOUBTS = {
    **_MISFITS,
    **{
        keyword: f"type({{0}}) is not int or not {low} <= {{0}} <= {high}"
        for keyword, (low, high) in INTEGER_RANGES.items()
    },
    "string": "type({0}) is not str or not {0}.isascii()",
}


def compile_guard(root: MessageType) -> Callable[[object, int], bool]:
    """A function of an event and the levels of nesting that it may have."""
    guard: Callable[[object, int], bool] = _Guard(reachable_messages(root)).compiled("fits_0")
    return guard


def compile_sieve(message: MessageType) -> Callable[[dict[str, Any]], list[str]]:
    """A function that names the fields in a dict, other than scalars that are valid as they stand."""
    sieve: Callable[[dict[str, Any]], list[str]] = _Sieve(message).compiled("sieve")
    return sieve


class _Generator(ABC):
    """Names and symbols from the schema enter the code only as constants in its namespace."""

    def __init__(self, misfits: dict[str, str]) -> None:
        self._misfits = misfits
        self._namespace: dict[str, Any] = {}

    @abstractmethod
    def module(self) -> Iterator[str]: ...

    def compiled(self, function: str) -> Any:
        exec(compile("\n".join(self.module()), "<protobuf guard>", "exec"), self._namespace)
        return self._namespace[function]

    def _scalar_misfit(self, field: FieldType, variable: str) -> str:
        if field.enum_type is not None:
            symbols = self._constant(frozenset(names_by_number(field.enum_type).values()))
            return f"type({variable}) is not str or {variable} not in {symbols}"
        return self._misfits[type_keyword(field.type)].format(variable)

    def _constant(self, value: object) -> str:
        name = f"constant_{len(self._namespace)}"
        self._namespace[name] = value
        return name


class _Sieve(_Generator):
    def __init__(self, message: MessageType) -> None:
        super().__init__(_DOUBTS)
        self._message = message

    def module(self) -> Iterator[str]:
        yield "def sieve(event):"
        yield "    names = []"
        for field in self._message.fields:
            name = self._constant(field.name)
            yield f"    if {name} in event:"
            if field.is_repeated or field.message_type is not None or _needs_converting(field):
                yield f"        names.append({name})"
            else:
                yield f"        value = event[{name}]"
                yield f"        if {self._scalar_misfit(field, 'value')}: names.append({name})"
        yield "    return names"


class _Guard(_Generator):
    def __init__(self, messages: list[MessageType]) -> None:
        super().__init__(_MISFITS)
        self._messages = messages
        self._functions = {message.full_name: f"fits_{number}" for number, message in enumerate(messages)}

    def module(self) -> Iterator[str]:
        for message in self._messages:
            yield f"def {self._functions[message.full_name]}(event, room):"
            yield "    try:"
            yield from (f"        {line}" for line in self._body(message))
            yield "    except KeyError: return False"

    def _body(self, message: MessageType) -> Iterator[str]:
        fields = [field for field in message.fields if not _needs_converting(field)]
        if any(field.is_required for field in message.fields if _needs_converting(field)):
            yield "return False"
            return
        absent = {field.name: None if field.has_presence else zero_value(field) for field in fields}
        yield "if type(event) is not dict or room < 2: return False"
        # With the count right, an unknown field means that a known one is missing, which is a KeyError.
        yield f"if len(event) != {len(fields)}:"
        yield f"    event = {self._constant(absent)} | event"
        yield f"    if len(event) != {len(fields)}: return False"
        for field in fields:
            yield from self._repeated(field) if field.is_repeated else self._singular(field)
        for oneof in message.oneofs:
            members = [self._fetch(field) for field in oneof.fields if field.name in absent]
            if len(members) > 1:
                yield f"if [{', '.join(members)}].count(None) < {len(members) - 1}: return False"
        yield "return True"

    def _singular(self, field: FieldType) -> Iterator[str]:
        is_set = "value is not None and " if field.has_presence and not field.is_required else ""
        yield f"value = {self._fetch(field)}"
        yield f"if {is_set}({self._misfit(field, 'value', levels=1)}): return False"

    def _repeated(self, field: FieldType) -> Iterator[str]:
        misfit = self._misfit(element(field), "item", levels=2)
        yield f"value = {self._fetch(field)}"
        if is_map(field):
            yield "if type(value) is not dict: return False"
            yield "for key, item in value.items():"
            yield f"    if {self._misfit(map_key(field), 'key', levels=2)} or {misfit}: return False"
        else:
            yield "if type(value) is not list: return False"
            yield "for item in value:"
            yield f"    if {misfit}: return False"

    def _fetch(self, field: FieldType) -> str:
        return f"event[{self._constant(field.name)}]"

    def _misfit(self, field: FieldType, variable: str, *, levels: int) -> str:
        if field.message_type is not None:
            return f"not {self._functions[field.message_type.full_name]}({variable}, room - {levels})"
        return self._scalar_misfit(field, variable)


def _needs_converting(field: FieldType) -> bool:
    one = element(field)
    return type_keyword(one.type) == "float" or well_known(one.message_type) is not None or takes_null(one)
