"""What the registry costs with 1,000 and 100,000 versions, and its hottest route against an empty handler.

python -m benchmarks.registry_scale [--postgres]

It exits with 1 if anything costs more than twice as much in the large registry, or if reading by id falls
below 0.7 of the empty handler's rate. That part needs wrk; `--postgres` needs PostgreSQL's programs.
"""

import argparse
import itertools
import json
import os
import random
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from sqlalchemy import insert

from registry.store import Store, engines, tables
from registry.subjects.content import digest
from tests.support.postgres import PostgresServer
from tests.support.processes import Child, free_port, is_listening
from tests.support.registry_api import Api, body_of, record
from tests.support.servers import Server

SIZES = (1_000, 100_000)
ROUNDS = 200
STARTS = 3
LOAD_ROUNDS = 7
EMPTY_SERVER = """
import sys
from aiohttp import web
from registry.serving import listen, serve

async def empty(request):
    return web.Response()

app = web.Application()
app.router.add_get("/schemas/ids/{id}", empty)
serve(app, listen(port=int(sys.argv[1])))
"""


def schema(number: int) -> dict[str, object]:
    return record(id="string", total="long", revision=("int", number))


def places(size: int) -> Iterator[tuple[str, int]]:
    """A tenth of the versions are in one long subject, and the others in subjects of ten."""
    yield from (("long", number + 1) for number in range(size // 10))
    yield from ((f"s{number // 10}", number % 10 + 1) for number in range(size - size // 10))


def fill(database_url: str, size: int) -> None:
    """Straight into the tables, as registering this many one by one takes many minutes."""
    Store(database_url).close()
    schemas, versions, audit = [], [], []
    for number, (subject, version) in enumerate(places(size), 1):
        text = json.dumps(schema(number), separators=(",", ":"))
        digests = dict.fromkeys(("guid", "fingerprint", "essence"), digest("AVRO", text, []))
        schemas.append(
            {"context": ".", "id": number, "type": "AVRO", "text": text, "references": [], **digests}
        )
        versions.append(
            {"subject": subject, "version": version, "context": ".", "schema_id": number, "deleted": False}
        )
        audit.append(
            {"at": number, "actor": "fill", "action": "version.register", "target": subject, "detail": {}}
        )
    backend = engines.connect(database_url)
    engine = backend.engine
    with engine.begin() as connection:
        connection.exec_driver_sql(backend.begin_write)
        connection.execute(insert(tables.contexts), {"name": ".", "last_id": size})
        for table, rows in ((tables.schemas, schemas), (tables.versions, versions), (tables.audit, audit)):
            connection.execute(insert(table), rows)
        if engine.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have, while the tables grew
    engine.dispose()


def operations(api: Api, size: int) -> dict[str, Callable[[], object]]:
    pick, fresh = random.Random(1), itertools.count(size + 1)
    unread_ids = iter(pick.sample(range(1, size + 1), ROUNDS))

    def short() -> str:
        return f"s{pick.randrange(size // 20)}"

    def known() -> dict[str, object]:
        return body_of(schema(pick.randint(1, size // 10)))

    return {
        "by id, not cached": lambda: api(f"GET /schemas/ids/{next(unread_ids)}"),
        "an id's versions": lambda: api(f"GET /schemas/ids/{pick.randint(1, size)}/versions"),
        "a subject's versions": lambda: api(f"GET /subjects/{short()}/versions"),
        "latest of the long subject": lambda: api("GET /subjects/long/versions/latest"),
        "a page of subjects": lambda: api("GET /subjects?subjectPrefix=s&limit=50"),
        "a page of schemas": lambda: api("GET /schemas?subjectPrefix=s&limit=50"),
        "look up in the long subject": lambda: api("POST /subjects/long", known()),
        "register again": lambda: api("POST /subjects/long/versions", known()),
        "register in a short subject": lambda: api.register(short(), schema(next(fresh))),
        "register in the long subject": lambda: api.register("long", schema(next(fresh))),
        "register a subject": lambda: api.register(f"new{next(fresh)}", schema(next(fresh))),
    }


def milliseconds(operation: Callable[[], object]) -> float:
    started = time.perf_counter()
    operation()
    return (time.perf_counter() - started) * 1000


def cpu_seconds(server: Child) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def start_up(database_url: str) -> tuple[float, float]:
    """CPU milliseconds until the server listens, and its megabytes then."""
    with Server("registry", "--database", database_url) as server:
        pages = int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1])
        return cpu_seconds(server) * 1000, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def costs(database_urls: list[str], servers: list[Server]) -> dict[str, list[float]]:
    """Medians for each size. The sizes take turns, so that a busy machine slows both alike."""
    suites = [operations(Api(server.url), size) for server, size in zip(servers, SIZES, strict=True)]
    samples = {
        f"{name} (ms)": [[milliseconds(suite[name]) for suite in suites] for _ in range(ROUNDS)]
        for name in suites[0]
    }
    starts = [[start_up(url) for url in database_urls] for _ in range(STARTS)]
    samples["start-up (CPU ms)"] = [[cpu for cpu, _ in turn] for turn in starts]
    samples["memory at start (MB)"] = [[memory for _, memory in turn] for turn in starts]
    return {name: list(map(statistics.median, zip(*turns, strict=True))) for name, turns in samples.items()}


def rate(server: Child, url: str) -> float:
    """Requests per second of the server's CPU time."""
    before = cpu_seconds(server)
    load = ["wrk", "-t1", "-c32", "-d2s", f"{url}/schemas/ids/1"]
    report = subprocess.run(load, capture_output=True, text=True, check=True).stdout
    requests = re.search(r"(\d+) requests in", report)
    assert requests and "Non-2xx" not in report, report
    return int(requests[1]) / (cpu_seconds(server) - before)


def share_of_empty_handler(server: Server) -> list[float]:
    port = free_port()
    with Child([sys.executable, "-c", EMPTY_SERVER, port]) as empty:
        empty.wait_until(lambda: is_listening(port))
        return [
            rate(server, server.url) / rate(empty, f"http://127.0.0.1:{port}") for _ in range(LOAD_ROUNDS)
        ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--postgres", action="store_true", help="use PostgreSQL in place of SQLite")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        urls = [f"sqlite:///{folder}/{size}.db" for size in SIZES]
        if parser.parse_args().postgres:
            postgres = PostgresServer(folder)
            stack.callback(postgres.stop, signal.SIGQUIT)
            urls = [postgres.create_database() for _ in SIZES]
        for url, size in zip(urls, SIZES, strict=True):
            fill(url, size)
        servers = [stack.enter_context(Server("registry", "--database", url)) for url in urls]
        medians = costs(urls, servers)
        shares = share_of_empty_handler(servers[-1])
    print(f"{'versions stored':<36}{SIZES[0]:>10,}{SIZES[1]:>10,}{'ratio':>8}")
    for name, (small, large) in medians.items():
        print(f"{name:<36}{small:>10.2f}{large:>10.2f}{large / small:>8.2f}")
    share = statistics.median(shares)
    print(f"\nby id, cached: {share:.2f} of an empty handler's rate ({min(shares):.2f} to {max(shares):.2f})")
    return int(share < 0.7 or any(large > 2 * small for small, large in medians.values()))


if __name__ == "__main__":
    sys.exit(main())
