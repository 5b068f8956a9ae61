"""The peer: confluent-kafka's serializers and producers, each at the cheapest settings that we found.

It sends no headers and keeps no metrics. It is idempotent and waits for every replica, as we are and do.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer
from confluent_kafka.aio import AIOProducer
from confluent_kafka.schema_registry import (
    AsyncSchemaRegistryClient,
    Rule,
    RuleKind,
    RuleMode,
    RuleSet,
    Schema,
    SchemaRegistryClient,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AsyncAvroSerializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import AsyncJSONSerializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import AsyncProtobufSerializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext, SerializationError
from google.protobuf import descriptor_pb2, message_factory

from benchmarks.senders.load import Way, in_batches, one_by_one, serve

SERIALIZERS = {"JSON": JSONSerializer, "AVRO": AvroSerializer, "PROTOBUF": ProtobufSerializer}
ASYNC_SERIALIZERS = {
    "JSON": AsyncJSONSerializer,
    "AVRO": AsyncAvroSerializer,
    "PROTOBUF": AsyncProtobufSerializer,
}
PAUSE = 0.005


class Setup:
    def __init__(
        self,
        *,
        topic: str,
        bootstrap_servers: str,
        registry_url: str,
        schema_type: str,
        schema: str,
        descriptors: bytes | None,
        rules: dict[str, str],
    ) -> None:
        self.topic = topic
        self.context = SerializationContext(topic, MessageField.VALUE)
        self.kafka = {"bootstrap.servers": bootstrap_servers, "enable.idempotence": True, "acks": "all"}
        self.registry = {"url": registry_url}
        self.message_class = None if descriptors is None else order_class(descriptors)
        self.schema_type = schema_type
        self.arguments: dict[str, Any] = (
            {"msg_type": self.message_class} if self.message_class else {"schema_str": schema}
        )
        # The default strategy asks the registry's client for an association on every event.
        self.arguments["conf"] = {"subject.name.strategy": topic_subject_name_strategy}
        if rules:
            self._add_rules(schema, rules)

    def _add_rules(self, schema: str, rules: dict[str, str]) -> None:
        from confluent_kafka.schema_registry.rules.cel.cel_executor import CelExecutor

        CelExecutor.register()
        # Each rule converts the whole event anew, so the five as one expression cost it the least.
        check = " && ".join(f"({check})" for check in rules.values())
        rule = Rule(
            "all", "", RuleKind.CONDITION, RuleMode.WRITE, "CEL", None, None, check, None, None, False
        )
        with_rules = Schema(schema, self.schema_type, rule_set=RuleSet(None, [rule]))
        SchemaRegistryClient(self.registry).register_schema(f"{self.topic}-value", with_rules)
        self.arguments["conf"] |= {"auto.register.schemas": False, "use.latest.version": True}


def order_class(descriptors: bytes) -> Any:
    """The class that protoc's generated module would hold."""
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(descriptors).file)[
        "shop.Order"
    ]


async def async_ways(setup: Setup, producer: AIOProducer) -> dict[str, Way]:
    topic, context, message_class = setup.topic, setup.context, setup.message_class
    serialize = await ASYNC_SERIALIZERS[setup.schema_type](
        schema_registry_client=AsyncSchemaRegistryClient(setup.registry), **setup.arguments
    )

    async def publish(event: dict[str, Any]) -> None:
        value = await serialize(message_class(**event) if message_class else event, context)
        await (await producer.produce(topic, value, event["order_id"]))

    async def publish_many(events: list[dict[str, Any]]) -> int:
        acknowledgements: list[Awaitable[Message]] = []
        for event in events:
            value = await serialize(message_class(**event) if message_class else event, context)
            acknowledgements.append(await producer.produce(topic, value, event["order_id"]))
        for acknowledgement in reversed(acknowledgements):  # the last first, so that the task seldom wakes
            await acknowledgement
        return 0

    def flushed(way: Way) -> Way:
        """Left to itself, AIOProducer reports acknowledgements only when it next sends a batch."""

        async def send(events: Iterator[Any], in_flight: int) -> int:
            sending = asyncio.ensure_future(way(events, in_flight))
            while not sending.done():
                await asyncio.sleep(PAUSE)
                await producer.flush()
            return await sending

        return send

    return {
        "single": flushed(one_by_one(publish, lambda error: isinstance(error, SerializationError))),
        "batch": flushed(in_batches(publish_many)),
    }


def sync_way(setup: Setup) -> Way:
    """A plain loop with no task or future: nothing else can run meanwhile, and no sender hears back."""
    topic, context, message_class = setup.topic, setup.context, setup.message_class
    producer = Producer(setup.kafka)
    serialize = SERIALIZERS[setup.schema_type](
        schema_registry_client=SchemaRegistryClient(setup.registry), **setup.arguments
    )

    def acknowledged(error: KafkaError | None, _: Message) -> None:
        if error is not None:
            raise KafkaException(error)

    async def send(events: Iterator[Any], in_flight: int) -> int:
        for number, event in enumerate(events, 1):
            value = serialize(message_class(**event) if message_class else event, context)
            producer.produce(topic, value, event["order_id"], on_delivery=acknowledged)
            if not number % in_flight:
                producer.flush()
        producer.flush()
        return 0

    return send


@asynccontextmanager
async def open_ways(**given: Any) -> AsyncIterator[dict[str, Way]]:
    setup = Setup(**given)
    async with AIOProducer(dict(setup.kafka), batch_size=1000) as producer:
        yield await async_ways(setup, producer) | {"sync": sync_way(setup)}


if __name__ == "__main__":
    serve(open_ways)
