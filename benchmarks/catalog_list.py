"""What the catalog's pages cost with 1,000 contracts, 300 consumers and 100,000 subject versions.

python -m benchmarks.catalog_list

It exits with 1 if a page of the list takes the server more than 100 ms of CPU, or 500 ms after a write.
"""

import itertools
import statistics
import sys
import tempfile

from benchmarks.registry_scale import cpu_seconds, fill, milliseconds
from registry.contracts.loading import load_contract
from registry.contracts.model import Consumer, Reading
from registry.store import Store
from registry.store.records import Release, StoredConsumer
from tests.support.registry_api import Api
from tests.support.servers import Server
from tests.support.shared import ROOT

CONTRACTS, VERSIONS_OF_EACH, CONSUMERS, SUBJECT_VERSIONS = 1_000, 3, 300, 100_000
ROUNDS = 20
PAGES = {
    "list": "/ui/",
    "list, last page": "/ui/?page=9999",
    "list, searched": "/ui/?q=team-7+checkout",
    "contract": "/ui/contracts/orders.500",
    "subject of 10,000 versions": "/ui/subjects/long",
    "graph": "/ui/graph",
    "graph around a contract": "/ui/contracts/orders.500/graph",
}


def add_contracts(database_url: str) -> None:
    """Straight into the store: the catalog reads them the same, and a push would check each one."""
    model, store = load_contract(ROOT / "schemas/orders.created.yaml"), Store(database_url)
    with store.write("fill") as transaction:
        for number, patch in itertools.product(range(CONTRACTS), range(VERSIONS_OF_EACH)):
            name = f"orders.{number}"
            names = {"contract_id": name, "topic": name, "subject": f"{name}-value"}
            update = names | {"version": f"1.0.{patch}", "owner": f"team-{number % 40}"}
            transaction.contracts.put_release(Release(model.model_copy(update=update), "fill", 0))
        for number in range(CONSUMERS):
            reads = tuple(Reading(contract=f"orders.{(number * 3 + step) % CONTRACTS}") for step in range(5))
            consumer = Consumer(consumer=f"reader-{number}", team="readers", reads=reads)
            transaction.contracts.put_consumer(StoredConsumer(consumer, "fill", 0))
    store.close()


def cost(server: Server, path: str, *, after_write: bool = False) -> tuple[float, float]:
    """The median milliseconds that a reader waits, and the server's mean CPU milliseconds."""
    api, waits, cpu = Api(server.url), [], 0.0
    assert api.send(f"GET {path}").status == 200
    for turn in range(ROUNDS):
        if after_write:
            api("PUT /config", {"compatibility": ("FULL", "NONE")[turn % 2]})
        before = cpu_seconds(server)
        waits.append(milliseconds(lambda: api.send(f"GET {path}")))
        cpu += cpu_seconds(server) - before
    return statistics.median(waits), cpu / ROUNDS * 1000


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        database_url = f"sqlite:///{folder}/registry.db"
        fill(database_url, SUBJECT_VERSIONS)
        add_contracts(database_url)
        with Server("registry", "--database", database_url) as server:
            costs = {name: cost(server, path) for name, path in PAGES.items()}
            after_write = cost(server, "/ui/", after_write=True)
            costs["graph, first after a write"] = cost(server, "/ui/graph", after_write=True)
    print(f"{'page':<30}{'median ms':>12}{'CPU ms':>10}")
    for name, (wait, cpu) in (costs | {"list, first after a write": after_write}).items():
        print(f"{name:<30}{wait:>12.1f}{cpu:>10.1f}")
    slowest = max(cpu for name, (_, cpu) in costs.items() if name.startswith("list"))
    return int(slowest > 100 or after_write[1] > 500)


if __name__ == "__main__":
    sys.exit(main())
