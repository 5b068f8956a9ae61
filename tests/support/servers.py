"""Our own two servers, run as an operator runs them."""

import re

import pytest

from tests.support.commands import command, environment
from tests.support.processes import Child

_SUBCOMMANDS = {"registry": "serve", "gatekeeper": "proxy"}
_LISTENING = re.compile(r'"message": ?"listening".*?"url": ?"([^"]+)"')


class Server(Child):
    """`registry serve` or `gatekeeper proxy`, on a free port unless the arguments name one."""

    def __init__(self, program, *arguments, env=None, **options):
        if arguments[:1] != (_SUBCOMMANDS[program],):
            arguments = (_SUBCOMMANDS[program], *arguments)
        if "--port" not in arguments:
            arguments = (*arguments, "--port", 0)
        super().__init__(command(program, *arguments), env=environment(env), **options)
        self.url = self.wait_until(lambda: _LISTENING.search(self.output()), "it was listening")[1]


@pytest.fixture(scope="session")
def start_server():
    """`start_server(program, *arguments, env=None)` gives a listening Server. Use `with` to end it early."""
    servers = []

    def start(program, *arguments, **options):
        servers.append(server := Server(program, *arguments, **options))
        return server

    yield start
    for server in servers:
        server.kill()
