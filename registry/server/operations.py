"""Routes that say what this server is and how it is doing."""

from importlib.metadata import version

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy.exc import SQLAlchemyError

from registry.server.call import Call
from registry.server.routes import Needs, Routes
from registry.store.records import Document

routes = Routes()
confluent_routes = Routes()

VERSION = version("kafka-gatekeeper")


@routes.add("GET /healthz", needs=Needs.NOTHING)
async def health(call: Call) -> Document:
    """Whether the process is alive."""
    return {"status": "ok"}


@routes.add("GET /readyz", needs=Needs.NOTHING)
async def readiness(call: Call) -> Document | web.Response:
    """Whether the database answers."""
    try:
        await call.service.revision()
    except SQLAlchemyError:
        return web.json_response({"status": "the database cannot be reached"}, status=503)
    return {"status": "ok"}


@routes.add("GET /metrics", needs=Needs.NOTHING)
async def metrics(call: Call) -> web.Response:
    """Metrics for Prometheus."""
    return web.Response(
        body=call.service.metrics.render(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
    )


@confluent_routes.add("GET /")
async def root(call: Call) -> Document:
    """An empty object, which clients fetch to test their connection."""
    return {}


@confluent_routes.add("GET /v1/metadata/id")
def identity(call: Call) -> Document:
    """The id that all replicas of this registry share."""
    with call.read() as transaction:
        return {"scope": {"path": [], "clusters": {"schema-registry-cluster": transaction.registry_id()}}}


@confluent_routes.add("GET /v1/metadata/version")
async def release(call: Call) -> Document:
    """The release of this server."""
    return {"version": VERSION, "commitId": "kafka-gatekeeper"}
