"""`registry export`."""

from pathlib import Path
from typing import Annotated

import typer

from registry.cli.backup import Target, export_registry
from registry.cli.connection import CaFile, Database, Token, Url


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The default is standard output.")
    ] = None,
    url: Url = None,
    token: Token = None,
    ca_file: CaFile = None,
    database: Database = None,
) -> None:
    """Back up the whole registry, for `registry import`."""
    export_registry(Target(database, url, token, ca_file), output)
