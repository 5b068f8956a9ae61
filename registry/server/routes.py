"""A route's declaration, from which come its dispatch, its access check and its OpenAPI entry."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel

from registry.server.call import Call
from registry.server.service import Lane

Handler: TypeAlias = Callable[[Call], Any]
"""Gives a JSON value or a Response. A plain function runs in its route's lane, a coroutine on the loop."""
HandlerT = TypeVar("HandlerT", bound=Handler)


class Needs(Enum):
    NOTHING = auto()
    READ = auto()
    """Whoever may write may read. Handlers check writes, since those rights go by subject or owner."""
    ADMIN = auto()


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    path: str
    handler: Handler
    needs: Needs
    lane: Lane
    query: tuple[str, ...]
    body: type[BaseModel] | None
    body_size: int
    """The largest body, as a multiple of the largest schema."""


class Routes(list[Route]):
    def add(
        self,
        request_line: str,
        *query: str,
        needs: Needs = Needs.READ,
        lane: Lane = Lane.READING,
        body: type[BaseModel] | None = None,
        body_size: int = 4,
    ) -> Callable[[HandlerT], HandlerT]:
        """Declare a handler for `METHOD /path`, with its query parameters. Its docstring is the summary."""

        def declare(handler: HandlerT) -> HandlerT:
            method, path = request_line.split()
            self.append(Route(method, path, handler, needs, lane, query, body, body_size))
            return handler

        return declare
