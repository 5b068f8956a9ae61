"""`POST /topics/{topic}`. As in REST Proxy, one invalid record keeps the whole request off the topic."""

import asyncio
from collections.abc import Callable
from typing import Any

from aiohttp import web

from gatekeeper.errors import ContractViolation, GatekeeperError
from gatekeeper.events import Receipt, Result
from gatekeeper.preparation import validate_event
from gatekeeper.proxy.call import Call, numbered
from gatekeeper.proxy.refusals import Refusal, error_response, json_response
from gatekeeper.proxy.rest.errors import (
    KAFKA_ERROR,
    RETRIABLE_KAFKA_ERROR,
    V2_JSON,
    answer_v2_error,
    describe,
)
from gatekeeper.proxy.rest.records import Converted, Converter, Side
from gatekeeper.proxy.rest.requests import (
    SCHEMALESS,
    DataType,
    Datum,
    V2Record,
    V2Schemas,
    read,
    read_envelope,
    record_limits,
)
from gatekeeper.proxy.splitting import parse

MEDIA_TYPES: dict[str, DataType] = {
    "application/vnd.kafka.binary.v2+json": "BINARY",
    "application/vnd.kafka.json.v2+json": "JSON",
    "application/vnd.kafka.avro.v2+json": "AVRO",
    "application/vnd.kafka.jsonschema.v2+json": "JSONSCHEMA",
    "application/vnd.kafka.protobuf.v2+json": "PROTOBUF",
    V2_JSON: "BINARY",
}
_RECORDS_BETWEEN_PAUSES = 100


async def produce(call: Call) -> web.Response:
    records, invalid = await _read_records(call)
    if invalid:
        return await _turn_away(call, records, invalid)
    results = await call.publish_all(record.event for record in records)
    if isinstance(first := results[0], GatekeeperError) and all(map(_fails_request, results)):
        return answer_v2_error(first)
    answer = {
        "offsets": list(map(_offset, results)),
        "key_schema_id": next(filter(None, (record.key_form.schema_id for record in records)), None),
        "value_schema_id": records[0].value_form.schema_id,
    }
    return json_response(answer, content_type=V2_JSON)


async def _read_records(call: Call) -> tuple[list[Converted], set[int]]:
    """The records, and the positions of those that break the contract."""
    data_type = MEDIA_TYPES[call.media_type(MEDIA_TYPES)]
    schemas, elements = await read_envelope(call, V2Schemas, b"records")
    as_key = _reader("key", data_type, schemas.key_schema, schemas.key_schema_id)
    as_value = _reader("value", data_type, schemas.value_schema, schemas.value_schema_id)
    converter, options, limits = await Converter.open(call), call.options(), record_limits(call.proxy.limits)
    path_partition = call.request.match_info.get("partition")
    records, invalid = [], set()
    for index, element in enumerate(elements):
        if index and not index % _RECORDS_BETWEEN_PAUSES:
            await asyncio.sleep(0)
        try:
            given = read(V2Record, parse(element, limits))
            event = numbered(options, index, None)
            event.partition = given.partition if path_partition is None else int(path_partition)
            records.append(record := await converter.convert(event, as_key(given.key), as_value(given.value)))
        except Refusal as refusal:
            raise Refusal(refusal.code, f"records[{index}]: {refusal}", retriable=refusal.retriable) from None
        # A lone record needs no trial: its outcome is the request's.
        if len(elements) > 1 and record.gate is not None and validate_event(record.gate, event):
            invalid.add(index)
    return records, invalid


def _reader(
    side: Side, data_type: DataType, text: str | None, schema_id: int | None
) -> Callable[[Any], Datum | None]:
    """v2 says once, for all its records, what v3 says in each."""
    form: dict[str, Any] | None = None
    if data_type in SCHEMALESS:
        form = {"type": data_type}
    elif schema_id is not None:
        form = {"schema_id": schema_id}
    elif text is not None:
        form = {"type": data_type, "schema": text}

    def as_datum(data: Any) -> Datum | None:
        if form is not None:
            return Datum(data=data, **form)
        if data is not None:
            raise Refusal(f"{side}_schema_missing", f"a {side} needs {side}_schema or {side}_schema_id")
        return None

    return as_datum


async def _turn_away(call: Call, records: list[Converted], invalid: set[int]) -> web.Response:
    """The invalid records get their dead letters, and the others are written nowhere."""
    held_back = Refusal("held_back", "another record of the request is invalid")
    results = await call.publish_all(
        record.event if index in invalid else held_back for index, record in enumerate(records)
    )
    first = next((result for result in results if isinstance(result, ContractViolation)), held_back)
    outcomes = ["published" if isinstance(result, Receipt) else result.outcome for result in results]
    answer = describe(first) | {"error_code": 400, "outcomes": outcomes}
    return error_response(answer, 400, V2_JSON)


def _fails_request(result: Result) -> bool:
    """REST Proxy reports a broker's failure in the record's place, and anything else by the status."""
    return not isinstance(result, Receipt) and result.code not in ("delivery_failed", "delivery_unknown")


def _offset(result: Result) -> dict[str, Any]:
    if isinstance(result, Receipt):
        return {"partition": result.partition, "offset": result.offset, "error_code": None, "error": None}
    error_code = RETRIABLE_KAFKA_ERROR if result.retriable else KAFKA_ERROR
    return {
        "partition": None,
        "offset": None,
        "error_code": error_code,
        "error": f"{result.outcome}: {result}",
    }
