"""Reading topics, for the relay and the dead-letter commands. Only committed records are ever seen."""

import logging
import time
from collections.abc import Iterator
from typing import Any, Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition

from gatekeeper.errors import DeliveryFailed, SetupError
from gatekeeper.kafka_config import client_config
from gatekeeper.settings import Settings

_PREFETCH = {"queued.max.messages.kbytes": 8192, "queued.min.messages": 10_000, "fetch.queue.backoff.ms": 10}


def open_consumer(settings: Settings, tunable: dict[str, Any], fixed: dict[str, Any]) -> Consumer:
    """The user's Kafka settings override `tunable`, and not `fixed`."""
    defaults = _PREFETCH | {"logger": logging.getLogger("gatekeeper.kafka"), "log_level": 3}
    always = {"enable.auto.commit": False, "enable.partition.eof": True, "isolation.level": "read_committed"}
    try:
        return Consumer(defaults | tunable | client_config(settings) | fixed | always)
    except KafkaException as error:
        raise SetupError(f"the Kafka settings are not valid: {error.args[0].str()}") from None


class Scan:
    """A topic from its start to where it ended when the scan was opened. It holds few records at a time."""

    def __init__(self, settings: Settings, topic: str) -> None:
        self._topic = topic
        self._patience = settings.delivery_timeout
        # The group is never joined, and no offset is committed.
        tunable = {"group.id": "gatekeeper-dlq", "fetch.wait.max.ms": 50}
        self._consumer = open_consumer(settings, tunable, {"auto.offset.reset": "earliest"})
        self._ends: dict[int, int] = {}
        self.size = 0
        """At least the number of records: transaction markers take offsets too."""

    def __enter__(self) -> Self:
        try:
            for partition in (
                self._consumer.list_topics(self._topic, self._patience).topics[self._topic].partitions
            ):
                start, end = self._consumer.get_watermark_offsets(
                    TopicPartition(self._topic, partition), self._patience
                )
                self.size += end - start
                if end > start:
                    self._ends[partition] = end
        except KafkaException as error:
            self._consumer.close()
            raise self._failure(error.args[0].str()) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    def __iter__(self) -> Iterator[Message]:
        # One partition after another, so that the same topic always gives the same order.
        for partition, end in sorted(self._ends.items()):
            self._consumer.assign([TopicPartition(self._topic, partition, OFFSET_BEGINNING)])
            yield from self._until(end)

    def _until(self, end: int) -> Iterator[Message]:
        while True:
            message = self._next()
            if (error := message.error()) is not None:
                if error.code() == KafkaError._PARTITION_EOF:
                    return
                raise self._failure(error.str())
            if (message.offset() or 0) >= end:
                return
            yield message

    def _next(self) -> Message:
        deadline = time.monotonic() + self._patience
        while (message := self._consumer.poll(0.2)) is None:
            if time.monotonic() > deadline:
                raise self._failure(f"Kafka sent nothing for {self._patience:g} seconds")
        return message

    def _failure(self, cause: str) -> DeliveryFailed:
        return DeliveryFailed(
            f"cannot read '{self._topic}': {cause}", code="kafka_unavailable", retriable=True
        )
