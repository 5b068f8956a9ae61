"""What a bad deploy costs the gate: dead-lettered events against published ones."""

from typing import Any

from benchmarks.report import Figure, Table
from benchmarks.stage import STARTS, Stage
from benchmarks.workload import Format, orders

MOST = 4
FAULTS: dict[str, dict[str, Any]] = {
    "A rule fails": {"tax": -1.0},
    "A field has the wrong type": {"amount": "149.97"},
    "A field in a list has the wrong type": {
        "items": [{"sku": "SKU-1001", "qty": qty, "price": 49.99} for qty in (1, 2, "one")]
    },
    "A field is unknown": {"referrer": "newsletter"},
}


def measure(stage: Stage) -> list[Table]:
    columns = [ratios(form, stage) for form in stage.formats]
    rows = {fault: [column[fault] for column in columns] for fault in FAULTS}
    return [Table(["Dead letter's cost over a published event's", *stage.titles], rows)]


def ratios(form: Format, stage: Stage) -> dict[str, Figure]:
    starts = [costs_in(form, stage) for _ in range(STARTS)]
    costs = {side: [cost for start in starts for cost in start[side]] for side in starts[0]}
    return {fault: Figure.ratio(costs[fault], costs["valid"], at_most=MOST) for fault in FAULTS}


def costs_in(form: Format, stage: Stage) -> dict[str, list[float]]:
    with stage.ours(form.topic) as sender:
        sides = {"valid": stage.timed(sender, "single", orders())} | {
            fault: stage.timed(sender, "single", orders(**changes), valid=False)
            for fault, changes in FAULTS.items()
        }
        return stage.cpu_in_turns(sides)
