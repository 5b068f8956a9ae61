"""Looking at topics before the first event, and creating dead-letter topics. Every call here blocks."""

import logging
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from gatekeeper.errors import DeliveryFailed
from gatekeeper.kafka_config import client_config
from gatekeeper.kafka_errors import refusal
from gatekeeper.settings import Settings
from gatekeeper.transport import KAFKA_DEFAULT_RECORD_BYTES, Destination, dead_letter_topic

log = logging.getLogger(__name__)

_MISSING = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC)
_LONGEST_WAIT = 10


def examine(settings: Settings, topic: str, with_letters: bool) -> Destination:
    return TopicAdmin(settings).examine(topic, with_letters)


class TopicAdmin:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._timeout = min(settings.delivery_timeout, _LONGEST_WAIT)
        self._client_errors: list[str] = []
        self._is_mock = False
        errors = self._client_errors
        quiet: dict[str, Any] = {
            "logger": logging.getLogger("gatekeeper.kafka"),
            "log_level": 2,
            "error_cb": lambda error: errors.append(_describe(error)),
        }
        self._config = quiet | client_config(settings)
        self._client = AdminClient(self._config)

    def examine(self, topic: str, with_letters: bool) -> Destination:
        if (error := self._topic_error(topic)) is not None:
            if error.code() in _MISSING:
                raise DeliveryFailed(
                    f"the topic '{topic}' does not exist; create it first", code="unknown_topic"
                )
            raise refusal(error, topic)
        destination = Destination(record_bytes=self._largest_record(topic))
        if with_letters:
            letters = dead_letter_topic(topic)
            destination.letter_problem = self._ensure_letter_topic(letters)
            if destination.letter_problem is None:
                destination.letter_bytes = self._largest_record(letters)
        return destination

    def _topic_error(self, topic: str) -> KafkaError | None:
        try:
            metadata = self._client.list_topics(topic, timeout=self._timeout)
        except KafkaException as error:
            self._client.poll(0)  # serves error_cb, which knows of a refused connection or login
            reason = next(filter(None, reversed(self._client_errors)), error.args[0].str())
            raise DeliveryFailed(
                f"cannot reach Kafka: {reason}", code="kafka_unavailable", retriable=True
            ) from None
        if not self._is_mock and (metadata.cluster_id or "").startswith("mockCluster"):
            # librdkafka's mock cluster answers no admin request. Its topics come from being asked for.
            self._is_mock = True
            self._client = AdminClient(self._config | {"allow.auto.create.topics": True})
            return self._topic_error(topic)
        found: KafkaError | None = metadata.topics[topic].error
        return None if found is None or found.code() == KafkaError.LEADER_NOT_AVAILABLE else found

    def _ensure_letter_topic(self, topic: str) -> str | None:
        error = self._topic_error(topic)
        if error is None:
            return None
        if error.code() not in _MISSING:
            return f"the dead-letter topic '{topic}' cannot be used: {error.str()}"
        retention = {"retention.ms": str(round(self._settings.dead_letter_retention * 1000))}
        wanted = NewTopic(topic, config=retention | {"cleanup.policy": "delete"})
        try:
            self._client.create_topics([wanted], request_timeout=self._timeout)[topic].result()
            log.info("created the dead-letter topic '%s'", topic)
        except KafkaException as failure:
            if failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                reason = failure.args[0].str()
                return f"the dead-letter topic '{topic}' is missing and cannot be created: {reason}"
        return None

    def _largest_record(self, topic: str) -> int:
        if self._is_mock:
            return KAFKA_DEFAULT_RECORD_BYTES
        resource = ConfigResource(ResourceType.TOPIC, topic)
        try:
            config = self._client.describe_configs([resource], request_timeout=self._timeout)[
                resource
            ].result()
        except KafkaException:  # a producer's rights rarely include DescribeConfigs
            return KAFKA_DEFAULT_RECORD_BYTES
        limit = config.get("max.message.bytes")
        return int(limit.value) if limit is not None and limit.value else KAFKA_DEFAULT_RECORD_BYTES


def _describe(error: KafkaError) -> str:
    """Nothing for "all brokers are down", which would hide the error that says why."""
    return "" if error.code() == KafkaError._ALL_BROKERS_DOWN else error.str()
