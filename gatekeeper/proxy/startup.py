"""The gate of one proxy process, with what can be checked before the first request."""

import logging
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from gatekeeper.catalog import FolderSource, Source, open_source
from gatekeeper.dispatcher import Dispatcher
from gatekeeper.errors import GatekeeperError, SetupError
from gatekeeper.proxy.settings import ProxySettings
from gatekeeper.settings import spellings
from registry.contracts.model import Registered, UniqueRule

log = logging.getLogger(__name__)


@asynccontextmanager
async def open_gate(settings: ProxySettings) -> AsyncIterator[Dispatcher]:
    """Raises GatekeeperError or InputError."""
    source = open_source(settings)
    is_split = settings.workers > 1 and settings.state_url is None
    async with Dispatcher(settings, source=_WithoutUnique(source) if is_split else source) as gate:
        gate.transport.resume()  # unusable Kafka settings stop the start
        if isinstance(source, FolderSource):
            await _check_topics(gate, settings.topics or source.topics())
        yield gate


async def _check_topics(gate: Dispatcher, topics: Iterable[str]) -> None:
    """Kafka is not asked: a folder may hold contracts for topics that this proxy never serves."""
    for topic in topics:
        try:
            for followed in (await gate.catalog.route(topic)).followed.values():
                followed.require_ids()
                followed.letter_writer()
        except GatekeeperError as error:
            if not error.retriable:
                raise
            log.warning("contracts will be loaded by their first events: %s", error)
            return


class _WithoutUnique:
    """Contracts for a worker that cannot see its siblings' events, and so cannot enforce `unique`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.client = source.client
        self.consumers = source.consumers

    async def stamp(self) -> object:
        return await self._source.stamp()

    async def fetch(self, topic: str) -> list[Registered]:
        return _refuse_unique(await self._source.fetch(topic))

    def recall(self, topic: str, cached: list[Registered]) -> list[Registered]:
        return _refuse_unique(self._source.recall(topic, cached))


def _refuse_unique(versions: list[Registered]) -> list[Registered]:
    today = datetime.now(UTC).date()
    for contract in (registered.contract for registered in versions):
        if contract.status_on(today) != "retired" and any(
            isinstance(rule, UniqueRule) for rule in contract.rules
        ):
            raise SetupError(
                f"{contract.label} has a `unique` rule, which several workers can enforce only through "
                f"Redis or Valkey: set {spellings('state_url')}, or run one worker"
            )
    return versions
