"""The report as a comment for a pull request. Contract text can neither format it nor mention anyone."""

import re
from collections.abc import Iterator

from registry.cli.reports import outcome as words
from registry.cli.reports.outcome import Outcome
from registry.evolution.report import Finding

_MARKUP = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub finds mentions and addresses after it has undone escapes, so only an invisible character stops them.
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;"})


def as_markdown(outcome: Outcome) -> str:
    verdict = "pass" if outcome.report.ok else "are blocked" if outcome.enforced else "would be blocked"
    blocks = [f"## The contracts {verdict}", _escaped(outcome.conclusion)]
    for report in outcome.changed:
        blocks.append(f"### {_escaped(words.heading(report))}")
        blocks += ("\n\n  ".join(_parts(finding)) for finding in report.findings)
    for summary, *rules in map(words.traffic_lines, outcome.traffic):
        blocks += [f"### {_escaped(summary)}", "\n".join(f"- {_escaped(rule)}" for rule in rules)]
    return "\n\n".join(filter(None, blocks))


def _parts(finding: Finding) -> Iterator[str]:
    message, *to_paste = finding.message.split("\n")
    place = f", {_escaped(words.place(finding))}" if finding.file else ""
    yield f"- **{words.severity(finding).capitalize()}** (`{finding.code}`{place}): {_escaped(message)}"
    if readers := words.readers(finding):
        yield f"It {_escaped(readers)}."
    if finding.witness:
        yield f"{words.witness_claim(finding.witness).capitalize()}:"
        yield _fenced("json", [words.witness_event(finding.witness)])
    if to_paste:
        yield _fenced("yaml", to_paste)


def _fenced(language: str, lines: list[str]) -> str:
    """No line of JSON or of our YAML starts with a backtick, so none can close the fence."""
    return "\n  ".join((f"```{language}", *lines, "```"))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).translate(_ENTITIES).replace("://", ":&#8203;//")
