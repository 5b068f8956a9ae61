"""How long one event waits, and how long a program waits for `import gatekeeper`."""

import asyncio
import statistics
import subprocess
import sys
import time
from functools import partial

from confluent_kafka import Producer

from benchmarks.report import Figure, Table
from benchmarks.stage import Stage
from benchmarks.workload import orders
from gatekeeper import Gatekeeper

_PAUSE = 0.002  # so that each event finds its producer idle
_TIMED_IMPORT = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def lone_publish(stage: Stage) -> list[Table]:
    rounds = asyncio.run(_waits(stage))
    ours, bare = ([[wait[side] for wait in waits] for waits in rounds] for side in (0, 1))
    rows = {}
    for name, percentile, most in (("Median", 50, None), ("99th percentile", 99, 3)):
        slow, fast = (
            [statistics.quantiles(waits, n=100, method="inclusive")[percentile - 1] for waits in side]
            for side in (ours, bare)
        )
        longer = [one - other for one, other in zip(slow, fast, strict=True)]
        rows[name] = [Figure(slow), Figure(fast), Figure(longer, at_most=most)]
    return [Table(["One event, ms", "`publish`", "Bare `produce` and `flush`", "Difference"], rows)]


async def _waits(stage: Stage) -> list[list[tuple[float, float]]]:
    """For each round, pairs of milliseconds. The bare producer is handed bytes that are ready."""
    topic, [event] = stage.formats[0].topic, orders(1)
    bare = Producer({"bootstrap.servers": stage.broker.bootstrap_servers, "enable.idempotence": True})
    async with Gatekeeper(**stage.settings()) as gate:
        record = await gate.prepare(topic, event)

        async def pair() -> tuple[float, float]:
            await asyncio.sleep(_PAUSE)
            start = time.perf_counter()
            await gate.publish(topic, event)
            ours = time.perf_counter() - start
            await asyncio.sleep(_PAUSE)
            start = time.perf_counter()
            bare.produce(topic, record.value, record.key)
            bare.flush()
            return ours * 1000, (time.perf_counter() - start) * 1000

        await pair()  # connects both
        return [[await pair() for _ in range(round(stage.seconds * 1000))] for _ in range(stage.rounds)]


def import_time(stage: Stage) -> list[Table]:
    ours, theirs = "gatekeeper", "confluent_kafka, pydantic, aiohttp"
    spent = stage.in_turns({modules: partial(_milliseconds, modules) for modules in (ours, theirs)})
    rows = {f"`import {modules}`, ms": [Figure(samples)] for modules, samples in spent.items()}
    rows["Ratio"] = [Figure.ratio(spent[ours], spent[theirs], at_most=2)]
    return [Table(["Import", "Measured"], rows)]


def _milliseconds(modules: str) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _TIMED_IMPORT.format(modules)])) * 1000
