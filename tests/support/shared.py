"""Inputs that live outside the repository, and what a test does without them."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("SHARED_DATA", ROOT.parent / "shared"))


def unavailable(reason):
    """Skip the test, or fail it in CI, where everything must be there."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def shared_path(name):
    path = SHARED / name
    if not path.exists():
        unavailable(f"{name} is not in the shared data folder; set SHARED_DATA")
    return path


def shared_cases(name):
    with shared_path(name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
