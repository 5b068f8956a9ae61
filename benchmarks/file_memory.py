"""Peak memory of validating and publishing a file, and one ten times larger, on real Kafka.

python -m benchmarks.file_memory [EVENTS ...]
"""

import gzip
import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.peak_memory import peak_megabytes
from tests.support.commands import command, environment
from tests.support.contracts import write_contract
from tests.support.kafka_cluster import KafkaCluster
from tests.support.kafka_topics import Topics

DEFAULT_COUNTS = (100_000, 1_000_000)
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


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(name: str, count: int, *arguments: object) -> float:
    before = cpu_of_children()
    with subprocess.Popen(
        command("gatekeeper", *arguments), env=environment(), stdout=subprocess.PIPE
    ) as child:
        peak, (report, _) = peak_megabytes(child), child.communicate()
    if child.returncode or f"{count:,} read" not in report.decode():
        sys.exit(f"{name} exited with {child.returncode}: {report.decode()}")
    print(
        f"{count:>10,} events  {name:<24}{peak:5.0f} MB {cpu_of_children() - before:6.1f} s of CPU",
        flush=True,
    )
    return peak


def peaks(kafka: Topics, count: int) -> list[float]:
    topic = kafka.create_topic(partitions=4)
    with tempfile.TemporaryDirectory() as scratch:
        contracts = write_contract(
            Path(scratch, "contracts"), topic, schema=SCHEMA, quality=RULES, key="order_id", framing="none"
        )
        files = write_files(Path(scratch), count)
        found = [measure(f"validate {file.name}", count, "validate", contracts, file) for file in files]
        flags = "--contracts", contracts, "--bootstrap-servers", kafka.bootstrap_servers
        return [*found, measure(f"publish {files[0].name}", count, "publish", topic, files[0], *flags)]


def main() -> None:
    counts = sorted(map(int, sys.argv[1:] or DEFAULT_COUNTS))
    with KafkaCluster() as cluster:
        few, *_, many = [peaks(Topics(cluster.bootstrap_servers), count) for count in counts]
    growth = max(large / small for small, large in zip(few, many, strict=True))
    print(f"{counts[-1] / counts[0]:g} times the events took {growth:.2f} times the memory")
    sys.exit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()
