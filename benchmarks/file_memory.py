"""Peak memory of validating and publishing a file, and one ten times larger, on real Kafka."""

import gzip
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.probes import peak_megabytes
from benchmarks.report import Table, growth
from benchmarks.stage import Stage
from tests.support.commands import command, environment
from tests.support.contracts import write_contract
from tests.support.kafka_cluster import KafkaCluster
from tests.support.kafka_topics import Topics

COUNTS = (100_000, 1_000_000)
ALLOWED_GROWTH = 1.25
TYPES = {"order_id": "string", "total": "number", "note": "string"}
SCHEMA = {"type": "object", "properties": {name: {"type": kind} for name, kind in TYPES.items()}}
RULES = [{"check": "total > 0"}, {"unique": "order_id"}]


def orders(count: int) -> Iterator[dict[str, object]]:
    return ({"order_id": f"ORD-{n}", "total": n % 500 + 0.5, "note": "gift " * 20} for n in range(count))


def write_files(folder: Path, count: int) -> list[Path]:
    lines, array, table = (folder / name for name in ("orders.jsonl", "orders.json", "orders.csv.gz"))
    with lines.open("w") as file:
        file.writelines(json.dumps(order) + "\n" for order in orders(count))
    with array.open("w") as file:
        file.writelines(("," if n else "[") + json.dumps(order) for n, order in enumerate(orders(count)))
        file.write("]")
    with gzip.open(table, "wt") as file:
        file.write(",".join(TYPES) + "\n")
        file.writelines(",".join(map(str, order.values())) + "\n" for order in orders(count))
    return [lines, array, table]


def peak(count: int, *arguments: object) -> float:
    with subprocess.Popen(
        command("gatekeeper", *arguments), env=environment(), stdout=subprocess.PIPE
    ) as child:
        megabytes, report = peak_megabytes(child), child.communicate()[0].decode()
    assert not child.returncode and f"{count:,} read" in report, report
    return megabytes


def peaks(kafka: Topics, count: int) -> dict[str, float]:
    topic = kafka.create_topic(partitions=4)
    with tempfile.TemporaryDirectory() as scratch:
        contracts = write_contract(
            Path(scratch, "contracts"), topic, schema=SCHEMA, quality=RULES, key="order_id", framing="none"
        )
        files = write_files(Path(scratch), count)
        found = {f"`validate {file.name}`": peak(count, "validate", contracts, file) for file in files}
        flags = "--contracts", contracts, "--bootstrap-servers", kafka.bootstrap_servers
        return found | {f"`publish {files[0].name}`": peak(count, "publish", topic, files[0], *flags)}


def measure(stage: Stage) -> list[Table]:
    counts = [stage.scaled(count) for count in COUNTS]
    with KafkaCluster() as kafka:
        columns = [peaks(kafka, count) for count in counts]
    return [growth("Peak MB, by events in the file", counts, columns, ALLOWED_GROWTH)]
