"""Every route that callers need credentials for. The router and /openapi.json are both made from this."""

from collections.abc import Collection
from dataclasses import dataclass

from gatekeeper.proxy import v1
from gatekeeper.proxy.call import CallHandler, ErrorWording
from gatekeeper.proxy.rest import lookups, v2, v3
from gatekeeper.proxy.rest.errors import answer_v2_error, answer_v3_error


@dataclass(frozen=True)
class Route:
    path: str
    handler: CallHandler
    summary: str
    takes: Collection[str] = ()
    """The media types of its body. A route with none is a GET."""
    body: str | None = None
    answer: str | None = None
    """Names of schemas in /openapi.json."""

    @property
    def method(self) -> str:
        return "POST" if self.takes else "GET"

    @property
    def publishes(self) -> bool:
        return bool(self.takes) and self.handler is not v1.validate


def wording_at(path: str) -> ErrorWording:
    """Errors are worded as the API that the path belongs to words them."""
    return _WORDINGS.get(path.removeprefix("/").partition("/")[0], v1.answer_error)


_WORDINGS = {"v3": answer_v3_error, "topics": answer_v2_error, "brokers": answer_v2_error}
_V1 = "/v1/topics/{topic}"
_V2 = "/topics/{topic}"
_CLUSTER = "/v3/clusters/{cluster}"
_V3 = _CLUSTER + _V2
_PARTITION = "/partitions/{partition:[0-9]{1,9}}"

ROUTES = (
    Route(f"{_V1}/events", v1.publish_event, "Publish one event", v1.JSON, "Event", "Result"),
    Route(
        f"{_V1}/batch", v1.publish_batch, "Publish many events", v1.JSON + v1.JSON_LINES, "Events", "Results"
    ),
    Route(f"{_V1}/validate", v1.validate, "Judge an event, and write nothing", v1.JSON, "Event", "Verdict"),
    Route(_V2, v2.produce, "REST Proxy v2: produce", v2.MEDIA_TYPES, "V2Request"),
    Route(_V2 + _PARTITION, v2.produce, "REST Proxy v2: produce to a partition", v2.MEDIA_TYPES, "V2Request"),
    Route(
        f"{_V3}/records", v3.produce, "REST Proxy v3: produce one record, or a stream", v1.JSON, "V3Record"
    ),
    Route(f"{_V3}/records:batch", v3.produce_batch, "REST Proxy v3: produce a batch", v1.JSON, "V3Request"),
    Route("/brokers", lookups.v2_brokers, "REST Proxy v2: the brokers"),
    Route("/topics", lookups.v2_topics, "REST Proxy v2: the topics"),
    Route(_V2, lookups.v2_topic, "REST Proxy v2: a topic"),
    Route(f"{_V2}/partitions", lookups.v2_partitions, "REST Proxy v2: a topic's partitions"),
    Route(_V2 + _PARTITION, lookups.v2_partition, "REST Proxy v2: a partition"),
    Route("/v3/clusters", lookups.v3_clusters, "REST Proxy v3: the clusters, which are one"),
    Route("/v3/clusters/", lookups.v3_clusters, "REST Proxy v3: the clusters, as Confluent's examples ask"),
    Route(_CLUSTER, lookups.v3_cluster, "REST Proxy v3: the cluster"),
    Route(f"{_CLUSTER}/topics", lookups.v3_topics, "REST Proxy v3: the topics"),
    Route(_V3, lookups.v3_topic, "REST Proxy v3: a topic"),
    Route(f"{_V3}/partitions", lookups.v3_partitions, "REST Proxy v3: a topic's partitions"),
    Route(_V3 + _PARTITION, lookups.v3_partition, "REST Proxy v3: a partition"),
)
