"""What a version would do to real events."""

from collections import Counter
from collections.abc import Iterable

from registry.contracts.model import Action, Contract
from registry.evolution.report import Frozen
from registry.validation import Validator
from registry.violations import InvalidEvent


class RuleShare(Frozen):
    rule: str
    action: Action
    events: int
    share: float


class Traffic(Frozen):
    """It holds counts, and never an event."""

    contract: str
    version: str
    events: int
    stopped: int
    """Dead-lettered or refused."""
    share: float
    rules: tuple[RuleShare, ...]


def rehearse(contract: Contract, events: Iterable[object], now: float) -> Traffic:
    """There is at least one event. An InvalidEvent stands for one that could not be read."""
    validator = Validator(contract)
    failures: Counter[str] = Counter()
    total = stopped = 0
    for event in events:
        violations = event.violations if isinstance(event, InvalidEvent) else validator.check(event, now)[2]
        total += 1
        stopped += validator.action_for(violations) != "warn"
        failures.update({violation.rule for violation in violations})
    rules = (
        RuleShare(rule=rule, action=validator.actions[rule], events=count, share=count / total)
        for rule, count in sorted(failures.items(), key=lambda entry: (-entry[1], entry[0]))
    )
    return Traffic(
        contract=contract.contract_id,
        version=contract.version,
        events=total,
        stopped=stopped,
        share=stopped / total,
        rules=tuple(rules),
    )
