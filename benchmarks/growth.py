"""How the cost of `publish` moves with the size of an event and with the number of contracts."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.report import Figure, Table
from benchmarks.stage import IN_FLIGHT, Stage, registry_with
from benchmarks.workload import FOLDER, Format, as_json, orders

SIZES = {"1 kB": 1_000, "10 kB": 10_000, "100 kB": 100_000, "1 MB": 999_000}
BYTES_IN_FLIGHT = 8_000_000
ALLOWED_GROWTH = 1.25


def event_size(stage: Stage) -> list[Table]:
    columns = [_costs_a_kilobyte(form, stage) for form in stage.formats]
    rows = {size: [Figure(column[size]) for column in columns] for size in SIZES}
    rows["1 MB over 1 kB"] = [Figure.ratio(each["1 MB"], each["1 kB"], at_most=1) for each in columns]
    rows["1 MB over 100 kB"] = [
        Figure.ratio(each["1 MB"], each["100 kB"], at_most=ALLOWED_GROWTH) for each in columns
    ]
    return [Table(["CPU µs a kB of JSON", *stage.titles], rows)]


def _costs_a_kilobyte(form: Format, stage: Stage) -> dict[str, list[float]]:
    with stage.ours(form.topic) as sender:
        costs = stage.cpu_in_turns(
            {
                name: stage.timed(
                    sender, "single", _orders_of(size), in_flight=min(IN_FLIGHT, BYTES_IN_FLIGHT // size)
                )
                for name, size in SIZES.items()
            }
        )
    return {name: [cost * 1000 / SIZES[name] for cost in costs[name]] for name in SIZES}


def _orders_of(size: int) -> list[dict[str, Any]]:
    """They grow by their items, each of which the schema and a rule must check."""
    [empty] = orders(1, items=[])
    item = {"sku": "SKU-1001", "qty": 1, "price": 49.99}
    return orders(4, items=[item] * ((size - len(as_json(empty))) // len(as_json(item) + b",")))


def contract_count(stage: Stage) -> list[Table]:
    """Every contract is loaded and its topic opened, and the events go to one of them."""
    form, events = stage.formats[0], orders()
    topics = [f"orders.{number}" for number in range(stage.scaled(1000))]
    with TemporaryDirectory() as folder:
        Path(folder, form.schema_file).write_bytes((FOLDER / form.schema_file).read_bytes())
        for topic in topics:
            Path(folder, f"{topic}.yaml").write_text(
                form.contract_file.read_text().replace(form.topic, topic)
            )
        with (
            registry_with(Path(folder)) as registry,
            stage.ours(topics[0], registry_url=registry.url) as one,
            stage.ours(topics[0], registry_url=registry.url, topics=topics) as many,
        ):
            # Long rounds: of short ones, the median leaves out a cost that comes only now and then.
            sides = {gate: stage.timed(gate, "single", events, times=8) for gate in (one, many)}
            costs = stage.cpu_in_turns(sides)
    rows = {
        "1": [Figure(costs[one])],
        f"{len(topics):,}": [Figure(costs[many])],
        "Ratio": [Figure.ratio(costs[many], costs[one], at_most=1.1)],
    }
    return [Table(["Contracts loaded", "CPU µs an event"], rows)]
