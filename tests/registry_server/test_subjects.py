"""Registering, finding and deleting, as Confluent Schema Registry 8.0 answers."""

import hashlib
import json
import uuid
from urllib.parse import quote

from tests.support.registry_api import body_of, record, reference

V1 = record(id="string")
V2 = record(id="string", note=("string", ""))
V3 = record(id="string", note=("string", ""), gift=("boolean", False))
ADDRESS = record("Address", city="string")
RULE = {"name": "positive", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "message.id != ''"}


def test_a_schema_has_one_id_in_all_subjects_and_every_route_finds_it(api):
    guid = str(uuid.UUID(bytes=hashlib.md5(b'"string"').digest()))
    schema = {"guid": guid, "schemaType": "AVRO", "schema": '"string"'}
    assert api.register("b", '{ "type": "string" }') == {"version": 1, "id": 1, **schema}
    assert api.register("a/{x} é%2F", '"string"')["id"] == 1
    assert api.register("B", V1)["id"] == 2

    assert api("GET /subjects") == ["B", "a/{x} é%2F", "b"]
    assert api("GET /subjects?offset=1&limit=1") == ["a/{x} é%2F"]
    assert api("GET /subjects?subjectPrefix=b") == ["b"]
    assert api("GET /subjects/a%2F%7Bx%7D%20%C3%A9%252F/versions/") == [1]
    for version in ("1", "latest", "LATEST", "-1"):
        assert api(f"GET /subjects/b/versions/{version}") == {"subject": "b", "version": 1, "id": 1, **schema}
    assert api("POST /subjects/b", body_of('"string"')) == api("GET /subjects/b/versions/1")
    assert api("GET /schemas/ids/1") == api(f"GET /schemas/guids/{guid}") == schema
    assert api("GET /schemas/ids/1?subject=b&fetchMaxId=True") == {
        "subject": "b",
        "version": 1,
        "maxId": 2,
        **schema,
    }
    assert api("GET /schemas/ids/1?subject=other") == schema
    assert api("GET /schemas/ids/2/schema") == api("GET /subjects/B/versions/1/schema") == V1
    assert api("GET /schemas/ids/1/subjects") == ["a/{x} é%2F", "b"]
    assert api("GET /schemas/ids/1/versions?offset=1") == [{"subject": "b", "version": 1}]
    assert api(f"GET /schemas/guids/{guid}/ids") == [{"context": ".", "id": 1}]


def test_a_prefix_is_taken_literally(api):
    names = ["A", "a%", "a_", "ab", "a\ud7ff", "a\ue000", "a\U0010ffff", "a\U0010ffffz", "b", "\U0010ffff"]
    for name in names:
        api.register(name, '"int"')
    for prefix in ("a", *names):
        assert api(f"GET /subjects?subjectPrefix={quote(prefix)}") == [
            each for each in names if each.startswith(prefix)
        ]


def test_what_is_missing_has_its_own_code(api):
    api.register("s", V1)
    codes = {
        "GET /subjects/none/versions": 40401,
        "GET /subjects/none/versions/1": 40401,
        "GET /subjects/s/versions/2": 40402,
        "GET /subjects/s/versions/0": 42202,
        "GET /subjects/s/versions/-2": 42202,
        "GET /subjects/s/versions/newest": 42202,
        "GET /subjects/s/metadata?key=a&value=b": 40403,
        "GET /schemas/ids/2": 40403,
        "GET /schemas/ids/2/versions": 40403,
        f"GET /schemas/guids/{uuid.uuid4()}": 40403,
        "DELETE /subjects/none": 40401,
        "DELETE /subjects/s/versions/2": 40402,
        "GET /no/such/route": 404,
        "PUT /subjects/s": 405,
    }
    assert {request: api.code(request) for request in codes} == codes
    assert api.code("POST /subjects/none", body_of(V1)) == 40401
    assert api.code("POST /subjects/s", body_of(V2)) == 40403
    assert api.code("POST /subjects/s", body_of("{")) == 42201


