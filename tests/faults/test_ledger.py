"""The fault suite is only as good as its reconciliation, so that is shown to catch each kind of fault."""

import json

import pytest
from confluent_kafka import Producer

from tests.support.ledger import Ledger, Stored


@pytest.mark.parametrize(
    ("records", "letters", "found"),
    [
        ([0, 1, 2], [5], []),
        ([0, 1, 2, 4], [5], []),
        ([0, 2], [5], ["1 is lost"]),
        ([0, 1, 2], [], ["5 is lost"]),
        ([0, 1, 1, 2], [5], ["1 is there twice"]),
        ([0, 1, 2, 4, 4], [5, 5], ["4 is there twice", "5 is there twice"]),
        ([0, 2, 1], [5], ["1 is out of order"]),
        ([0, 1, 2, 3], [5], ["3 was refused but is there"]),
        ([0, 1, 2, 5], [5], ["5 went the wrong way"]),
        ([0, 1, 2], [0, 5], ["0 went the wrong way"]),
    ],
)
def test_each_discrepancy_is_found(records, letters, found):
    ledger = Ledger("orders")
    events = [*(ledger.valid() for _ in range(5)), ledger.invalid()]
    for event, outcome in zip(
        events, [*["published"] * 3, "refused", "unknown", "dead_lettered"], strict=True
    ):
        ledger.note(event, outcome)

    stored = [[Stored(events[number], (0, 0)) for number in numbers] for numbers in (records, letters)]
    assert ledger.discrepancies(*stored) == found


def test_a_broker_that_disagrees_fails_the_reconciliation(faulty_kafka):
    ledger = Ledger(faulty_kafka.create_topic(partitions=2))
    first, altered, moved, untold = (ledger.valid() for _ in range(4))
    ledger.note(first, "published", 0, 7)
    ledger.note(altered, "published")
    ledger.note(moved, "published")
    producer = Producer({"bootstrap.servers": faulty_kafka.bootstrap_servers})
    for event, partition in [(first, 0), (altered | {"total": 2}, 0), (untold, 0), (moved, 1)]:
        producer.produce(ledger.topic, json.dumps(event), partition=partition)
    producer.flush()

    with pytest.raises(
        AssertionError,
        match=r"3 has no outcome.*0 is not where its receipt says.*1 was altered.*2 is not in its key's",
    ):
        ledger.reconcile(faulty_kafka)
