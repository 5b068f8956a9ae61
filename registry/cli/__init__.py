"""The `registry` command."""

from registry.cli.app import run

COMMANDS: dict[str, str] = {
    "serve": "registry.cli.serve:serve",
    "push": "registry.cli.push:push",
    "import": "registry.cli.backup:import_registry",
    "export": "registry.cli.export:export",
    "secret": "registry.cli.secret:secret",
}


def main() -> None:
    run("registry", "Store data contracts and schemas, and check how they change.", COMMANDS)
