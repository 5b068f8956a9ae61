import asyncio
from contextlib import AsyncExitStack

import pytest

from tests.support.faulty_kafka import FaultyKafka
from tests.support.load import MeteredGate
from tests.support.servers import Server


@pytest.fixture
def faulty_kafka():
    with FaultyKafka() as broker:
        yield broker


@pytest.fixture
async def open_gate(tmp_path):
    """Starts gates on a ledger's contract, and closes them. Nothing may go wrong in the loop meanwhile."""
    unhandled = []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: unhandled.append(context))
    async with AsyncExitStack() as gates:

        async def start(kafka, ledger, /, contract=None, **settings):
            defaults = {
                "bootstrap_servers": kafka.bootstrap_servers,
                "contracts": ledger.write_contract(tmp_path / "contracts", **contract or {}),
            }
            return await gates.enter_async_context(MeteredGate(**defaults | settings))

        yield start
    assert unhandled == []


@pytest.fixture
def start_proxy(tmp_path):
    """Starts `gatekeeper proxy` processes on a ledger's contract, and kills them."""
    proxies = []

    async def start(kafka, ledger, /, **settings):
        defaults = {
            "bootstrap_servers": kafka.bootstrap_servers,
            "contracts": ledger.write_contract(tmp_path / "contracts"),
        }
        variables = {
            f"GATEKEEPER_{name.upper()}": str(value) for name, value in (defaults | settings).items()
        }
        proxies.append(proxy := await asyncio.to_thread(Server, "gatekeeper", env=variables))
        return proxy

    yield start
    for proxy in proxies:
        proxy.kill()
