"""The report as GitHub Actions' workflow commands, which become annotations on the changed lines."""

import os
from pathlib import Path

from registry.cli.reports import outcome as words
from registry.cli.reports.outcome import Outcome
from registry.evolution.report import ContractReport, Finding

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def as_annotations(outcome: Outcome) -> str:
    lines = [
        _annotation(each, finding, outcome.enforced) for each in outcome.changed for finding in each.findings
    ]
    lines += [
        workflow_command("notice", "\n".join(words.traffic_lines(each)), title="Sample")
        for each in outcome.traffic
    ]
    return "\n".join([*lines, workflow_command("notice", outcome.conclusion, title="registry check")])


def _annotation(report: ContractReport, finding: Finding, enforced: bool) -> str:
    level = "warning" if finding.breaking or finding.code.blocks else "notice"
    if level == "warning" and enforced and report.is_blocked:
        level = "error"
    parts = [finding.message, words.readers(finding)]
    if finding.witness:
        parts += [f"{words.witness_claim(finding.witness)}:", words.witness_event(finding.witness)]
    file = finding.file and in_workspace(finding.file)
    title = f"{report.contract}: {finding.code}"
    return workflow_command(level, "\n".join(filter(None, parts)), file=file, line=finding.line, title=title)


def in_workspace(file: str) -> str:
    """GitHub finds a file by its path from the top of the repository."""
    return Path(os.path.relpath(file, os.environ.get("GITHUB_WORKSPACE"))).as_posix()


def workflow_command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{name}={str(value).translate(_IN_PROPERTY)}" for name, value in properties.items() if value
    )
    return f"::{level} {listed}::{message.translate(_IN_MESSAGE)}"
