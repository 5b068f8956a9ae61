"""The library in programs that fork, use threads, run one event loop after another, and forget to close."""

import asyncio
import json
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gatekeeper import GatekeeperError, SyncGatekeeper
from tests.support.commands import environment
from tests.support.ledger import Ledger
from tests.support.load import MeteredGate

_PRELUDE = """
import asyncio, atexit, os, sys, threading
import gatekeeper
from gatekeeper import Gatekeeper, SyncGatekeeper

TOPIC = sys.argv[1]

def event(number):
    return {"key": "k", "number": number, "total": 1}

def in_child(work):
    if not (child := os.fork()):
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""
_WAYS_TO_SEND = {
    "async": "gate = Gatekeeper(); send = lambda n: asyncio.run(gate.publish(TOPIC, event(n)))",
    "sync": "gate = SyncGatekeeper(); send = lambda n: gate.publish(TOPIC, event(n))",
    "default": "send = lambda n: asyncio.run(gatekeeper.publish(TOPIC, event(n)))",
}


@pytest.fixture
def ledger(faulty_kafka):
    return Ledger(faulty_kafka.create_topic())


@pytest.fixture
def settings(faulty_kafka, ledger, tmp_path):
    return {"bootstrap_servers": faulty_kafka.bootstrap_servers, "contracts": ledger.write_contract(tmp_path)}


@pytest.fixture
def run(faulty_kafka, ledger, settings):
    """Runs a program, which must end well and in silence. Gives the numbers on the topic."""

    def run(*parts, before_import="", **more_settings):
        program = "\n".join(map(textwrap.dedent, (before_import, _PRELUDE, *parts)))
        given = settings | more_settings
        variables = {f"GATEKEEPER_{name.upper()}": str(value) for name, value in given.items()}
        warnings = ["-Wdefault::ResourceWarning"] if "new_event_loop" not in program else []
        ended = subprocess.run(
            [sys.executable, *warnings, "-c", program, ledger.topic],
            env=environment(variables),
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (ended.returncode, ended.stderr) == (0, "")
        records = faulty_kafka.read(ledger.topic)
        assert len({dict(record.headers())["gatekeeper.event_id"] for record in records}) == len(records)
        return [json.loads(record.value())["number"] for record in records]

    return run


@pytest.mark.parametrize("way", _WAYS_TO_SEND)
def test_a_forked_child_and_its_parent_both_publish(run, way):
    program = """
        send(0)
        in_child(lambda: (send(1), in_child(lambda: send(2)), send(3)))
        in_child(lambda: None)
        send(4)
    """
    assert run(_WAYS_TO_SEND[way], program) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("way", ["sync", "default"])
def test_a_fork_while_other_threads_publish_repeats_and_loses_nothing(run, way):
    program = """
        import itertools
        numbers, stop, busy = itertools.count(), threading.Event(), threading.Barrier(4)

        def keep_sending():
            send(next(numbers))
            busy.wait()
            while not stop.wait(0.001):
                send(next(numbers))

        threads = [threading.Thread(target=keep_sending) for _ in range(3)]
        for thread in threads:
            thread.start()
        busy.wait()
        for child in (-1, -2, -3):
            in_child(lambda: send(child))
        stop.set()
        for thread in threads:
            thread.join()
        send(next(numbers))
    """
    numbers = run(_WAYS_TO_SEND[way], program)
    assert sorted(numbers) == list(range(-3, numbers[-1] + 1))


@pytest.mark.parametrize("publish", ["Gatekeeper().publish", "gatekeeper.publish"])
@pytest.mark.parametrize("opened", [False, True])
def test_events_that_nobody_waits_for_are_flushed_at_exit(run, faulty_kafka, publish, opened):
    program = f"""
        async def main(publish):
            if {opened}:
                await publish(TOPIC, event(0))
            for number in range({opened}, 200):
                asyncio.create_task(publish(TOPIC, event(number)))

        asyncio.run(main({publish}))
    """
    assert run(program, kafka="linger.ms=200", max_in_flight=150) == list(range(200))


def test_an_event_of_a_daemon_thread_is_flushed_at_exit(run):
    program = """
        from prometheus_client import REGISTRY
        gate = SyncGatekeeper(topics=TOPIC)
        gate.start()
        threading.Thread(target=gate.publish, args=(TOPIC, event(0)), daemon=True).start()
        samples = lambda: (sample for metric in REGISTRY.collect() for sample in metric.samples)
        while not any(sample.name == "gatekeeper_in_flight" and sample.value for sample in samples()):
            pass
    """
    assert run(program, kafka="linger.ms=1500") == [0]


def test_threads_and_exit_handlers_publish_after_the_main_thread_has_ended(run):
    program = """
        atexit.register(lambda: send(1))
        threading.Thread(target=lambda: (threading.main_thread().join(), send(0))).start()
    """
    assert run(_WAYS_TO_SEND["sync"], program, refresh_interval=0.01) == [0, 1]


def test_an_exit_handler_that_runs_after_the_gates_own_is_refused_and_does_not_hang(run):
    handler = """
        import atexit

        @atexit.register
        def too_late():
            try:
                send(1)
            except gatekeeper.DeliveryFailed as error:
                assert error.code == "closed"
    """
    assert run(_WAYS_TO_SEND["async"], "send(0)", before_import=handler, refresh_interval=60) == [0]


def test_a_loop_that_is_never_closed_ends_in_silence(run):
    program = """
        gate, loop = Gatekeeper(), asyncio.new_event_loop()
        for number in range(2):
            loop.run_until_complete(gate.publish(TOPIC, event(number)))
    """
    assert run(program, refresh_interval=60) == [0, 1]


def test_short_lived_threads_share_one_gate_and_its_unique_values(run, ledger, tmp_path):
    ledger.write_contract(tmp_path, quality=[{"unique": "number", "on_failure": "reject"}])
    program = """
        def view(number):
            try:
                send(number)
            except gatekeeper.ContractViolation:
                pass

        for number in (0, 1, 0, 2, 1):
            (thread := threading.Thread(target=view, args=(number,))).start()
            thread.join()
    """
    assert run(_WAYS_TO_SEND["default"], program) == [0, 1, 2]


def test_threads_share_a_sync_gate(faulty_kafka, ledger, settings):
    metered = MeteredGate(**settings)
    work = [ledger.mixed(70, f"thread-{number}") for number in range(8)]

    def send(events):
        for event in events:
            try:
                receipt = gate.publish(ledger.topic, event)
                ledger.note(event, "published", receipt.partition, receipt.offset)
            except GatekeeperError as error:
                ledger.note(event, error.outcome)

    with SyncGatekeeper(metered) as gate, ThreadPoolExecutor(8) as threads:
        list(threads.map(send, work))

    assert metered.counted() == ledger.told() == {"published": 480, "dead_lettered": 80}
    ledger.reconcile(faulty_kafka)
    assert "gatekeeper" not in [thread.name for thread in threading.enumerate()]


async def test_an_async_gate_refuses_a_second_thread(faulty_kafka, ledger, open_gate):
    gate = await open_gate(faulty_kafka, ledger)
    with pytest.raises(GatekeeperError, match="another thread's event loop"):
        await asyncio.to_thread(asyncio.run, gate.publish(ledger.topic, ledger.valid()))


def test_successive_loops_share_claims_and_take_up_a_new_version(
    faulty_kafka, ledger, settings, tmp_path, redis_url
):
    rules = [{"name": "once", "unique": "number"}]
    ledger.write_contract(tmp_path, quality=rules)
    gate = MeteredGate(**settings, state_url=redis_url, refresh_interval=0.1)
    event = ledger.valid()
    [first] = asyncio.run(gate.publish_many(ledger.topic, [event]))
    ledger.write_contract(tmp_path, quality=rules, version="1.0.1")
    time.sleep(0.1)  # the refresh interval passes while no loop runs

    repeat, fresh = asyncio.run(gate.publish_many(ledger.topic, [event, ledger.valid()]))
    asyncio.run(gate.close())

    assert (first.version, repeat.violations[0].rule, fresh.version) == ("1.0.0", "once", "1.0.1")
    assert gate.counted() == {"published": 2, "dead_lettered": 1}


def test_a_loop_that_stops_while_a_topic_opens_leaves_its_events_to_the_next(faulty_kafka, ledger, settings):
    gate, abandoned = MeteredGate(**settings), asyncio.new_event_loop()
    first = ledger.valid()
    with pytest.raises(TimeoutError):
        abandoned.run_until_complete(give_up_at_once(gate.publish(ledger.topic, first)))
    ledger.note(first, "published")

    asyncio.run(ledger.publish(gate, [ledger.valid()]))
    asyncio.run(gate.close())
    abandoned.run_until_complete(asyncio.wait(asyncio.all_tasks(abandoned)))
    abandoned.close()

    assert gate.counted() == {"published": 2}
    ledger.reconcile(faulty_kafka)


async def give_up_at_once(call):
    async with asyncio.timeout(0):
        await call
