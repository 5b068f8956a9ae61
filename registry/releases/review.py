"""The verdict on a push. It runs inside the push's transaction, before anything is stored."""

from collections.abc import Sequence

from registry.contracts.model import Consumer, Contract
from registry.limits import Limits
from registry.releases.changes import Change
from registry.store import Transaction
from registry.subjects.comparer import Pair
from registry.subjects.errors import Code, Refusal


def review(
    transaction: Transaction, changes: Sequence[Change], consumers: Sequence[Consumer], limits: Limits
) -> None:
    """Refuse the push with a 409, or let it through. `changes` come by contract, oldest version first."""
    histories: dict[str, list[Contract]] = {}
    for change in changes:
        contract = change.contract
        if not change.is_new:
            _require_same_version(change)
            continue
        if contract.contract_id not in histories:
            stored = (release.contract for release in transaction.contracts.history(contract.contract_id))
            histories[contract.contract_id] = [each for each in stored if each.status != "draft"]
        history = histories[contract.contract_id]
        _require_successor(
            contract, [each for each in history if each.semver.major == contract.semver.major], limits
        )
        if contract.status != "draft":
            history.append(contract)


def _require_same_version(change: Change) -> None:
    label = change.contract.label
    if change.edits_content:
        raise Refusal(
            Code.CONFLICT, f"{label} is registered with other content; give the change a new version"
        )
    if change.contract.status == "draft":
        raise Refusal(Code.CONFLICT, f"{label} is registered, so it cannot become a draft; retire it instead")


def _require_successor(contract: Contract, earlier: list[Contract], limits: Limits) -> None:
    """`earlier` holds the registered versions of the same major."""
    if not earlier:
        return
    last = earlier[-1]
    if contract.semver < last.semver:
        raise Refusal(Code.CONFLICT, f"{contract.label} is lower than {last.version}, which is registered")
    way_out = f"it needs version {contract.semver.major + 1}.0.0"
    if contract.schema_source.type != last.schema_source.type:
        raise Refusal(Code.CONFLICT, f"{contract.label} changes the format of {last.version}; {way_out}")
    level, new = last.compatibility, contract.schema_source
    for rival in reversed(earlier if level.transitive else [last]):
        old = rival.schema_source
        problems = Pair(new, old, lenient=True, limits=limits).problems() if level.backward else []
        problems += Pair(old, new, lenient=True, limits=limits).problems() if level.forward else []
        if problems:
            cause = f"{problems[0].path}: {problems[0].cause}"
            raise Refusal(
                Code.CONFLICT, f"{contract.label} is not {level} with {rival.version} ({cause}); {way_out}"
            )
