"""On one real broker: logins, access rules, and topics that are small, changed or deleted."""

import asyncio
import json
import logging

import pytest

from gatekeeper import ContractViolation, GatekeeperError, Receipt
from tests.support.ledger import Ledger
from tests.support.load import Load
from tests.support.proxies import ProxyClient
from tests.support.secured_kafka import PASSWORD, SecuredKafka


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with SecuredKafka(tmp_path_factory.mktemp("tls")) as secured:
        yield secured


@pytest.fixture
def ledger(broker):
    return Ledger(broker.create_topic(partitions=3))


async def send_until(outcome, ledger, gate, make_events):
    """Send new events until all of one batch have that outcome. Gives the results of the earlier batches."""
    earlier = []
    async with asyncio.timeout(60):
        while True:
            start = len(ledger.entries)
            results = await ledger.publish(gate, make_events())
            if ledger.told(start).keys() == {outcome}:
                return earlier
            earlier += results
            await asyncio.sleep(0.1)


def reconcile(ledger, gate, broker):
    assert gate.counted() == ledger.told()
    ledger.reconcile(broker)


async def test_sasl_over_tls_works_with_the_rights_that_the_manual_names_and_logs_no_secret(
    broker, ledger, open_gate, start_proxy, caplog
):
    caplog.set_level(logging.DEBUG)
    broker.allow(ledger.topic, "WRITE", "DESCRIBE_CONFIGS")
    broker.allow(f"{ledger.topic}.dlq", "WRITE", "DESCRIBE_CONFIGS", "CREATE")
    login = broker.login(debug="conf,security")
    gate = await open_gate(broker, ledger, **login, topics=ledger.topic)
    proxy = await start_proxy(broker, ledger, **login | {"kafka": json.dumps(login["kafka"])})

    async with Load(ledger, gate=gate, proxy=proxy) as load:
        await load.every_sender_is_told("dead_lettered")

    assert ledger.told().keys() == {"published", "dead_lettered"}
    await load.reconcile(broker)
    assert "sasl.password" in caplog.text
    assert PASSWORD not in caplog.text + proxy.output()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"sasl.password": f"not-{PASSWORD}"}, "Invalid username or password"),
        ({"ssl.ca.location": "probe"}, "certificate verify failed"),
        ({"sasl.jaas.config": f'PlainLoginModule required password="{PASSWORD}";'}, "JAAS"),
    ],
)
async def test_a_failed_login_says_why_and_quotes_no_secret(broker, ledger, open_gate, caplog, change, cause):
    caplog.set_level(logging.DEBUG)

    with pytest.raises(GatekeeperError, match=cause) as failure:
        await open_gate(broker, ledger, **broker.login(**change), topics=ledger.topic)

    assert PASSWORD not in str(failure.getrepr(style="native")) + caplog.text


async def test_a_forbidden_topic_is_refused_until_the_right_is_granted(broker, ledger, open_gate):
    gate = await open_gate(broker, ledger, **broker.login())
    errors = await ledger.publish(gate, [ledger.valid()])
    broker.allow(ledger.topic, "DESCRIBE")
    for _ in range(3):
        errors += await ledger.publish(gate, [ledger.valid()])
    broker.allow(ledger.topic, "WRITE")
    await send_until("published", ledger, gate, lambda: [ledger.valid()])

    assert {(error.code, error.outcome) for error in errors} == {("topic_forbidden", "refused")}
    reconcile(ledger, gate, broker)


@pytest.mark.parametrize(
    ("exists", "rights", "cause"),
    [
        (False, ["WRITE"], "is missing and cannot be created"),
        (True, [], "cannot be used"),
        (True, ["DESCRIBE"], "Kafka refused the write"),
    ],
)
async def test_without_its_dead_letter_an_event_is_refused_with_its_violations(
    broker, ledger, open_gate, exists, rights, cause
):
    letters = f"{ledger.topic}.dlq"
    if exists:
        broker.create_topic(letters)
    broker.allow(ledger.topic, "WRITE")
    broker.allow(letters, *rights)
    gate = await open_gate(broker, ledger, **broker.login(), refresh_interval=0.2)

    results = await ledger.publish(gate, ledger.mixed(70))

    assert ledger.told() == {"published": 60, "refused": 10}
    for error in results[6::7]:
        assert isinstance(error, ContractViolation)
        assert [violation.rule for violation in error.violations] in (["schema"], ["positive"])
        assert cause in str(error)
        assert letters in str(error)
    broker.allow(letters, "CREATE", "WRITE")
    await send_until("dead_lettered", ledger, gate, lambda: [ledger.invalid()])
    reconcile(ledger, gate, broker)


