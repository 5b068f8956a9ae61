"""`POST /v3/clusters/{cluster}/topics/{topic}/records`, as a stream and as a batch."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson
from aiohttp import web

from gatekeeper.errors import GatekeeperError
from gatekeeper.events import Event, Receipt, Result
from gatekeeper.proxy.call import Call, as_refusal, numbered
from gatekeeper.proxy.refusals import Refusal, json_response
from gatekeeper.proxy.rest.errors import describe_record
from gatekeeper.proxy.rest.records import Converted, Converter, Form, from_base64
from gatekeeper.proxy.rest.requests import (
    V3Batch,
    V3Entry,
    V3Record,
    read,
    read_envelope,
    record_limits,
)
from gatekeeper.proxy.rest.stream import RecordStream
from gatekeeper.proxy.splitting import parse
from gatekeeper.proxy.v1 import JSON
from registry.times import format_instant, parse_instant

_BATCH_ENTRIES = 50


async def produce(call: Call) -> web.StreamResponse:
    """Once a record has been read the status is 200, and a failure stands in its record's place."""
    call.media_type(JSON)
    response = web.StreamResponse(headers={"Content-Type": "application/json"})
    try:
        async for answers in _answer_stream(call):
            await _write(call, response, answers)
    except (ConnectionError, TimeoutError):  # the sender has gone, or does not read its answers
        if call.request.transport is not None:
            call.request.transport.abort()
    except Exception as error:
        if not response.prepared:
            raise
        await call.count_as_refused(refusal := as_refusal(error).copy())
        with suppress(ConnectionError, TimeoutError):
            await _write(call, response, [describe_record(refusal)])
    return response


async def produce_batch(call: Call) -> web.Response:
    call.media_type(JSON)
    _, elements = await read_envelope(call, V3Batch, b"entries")
    if len(elements) > _BATCH_ENTRIES:
        raise Refusal("bad_batch", f"a batch holds at most {_BATCH_ENTRIES} entries")
    limits = record_limits(call.proxy.limits)
    documents = [parse(element, limits) for element in elements]
    ids = [read(V3Entry, {"id": _pop_id(document)}, "bad_batch").id for document in documents]
    if len(set(ids)) < len(ids):
        raise Refusal("bad_batch", "the entries' ids must be distinct")
    answers = await _answer(call, [_as_record(document) for document in documents], 0)
    successes, failures = [], []
    for entry_id, answer in zip(ids, answers, strict=True):
        if answer["error_code"] == 200:
            del answer["error_code"]
            successes.append({"id": entry_id} | answer)
        else:
            failures.append({"id": entry_id} | answer)
    return json_response({"successes": successes, "failures": failures}, 207)


def _pop_id(document: Any) -> Any:
    return document.pop("id", None) if isinstance(document, dict) else None


def _as_record(document: Any) -> V3Record | GatekeeperError:
    try:
        return document if isinstance(document, Refusal) else read(V3Record, document)
    except Refusal as refusal:
        return refusal.copy()


async def _answer_stream(call: Call) -> AsyncIterator[list[dict[str, Any]]]:
    stream, position = RecordStream(call), 0
    while documents := await stream.read():
        call.uncounted = len(documents)
        yield await _answer(call, list(map(_as_record, documents)), position)
        position += len(documents)
    if not position:
        raise Refusal("empty_payload", "the body holds no record")


async def _write(call: Call, response: web.StreamResponse, answers: list[dict[str, Any]]) -> None:
    async with asyncio.timeout(call.proxy.settings.body_timeout):
        if not response.prepared:
            await response.prepare(call.request)
        await response.write(b"".join(orjson.dumps(answer) + b"\r\n" for answer in answers))


async def _answer(
    call: Call, records: Sequence[V3Record | GatekeeperError], start: int
) -> list[dict[str, Any]]:
    try:
        converter, options = await Converter.open(call), call.options()
        converted = [
            await _convert(converter, record, numbered(options, position, None))
            for position, record in enumerate(records, start)
        ]
        results = await call.publish_all(
            each.event if isinstance(each, Converted) else each for each in converted
        )
    except GatekeeperError as error:
        await call.count_as_refused(error)
        return [describe_record(error)] * len(records)
    return [_describe(call, record, result) for record, result in zip(converted, results, strict=True)]


async def _convert(
    converter: Converter, record: V3Record | GatekeeperError, event: Event
) -> Converted | GatekeeperError:
    if isinstance(record, GatekeeperError):
        return record
    try:
        event.partition = record.partition_id
        event.timestamp = _timestamp(record.timestamp)
        if record.headers:
            event.headers = [
                (header.name, None if header.value is None else from_base64(header.value, "a header's value"))
                for header in record.headers
            ]
        return await converter.convert(event, record.key, record.value)
    except GatekeeperError as error:
        return error.copy()


def _timestamp(text: str | None) -> datetime:
    """Set here even if the sender gave none, so that the answer can say what the record holds."""
    try:
        instant = datetime.now(UTC) if text is None else parse_instant(text)
    except ValueError as error:
        raise Refusal("bad_request", f"timestamp: {error}") from None
    return datetime.combine(instant, instant.timetz()).replace(microsecond=instant.microsecond // 1000 * 1000)


def _describe(call: Call, record: Converted | GatekeeperError, result: Result) -> dict[str, Any]:
    if not isinstance(result, Receipt):
        return describe_record(result)
    assert isinstance(record, Converted) and isinstance(record.event.timestamp, datetime)
    answer = {
        "error_code": 200,
        "cluster_id": call.request.match_info["cluster"],
        "topic_name": result.topic,
        "partition_id": result.partition,
        "offset": result.offset,
        "timestamp": format_instant(record.event.timestamp),
    }
    if result.key_size:
        answer["key"] = _describe_data(record.key_form, result.key_size)
    if record.event.value is not None:
        answer["value"] = _describe_data(record.value_form, result.value_size)
    return answer


def _describe_data(form: Form, size: int) -> dict[str, Any]:
    return {name: value for name, value in form._asdict().items() if value is not None} | {"size": size}
