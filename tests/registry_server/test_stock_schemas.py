"""Schemas that a contract may not have, and that stock clients register with Confluent every day."""

import json

import pytest

from registry.contracts.plain_subject import as_contract
from registry.formats import SchemaSource
from registry.limits import DEFAULT_LIMITS
from registry.validation import Validator
from tests.support.registry_api import body_of, bundle, contract, record


def connect_decimal(scale):
    """What the JDBC connector makes of Oracle's NUMBER."""
    return record(n={"type": "bytes", "logicalType": "decimal", "precision": 64, "scale": scale})


def json_schema(draft="07", **keywords):
    return {"$schema": f"http://json-schema.org/draft-{draft}/schema#", "type": "object", **keywords}


LOOSE = {
    "decimal": ("AVRO", connect_decimal(127), {"n": "AA=="}),
    "date-as-text": ("AVRO", record(n={"type": "string", "logicalType": "date"}), {"n": "today"}),
    "avro-key-twice": ("AVRO", json.dumps(record(n="int")).replace("{", '{"name": "Old", ', 1), {"n": 1}),
    "json-key-twice": ("JSON", '{"type": "object", "required": ["m"], "required": ["n"]}', {"n": 1}),
    "required-twice": ("JSON", json_schema(required=["n", "n"], examples={"n": 1}), {"n": 1}),
    "none-required": (
        "JSON",
        json_schema("04", required=["n"], properties={"n": {"required": []}}),
        {"n": 1},
    ),
}


@pytest.mark.parametrize("name", LOOSE)
def test_a_plain_subject_takes_it_the_gate_enforces_it_and_a_contract_may_not_have_it(shared_api, name):
    schema_type, schema, event = LOOSE[name]
    made = shared_api.register(name, schema, schemaType=schema_type)
    assert json.loads(made["schema"]) == json.loads(body_of(schema)["schema"])

    source = SchemaSource(schema_type, made["schema"], tolerant=True)
    validator = Validator(as_contract(name, made | {"subject": name}, source, DEFAULT_LIMITS).contract)
    assert [[each.path for each in validator.check(given, 0)[2]] for given in (event, {})] == [[], ["$.n"]]

    own = {"type": schema_type, "text": body_of(schema)["schema"], "tolerant": True}
    assert shared_api.code("POST /api/v1/push", bundle(contract(schema, schema_source=own))) == 422


def test_the_scale_of_a_decimal_that_avro_ignores_still_may_not_change(shared_api):
    shared_api.register("scale", connect_decimal(127))
    refusal = shared_api.refusal("POST /subjects/scale/versions", body_of(connect_decimal(126)))
    assert "SCALE_CHANGED" in refusal["message"]


@pytest.mark.parametrize(
    "schema",
    [record(n=("int", None)), record("a-b"), record(n={"type": "long", "logicalType": "timestamp-milis"})],
)
def test_a_new_schema_may_not_have_an_outright_mistake(shared_api, schema):
    for route in ("subjects/mistaken/versions", "compatibility/subjects/mistaken/versions/latest"):
        assert shared_api.code(f"POST /{route}", body_of(schema)) == 42201
