"""An outbox: an order and its event are committed together, and only if the event keeps its contract.

`python examples/outbox.py shop.db < orders.jsonl` places the orders, and then empties the outbox into Kafka.
"""

import json
import os
import sqlite3
import sys
from contextlib import closing
from typing import Any

from confluent_kafka import Producer

from gatekeeper import ContractViolation, SyncGatekeeper

TABLES = """
CREATE TABLE IF NOT EXISTS orders (order_id TEXT PRIMARY KEY, total TEXT);
CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, topic TEXT, key BLOB, value BLOB, headers TEXT);
"""


def place_order(database: sqlite3.Connection, gate: SyncGatekeeper, order: dict[str, Any]) -> None:
    # With an id of its own, the order can be placed again after a rollback, in spite of the `unique` rule.
    record = gate.prepare("orders.created", order, event_id=order.get("order_id"))
    headers = json.dumps({name: (value or b"").decode() for name, value in record.headers})
    with database:
        database.execute("INSERT INTO orders VALUES (?, ?)", (order["order_id"], str(order["total"])))
        database.execute(
            "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?)", (record.topic, record.key, record.value, headers)
        )


def empty_outbox(database: sqlite3.Connection, producer: Producer) -> None:
    """At least once: after a crash a row may be sent again, with the same `gatekeeper.event_id`."""
    while rows := database.execute("SELECT * FROM outbox ORDER BY id LIMIT 100").fetchall():
        delivered = send(rows, producer)
        with database:
            database.executemany("DELETE FROM outbox WHERE id = ?", delivered)
        if len(delivered) < len(rows):
            sys.exit("Kafka did not confirm every event; the rest are still in the outbox")


def send(rows: list[Any], producer: Producer) -> list[tuple[int]]:
    delivered: list[tuple[int]] = []
    for row, topic, key, value, headers in rows:
        producer.produce(
            topic,
            value,
            key,
            headers=json.loads(headers),
            on_delivery=lambda error, _, row=row: error or delivered.append((row,)),
        )
    producer.flush()
    return delivered


def main() -> None:
    with closing(sqlite3.connect(sys.argv[1])) as database, SyncGatekeeper(producer="checkout") as gate:
        database.executescript(TABLES)
        for line in sys.stdin:
            try:
                place_order(database, gate, json.loads(line))
            except ContractViolation as error:
                print(error)
        config = {
            "bootstrap.servers": os.environ["GATEKEEPER_BOOTSTRAP_SERVERS"],
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # the gate's and Java's, so that a key keeps its partition
        }
        empty_outbox(database, Producer(config))


if __name__ == "__main__":
    main()
