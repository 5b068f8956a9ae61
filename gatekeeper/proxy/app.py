"""The proxy as an aiohttp application."""

from collections.abc import Awaitable, Callable

from aiohttp import web

from gatekeeper import metrics
from gatekeeper.dispatcher import Dispatcher
from gatekeeper.proxy import openapi
from gatekeeper.proxy.body import PIECE_BYTES
from gatekeeper.proxy.call import Proxy
from gatekeeper.proxy.refusals import error_response, json_response
from gatekeeper.proxy.rest.lookups import CLUSTER, Cluster
from gatekeeper.proxy.rest.records import SENDER_SCHEMAS
from gatekeeper.proxy.rest.schemas import SenderSchemas
from gatekeeper.proxy.routes import ROUTES
from registry.auth import AccessControl

_PROXY = web.AppKey("proxy", Proxy)
_HANDLER_ARGUMENTS = {
    "auto_decompress": False,
    "read_bufsize": PIECE_BYTES,
    "lingering_time": 5,  # for a refused sender to finish its upload and read the answer
    "keepalive_timeout": 630,  # past the idle time of common load balancers, so that they close first
}


def create_app(
    gate: Dispatcher,
    *,
    access: AccessControl | None = None,
    scrape: Callable[[], Awaitable[bytes]] | None = None,
) -> web.Application:
    """The caller starts `gate` before the application and closes it after. Its settings give the limits,
    if they are ProxySettings. `scrape` gives /metrics where this gate is one of several.
    """
    proxy = Proxy(gate, access)

    async def health(_: web.Request) -> web.Response:
        return json_response({"status": "ok"})

    async def readiness(request: web.Request) -> web.Response:
        is_ready = proxy.capacity.is_ready and not gate.closed
        return await health(request) if is_ready else error_response({"status": "shutting down"}, 503)

    async def exposition(_: web.Request) -> web.Response:
        text = await scrape() if scrape else metrics.render(gate.metrics.snapshot())
        return web.Response(body=text, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def description(_: web.Request) -> web.Response:
        return json_response(openapi.document())

    app = web.Application(handler_args=_HANDLER_ARGUMENTS)
    app[_PROXY] = proxy
    app[CLUSTER] = Cluster(gate.settings)
    app[SENDER_SCHEMAS] = SenderSchemas(gate.catalog.source.client, proxy.limits)
    for route in ROUTES:
        handler = proxy.handler(route.handler, route.wording, publishes=route.publishes)
        app.router.add_route(route.method, route.path, handler)
    app.router.add_get("/healthz", health)
    app.router.add_get("/readyz", readiness)
    app.router.add_get("/metrics", exposition)
    app.router.add_get("/openapi.json", description)
    return app


async def drain(app: web.Application) -> None:
    """Call this before stopping the server, since aiohttp's shutdown stops reading half-sent bodies."""
    await app[_PROXY].capacity.drain()
