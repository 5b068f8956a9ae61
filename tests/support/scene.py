"""A topic on real Kafka with the customers' contract, and the commands that work on it."""

import json
import os
import sys
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from gatekeeper import SyncGatekeeper
from gatekeeper.cli import main
from tests.support.commands import command, environment
from tests.support.customers import SEAL_KEY, write_contract
from tests.support.processes import Child


def _run_here(arguments, env):
    """The command in this process, which saves each test several interpreter starts."""
    out, err = StringIO(), StringIO()
    with (
        patch.dict(os.environ, environment(env), clear=True),
        patch.object(sys, "argv", ["gatekeeper", *arguments]),
        patch("gatekeeper.cli.relay.log_as_json"),  # it would take over this process's logging
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return CompletedProcess(arguments, ended.value.code, out.getvalue(), err.getvalue())


class Scene:
    """The default is plain JSON on the topic, which needs no registry."""

    def __init__(self, kafka, folder, format="json", *, partitions=1, config=None, **contract):
        self.kafka = kafka
        self.folder = folder
        self.topic = kafka.create_topic(partitions=partitions, config=config)
        self.dlq = kafka.create_topic(f"{self.topic}.dlq", partitions=partitions)
        self.settings = {
            "bootstrap_servers": kafka.bootstrap_servers,
            "contracts": str(folder),
            "seal_keys": SEAL_KEY,
        }
        self._format = format
        self._partitions = range(partitions)
        self.write_contract(**contract)

    def write_contract(self, **contract):
        self.contract_file = write_contract(
            self.folder, self._format, self.topic, **{"framing": "none"} | contract
        )

    def env(self, **settings):
        return {f"GATEKEEPER_{name.upper()}": value for name, value in (self.settings | settings).items()}

    def publish(self, events, **settings):
        with SyncGatekeeper(
            metrics_registry=None, **self.settings | {"producer": "signup"} | settings
        ) as gate:
            return gate.publish_many(self.topic, events)

    def produce(self, topic, records):
        """Write past the gate. A record is its value, or the keywords of `produce`."""
        producer = Producer({"bootstrap.servers": self.kafka.bootstrap_servers, "enable.idempotence": True})
        for record in records:
            producer.produce(topic, **record if isinstance(record, dict) else {"value": record})
        assert producer.flush(120) == 0

    def run(self, *arguments, expect=0, **settings):
        done = _run_here(arguments, self.env(**settings))
        assert done.returncode == expect, done.stderr
        return done

    def start(self, *arguments, **settings):
        return Child(command("gatekeeper", *arguments), env=environment(self.env(**settings)))

    def replay(self, *arguments, **settings):
        """The counts of published, still invalid and skipped letters."""
        counts = json.loads(
            self.run("dlq", "replay", self.topic, "--format", "json", *arguments, **settings).stdout
        )
        assert list(counts) == ["published", "still_invalid", "skipped"]
        return tuple(counts.values())

    def published(self):
        return [json.loads(record.value()) for record in self.kafka.read(self.topic)]

    def letters(self):
        return [json.loads(record.value()) for record in self.kafka.read(self.dlq)]

    def event_ids(self, *topics):
        records = [record for topic in topics for record in self.kafka.read(topic)]
        return Counter(dict(record.headers())["gatekeeper.event_id"].decode() for record in records)

    def interrupt(self, child, signal, *, after):
        """Signal a command the moment that so many records are on the topic, committed or not."""
        config = {"group.id": "tests", "isolation.level": "read_uncommitted", "enable.auto.commit": False}
        consumer = Consumer(
            config | {"bootstrap.servers": self.kafka.bootstrap_servers, "fetch.wait.max.ms": 10}
        )
        consumer.assign(
            [TopicPartition(self.topic, partition, OFFSET_BEGINNING) for partition in self._partitions]
        )
        deadline = time.monotonic() + 120
        while after > 0:
            assert time.monotonic() < deadline, f"the records were not written:\n{child.output()}"
            after -= len(consumer.consume(after, 0.005))
        child.process.send_signal(signal)
        consumer.close()
