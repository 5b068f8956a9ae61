"""How long `registry check` takes, start-up included, for one contract and for many.

Every contract has a schema of its own and a consumer, and every one changes: a field is retyped and a rule
loosened, so that each needs two witnesses.
"""

import json
import tempfile
import time
from pathlib import Path

from benchmarks.report import Figure, Table
from benchmarks.stage import Stage
from tests.support.commands import run
from tests.support.contract_files import write
from tests.support.evolving import FORMATS, commit, consumer, orders

COUNTS = (250, 1000)
SECONDS_FOR_ONE = 1.0
SECONDS_FOR_A_THOUSAND = 20.0
ALLOWED_GROWTH = 1.25
REPEATS_OF_MANY = 3


def write_contracts(folder: Path, count: int, forms: tuple[str, ...], *, changed: bool) -> None:
    for number in range(count):
        name = f"orders{number}"
        fields = {f"note{number}": "text?", "currency": "number" if changed else "text"}
        own = orders(
            folder / name,
            forms[number % len(forms)],
            fields,
            readers={},
            contract_id=name,
            version="1.1.0" if changed else "1.0.0",
            quality=[{"name": "positive", "check": "total >= 0" if changed else "total > 0"}],
        )
        write(own, {"reader.yaml": consumer(f"reader{number}", "billing", ["currency"], name)})


def seconds(count: int, forms: tuple[str, ...], repeats: int) -> list[float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_contracts(folder, count, forms, changed=False)
        commit(folder)
        write_contracts(folder, count, forms, changed=True)
        return [timed_check(folder, count) for _ in range(repeats)]


def timed_check(folder: Path, count: int) -> float:
    started = time.perf_counter()
    done = run("registry", "check", folder, "--against", "git:HEAD", "--format", "json")
    spent = time.perf_counter() - started
    assert done.returncode == 1, done.stderr
    findings = [finding for each in json.loads(done.stdout)["contracts"] for finding in each["findings"]]
    assert sum(finding["witness"] is not None for finding in findings) == 2 * count
    return spent


def measure(stage: Stage) -> list[Table]:
    rows = {
        f"One, {form.title}": [Figure(seconds(1, (form.name,), stage.rounds), at_most=SECONDS_FOR_ONE)]
        for form in stage.formats
    }
    few, many = map(stage.scaled, COUNTS)
    times = {count: seconds(count, FORMATS, min(stage.rounds, REPEATS_OF_MANY)) for count in (few, many)}
    rows[f"{few:,}, mixed"] = [Figure(times[few])]
    rows[f"{many:,}, mixed"] = [Figure(times[many], at_most=SECONDS_FOR_A_THOUSAND)]
    each = ([spent / count for spent in times[count]] for count in (many, few))
    rows[f"Each of {many:,} over each of {few:,}"] = [Figure.ratio(*each, at_most=ALLOWED_GROWTH)]
    return [Table(["Contracts checked", "Seconds"], rows)]
