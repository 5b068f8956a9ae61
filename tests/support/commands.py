"""The two commands, run as a user runs them."""

import os
import subprocess
import sys


def run(program, *arguments, env=None, **options):
    """Run `registry` or `gatekeeper` to its end, with none of the caller's own settings."""
    return subprocess.run(
        command(program, *arguments),
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=180,
        **options,
    )


def command(program, *arguments):
    return [sys.executable, "-m", program, *map(str, arguments)]


def environment(extra=None):
    own = ("GATEKEEPER_", "REGISTRY_", "GITHUB_")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return inherited | {"COLUMNS": "200"} | (extra or {})
