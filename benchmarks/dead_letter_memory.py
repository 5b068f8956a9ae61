"""Peak memory of listing and replaying dead letters, for few and for many, on real Kafka.

python -m benchmarks.dead_letter_memory [LETTERS ...]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.peak_memory import peak_megabytes
from registry.contracts.loading import load_contract
from tests.support.commands import command, environment
from tests.support.customers import customer
from tests.support.kafka_cluster import KafkaCluster
from tests.support.kafka_topics import Topics
from tests.support.letters import letter_writer
from tests.support.scene import Scene

DEFAULT_COUNTS = (100_000, 1_000_000)
ALLOWED_GROWTH = 1.25
CHUNK = 20_000


def letters(scene: Scene, count: int) -> Iterator[dict[str, Any]]:
    write = letter_writer(load_contract(scene.contract_file))
    for number in range(count):
        key, value, headers = write(customer(number, age=9), event_id=f"event-{number}", now=time.time())
        yield {"key": key, "value": value, "headers": headers}


def measure(scene: Scene, *arguments: str) -> tuple[float, float, Any, int]:
    """Peak megabytes, seconds, the first line printed and the number of lines."""
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            command("gatekeeper", "dlq", *arguments, scene.topic, "--format", "json"),
            env=environment(scene.env()),
            stdout=output,
        )
        peak = peak_megabytes(child)
        if child.returncode:
            sys.exit(f"gatekeeper dlq {arguments[0]} exited with {child.returncode}")
        seconds = time.monotonic() - started
        output.seek(0)
        first = output.readline()
        return peak, seconds, json.loads(first), 1 + sum(1 for _ in output)


def peaks(kafka: Topics, count: int) -> dict[str, float]:
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        scene = Scene(kafka, Path(folder), partitions=4)
        records = letters(scene, count)
        while chunk := list(islice(records, CHUNK)):
            scene.produce(scene.dlq, chunk)
        steps = {
            "replay": (["replay", "--set", "age=18"], lambda first, lines: first["published"]),
            "replay again": (["replay"], lambda first, lines: first["skipped"]),
            "list": (["list"], lambda first, lines: lines),
        }
        for name, (arguments, handled) in steps.items():
            found[name], seconds, first, lines = measure(scene, *arguments)
            if handled(first, lines) != count:
                sys.exit(f"{name} handled {handled(first, lines):,} of {count:,} letters")
            print(f"{count:>10,} letters  {name:<13}{found[name]:6.0f} MB {seconds:7.1f} s", flush=True)
    return found


def main() -> None:
    counts = sorted(map(int, sys.argv[1:] or DEFAULT_COUNTS))
    with KafkaCluster() as cluster:
        results = [peaks(Topics(cluster.bootstrap_servers), count) for count in counts]
    growth = max(results[-1][name] / results[0][name] for name in results[0])
    print(f"{counts[-1] / counts[0]:g} times the letters took {growth:.2f} times the memory")
    sys.exit(growth > ALLOWED_GROWTH)


if __name__ == "__main__":
    main()
