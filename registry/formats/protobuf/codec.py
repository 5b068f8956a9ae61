"""Events to Protobuf bytes and back."""

from functools import cached_property, partial
from typing import Any

from google.protobuf.message import DecodeError, Message

from registry.errors import SchemaError
from registry.formats.interface import CodecOptions, Schema
from registry.formats.protobuf.descriptors import DEEPEST_READABLE, MessageType, is_map, reachable_messages
from registry.formats.protobuf.guard import compile_guard
from registry.formats.protobuf.messages import message_fields
from registry.formats.protobuf.plans import Plan, Plans
from registry.formats.protobuf.values import Check, Walk
from registry.formats.protobuf.well_known import well_known
from registry.formats.scalars import Mismatch
from registry.violations import Code, InvalidEvent, schema_violation


class ProtobufCodec:
    def __init__(self, schema: Schema, message: MessageType, options: CodecOptions) -> None:
        if options.unknown_fields == "allow":
            raise SchemaError("Protobuf cannot store unknown fields; set unknown_fields to reject or drop")
        self.message_indexes = _encode_indexes(_indexes_of(message))
        self._schema = schema
        self._message = message
        self._options = options
        self._nesting = min(options.limits.nesting, DEEPEST_READABLE - 1)
        self._plan = Plans(message.file.pool, drop_unknown=options.unknown_fields == "drop").of(message)
        self._fits = compile_guard(message)
        self._construct = self._plan.message_class
        inner = reachable_messages(message)
        # A map's entries are written in the order of a hash table, unless they are sorted.
        has_maps = any(is_map(field) for holder in inner for field in holder.fields)
        self._serialize = self._construct.SerializeToString
        if has_maps:
            self._serialize = partial(self._serialize, deterministic=True)
        self._holds_json = any(known.role == "json" for known in map(well_known, inner) if known)

    def encode(self, event: Any, /) -> tuple[Any, bytes]:
        if self._fits(event, self._nesting):
            try:
                return event, self._serialize(self._construct(**event))
            except (ValueError, OverflowError):
                pass  # the careful path finds it again, with its place and without quoting it
        if isinstance(event, Message):
            event = message_fields(event, zero_values=False)
        value = self._walk(self._plan.check, event)
        try:
            payload = self._plan.serialize(value)
            if self._holds_json:
                self._construct.FromString(payload)
        except DecodeError:
            # One level of a Struct is three of messages, so it can pass our limit and fail consumers' own.
            message = f"expected at most {DEEPEST_READABLE} nested messages; a level of a Struct takes three"
            raise InvalidEvent([schema_violation(Code.TOO_DEEP, "$", message)]) from None
        return value, payload

    def decode(self, payload: bytes, /, writer: Schema | None = None) -> Any:
        if writer is None or writer is self._schema:
            return self._walk(self._plan.read, payload)
        if writer.source.type != "PROTOBUF":
            message = f"expected Protobuf, but it was written as {writer.source.type}"
            raise InvalidEvent([schema_violation(Code.UNREADABLE, "$", message)])
        # Nearly any bytes parse as an empty message, so only the writer's schema can vouch for them.
        writer.codec(self._options).decode(payload)
        return self._walk(self._consumer_plan.read, payload)

    @cached_property
    def _consumer_plan(self) -> Plan:
        return Plans(self._message.file.pool, drop_unknown=True, as_consumer=True).of(self._message)

    def _walk(self, check: Check, subject: Any) -> Any:
        walk = Walk(self._nesting, self._options.limits.violations, self._options.hide_names)
        try:
            value = check(subject, walk)
        except Mismatch as mismatch:
            walk.report(mismatch.code, mismatch.message)
        if walk.violations:
            raise InvalidEvent(walk.violations)
        return value


def _indexes_of(message: MessageType) -> list[int]:
    parent = message.containing_type
    if parent is None:
        return [list(message.file.message_types_by_name).index(message.name)]
    return [*_indexes_of(parent), [nested.name for nested in parent.nested_types].index(message.name)]


def _encode_indexes(indexes: list[int]) -> bytes:
    if indexes == [0]:
        return b"\0"
    encoded = bytearray()
    for number in (len(indexes), *indexes):
        zigzag = number << 1
        while zigzag > 0x7F:
            encoded.append(zigzag & 0x7F | 0x80)
            zigzag >>= 7
        encoded.append(zigzag)
    return bytes(encoded)
