"""Consent to a breaking change, and what it does to the older majors."""

import hashlib
import json
from collections.abc import Iterable
from datetime import date

from registry.contracts.model import Contract
from registry.evolution.differences import Difference
from registry.paths import json_path

_DIGEST_LENGTH = 16


def digest_of(contract: Contract, differences: Iterable[Difference]) -> str:
    """It leaves out files, consumers and witnesses, which depend on where the check is run."""
    breaks = sorted(
        (each.code, json_path(each.path), each.message, each.detail) for each in differences if each.breaking
    )
    text = json.dumps([contract.contract_id, contract.semver.major, breaks])
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_LENGTH]


def deprecated(contract: Contract, sunsets: Iterable[tuple[int, date | None]]) -> Contract:
    """The version as acknowledged majors, each with its sunset, leave it. Its own sunset comes first."""
    days = [day for major, day in sunsets if major > contract.semver.major]
    if not days or contract.status not in ("active", "deprecated"):
        return contract
    sunset = contract.sunset or min(filter(None, days), default=None)
    return contract.model_copy(update={"status": "deprecated", "sunset": sunset})
