"""Many events, one wait."""

import asyncio
from collections.abc import Iterable
from functools import partial
from typing import Any

from gatekeeper.dispatcher import Dispatcher
from gatekeeper.events import Header, Result

_EVENTS_BETWEEN_PAUSES = 500
_CONGESTION_PAUSE = 0.002


class Batch:
    """Collects results in the order in which the events were added."""

    def __init__(self, dispatcher: Dispatcher, topic: str, producer: Header | None = None) -> None:
        self._dispatcher = dispatcher
        self._topic = topic
        self._producer = producer
        self._results: list[Any] = []
        self._unsettled = 0
        self._settled: asyncio.Future[None] | None = None

    def add(self, event: Any) -> None:
        report = partial(self._settle, len(self._results))
        self._results.append(None)
        self._unsettled += 1
        self._dispatcher.submit(self._topic, event, report, self._producer)

    async def add_all(self, events: Iterable[Any]) -> None:
        """Lets other tasks run now and then, and goes no faster than Kafka does."""
        for number, event in enumerate(events):
            if number and not number % _EVENTS_BETWEEN_PAUSES:
                await asyncio.sleep(0)
                while self._dispatcher.congested:  # noqa: ASYNC110 (it ends within queue_timeout)
                    await asyncio.sleep(_CONGESTION_PAUSE)
            self.add(event)

    async def results(self) -> list[Result]:
        if self._unsettled:
            self._settled = asyncio.get_running_loop().create_future()
            await self._settled
        return self._results

    def _settle(self, index: int, result: Result) -> None:
        self._results[index] = result
        self._unsettled -= 1
        if not self._unsettled and self._settled is not None:
            tell(self._settled, None)


def tell(future: asyncio.Future[Any], result: object) -> None:
    """The sender may have been cancelled, or its loop closed. Its event was counted all the same."""
    try:  # noqa: SIM105 (contextlib.suppress costs more than the rest of this call)
        future.set_result(result)
    except (asyncio.InvalidStateError, RuntimeError):
        pass
