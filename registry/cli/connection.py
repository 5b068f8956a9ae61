"""The options by which commands reach a registry."""

from typing import Annotated

import typer

from registry.client import RegistryClient
from registry.errors import InputError

Url = Annotated[
    str | None,
    typer.Option(
        "--url", envvar="REGISTRY_URL", help="The registry. It may hold user:password@ before the host."
    ),
]
Token = Annotated[str | None, typer.Option("--token", envvar="REGISTRY_TOKEN", help="A bearer token.")]
CaFile = Annotated[
    str | None, typer.Option("--ca-file", envvar="REGISTRY_CA_FILE", help="Certificates to trust, as PEM.")
]
Database = Annotated[str | None, typer.Option("--database", help="Use this database in place of a server.")]


def connect(url: str | None, token: str | None, ca_file: str | None, timeout: float = 600) -> RegistryClient:
    if not url:
        raise InputError("name the registry with --url or REGISTRY_URL")
    return RegistryClient(url, token=token, ca_file=ca_file, timeout=timeout)
