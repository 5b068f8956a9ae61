"""A real Redis on loopback."""

import shutil

import pytest

from tests.support.processes import Child, free_port, is_listening
from tests.support.shared import unavailable


class RedisServer(Child):
    """A Redis that keeps nothing on disk. Give `port` to bring one back where another stood."""

    def __init__(self, *arguments, port=None):
        program = shutil.which("redis-server") or unavailable("redis-server is not installed")
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        super().__init__([program, "--bind", "127.0.0.1", "--port", self.port, "--save", "", *arguments])
        self.wait_until(lambda: is_listening(self.port), "Redis was listening")


@pytest.fixture(scope="session")
def redis_url():
    with RedisServer() as server:
        yield server.url
