"""The `kafka` and `mock_kafka` fixtures."""

import fcntl
import os
from contextlib import ExitStack

import pytest

from tests.support.kafka_cluster import KafkaCluster
from tests.support.kafka_topics import MockTopics, Topics
from tests.support.processes import file_lock

# Closed after the last test rather than as part of it, because closing may wait for other workers.
_AT_THE_END = ExitStack()


def pytest_sessionfinish():
    _AT_THE_END.close()


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """One real broker for the whole run. A test that breaks its broker starts a KafkaCluster of its own.

    The first pytest-xdist worker to ask starts it, and stops it when no other worker holds the lease.
    """
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    address = folder / "kafka.address"
    lease = _AT_THE_END.enter_context((folder / "kafka.lease").open("a"))
    fcntl.flock(lease, fcntl.LOCK_SH)
    with file_lock(folder / "kafka.lock"):
        if not address.exists():
            address.write_text(_AT_THE_END.enter_context(KafkaCluster()).bootstrap_servers)
            _AT_THE_END.callback(address.unlink)
            _AT_THE_END.callback(fcntl.flock, lease, fcntl.LOCK_EX)
        return Topics(address.read_text())


@pytest.fixture(scope="session")
def mock_kafka():
    return MockTopics()
