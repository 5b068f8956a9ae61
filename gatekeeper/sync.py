"""`SyncGatekeeper`: the same gate for code without an event loop."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Self, TypeVar

from gatekeeper import forking
from gatekeeper.events import Receipt, Record, Result, Violations
from gatekeeper.library import Gatekeeper

T = TypeVar("T")


class SyncGatekeeper:
    """Runs a Gatekeeper in a thread of its own. Share one between threads; it survives `fork`.

    It takes a Gatekeeper's keywords, or the Gatekeeper to run: `SyncGatekeeper(FakeGatekeeper(...))`.
    """

    def __init__(self, gate: Gatekeeper | None = None, /, **settings: Any) -> None:
        if gate is not None and settings:
            raise TypeError("give SyncGatekeeper a Gatekeeper or settings, not both")
        self._gate = gate or Gatekeeper(**settings)
        self._lock = threading.Lock()
        self._worker: _LoopThread | None = None
        forking.in_each_child(self._disown)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> None:
        try:
            self._call(self._gate.start)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            if self._worker is not None:
                worker, self._worker = self._worker, None
                atexit.unregister(self.close)
                worker.finish(self._gate.close())

    def publish(self, topic: str, event: Any, **options: Any) -> Receipt:
        return self._call(self._gate.publish, topic, event, **options)

    def publish_many(self, topic: str, events: Iterable[Any]) -> list[Result]:
        # Read here: a Django queryset or a database cursor belongs to the caller's thread.
        return self._call(self._gate.publish_many, topic, list(events))

    def validate(self, topic: str, event: Any, **options: Any) -> Violations:
        return self._call(self._gate.validate, topic, event, **options)

    def prepare(self, topic: str, event: Any, **options: Any) -> Record:
        return self._call(self._gate.prepare, topic, event, **options)

    def _call(self, method: Callable[..., Coroutine[Any, Any, T]], /, *arguments: Any, **options: Any) -> T:
        with self._lock:
            if self._worker is None:
                self._worker = _LoopThread()
                atexit.register(self.close)
            answer = asyncio.run_coroutine_threadsafe(method(*arguments, **options), self._worker.loop)
        return answer.result()

    def _disown(self) -> None:
        forking.keep_for_ever(self._worker)
        self._lock, self._worker = threading.Lock(), None


class _LoopThread:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, name="gatekeeper", daemon=True)
        self._thread.start()

    def finish(self, last: Coroutine[Any, Any, None]) -> None:
        try:
            asyncio.run_coroutine_threadsafe(_then_all_others(last), self.loop).result()
        finally:
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()
            self.loop.close()


async def _then_all_others(last: Coroutine[Any, Any, None]) -> None:
    """Other threads may still be waiting for their answers."""
    await last
    await asyncio.gather(*(asyncio.all_tasks() - {asyncio.current_task()}), return_exceptions=True)
