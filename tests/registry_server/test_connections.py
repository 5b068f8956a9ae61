"""`GET /schemas/ids/{id}` writes its own HTTP, which must hold for every kind of client."""

import json
import socket
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http.client import parse_headers
from urllib.parse import urlsplit

import pytest

from tests.support.registry_api import record

SCHEMA = record(id="string") | {"doc": "Größe in €"}  # more bytes than characters
DEFAULT_TYPE = "application/vnd.schemaregistry.v1+json"


@pytest.fixture(scope="module")
def path(shared_api):
    return f"/schemas/ids/{shared_api.register('orders', SCHEMA)['id']}"


@contextmanager
def answers_to(api, *requests):
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port), timeout=10) as connection:
        connection.sendall("".join(f"{request}\r\nHost: x\r\n\r\n" for request in requests).encode())
        with connection.makefile("rb") as answers:
            yield answers


def read_head(answers, version="1.1"):
    assert answers.readline() == f"HTTP/{version} 200 OK\r\n".encode()
    headers = parse_headers(answers)
    assert abs(parsedate_to_datetime(headers["Date"]) - datetime.now(UTC)).total_seconds() < 60
    return headers


def read_schema(answers, headers):
    return json.loads(json.loads(answers.read(int(headers["Content-Length"])))["schema"])


@pytest.mark.parametrize(("version", "ending"), [("1.1", "\r\nConnection: close"), ("1.0", "")])
def test_a_connection_serves_pipelined_reads_until_its_client_ends_it(shared_api, path, version, ending):
    again, last = f"GET {path} HTTP/1.1", f"GET {path} HTTP/{version}{ending}"
    with answers_to(shared_api, again, again, last) as answers:
        for each in ("1.1", "1.1", version):
            assert read_schema(answers, read_head(answers, each)) == SCHEMA
        assert answers.read() == b""


def test_an_old_client_is_told_that_its_connection_stays_open(shared_api, path):
    request = f"GET {path} HTTP/1.0\r\nConnection: keep-alive"
    with answers_to(shared_api, request, request) as answers:
        for _ in range(2):
            headers = read_head(answers, "1.0")
            assert (headers["Connection"], read_schema(answers, headers)) == ("keep-alive", SCHEMA)


def test_head_gives_the_length_and_no_body(shared_api, path):
    with answers_to(shared_api, f"HEAD {path} HTTP/1.1", f"GET {path} HTTP/1.1") as answers:
        without_body, with_body = read_head(answers), read_head(answers)
        assert read_schema(answers, without_body) == SCHEMA
    assert all(without_body[name] == with_body[name] for name in ("Content-Length", "Content-Type"))


def test_each_client_gets_the_media_type_that_it_accepts(shared_api, path):
    for accept, given in (
        ("*/*", DEFAULT_TYPE),
        ("text/html, Application/JSON;q=0.9", "application/json"),
        ("text/html", DEFAULT_TYPE),
    ):
        assert shared_api.send(f"GET {path}", headers={"Accept": accept}).headers["Content-Type"] == given
