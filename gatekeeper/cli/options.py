"""A flag for every setting."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, get_origin

import typer
from pydantic.fields import FieldInfo

from gatekeeper.settings import Settings

Command = Callable[..., None]


def with_settings(
    model: type[Settings] = Settings, *, only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter by flags: all of the model's, or `only` those that matter."""
    fields = {name: field for name, field in model.model_fields.items() if only is None or name in only}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in fields}
            given = {name: value for name, value in flags.items() if value not in (None, [])}
            command(**arguments, settings=model.read(**given))

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [parameter for parameter in own if parameter.name != "settings"]
        parameters += [_flag(name, field) for name, field in fields.items()]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    """The flag only carries text: the model parses it, so flags and variables are read alike."""
    kind: Any = str
    if field.annotation is bool:
        kind = bool
    elif get_origin(field.annotation) in (list, dict):
        kind = list[str]
    has_default = kind is not bool and isinstance(field.default, str | int | float)
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=f"{field.description} Default: {field.default}." if has_default else field.description,
        show_default=False,
        metavar=None if kind is bool else "VALUE",
        rich_help_panel="Settings (each is also a GATEKEEPER_* variable)",
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )
