"""The fast path: generated code that recognises an event which is already its own checked value.

Protobuf's constructor refuses integers out of range and broken Unicode, but coerces much else: a string into
a list, 1 into true, two members of a oneof into the last. The guard rules those out. It only ever says yes
or no; whatever it turns down takes the careful path, which converts it or explains what is wrong.
"""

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
from registry.formats.protobuf.plans import takes_null
from registry.formats.protobuf.well_known import well_known

# `{first}` evaluates the value and `{again}` names it afterwards.
_MISFITS = {
    **dict.fromkeys(INTEGER_RANGES, "type({first}) is not int"),
    "string": "type({first}) is not str",
    "bytes": "type({first}) is not bytes",
    "bool": "type({first}) is not bool",
    "double": "type({first}) is not float or {again} - {again} != 0.0",  # NaN for what is not finite
}


def compile_guard(root: MessageType) -> Callable[[object, int], bool]:
    """A function of an event and the levels of nesting that it may have."""
    generator = _Generator(reachable_messages(root))
    namespace = generator.constants
    exec(compile("\n".join(generator.module()), "<protobuf guard>", "exec"), namespace)
    guard: Callable[[object, int], bool] = namespace["fits_0"]
    return guard


class _Generator:
    """Names and symbols from the schema enter the code only as constants in its namespace."""

    def __init__(self, messages: list[MessageType]) -> None:
        self.constants: dict[str, Any] = {}
        self._messages = messages
        self._functions = {message.full_name: f"fits_{number}" for number, message in enumerate(messages)}

    def module(self) -> Iterator[str]:
        for message in self._messages:
            yield f"def {self._functions[message.full_name]}(event, room):"
            yield from (f"    {line}" for line in self._body(message))

    def _body(self, message: MessageType) -> Iterator[str]:
        fields = [field for field in message.fields if not _needs_converting(field)]
        if any(field.is_required for field in message.fields if _needs_converting(field)):
            yield "return False"
            return
        names = self._constant(frozenset(field.name for field in fields))
        yield f"if type(event) is not dict or room < 2 or not {names}.issuperset(event): return False"
        for field in fields:
            yield from self._repeated(field) if field.is_repeated else self._singular(field)
        for oneof in message.oneofs:
            if len(oneof.fields) > 1:
                members = self._constant(frozenset(field.name for field in oneof.fields))
                yield f"if len({members}.intersection(event)) > 1: return False"
        yield "return True"

    def _singular(self, field: FieldType) -> Iterator[str]:
        name = self._constant(field.name)
        if field.has_presence:
            misfit = self._misfit(field, "value", "value", levels=1)
            yield f"value = event.get({name})"
            yield f"if {'' if field.is_required else 'value is not None and '}({misfit}): return False"
        else:
            fetch = f"event.get({name}, {self._constant(zero_value(field))})"
            yield f"if {self._misfit(field, f'value := {fetch}', 'value', levels=1)}: return False"

    def _repeated(self, field: FieldType) -> Iterator[str]:
        misfit = self._misfit(element(field), "item", "item", levels=2)
        yield f"value = event.get({self._constant(field.name)}, {self._constant(zero_value(field))})"
        if is_map(field):
            yield "if type(value) is not dict: return False"
            yield "for key, item in value.items():"
            yield f"    if {self._misfit(map_key(field), 'key', 'key', levels=2)} or {misfit}: return False"
        else:
            yield "if type(value) is not list: return False"
            yield "for item in value:"
            yield f"    if {misfit}: return False"

    def _misfit(self, field: FieldType, first: str, again: str, *, levels: int) -> str:
        if field.message_type is not None:
            return f"not {self._functions[field.message_type.full_name]}({first}, room - {levels})"
        if field.enum_type is not None:
            symbols = self._constant(frozenset(names_by_number(field.enum_type).values()))
            return f"type({first}) is not str or {again} not in {symbols}"
        return _MISFITS[type_keyword(field.type)].format(first=first, again=again)

    def _constant(self, value: object) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants[name] = value
        return name


def _needs_converting(field: FieldType) -> bool:
    one = element(field)
    return type_keyword(one.type) == "float" or well_known(one.message_type) is not None or takes_null(one)
