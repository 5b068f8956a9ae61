"""The report for a terminal."""

from collections.abc import Iterator

from registry.cli.reports import outcome as words
from registry.cli.reports.outcome import Outcome
from registry.evolution.report import Finding

_INDENT = " " * 12


def as_text(outcome: Outcome) -> str:
    sections = [
        [words.heading(report), *(line for finding in report.findings for line in _lines(finding))]
        for report in outcome.changed
    ]
    for summary, *rules in map(words.traffic_lines, outcome.traffic):
        sections.append([summary, *(f"  {rule}" for rule in rules)])
    return "\n\n".join([*map("\n".join, sections), outcome.conclusion])


def _lines(finding: Finding) -> Iterator[str]:
    message, *to_paste = finding.message.split("\n")
    yield f"  {words.severity(finding):<10}{message} [{finding.code}]"
    if finding.file:
        yield f"{_INDENT}at {words.place(finding)}"
    if readers := words.readers(finding):
        yield _INDENT + readers
    if finding.witness:
        yield f"{_INDENT}{words.witness_claim(finding.witness)}:"
        yield _INDENT + words.witness_event(finding.witness)
    if to_paste:
        yield from ("", *to_paste)
