"""How long `registry check` takes, start-up included, for one contract and for many.

python -m benchmarks.check_speed [CONTRACTS ...]

Every contract has a schema of its own and a consumer, and every one changes: a field is retyped and a rule
loosened, so that each needs two witnesses.
"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.support.commands import run
from tests.support.contract_files import write
from tests.support.evolving import FORMATS, commit, consumer, orders

DEFAULT_COUNTS = (250, 1000)
SECONDS_FOR_ONE = 1.0
SECONDS_FOR_A_THOUSAND = 20.0
ALLOWED_GROWTH = 1.25
"""Of the time for each contract, from the smallest count to the largest."""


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


def measure(count: int, forms: tuple[str, ...], repeats: int) -> tuple[float, float]:
    """The least seconds on the clock, and of CPU, against git."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_contracts(folder, count, forms, changed=False)
        commit(folder)
        write_contracts(folder, count, forms, changed=True)
        clock, cpu = zip(*(timed_check(folder, count) for _ in range(repeats)), strict=True)
    return min(clock), min(cpu)


def timed_check(folder: Path, count: int) -> tuple[float, float]:
    started, spent = time.perf_counter(), cpu_of_children()
    done = run("registry", "check", folder, "--against", "git:HEAD", "--format", "json")
    times = time.perf_counter() - started, cpu_of_children() - spent
    assert done.returncode == 1, done.stderr
    findings = [finding for each in json.loads(done.stdout)["contracts"] for finding in each["findings"]]
    assert sum(finding["witness"] is not None for finding in findings) == 2 * count
    return times


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    counts = sorted(map(int, sys.argv[1:])) or DEFAULT_COUNTS
    cases = [*((1, (form,), 5) for form in FORMATS), *((count, FORMATS, 1) for count in counts)]
    print(f"{'contracts':>9}  {'format':<8}  {'seconds':>7}  {'CPU':>6}")
    seconds = []
    for count, forms, repeats in cases:
        clock, cpu = measure(count, forms, repeats)
        print(
            f"{count:>9,}  {forms[0] if len(forms) == 1 else 'mixed':<8}  {clock:>7.2f}  {cpu:>6.2f}",
            flush=True,
        )
        seconds.append(clock / count)
    alone, each = seconds[: len(FORMATS)], seconds[len(FORMATS) :]
    goals = {
        f"one in under {SECONDS_FOR_ONE:g} s": max(alone) < SECONDS_FOR_ONE,
        f"1,000 in under {SECONDS_FOR_A_THOUSAND:g} s": 1000 * each[-1] < SECONDS_FOR_A_THOUSAND,
        "linear growth": each[-1] < ALLOWED_GROWTH * each[0],
    }
    for goal, is_met in goals.items():
        print(f"{goal}: {'met' if is_met else 'MISSED'}")
    return not all(goals.values())


if __name__ == "__main__":
    sys.exit(main())