async def test_the_proxy_tells_the_violations_where_it_can_write_no_letter(broker, ledger, start_proxy):
    broker.allow(ledger.topic, "WRITE")
    login = broker.login()
    proxy = await start_proxy(broker, ledger, **login | {"kafka": json.dumps(login["kafka"])})
    async with Load(ledger, proxy=proxy) as load:
        await load.every_sender_is_told("refused")
        await load.flows()

    assert all(entry.outcome == ("published" if entry.is_valid else "refused") for entry in ledger.entries)
    await load.reconcile(broker)
    answer = await ProxyClient(proxy.url, ledger.topic).post("events", ledger.valid() | {"total": 0})
    assert (answer.status, answer.json["outcome"]) == (422, "refused")
    assert [violation["rule"] for violation in answer.json["violations"]] == ["positive"]


async def test_a_misspelt_topic_is_refused_at_the_start(broker, open_gate):
    ledger = Ledger("ordres")
    with pytest.raises(GatekeeperError, match="'ordres' does not exist"):
        await open_gate(broker, ledger, topics=ledger.topic)


@pytest.mark.parametrize("suffix", ["", ".dlq"])
async def test_a_topic_that_is_deleted_is_refused_until_it_is_back(broker, ledger, open_gate, suffix):
    """The dead-letter topic comes back by itself."""
    make, outcome = (ledger.invalid, "dead_lettered") if suffix else (ledger.valid, "published")
    gate = await open_gate(broker, ledger, kafka={"topic.metadata.propagation.max.ms": 1000})
    await gate.publish_many(ledger.topic, [make() for _ in range(5)])
    ledger.entries.clear()
    broker.delete_topic(ledger.topic + suffix)

    [error] = await ledger.publish(gate, [make()])
    if error.outcome == "unknown":  # the broker was still deleting it
        [error] = await ledger.publish(gate, [make()])

    assert (error.outcome, error.code) == ("refused", "contract_violation" if suffix else "unknown_topic")
    if not suffix:
        broker.create_topic(ledger.topic, partitions=3)
    await send_until(outcome, ledger, gate, lambda: [make()])
    ledger.reconcile(broker)


async def test_small_topics_take_every_event_that_fits_and_a_letter_for_each_that_does_not(broker, open_gate):
    small = {"max.message.bytes": "4000"}
    ledger = Ledger(broker.create_topic(config=small))
    broker.create_topic(f"{ledger.topic}.dlq", config=small)
    gate = await open_gate(broker, ledger)

    await ledger.publish(gate, ledger.mixed(700, padding=300))

    assert ledger.told() == {"published": 600, "dead_lettered": 100}
    reconcile(ledger, gate, broker)
    sizes = [*range(3500, 4100, 20), 999_900, 2_000_000]
    results = await gate.publish_many(ledger.topic, [ledger.valid(padding=size) for size in sizes])
    too_large = [result for result in results if not isinstance(result, Receipt)]
    assert 2 < len(too_large) < len(sizes)
    assert {(error.outcome, error.violations[0].code) for error in too_large} == {
        ("dead_lettered", "too_large")
    }


@pytest.mark.parametrize("rights", [["WRITE"], ["WRITE", "DESCRIBE_CONFIGS"]])
async def test_a_limit_that_is_lowered_is_found_out(broker, ledger, open_gate, rights):
    broker.allow(ledger.topic, *rights)
    gate = await open_gate(broker, ledger, **broker.login(), queue_timeout=60)
    await ledger.publish(gate, [ledger.valid()])
    broker.limit_records(ledger.topic, 20_000)

    def burst():
        return [ledger.valid(padding=4000) for _ in range(100)]

    earlier = await send_until("published", ledger, gate, burst)

    errors = [result for result in earlier if not isinstance(result, Receipt)]
    assert {(error.code, error.retriable) for error in errors} == {("batch_too_large", True)}
    reconcile(ledger, gate, broker)


async def test_a_limit_that_is_raised_is_found_out(broker, open_gate):
    ledger = Ledger(broker.create_topic(config={"max.message.bytes": "4000"}))
    gate = await open_gate(broker, ledger, refresh_interval=0.1, topics=ledger.topic)
    broker.limit_records(ledger.topic, 20_000)

    [first, *_] = await send_until("published", ledger, gate, lambda: [ledger.valid(padding=10_000)])

    assert first.violations[0].code == "too_large"
