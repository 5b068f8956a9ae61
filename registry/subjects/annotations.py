"""Metadata and rule sets: how they are layered, and when two are the same."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

from registry.store.records import Document, StoredSchema
from registry.subjects.bodies import RULE_PHASES

VERSION_PROPERTY = "confluent:version"


@dataclass(frozen=True, slots=True)
class Annotations:
    """None is absent, and so inherited. An empty document says that there is none."""

    metadata: Document | None = None
    rule_set: Document | None = None

    @classmethod
    def of(cls, schema: StoredSchema) -> Self:
        return cls(schema.metadata, schema.rule_set)

    def property(self, name: str) -> str | None:
        value: str | None = (self.metadata or {}).get("properties", {}).get(name)
        return value

    def with_property(self, name: str, value: str | None) -> Self:
        """None removes the property."""
        properties = (self.metadata or {}).get("properties", {}) | {name: value}
        kept = {key: text for key, text in properties.items() if text is not None}
        return replace(self, metadata=_without_empty((self.metadata or {}) | {"properties": kept}))

    def inheriting(self, previous: "Annotations") -> "Annotations":
        inherited = previous.with_property(VERSION_PROPERTY, None)
        return Annotations(
            inherited.metadata if self.metadata is None else self.metadata,
            inherited.rule_set if self.rule_set is None else self.rule_set,
        )

    def layered(self, config: Document) -> "Annotations":
        """Over the config's defaults, and under its overrides."""
        metadata = config.get("defaultMetadata"), self.metadata, config.get("overrideMetadata")
        rule_sets = config.get("defaultRuleSet"), self.rule_set, config.get("overrideRuleSet")
        return Annotations(
            _merge_metadata(*filter(None, metadata)), _merge_rule_sets(*filter(None, rule_sets))
        )

    def identity(self) -> tuple[str, str]:
        """Equal texts for equal meanings, however a client orders members or spells out defaults."""
        rule_set = dict(self.rule_set or {})
        for phase in rule_set.keys() & RULE_PHASES:
            rule_set[phase] = [_without_empty(rule) for rule in rule_set[phase]]
        return _text(self.metadata), _text(rule_set)

    def matches(self, stored: "Annotations") -> bool:
        """The version property is disregarded when only the stored schema has it."""
        if self.property(VERSION_PROPERTY) is None:
            stored = stored.with_property(VERSION_PROPERTY, None)
        return self.identity() == stored.identity()


def _merge_metadata(*layers: Document) -> Document | None:
    merged: Document = {"tags": {}, "properties": {}, "sensitive": []}
    for layer in layers:
        merged["tags"] |= layer.get("tags", {})
        merged["properties"] |= layer.get("properties", {})
        merged["sensitive"] = list(dict.fromkeys([*merged["sensitive"], *layer.get("sensitive", ())]))
    return _without_empty(merged) or None


def _merge_rule_sets(*layers: Document) -> Document | None:
    merged: Document = {}
    for layer in layers:
        by_name = {
            phase: {rule["name"]: rule for rule in (*merged.get(phase, ()), *layer.get(phase, ()))}
            for phase in RULE_PHASES
        }
        merged |= layer | {phase: list(rules.values()) for phase, rules in by_name.items()}
    return _without_empty(merged) or None


def _without_empty(document: Document) -> Document:
    return {name: value for name, value in document.items() if value}


def _text(document: Any) -> str:
    return json.dumps(document, sort_keys=True, separators=(",", ":")) if document else ""
