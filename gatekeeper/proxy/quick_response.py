"""The answer to a published event, written in one piece: `web.Response` costs half as much as the gate."""

from email.utils import formatdate
from functools import lru_cache
from time import time

from aiohttp import HttpVersion11, web
from aiohttp.abc import AbstractStreamWriter


class _Prebuilt(web.StreamResponse):
    keep_alive = True

    def __init__(self, writer: AbstractStreamWriter, message: bytes) -> None:
        super().__init__()
        self._destination, self._message = writer, message

    async def prepare(self, request: web.BaseRequest) -> None:
        pass

    async def write_eof(self, data: bytes = b"") -> None:
        await self._destination.write_eof(self._message)


def quick_response(request: web.Request, json: bytes) -> web.StreamResponse:
    """200, with this body."""
    if request.version != HttpVersion11 or not request.keep_alive:
        return web.Response(body=json, content_type="application/json")
    return _Prebuilt(request.writer, b"%b%d\r\n\r\n%b" % (_head(int(time())), len(json), json))


@lru_cache(maxsize=1)
def _head(second: int) -> bytes:
    date = formatdate(second, usegmt=True)
    return f"HTTP/1.1 200 OK\r\nDate: {date}\r\nContent-Type: application/json\r\nContent-Length: ".encode()