def test_an_old_schema_is_found_again_and_does_not_become_the_latest(api):
    api.register("s", V1)
    api.register("s", V2)
    revision = api("GET /api/v1/revision")
    assert api.register("s", V1)["version"] == 1
    assert api("GET /subjects/s/versions/latest")["version"] == 2
    assert api("GET /api/v1/revision") == revision


def test_a_version_is_hidden_first_and_removed_second(api):
    api.register("s", V1)
    api.register("s", V2)
    assert api.code("DELETE /subjects/s/versions/2?permanent=true") == 40407
    assert api("DELETE /subjects/s/versions/latest") == 2
    assert api.code("DELETE /subjects/s/versions/2") == 40406

    assert api("GET /subjects/s/versions") == [1]
    assert api("GET /subjects/s/versions?deleted=true&deletedAsNegative=true") == [1, -2]
    assert api("GET /subjects/s/versions?deletedOnly=true") == [2]
    assert api("GET /subjects/s/versions/latest?deleted=true")["version"] == 1
    assert api.code("GET /subjects/s/versions/2") == 40402
    assert api.code("POST /subjects/s", body_of(V2)) == 40403
    assert api("POST /subjects/s?deleted=true", body_of(V2)) == api("GET /subjects/s/versions/2?deleted=true")
    assert json.loads(api("GET /schemas/ids/2")["schema"]) == V2
    assert api("GET /schemas/ids/2/subjects") == []
    assert api("GET /schemas/ids/2/subjects?deleted=true") == ["s"]

    again = api.register("s", V2)
    assert (again["id"], again["version"]) == (2, 3)
    assert api("GET /subjects/s/versions?deleted=true") == [1, 3]
    assert api("DELETE /subjects/s/versions/3") == api("DELETE /subjects/s/versions/3?permanent=true") == 3
    assert api.code("GET /schemas/ids/2") == 40403
    later = api.register("s", V3)
    assert (later["id"], later["version"]) == (3, 2)


def test_a_deleted_subject_loses_its_config_and_starts_again_at_one(api):
    api.register("s", V1)
    api.register("s", V2)
    api.register("other", V1)
    api("PUT /config/s", {"compatibility": "FULL"})
    assert api.code("DELETE /subjects/s?permanent=true") == 40405
    assert api("DELETE /subjects/s") == [1, 2]
    assert api.code("DELETE /subjects/s") == 40404
    assert api.code("GET /config/s") == 40408
    assert api.code("GET /subjects/s/versions") == api.code("GET /subjects/s/versions/latest") == 40401
    assert [api(f"GET /subjects?{query}=true") for query in ("live", "deleted", "deletedOnly")] == [
        ["other"],
        ["other", "s"],
        ["s"],
    ]
    assert api("DELETE /subjects/s?permanent=true") == [1, 2]
    assert api("GET /schemas/ids/1/subjects?deleted=true") == ["other"]
    assert api.register("s", '"int"')["version"] == 1


def test_references_are_pinned_resolved_and_protected(api):
    api.register("address", ADDRESS)
    order = record(to="Address")
    assert api.code("POST /subjects/s/versions", body_of(order)) == 42201
    assert (
        api.code("POST /subjects/s/versions", body_of(order, references=[reference("Address", "address", 2)]))
        == 42201
    )
    made = api.register("s", order, references=[reference("Address", "address", -1)])
    assert made["references"] == [reference("Address", "address", 1)]
    assert api("GET /subjects/address/versions/1/referencedby") == [made["id"]]
    assert api("GET /subjects/s/versions/1/schema?format=resolved") == record(to=ADDRESS)
    assert api("GET /subjects/s/versions/1/schema?format=unheard-of") == order
    assert api("GET /schemas/ids/2?referenceFormat=qualified")["references"][0]["subject"] == ":.:address"
    assert api.register("s", record(to=ADDRESS)) == made

    assert api.code("DELETE /subjects/address") == api.code("DELETE /subjects/address/versions/1") == 42206
    api("DELETE /subjects/s")
    api("DELETE /subjects/address")
    assert api.code("POST /subjects/t/versions", body_of(order, references=made["references"])) == 42201
    assert api.code("DELETE /subjects/address?permanent=true") == 42206
    assert api.register("address", ADDRESS)["version"] == 2
    assert api("GET /schemas/ids/2/schema?format=resolved") == record(to=ADDRESS)


