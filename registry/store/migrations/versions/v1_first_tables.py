"""The first tables."""

import uuid
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Date, Integer, Text

revision = "1"
down_revision = None

_NAME = Text().with_variant(Text(collation="C"), "postgresql")


def _key(name: str, kind: Any = _NAME) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _signed(verb: str) -> tuple[Column[Any], Column[Any]]:
    return _required(f"{verb}_by"), _required(f"{verb}_at", BigInteger)


def upgrade() -> None:
    state = op.create_table("state", _key("registry_id"), _required("revision", BigInteger))
    op.bulk_insert(state, [{"registry_id": str(uuid.uuid4()), "revision": 0}])
    op.create_table("contexts", _key("name"), _required("last_id", Integer))
    op.create_table(
        "schemas",
        _key("context"),
        _key("id", Integer),
        _required("guid", _NAME),
        _required("type"),
        Column("fingerprint", _NAME),
        Column("essence", _NAME),
        _required("references"),
        Column("metadata", Text),
        Column("rule_set", Text),
        _required("text"),
        Column("descriptor", Text),
    )
    op.create_index("schemas_by_guid", "schemas", ["guid"])
    op.create_index("schemas_by_fingerprint", "schemas", ["fingerprint", "context"])
    op.create_index("schemas_by_essence", "schemas", ["essence", "context"])
    op.create_table(
        "versions",
        _key("subject"),
        _key("version", Integer),
        _required("context", _NAME),
        _required("schema_id", Integer),
        _required("deleted", Boolean),
    )
    op.create_index("versions_by_schema", "versions", ["context", "schema_id", "subject"])
    op.create_table(
        "referrers", _key("subject"), _key("version", Integer), _key("context"), _key("schema_id", Integer)
    )
    op.create_index("referrers_by_schema", "referrers", ["context", "schema_id"])
    op.create_table("settings", _key("kind"), _key("scope"), _required("value"))
    op.create_table(
        "releases",
        _key("contract_id"),
        _key("version"),
        Column("schema_id", Integer),
        Column("key_schema_id", Integer),
        *_signed("pushed"),
        _required("summary"),
        _required("contract"),
    )
    op.create_table("release_topics", _key("topic"), _key("contract_id"), _key("version"))
    op.create_table("ownerships", _key("subject"), _key("contract_id"))
    op.create_table("consumers", _key("name"), *_signed("pushed"), _required("consumer"))
    op.create_table(
        "consents",
        _key("contract_id"),
        _key("version"),
        _key("digest"),
        _required("reason"),
        *_signed("given"),
        Column("sunset", Date),
    )
    op.create_table("edges", _key("kind"), _key("source"), _key("target"), *_signed("reported"))
    op.create_table(
        "audit",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        _required("at", BigInteger),
        _required("actor"),
        _required("action"),
        _required("target", _NAME),
        _required("detail"),
    )
    op.create_index("audit_by_target", "audit", ["target", "at"])
