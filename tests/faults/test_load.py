"""Load on real Kafka, while the registry or the proxy stops, or the broker cannot keep up."""

import asyncio
import time
import uuid

import pytest

from tests.support.ledger import Ledger
from tests.support.load import SOAK, Load, peak_megabytes, scale, until
from tests.support.proxies import ProxyClient
from tests.support.quotas import limit_writes
from tests.support.registries import LocalRegistry


@pytest.fixture
def ledger(kafka):
    return Ledger(kafka.create_topic(partitions=3))


async def test_the_registry_goes_down_while_running_and_stays_down_over_a_restart(
    tmp_path, kafka, ledger, open_gate, start_proxy
):
    async with LocalRegistry(tmp_path) as registry:
        await registry.push(ledger.write_contract(tmp_path / "pushed"))
        settings = {"registry_url": registry.url, "cache_dir": tmp_path / "cache", "refresh_interval": 0.1}
        gate = await open_gate(kafka, ledger, contracts=None, **settings)
        proxy = await start_proxy(kafka, ledger, contracts="", **settings)
        async with Load(ledger, gate=gate, proxy=proxy) as load:
            await load.flows(scale(0, 5))
            await registry.stop()
            await until(lambda: "keeping the contracts in use" in proxy.output(), "the proxy to notice")
            await load.flows(scale(0, 10))
    await load.reconcile(kafka)

    gate = await open_gate(kafka, ledger, contracts=None, topics=ledger.topic, **settings)
    proxy = await start_proxy(kafka, ledger, contracts="", topics=ledger.topic, **settings)
    async with Load(ledger, gate=gate, proxy=proxy) as load:
        await load.flows(scale(0, 5))

    assert ledger.told().keys() == {"published", "dead_lettered"}
    await load.reconcile(kafka)


async def until_busy(proxy):
    async with asyncio.timeout(60):
        while not await ProxyClient(proxy.url, None).metric("gatekeeper_in_flight"):  # noqa: ASYNC110
            await asyncio.sleep(0.005)


@pytest.mark.parametrize("end", ["stop", "kill"])
async def test_the_proxy_is_stopped_under_load(kafka, ledger, start_proxy, end):
    """`stop` is SIGTERM and `kill` is SIGKILL. The linger keeps events in flight at that moment."""
    settings = {"kafka": "linger.ms=300", "workers": scale(1, 2)}
    async with Load(ledger, proxy=await start_proxy(kafka, ledger, **settings)) as load:
        for _ in range(scale(1, 3)):
            await load.flows(scale(0, 5))
            await until_busy(load.proxy)
            assert await asyncio.to_thread(getattr(load.proxy, end)) == {"stop": 0, "kill": -9}[end]
            load.proxy = await start_proxy(kafka, ledger, **settings)
        await load.flows()

    stored = await load.reconcile(kafka)
    if end == "stop":
        assert not load.unanswered & stored  # whatever it had accepted, it answered
    else:
        assert load.unanswered


async def test_clients_send_ten_times_what_the_broker_takes(kafka, ledger, start_proxy):
    events_taken, seconds = scale((100, 4), (1000, 45))  # a second; each is a kilobyte
    client = uuid.uuid4().hex
    limit_writes(kafka, client, events_taken * 1000)
    limits = scale({"max_in_flight": 200, "max_batch_events": 100}, {})
    proxy = await start_proxy(kafka, ledger, kafka=f"client.id={client}", **limits)

    async with Load(ledger, proxy=proxy, batch=2) as load:
        await load.flows()
        start = time.monotonic()
        for number in range(seconds * events_taken // 10):
            load.post_without_waiting(ledger.mixed(100, f"flood-{number}", padding=900))
            await asyncio.sleep(start + number * 10 / events_taken - time.monotonic())
        flooded = time.monotonic()
        await load.flows()
    print(
        f"\nsent for {flooded - start:.0f} s, drained in {time.monotonic() - flooded:.0f} s: {load.statuses}"
    )

    assert load.statuses[503] > 0
    assert ledger.told()["refused"] > ledger.told()["published"]
    assert not load.unanswered
    await load.reconcile(kafka)
    recovered = len(ledger.entries)
    async with Load(ledger, proxy=proxy, batch=2) as calm:
        await calm.flows()
    assert ledger.told(recovered).keys() <= {"published", "dead_lettered"}
    if SOAK:
        print(f"the proxy's peak memory: {peak_megabytes(proxy.process):.0f} MB")
        assert peak_megabytes(proxy.process) < 300
