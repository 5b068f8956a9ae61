import json

import pytest

from registry.errors import SchemaError
from registry.formats import CodecOptions, SchemaSource, parse_schema
from registry.formats.json_schema.schema import JsonSchema
from registry.paths import walk_fields
from registry.violations import InvalidEvent
from tests.support.shared import shared_cases, shared_path

DRAFTS = {
    "draft7": "http://json-schema.org/draft-07/schema#",
    "2020-12": "https://json-schema.org/draft/2020-12/schema",
}


def is_read(codec, data):
    try:
        codec.decode(json.dumps(data).encode())
    except InvalidEvent as error:
        assert "the schema accepts" not in str(error), "no keyword explained the failure"
        return False
    return True


def is_written(codec, data):
    try:
        codec.encode(data)
    except InvalidEvent:
        return False
    return True


@pytest.mark.parametrize("draft", DRAFTS)
@pytest.mark.parametrize("formats", [False, True], ids=["required", "formats"])
def test_the_official_suite_passes(draft, formats):
    groups = [
        group
        for group in shared_cases("conformance/jsonschema-validation.jsonl")
        if group["draft"] == draft and group.get("format", False) == formats
    ]
    wrong = []
    for group in groups:
        schema = group["schema"]
        text = json.dumps({"$schema": DRAFTS[draft]} | schema if isinstance(schema, dict) else schema)
        try:
            codec = JsonSchema(SchemaSource("JSON", text), assert_formats=formats).codec(CodecOptions())
        except SchemaError as error:
            wrong.append((group["name"], str(error)))
            continue
        for test in group["tests"]:
            if not is_read(codec, test["data"]) == is_written(codec, test["data"]) == test["valid"]:
                wrong.append((group["name"], test["description"]))
    assert groups
    assert wrong == []


def test_real_schemas_load_and_give_their_fields():
    paths = sorted(shared_path("conformance/schemas-real/json").iterdir())
    fields = 0
    for path in paths:
        schema = parse_schema(SchemaSource("JSON", path.read_text(encoding="utf-8")))
        schema.codec(CodecOptions())
        assert json.loads(schema.canonical()) == json.loads(schema.source.text)
        fields += sum(1 for _ in walk_fields(schema.shape))
    assert len(paths) == 12
    assert fields > 400
