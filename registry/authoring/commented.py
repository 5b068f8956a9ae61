"""YAML with comments, which PyYAML cannot write."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

_PLAIN = re.compile(r"[A-Za-z_$][\w.$-]*(?: [\w.>=!()-]+)*|\d+\.\d+\.\d+", re.ASCII)
_NOT_TEXT = frozenset({"null", "true", "false", "yes", "no", "on", "off", "y", "n"})


class Noted(NamedTuple):
    """A mapping's value or a list's item, with a comment above it. Comments are our own words alone."""

    value: Any
    comment: str


def yaml_lines(value: Any, flow: bool = True) -> Iterator[str]:
    """With `flow`, a short mapping or list inside `value` stands on one line."""
    is_mapping = isinstance(value, dict)
    for key, entry in value.items() if is_mapping else enumerate(value):
        if isinstance(entry, Noted):
            yield from (f"# {line}" for line in entry.comment.splitlines())
            entry = entry.value
        lead = f"{scalar(key)}:" if is_mapping else "-"
        if isinstance(entry, str) and entry.endswith("\n"):
            yield f"{lead} |"
            yield from (f"  {line}" for line in entry.splitlines())
        elif (flow or not isinstance(entry, dict | list)) and (short := _flow(entry)) is not None:
            yield f"{lead} {short}"
        elif is_mapping:
            yield lead
            yield from (f"  {line}" for line in yaml_lines(entry))
        else:
            yield from (f"{'  ' if number else '- '}{line}" for number, line in enumerate(yaml_lines(entry)))


def _flow(value: Any) -> str | None:
    """The value on one line, unless it is long or has a comment inside."""
    if isinstance(value, Noted) or (isinstance(value, str) and value.endswith("\n")):
        return None
    if not isinstance(value, dict | list):
        return scalar(value)
    parts = [_flow(item) for item in (value.values() if isinstance(value, dict) else value)]
    if None in parts or sum(len(part or "") + 8 for part in parts) > 90:
        return None
    if isinstance(value, list):
        return f"[{', '.join(map(str, parts))}]"
    return f"{{{', '.join(f'{scalar(key)}: {part}' for key, part in zip(value, parts, strict=True))}}}"


def scalar(value: Any) -> str:
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if _PLAIN.fullmatch(value) and value.lower() not in _NOT_TEXT:
        return value
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**30).rstrip("\n")
