"""Compatibility levels, configs and modes."""

import pytest

from tests.support.registry_api import body_of, record

V1 = record(id="string")
BROKEN = record(id="int")
FORMATS = {
    "AVRO": lambda kind: record(n=kind),
    "JSON": lambda kind: {
        "type": "object",
        "properties": {"n": {"type": {"int": "integer", "long": "number"}[kind]}},
    },
    "PROTOBUF": lambda kind: (
        f'syntax = "proto3"; message M {{ { {"int": "int32", "long": "int64"}[kind] } n = 1; }}'
    ),
}
LEVELS = ["NONE", *(way + reach for way in ("BACKWARD", "FORWARD", "FULL") for reach in ("", "_TRANSITIVE"))]


@pytest.mark.parametrize("schema_type", FORMATS)
def test_each_level_looks_the_right_way_and_as_far_as_it_should(sqlite_api, schema_type):
    api = sqlite_api

    def accepted(*kinds):
        *earlier, new = (body_of(FORMATS[schema_type](kind), schemaType=schema_type) for kind in kinds)
        subject = "-".join(kinds)
        api(f"PUT /config/{subject}", {"compatibility": "NONE"})
        for body in earlier:
            api(f"POST /subjects/{subject}/versions", body)
        levels = []
        for level in LEVELS:
            api(f"PUT /config/{subject}", {"compatibility": level})
            verdict = api(f"POST /compatibility/subjects/{subject}/versions", new)["is_compatible"]
            # New metadata makes it a new version, even where the text is known.
            answer = api.send(
                f"POST /subjects/{subject}/versions", new | {"metadata": {"properties": {"l": level}}}
            )
            assert answer.status == (200 if verdict else 409)
            if verdict:
                levels.append(level)
                api(f"DELETE /subjects/{subject}/versions/latest")
        return levels

    assert accepted("int", "long") == ["NONE", "BACKWARD", "BACKWARD_TRANSITIVE"]
    assert accepted("long", "int") == ["NONE", "FORWARD", "FORWARD_TRANSITIVE"]
    assert accepted("int", "long", "long") == ["NONE", "BACKWARD", "BACKWARD_TRANSITIVE", "FORWARD", "FULL"]


def test_a_transitive_level_reaches_the_first_of_many_versions(api):
    api.register("s", record(n="int"))
    for number in range(20):
        api.register("s", record(n="long", other=("int", number)))
    api("PUT /config/s", {"compatibility": "FORWARD_TRANSITIVE"})
    messages = api("POST /compatibility/subjects/s/versions?verbose=true", body_of(record(n="long")))[
        "messages"
    ]
    assert "{oldSchemaVersion: 1}" in messages
    assert api("POST /compatibility/subjects/s/versions/latest", body_of(record(n="long"))) == {
        "is_compatible": True
    }


def test_a_refusal_gives_the_path_the_cause_and_the_way_out(sqlite_api):
    api = sqlite_api
    old = api.register("s", V1)["schema"]
    refusal = api.refusal("POST /subjects/s/versions?force=true", body_of(BROKEN))
    assert refusal["error_code"] == 409
    assert refusal["message"].startswith("Schema being registered is incompatible with an earlier schema")
    problem, *rest = api("POST /compatibility/subjects/s/versions/1?verbose=true", body_of(BROKEN))[
        "messages"
    ]
    assert problem in refusal["message"]
    assert all(part in problem for part in ("errorType:'", "at $.id: ", "additionalInfo:'"))
    assert rest == [
        "{oldSchemaVersion: 1}",
        f"{{oldSchema: '{old}'}}",
        "{validateFields: 'false', compatibility: 'BACKWARD'}",
    ]
    assert api.code("POST /subjects/s/versions", body_of("{}", schemaType="JSON")) == 409


def test_a_large_schema_gets_the_same_verdict_from_a_process_of_its_own(sqlite_api):
    sqlite_api.register("s", V1)
    route, padding = "POST /compatibility/subjects/s/versions?verbose=true", {"doc": "x" * 300_000}
    for schema, is_compatible in ((V1, True), (BROKEN, False)):
        verdict = sqlite_api(route, body_of(schema | padding))
        assert verdict == sqlite_api(route, body_of(schema))
        assert verdict["is_compatible"] is is_compatible


def test_comparing_with_what_is_not_there(sqlite_api):
    api, route = sqlite_api, "POST /compatibility/subjects/s/versions"
    assert api(f"{route}/latest?verbose=true", body_of(V1)) == {"is_compatible": True, "messages": []}
    assert api.code(f"{route}/1", body_of(V1)) == 40402
    assert api.code(route, body_of("{")) == 42201
    assert api(f"{route}?verbose=true", body_of("{"))["is_compatible"] is False


def test_the_lenient_policy_lets_an_open_object_gain_a_property(sqlite_api):
    sqlite_api.register("s", {"type": "object"}, schemaType="JSON")
    wider = body_of({"type": "object", "properties": {"a": {"type": "string"}}}, schemaType="JSON")
    assert sqlite_api.code("POST /subjects/s/versions", wider) == 409
    sqlite_api("PUT /config", {"compatibilityPolicy": "lenient"})
    assert sqlite_api("POST /subjects/s/versions", wider)["version"] == 2


def test_only_versions_of_one_group_are_compared(sqlite_api):
    api = sqlite_api
    api("PUT /config/s", {"compatibilityGroup": "major"})
    api.register("s", V1, metadata={"properties": {"major": "1"}})
    assert api.register("s", BROKEN, metadata={"properties": {"major": "2"}})["version"] == 2
    assert (
        api.code(
            "POST /subjects/s/versions", body_of(record(id="long"), metadata={"properties": {"major": "1"}})
        )
        == 409
    )
    assert api.register("s", record(id="long"))["metadata"] == {"properties": {"major": "2"}}


