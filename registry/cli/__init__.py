"""The `registry` command."""

from registry.cli.app import run

COMMANDS: dict[str, str] = {
    "secret": "registry.cli.secret:secret",
}


def main() -> None:
    run("registry", "Store data contracts and schemas, and check how they change.", COMMANDS)