def test_referrers_inside_a_subject_do_not_block_its_deletion(api):
    api("PUT /config/s", {"compatibility": "NONE"})
    api.register("s", ADDRESS)
    api.register("s", record(to="Address"), references=[reference("Address", "s")])
    assert api.code("DELETE /subjects/s/versions/1") == 42206
    assert api("DELETE /subjects/s") == api("DELETE /subjects/s?permanent=true") == [1, 2]


def test_normalising_makes_spellings_one(sqlite_api):
    api = sqlite_api
    one, other = '{"type": "object", "title": "T"}', '{"title": "T", "type": "object"}'
    assert api.register("plain", one, schemaType="JSON")["schema"] == '{"type":"object","title":"T"}'
    assert api.register("plain", other, schemaType="JSON")["version"] == 2
    made = api("POST /subjects/s/versions?normalize=True", body_of(one, schemaType="JSON"))
    assert made["schema"] == '{"title":"T","type":"object"}'
    assert api.code("POST /subjects/s?normalize=False", body_of(one, schemaType="JSON")) == 40403
    api("PUT /config/s", {"normalize": True})
    assert api.register("s", one, schemaType="JSON") == made


def test_protobuf_goes_in_and_comes_out_as_text_or_descriptor(sqlite_api):
    api = sqlite_api
    text = 'syntax = "proto3"; package p; /* Note. */ message B { map<string, A> m = 1; } message A {}'
    made = api.register("s", text, schemaType="PROTOBUF")
    serialized = api("GET /schemas/ids/1?format=serialized")["schema"]
    assert "message" not in serialized
    assert api.register("t", serialized, schemaType="PROTOBUF") == made | {"schema": serialized}
    stored = api("GET /subjects/t/versions/1")["schema"]
    assert stored == made["schema"]
    assert stored.index("message B") < stored.index("message A")


def test_metadata_and_rules_are_kept_inherited_and_part_of_identity(api):
    annotations = {
        "metadata": {"properties": {"team": "a\0b"}, "tags": {"Order.id": ["PII"]}, "sensitive": ["team"]},
        "ruleSet": {"domainRules": [RULE | {"params": {"dlq.topic": "d"}, "onFailure": "DLQ"}]},
    }
    first = api.register("s", V1, **annotations)
    assert api("GET /schemas/ids/1").items() >= annotations.items()
    assert api.register("s", V1) == first
    assert api.register("s", V2).items() >= annotations.items()

    third = api("POST /subjects/s/versions", {"metadata": {"properties": {"team": "b"}}})
    assert (third["id"], third["version"], json.loads(third["schema"])) == (3, 3, V2)
    assert third["ruleSet"] == annotations["ruleSet"]
    assert "ruleSet" not in api.register("s", V2, ruleSet={})
    assert api("GET /subjects/s/metadata?key=team&value=a%00b")["version"] == 2
    assert [each["version"] for each in api("GET /schemas?ruleType=CEL")] == [1, 2, 3]
    assert [each["version"] for each in api("GET /schemas?ruleType=CEL&offset=1&limit=1")] == [2]
    assert [each["version"] for each in api("GET /schemas?latestOnly=true&subjectPrefix=s")] == [4]


def test_a_rule_is_the_same_with_its_defaults_spelt_out(sqlite_api):
    made = sqlite_api.register("s", V1, ruleSet={"domainRules": [RULE]})
    spelt_out = {"domainRules": [RULE | {"disabled": False, "tags": [], "doc": None}], "migrationRules": []}
    assert sqlite_api.register("s", V1, ruleSet=spelt_out) == made
    for rules in ([RULE, RULE], [RULE | {"name": "1st"}], [RULE | {"mode": "UPGRADE"}]):
        assert (
            sqlite_api.code("POST /subjects/s/versions", body_of(V1, ruleSet={"domainRules": rules})) == 42210
        )