def test_reserved_fields_stay_reserved(sqlite_api):
    api = sqlite_api
    api("PUT /config/s", {"validateFields": True})
    api.register("s", V1, metadata={"properties": {"confluent:reserved": "old, older"}})
    assert api.code("POST /subjects/s/versions", body_of(record(id="string", old=("int", 0)))) == 409
    assert (
        api.code(
            "POST /subjects/s/versions", body_of(V1, metadata={"properties": {"confluent:reserved": "old"}})
        )
        == 409
    )


def test_a_config_is_patched_and_falls_back_only_when_asked(api):
    assert api("GET /config/") == {"compatibilityLevel": "BACKWARD"}
    assert api("PUT /config/:.__GLOBAL:", {"compatibility": "none"}) == {"compatibility": "NONE"}
    api("PUT /config", {"compatibility": "FULL"})
    assert api.code("GET /config/s") == 40408
    assert api("GET /config/s?defaultToGlobal=true") == {"compatibilityLevel": "FULL"}
    assert api("GET /config/:.eu:s?defaultToGlobal=true") == {"compatibilityLevel": "NONE"}
    api("PUT /contexts/.eu/config", {"compatibility": "FORWARD"})
    assert api("GET /config/:.eu:s?defaultToGlobal=true") == {"compatibilityLevel": "FORWARD"}

    api("PUT /config/s", {"compatibility": "FORWARD"})
    assert api("PUT /config/s", {"normalize": True, "unknown": 1}) == {"normalize": True}
    assert (
        api("GET /config/s")
        == api("DELETE /config/s")
        == {"compatibilityLevel": "FORWARD", "normalize": True}
    )
    assert api.code("DELETE /config/s") == 40401
    assert api.code("PUT /config/s", {"compatibility": "SIDEWAYS"}) == 42203
    assert api("DELETE /config") == {"compatibilityLevel": "FULL"}
    assert api("GET /config") == {"compatibilityLevel": "NONE"}


def test_an_alias_stands_for_its_subject(sqlite_api):
    api = sqlite_api
    api("PUT /config/short", {"alias": "long"})
    api.register("short", V1)
    assert api("GET /subjects") == ["long"]
    assert api("GET /subjects/short/versions/1")["subject"] == "long"
    assert api("GET /schemas?aliases=true")[0]["aliases"] == ["short"]


def test_read_only_stops_changes_but_not_finding_a_schema_again(api):
    made = api.register("s", V1)
    assert api("GET /mode") == api("GET /mode/s?defaultToGlobal=true") == {"mode": "READWRITE"}
    assert api.code("GET /mode/s") == 40409
    assert api.code("PUT /mode", {"mode": "SLEEP"}) == api.code("PUT /mode", {"mode": "FORWARD"}) == 42204
    assert api("PUT /mode", {"mode": "readonly"}) == {"mode": "READONLY"}
    assert api.register("s", V1) == made
    assert api.code("POST /subjects/t/versions", body_of(V1)) == 42205
    assert api.code("DELETE /subjects/s") == api.code("PUT /config/s", {"compatibility": "NONE"}) == 42205

    api("PUT /mode/t", {"mode": "READWRITE"})
    api.register("t", V1)
    api("PUT /mode", {"mode": "READONLY_OVERRIDE"})
    assert api.code("DELETE /subjects/t") == 42205
    assert api("DELETE /mode?recursive=true") == {"mode": "READONLY_OVERRIDE"}
    assert api.code("GET /mode/t") == 40409
    assert api.code("DELETE /mode/t") == 40401


def test_import_mode_takes_ids_and_versions_as_given(api):
    api.register("s", V1)
    assert api.code("POST /subjects/s/versions", body_of(record(), id=7)) == 42205
    assert api.code("PUT /mode", {"mode": "IMPORT"}) == 42205
    api("DELETE /subjects/s")
    api("PUT /mode", {"mode": "IMPORT"})
    assert api("GET /subjects?deleted=true") == []

    assert api.code("POST /subjects/s/versions", body_of(V1)) == 42205
    assert api.register("s", V1, id=100, version=5).items() >= {"id": 100, "version": 5}.items()
    assert api.register("s", BROKEN, id=50)["version"] == 6
    assert api.register("t", V1, id=60)["id"] == 60
    assert api.code("POST /subjects/u/versions", body_of(BROKEN, id=100)) == 42205
    assert api.code("POST /subjects/s/versions", body_of(record(), id=70, version=5)) == 42205
    api("PUT /mode", {"mode": "READWRITE"})
    assert api.register("u", record())["id"] == 101
    assert api("PUT /mode/u?force=true", {"mode": "IMPORT"}) == {"mode": "IMPORT"}


def test_an_empty_member_takes_a_default_away(sqlite_api):
    sqlite_api("PUT /config/s", {"defaultMetadata": {"properties": {"team": "shop"}}})
    sqlite_api("PUT /config/s", {"defaultMetadata": {}})
    assert sqlite_api.code("GET /config/s") == 40408
    assert "metadata" not in sqlite_api.register("s", V1)


def test_a_client_whose_url_names_a_context_can_test_its_connection(sqlite_api):
    for path in ("/", "/v1/metadata/id", "/v1/metadata/version"):
        assert sqlite_api(f"GET /contexts/.eu{path}") == sqlite_api(f"GET {path}")
