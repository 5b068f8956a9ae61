"""The tables as they are today. A change here needs a migration; a test compares the two."""

import json
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Dialect,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

# Names sort by code point on both databases, whatever the server's locale.
_NAME = Text().with_variant(Text(collation="C"), "postgresql")


class _Json(TypeDecorator[Any]):
    """JSON kept as text, since PostgreSQL's `jsonb` refuses a NUL and reorders keys."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else json.dumps(value, separators=(",", ":"))

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


METADATA = MetaData()

state = Table(
    "state",
    METADATA,
    Column("registry_id", _NAME, primary_key=True),
    Column("revision", BigInteger, nullable=False),
)

contexts = Table(
    "contexts",
    METADATA,
    Column("name", _NAME, primary_key=True),
    Column("last_id", Integer, nullable=False),
)

schemas = Table(
    "schemas",
    METADATA,
    Column("context", _NAME, primary_key=True),
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("guid", _NAME, nullable=False),
    Column("type", Text, nullable=False),
    Column("fingerprint", _NAME),
    Column("essence", _NAME),
    Column("references", _Json, nullable=False),
    Column("metadata", _Json),
    Column("rule_set", _Json),
    Column("text", Text, nullable=False),
    Column("descriptor", Text),
    Index("schemas_by_guid", "guid"),
    Index("schemas_by_fingerprint", "fingerprint", "context"),
    Index("schemas_by_essence", "essence", "context"),
)

versions = Table(
    "versions",
    METADATA,
    Column("subject", _NAME, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("context", _NAME, nullable=False),
    Column("schema_id", Integer, nullable=False),
    Column("deleted", Boolean, nullable=False),
    Index("versions_by_schema", "context", "schema_id", "subject"),
)

# Which schemas refer to a version: `schemas.references` turned round.
referrers = Table(
    "referrers",
    METADATA,
    Column("subject", _NAME, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("context", _NAME, primary_key=True),
    Column("schema_id", Integer, primary_key=True, autoincrement=False),
    Index("referrers_by_schema", "context", "schema_id"),
)

settings = Table(
    "settings",
    METADATA,
    Column("kind", _NAME, primary_key=True),
    Column("scope", _NAME, primary_key=True),
    Column("value", _Json, nullable=False),
)

releases = Table(
    "releases",
    METADATA,
    Column("contract_id", _NAME, primary_key=True),
    Column("version", _NAME, primary_key=True),
    Column("schema_id", Integer),
    Column("key_schema_id", Integer),
    Column("pushed_by", Text, nullable=False),
    Column("pushed_at", BigInteger, nullable=False),
    Column("summary", _Json, nullable=False),
    Column("contract", Text, nullable=False),
)

release_topics = Table(
    "release_topics",
    METADATA,
    Column("topic", _NAME, primary_key=True),
    Column("contract_id", _NAME, primary_key=True),
    Column("version", _NAME, primary_key=True),
)

ownerships = Table(
    "ownerships",
    METADATA,
    Column("subject", _NAME, primary_key=True),
    Column("contract_id", _NAME, primary_key=True),
)

consumers = Table(
    "consumers",
    METADATA,
    Column("name", _NAME, primary_key=True),
    Column("pushed_by", Text, nullable=False),
    Column("pushed_at", BigInteger, nullable=False),
    Column("consumer", Text, nullable=False),
)

consents = Table(
    "consents",
    METADATA,
    Column("contract_id", _NAME, primary_key=True),
    Column("version", _NAME, primary_key=True),
    Column("digest", _NAME, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("given_by", Text, nullable=False),
    Column("given_at", BigInteger, nullable=False),
    Column("sunset", Date),
)

edges = Table(
    "edges",
    METADATA,
    Column("kind", _NAME, primary_key=True),
    Column("source", _NAME, primary_key=True),
    Column("target", _NAME, primary_key=True),
    Column("reported_by", Text, nullable=False),
    Column("reported_at", BigInteger, nullable=False),
)

audit = Table(
    "audit",
    METADATA,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", _NAME, nullable=False),
    Column("detail", _Json, nullable=False),
    Index("audit_by_target", "target", "at"),
)
