"""Slowing a real broker down with a client quota, which confluent-kafka's admin client cannot set."""

import socket
import struct

_ALTER_CLIENT_QUOTAS = 49


def limit_writes(kafka, client_id, bytes_per_second):
    header = struct.pack(">hhi", _ALTER_CLIENT_QUOTAS, 0, 1) + _text("tests")
    entity = _one(_text("client-id") + _text(client_id))
    change = _one(_text("producer_byte_rate") + struct.pack(">d?", bytes_per_second, False))
    request = header + _one(entity + change) + struct.pack("?", False)
    host, port = kafka.bootstrap_servers.split(",")[0].split(":")
    with socket.create_connection((host, int(port))) as connection, connection.makefile("rb") as answer:
        connection.sendall(struct.pack(">i", len(request)) + request)
        *_, error = struct.unpack(">iiiih", answer.read(18))
    assert error == 0


def _text(text):
    return struct.pack(">h", len(text)) + text.encode()


def _one(item):
    """An array of one."""
    return struct.pack(">i", 1) + item
