"""`registry push`."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from registry.cli.app import EXIT_FAILED
from registry.cli.connection import CaFile, Token, Url, connect
from registry.client import RegistryError
from registry.contracts.loading import load_bundle
from registry.errors import InputError


def push(
    paths: Annotated[list[Path], typer.Argument(help="Contract and consumer files, or folders of them.")],
    url: Url = None,
    token: Token = None,
    ca_file: CaFile = None,
    output: Annotated[Literal["text", "json"], typer.Option("--format")] = "text",
) -> None:
    """Register contracts and consumers: all of them, or none. Pushing the same again changes nothing."""
    client = connect(url, token, ca_file)
    bundle = load_bundle(paths)
    if not bundle.contracts and not bundle.consumers:
        raise InputError("there is no contract or consumer to push")
    try:
        answer = asyncio.run(client.request("POST", "/api/v1/push", body=bundle.model_dump(mode="json")))
    except RegistryError as error:
        if error.status == 404:
            raise InputError(f"{client.url} has no contract API; is it a `registry serve`?") from None
        if error.status != 409 or not isinstance(error.body, dict):
            raise
        if output == "json":
            print(json.dumps(error.body))
        else:
            print(f"blocked: {error.body.get('message')}\nNothing was pushed.", file=sys.stderr)
        raise typer.Exit(EXIT_FAILED) from None
    if output == "json":
        print(json.dumps(answer))
        return
    for entry in answer["contracts"]:
        print(f"{entry['result']:<9}  {entry['contract']}@{entry['version']}")
    for entry in answer["consumers"]:
        print(f"{entry['result']:<9}  consumer {entry['consumer']}")
