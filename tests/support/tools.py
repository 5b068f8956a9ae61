"""Test tools that cannot live in the project's own environment. Each is installed once, into a cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.processes import file_lock
from tests.support.shared import unavailable

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "kafka-gatekeeper"


def npm_package(name, version):
    """A folder whose node_modules holds the package."""
    if not (shutil.which("node") and shutil.which("npm")):
        unavailable("Node.js and npm are not installed")
    install = [
        "npm",
        "install",
        "--prefix",
        ".",
        "--no-package-lock",
        "--ignore-scripts",
        f"{name}@{version}",
    ]
    return _installed(f"{name.rpartition('/')[2]}-{version}", install)


def python_program(name, version):
    """The path of a command that has a virtual environment to itself."""
    create = [sys.executable, "-m", "venv", "."]
    folder = _installed(
        f"{name}-{version}", create, ["bin/python", "-m", "pip", "install", f"{name}=={version}"]
    )
    return folder / "bin" / name


def _installed(name, *commands):
    folder = CACHE / name
    folder.mkdir(parents=True, exist_ok=True)
    with file_lock(folder / ".lock"):
        for command in () if (folder / ".complete").exists() else commands:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode != 0:
                unavailable(f"cannot install {name}: {done.stderr[-2000:]}")
        (folder / ".complete").touch()
    return folder
