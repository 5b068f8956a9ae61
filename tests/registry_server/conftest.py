import pytest

from tests.support.registry_api import embedded


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/registry.db"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def api(database_url):
    """An empty registry, on each database in turn."""
    with embedded(database_url) as api:
        yield api


@pytest.fixture
def sqlite_api(sqlite_url):
    """For what does not depend on the database."""
    with embedded(sqlite_url) as api:
        yield api


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """For tests that keep to subjects of their own, and count no ids."""
    with embedded(f"sqlite:///{tmp_path_factory.mktemp('registry')}/registry.db") as api:
        yield api
