import time
from urllib.request import urlopen

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from gatekeeper import SyncGatekeeper
from gatekeeper.testing import FakeGatekeeper
from tests.support.contracts import metric, order, write_contract
from tests.support.processes import free_port

ORDERS = {"topic": "orders", "contract": "orders"}


@pytest.fixture
def folder(tmp_path):
    return write_contract(
        tmp_path,
        quality=[
            {"name": "positive", "check": "total > 0"},
            {"name": "modest", "check": "total < 100", "on_failure": "warn"},
            {"name": "real", "check": "order_id != 'test'", "on_failure": "reject"},
        ],
        sla={"event_time": "created_at", "freshness": "15 minutes", "availability": "99.9%"},
    )


async def test_every_series_starts_at_zero(folder):
    registry = CollectorRegistry()
    async with FakeGatekeeper(folder, topics=["orders"], metrics_registry=registry):
        text = generate_latest(registry)
    for outcome in ("published", "dead_lettered", "refused", "unknown"):
        assert metric(text, "gatekeeper_events_total", outcome=outcome, **ORDERS) == 0
    for rule in ("schema", "positive", "modest", "real"):
        assert metric(text, "gatekeeper_violations_total", rule=rule, **ORDERS) == 0
    assert metric(text, "gatekeeper_last_published_timestamp_seconds", **ORDERS) == 0
    assert metric(text, "gatekeeper_contract_info", version="1.0.0", owner="shop", **ORDERS) == 1
    assert metric(text, "gatekeeper_sla_freshness_seconds", **ORDERS) == 900
    assert metric(text, "gatekeeper_sla_availability_ratio", **ORDERS) == 0.999


async def test_outcomes_violations_and_lateness_are_counted(folder):
    registry = CollectorRegistry()
    gate = FakeGatekeeper(folder, metrics_registry=registry)
    now = int(time.time() * 1000)
    fresh, late = order(created_at=now), order(total=500, created_at=now - 1_800_000)
    await gate.publish_many("orders", [fresh, late, order(total=0), order(order_id="test"), {"bad": 1}])

    text = generate_latest(registry)
    counted = [
        metric(text, "gatekeeper_events_total", outcome=each)
        for each in ("published", "dead_lettered", "refused")
    ]
    assert counted == [2, 2, 1]
    for rule, action in [
        ("schema", "dead_letter"),
        ("positive", "dead_letter"),
        ("modest", "warn"),
        ("real", "reject"),
    ]:
        assert metric(text, "gatekeeper_violations_total", rule=rule, action=action) == 1
    assert metric(text, "gatekeeper_late_events_total") == 1
    assert metric(text, "gatekeeper_event_lag_seconds_bucket", le="900.0") == 1
    assert metric(text, "gatekeeper_event_lag_seconds_bucket", le="3600.0") == 2
    assert metric(text, "gatekeeper_publish_duration_seconds_count") == 5
    assert metric(text, "gatekeeper_in_flight") == 0
    assert now / 1000 <= metric(text, "gatekeeper_last_published_timestamp_seconds") <= time.time()


async def test_a_histogram_is_exact_at_every_scrape_however_many_events_lie_between(folder):
    registry = CollectorRegistry()
    gate = FakeGatekeeper(folder, metrics_registry=registry)
    ages = [-600, 120, 1800, 200_000]  # the first is from a clock that runs ahead, and counts as 0
    sent = 0
    for count in (1, 62, 1, 1, 300):
        now = time.time()
        await gate.publish_many("orders", [order(created_at=int((now - age) * 1000)) for age in ages] * count)
        sent += count
        text = generate_latest(registry)
        buckets = [
            metric(text, "gatekeeper_event_lag_seconds_bucket", le=bound)
            for bound in ("0.1", "60.0", "300.0", "3600.0", "86400.0", "+Inf")
        ]
        assert buckets == [sent, sent, 2 * sent, 3 * sent, 3 * sent, 4 * sent]
        assert metric(text, "gatekeeper_event_lag_seconds_sum") == pytest.approx(sent * 201_920, rel=0.001)
        assert metric(text, "gatekeeper_publish_duration_seconds_count") == 4 * sent


async def test_a_senders_words_never_become_labels(folder):
    registry = CollectorRegistry()
    gate = FakeGatekeeper(folder, metrics_registry=registry)
    await gate.publish_many("made-up", [order(), order()])
    text = generate_latest(registry)
    assert b"made-up" not in text
    assert metric(text, "gatekeeper_events_total", topic="(none)", outcome="refused") == 2


async def test_gates_add_up_in_one_registry_and_counts_outlive_them(folder):
    registry = CollectorRegistry()
    async with FakeGatekeeper(folder, metrics_registry=registry) as first:
        await first.publish("orders", order())
        async with FakeGatekeeper(folder, metrics_registry=registry) as second:
            await second.publish("orders", order())
            assert generate_latest(registry).count(b"\ngatekeeper_contract_info{") == 1
    text = generate_latest(registry)
    assert metric(text, "gatekeeper_events_total", outcome="published") == 2
    assert metric(text, "gatekeeper_contract_info") is None


def test_one_setting_gives_metrics_a_port(folder):
    port = free_port()
    with SyncGatekeeper(FakeGatekeeper(folder, metrics_port=port)) as gate:
        gate.publish("orders", order())
        with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            assert metric(response.read(), "gatekeeper_events_total", outcome="published") == 1
