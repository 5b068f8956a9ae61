"""librdkafka's mock cluster with its fault injection, which confluent-kafka ships but does not wrap."""

import ctypes
import uuid
from ctypes import c_char_p, c_int, c_size_t, c_void_p

from confluent_kafka import cimpl

from tests.support.kafka_topics import Topics

_librdkafka = ctypes.CDLL(cimpl.__file__)
for _name in ("conf_new", "new", "mock_cluster_new"):
    getattr(_librdkafka, f"rd_kafka_{_name}").restype = c_void_p
_librdkafka.rd_kafka_mock_cluster_bootstraps.restype = c_char_p

_PRODUCE_REQUEST = 0
_BROKER = 1


class FaultyKafka(Topics):
    """One mock broker. It stores a retry twice, so tests of retries need real Kafka."""

    def __init__(self):
        config = c_void_p(_librdkafka.rd_kafka_conf_new())
        _librdkafka.rd_kafka_conf_set(config, b"log_level", b"0", None, c_size_t(0))
        self._host = c_void_p(_librdkafka.rd_kafka_new(0, config, None, c_size_t(0)))
        self._cluster = c_void_p(_librdkafka.rd_kafka_mock_cluster_new(self._host, 1))
        super().__init__(self._call("cluster_bootstraps").decode())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._call("cluster_destroy")
        _librdkafka.rd_kafka_destroy(self._host)

    def create_topic(self, name=None, partitions=1):
        name = name or f"topic-{uuid.uuid4().hex[:12]}"
        assert self._call("topic_create", name.encode(), partitions, 1) == 0
        return name

    def fail_writes(self, *codes):
        """Answer each of the next produce requests with one of these errors."""
        errors = (c_int * len(codes))(*codes)
        self._call("push_request_errors_array", _PRODUCE_REQUEST, c_size_t(len(codes)), errors)

    def answer_after(self, seconds):
        """Writes happen at once; only their answers are late."""
        assert self._call("broker_set_rtt", _BROKER, round(seconds * 1000)) == 0

    def remove_leader(self, topic):
        assert self._call("partition_set_leader", topic.encode(), 0, -1) == 0

    def go_down(self):
        assert self._call("broker_set_down", _BROKER) == 0

    def come_back(self):
        assert self._call("broker_set_up", _BROKER) == 0

    def _call(self, function, *arguments):
        return getattr(_librdkafka, f"rd_kafka_mock_{function}")(self._cluster, *arguments)
