"""Senders that keep a ledger's events coming while a test breaks something."""

import asyncio
import json
import os
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import aiohttp
from prometheus_client import CollectorRegistry, generate_latest

from gatekeeper import Gatekeeper
from tests.support.ledger import counted

SOAK = os.environ.get("SOAK") == "1"
_SENDERS = 4
_PAUSE = 0.05
_COUNTED_AS_ONE = re.compile("as many (bytes|requests)|shutting down")  # refused before the body was read


def scale(quick, soak):
    return soak if SOAK else quick


async def until(condition, what):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"waited two minutes for {what}"
        await asyncio.sleep(0.02)


def peak_megabytes(process):
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000


class MeteredGate(Gatekeeper):
    def __init__(self, **settings):
        self._prometheus = CollectorRegistry()
        super().__init__(metrics_registry=self._prometheus, **settings)

    def counted(self):
        return counted(generate_latest(self._prometheus))


class Load:
    """Sends through a gate, a proxy or both, inside `async with`. On leaving, every event has its outcome."""

    def __init__(self, ledger, *, gate=None, proxy=None, batch=None):
        self.ledger = ledger
        self.proxy = proxy
        """May be replaced by a successor while the load runs."""
        self.statuses = Counter()
        self.unanswered = set()
        """The numbers of the events whose connection broke."""
        self._gate = gate
        self._expected_counts = defaultdict(Counter)
        self._keys = set()
        self._batch = batch or scale(10, 50)
        self._sending = True

    async def __aenter__(self):
        self._http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=512))
        self._tasks = await asyncio.TaskGroup().__aenter__()
        for number in range(_SENDERS):
            if self._gate is not None:
                self._start(self._keep_publishing, f"library-{number}")
            if self.proxy is not None:
                self._start(self._keep_posting, f"proxy-{number}")
        return self

    async def __aexit__(self, *exception):
        self._sending = False
        async with self._http:
            await self._tasks.__aexit__(*exception)

    async def flows(self, seconds=0):
        await asyncio.gather(self.every_sender_is_told("published"), asyncio.sleep(seconds))

    async def every_sender_is_told(self, outcome):
        """Only events that are made from now on count."""
        start, entries = len(self.ledger.entries), self.ledger.entries
        await until(
            lambda: self._keys <= {entry.key for entry in entries[start:] if entry.outcome == outcome},
            f"every sender to be told `{outcome}`",
        )

    async def reconcile(self, kafka):
        """The ledger's check; and the gate, and the proxy that runs now, counted what they told."""
        stored = await asyncio.to_thread(self.ledger.reconcile, kafka)
        if self._gate is not None:
            assert self._gate.counted() == self._expected_counts[self._gate]
        if self.proxy is not None:
            async with aiohttp.request("GET", f"{self.proxy.url}/metrics") as response:
                assert counted(await response.text()) == self._expected_counts[self.proxy]
        landed = sum(self.ledger.entries[number].outcome == "unknown" for number in stored)
        print(
            f"\n{len(self.ledger.entries):,} events: {dict(self.ledger.told())}; {landed} unknown ones landed"
        )
        return stored

    def post_without_waiting(self, events):
        self._tasks.create_task(self._post(events))

    def _start(self, sender, key):
        self._keys.add(key)
        self._tasks.create_task(sender(key))

    async def _keep_publishing(self, key):
        """It waits for no answer, so many batches of one key are in flight when a fault strikes."""
        while self._sending:
            self._tasks.create_task(self._publish(self.ledger.mixed(self._batch, key)))
            await asyncio.sleep(_PAUSE)

    async def _keep_posting(self, key):
        while self._sending:
            await self._post(self.ledger.mixed(self._batch, key))
            await self._post(self.ledger.mixed(1, key))
            await asyncio.sleep(_PAUSE)

    async def _publish(self, events):
        await self.ledger.publish(self._gate, events)
        self._expected_counts[self._gate].update(self.ledger.entries[e["number"]].outcome for e in events)

    async def _post(self, events):
        proxy = self.proxy
        route, body = ("events", events[0]) if len(events) == 1 else ("batch", events)
        try:
            async with self._http.post(
                f"{proxy.url}/v1/topics/{self.ledger.topic}/{route}", json=body
            ) as reply:
                answer = json.loads(await reply.read())
        except aiohttp.ClientConnectorError:
            results = [{"outcome": "refused"}] * len(events)
        except aiohttp.ClientError:
            results = [{"outcome": "unknown"}] * len(events)
            self.unanswered.update(event["number"] for event in events)
        else:
            self.statuses[reply.status] += 1
            assert reply.status != 503 or int(reply.headers["Retry-After"]) > 0
            results = answer.get("results") or [answer] * len(events)
            as_one = _COUNTED_AS_ONE.search(answer.get("error", {}).get("message", ""))
            self._expected_counts[proxy].update(
                result["outcome"] for result in results[: 1 if as_one else None]
            )
        for event, result in zip(events, results, strict=True):
            self.ledger.note(event, result["outcome"], result.get("partition"), result.get("offset", -1))