def test_the_configs_defaults_lie_under_a_schemas_own_and_its_overrides_above(sqlite_api):
    layers = {
        "defaultMetadata": {"properties": {"a": "default", "b": "default"}},
        "overrideMetadata": {"properties": {"c": "override"}},
        "defaultRuleSet": {"domainRules": [RULE, RULE | {"name": "other"}]},
    }
    sqlite_api("PUT /config/s", layers)
    own = RULE | {"expr": "true"}
    made = sqlite_api.register(
        "s", V1, metadata={"properties": {"b": "own", "c": "own"}}, ruleSet={"domainRules": [own]}
    )
    assert made["metadata"] == {"properties": {"a": "default", "b": "own", "c": "override"}}
    assert made["ruleSet"] == {"domainRules": [own, RULE | {"name": "other"}]}
    assert sqlite_api.register("s", V1) == made


def test_a_request_may_insist_on_its_version(sqlite_api):
    api = sqlite_api
    assert api.code("POST /subjects/s/versions", body_of(V1, version=2)) == 42201
    first = api.register("s", V1, version=1)
    assert first["metadata"] == {"properties": {"confluent:version": "1"}}
    assert api.register("s", V1) == api.register("s", V1, version=-1) == first
    assert api.register("s", V2)["metadata"] == {"properties": {"confluent:version": "2"}}
    assert api.register("s", V1, version=-1)["version"] == 3


def test_contexts_count_their_own_ids_and_are_searched_on_a_miss(api):
    api.register("s", '"int"')
    assert api.register(":.eu:address", ADDRESS)["id"] == 1
    body = body_of(record(to="Address"), references=[reference("Address", "address")])
    assert api("POST /contexts/.eu/subjects/order/versions", body)["id"] == 2

    assert api("GET /contexts") == [".", ".eu"]
    assert api("GET /contexts?contextPrefix=e") == [".eu"]
    assert api("GET /subjects") == [":.eu:address", ":.eu:order", "s"]
    assert (
        api("GET /contexts/eu/subjects")
        == api("GET /subjects?subjectPrefix=:.eu:")
        == [":.eu:address", ":.eu:order"]
    )
    assert api("GET /subjects?subjectPrefix=:*:or") == [":.eu:order"]
    assert api("GET /subjects?subjectPrefix=") == api("GET /contexts/./subjects") == ["s"]
    assert api("GET /schemas/ids/1/schema") == api("GET /subjects/:.:s/versions/1/schema") == "int"
    for path in (
        "/contexts/.eu/schemas/ids/1",
        "/schemas/ids/1?subject=:.eu:",
        "/schemas/ids/1?subject=address",
    ):
        assert json.loads(api(f"GET {path}")["schema"]) == ADDRESS
    assert api.code("GET /schemas/ids/1?subject=:.eu:order") == 40403
    assert (
        api("GET /subjects/order/versions/1")["subject"]
        == api("POST /subjects/order", body)["subject"]
        == ":.eu:order"
    )

    assert api.code("DELETE /contexts/.eu") == 42211
    for subject in ("order", "address"):
        api(f"DELETE /contexts/.eu/subjects/{subject}")
        api(f"DELETE /contexts/.eu/subjects/{subject}?permanent=true")
    assert api.send("DELETE /contexts/.eu").status == 204
    assert api("GET /contexts") == ["."]
    assert api.register(":.eu:new", V1)["id"] == 3


def test_the_routes_that_clients_probe(sqlite_api):
    api = sqlite_api
    assert api("GET /") == {}
    assert sorted(api("GET /schemas/types")) == ["AVRO", "JSON", "PROTOBUF"]
    assert api("GET /associations/resources/-/orders?resourceType=topic&associationType=value") == []
    assert uuid.UUID(api("GET /v1/metadata/id")["scope"]["clusters"]["schema-registry-cluster"])
    assert api("GET /v1/metadata/version").keys() == {"version", "commitId"}
    for accept, given in (
        ("*/*", "application/vnd.schemaregistry.v1+json"),
        ("application/json;q=0.9", "application/json"),
    ):
        assert api.send("GET /subjects", headers={"Accept": accept}).headers["Content-Type"] == given
