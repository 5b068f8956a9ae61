"""A check's outcome, written for people, programs and pull requests."""

import json
from collections.abc import Callable

from registry.cli.reports.github import as_annotations
from registry.cli.reports.markdown import as_markdown
from registry.cli.reports.outcome import Outcome
from registry.cli.reports.text import as_text

__all__ = ["FORMATTERS", "Outcome"]


def _as_json(outcome: Outcome) -> str:
    document = outcome.report.model_dump(mode="json")
    if outcome.traffic:
        document["samples"] = [traffic.model_dump(mode="json") for traffic in outcome.traffic]
    return json.dumps(document)


FORMATTERS: dict[str, Callable[[Outcome], str]] = {
    "text": as_text,
    "json": _as_json,
    "github": as_annotations,
    "markdown": as_markdown,
}
