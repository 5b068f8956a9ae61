import pytest

from tests.support.proxies import Proxies
from tests.support.registries import LocalRegistry


@pytest.fixture
async def proxies(tmp_path, mock_kafka):
    async with Proxies(tmp_path, mock_kafka) as proxies:
        yield proxies


@pytest.fixture
async def registry(tmp_path):
    async with LocalRegistry(tmp_path) as registry:
        yield registry


@pytest.fixture
async def real(tmp_path, kafka, registry):
    """Proxies on Apache Kafka, for tests that read the topics back."""
    async with Proxies(tmp_path, kafka) as proxies:
        yield proxies
