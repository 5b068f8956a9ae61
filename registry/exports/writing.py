"""JSON and YAML for people to read, with every digit kept."""

import json
import re
from decimal import Decimal
from typing import Any

import yaml

_NUMBER_LIKE = re.compile(r"[-+.0-9][-+.0-9eE]*")


def json_text(value: Any, indent: str = "\n") -> str:
    inner = indent + "  "
    if isinstance(value, dict) and value:
        members = (f"{json_text(key)}: {json_text(member, inner)}" for key, member in value.items())
        return "{" + inner + f",{inner}".join(members) + indent + "}"
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "[" + inner + f",{inner}".join(json_text(item, inner) for item in value) + indent + "]"
    if isinstance(value, list):
        return f"[{', '.join(map(json_text, value))}]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


def yaml_text(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def present(**entries: Any) -> dict[str, Any]:
    """The entries that say something."""
    return {key: value for key, value in entries.items() if value not in (None, "", [], {}, ())}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave `1e3` bare, which YAML 1.2 reads as a number.
        style = "|" if "\n" in text else "'" if _NUMBER_LIKE.fullmatch(text) and text.count(".") < 2 else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def decimal(self, number: Decimal) -> yaml.ScalarNode:
        digits = f"{number:f}"
        return self.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in digits else 'int'}", digits)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Decimal, _Dumper.decimal)
