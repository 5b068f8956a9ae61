"""`gatekeeper.publish`: a gate that sets itself up from `GATEKEEPER_*` variables."""

import threading
from typing import Any

from gatekeeper.events import Receipt
from gatekeeper.library import Gatekeeper


class _PerThread(threading.local):
    """A thread runs one event loop at a time, which is what a Gatekeeper serves."""

    gate: Gatekeeper | None = None


_current = _PerThread()


async def publish(topic: str, event: Any, **options: Any) -> Receipt:
    """Like `Gatekeeper.publish`, with no set-up. Events in flight at exit are flushed."""
    if _current.gate is None:
        _current.gate = Gatekeeper()
    return await _current.gate.publish(topic, event, **options)
