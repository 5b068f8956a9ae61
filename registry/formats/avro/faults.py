"""Mismatches on their way up from where they were found, gathering their path as they go."""

from typing import Final, TypeAlias

from registry.formats.scalars import Mismatch
from registry.paths import HIDDEN, FieldPath, Step, json_path
from registry.violations import Code, InvalidEvent, schema_violation

Fault: TypeAlias = tuple[FieldPath, Code, str]

MISSING: Final = object()
"""Stands in for a field that an event lacks, which has been reported already."""
_LONGEST_NAME = 200


class Faults(Exception):
    """All that is wrong within one value, with paths that start at that value."""

    def __init__(self, found: list[Fault]) -> None:
        self.found = found


PROBLEMS = (Faults, Mismatch, UnicodeEncodeError)
"""What writing or reading a value can raise."""


def faults_of(problem: Exception, *steps: Step) -> list[Fault]:
    if isinstance(problem, Faults):
        return [((*steps, *path), code, message) for path, code, message in problem.found]
    if isinstance(problem, Mismatch):
        return [(steps, problem.code, problem.message)]
    return [(steps, Code.BAD_FORMAT, "expected valid Unicode, without lone surrogates")]


def invalid_event(problem: Exception, limit: int) -> InvalidEvent:
    found = faults_of(problem)[:limit]
    return InvalidEvent([schema_violation(code, json_path(path), message) for path, code, message in found])


def sender_step(name: object, hide_names: bool) -> Step:
    """The step for a name that came from the event, not from the schema."""
    return name if isinstance(name, str) and len(name) <= _LONGEST_NAME and not hide_names else HIDDEN


def too_deep(limit: int) -> Mismatch:
    return Mismatch(Code.TOO_DEEP, f"expected at most {limit} levels of nesting, and no cycle")
