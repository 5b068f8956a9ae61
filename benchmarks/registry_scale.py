"""What the registry's reads, registrations and start-up cost with 1,000 and with 100,000 versions."""

import itertools
import json
import random
import signal
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from sqlalchemy import insert

from benchmarks.probes import cpu_seconds, megabytes, milliseconds
from benchmarks.report import Table, growth
from benchmarks.stage import Stage
from registry.store import Store, engines, tables
from registry.subjects.content import digest
from tests.support.postgres import PostgresServer
from tests.support.registry_api import Api, body_of, record
from tests.support.servers import Server

SIZES = (1_000, 100_000)
REQUESTS = 200
STARTS = 3
ALLOWED_GROWTH = 2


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
    unread_ids = iter(pick.sample(range(1, size + 1), size))

    def short() -> str:
        return f"s{pick.randrange(size // 20)}"

    def known() -> dict[str, object]:
        return body_of(schema(pick.randint(1, size // 10)))

    return {
        "By id, not cached": lambda: api(f"GET /schemas/ids/{next(unread_ids)}"),
        "An id's versions": lambda: api(f"GET /schemas/ids/{pick.randint(1, size)}/versions"),
        "A subject's versions": lambda: api(f"GET /subjects/{short()}/versions"),
        "Latest of the long subject": lambda: api("GET /subjects/long/versions/latest"),
        "A page of subjects": lambda: api("GET /subjects?subjectPrefix=s&limit=50"),
        "A page of schemas": lambda: api("GET /schemas?subjectPrefix=s&limit=50"),
        "Look up in the long subject": lambda: api("POST /subjects/long", known()),
        "Register again": lambda: api("POST /subjects/long/versions", known()),
        "Register in a short subject": lambda: api.register(short(), schema(next(fresh))),
        "Register in the long subject": lambda: api.register("long", schema(next(fresh))),
        "Register a subject": lambda: api.register(f"new{next(fresh)}", schema(next(fresh))),
    }


def start_up(database_url: str) -> dict[str, float]:
    with Server("registry", "--database", database_url) as server:
        return {
            "Start-up, CPU ms": cpu_seconds(server.process) * 1000,
            "Memory at start, MB": megabytes(server.process),
        }


def medians(turns: list[list[dict[str, float]]]) -> list[dict[str, float]]:
    """Of each cost at each size. The sizes take turns, so that a busy machine slows both alike."""
    return [
        {name: statistics.median(turn[name] for turn in size) for name in size[0]}
        for size in zip(*turns, strict=True)
    ]


def costs(title: str, urls: list[str], sizes: list[int]) -> Table:
    with ExitStack() as stack:
        suites = []
        for url, size in zip(urls, sizes, strict=True):
            fill(url, size)
            suites.append(
                operations(Api(stack.enter_context(Server("registry", "--database", url)).url), size)
            )
        waits = medians(
            [
                [
                    {f"{name}, ms": milliseconds(request) for name, request in suite.items()}
                    for suite in suites
                ]
                for _ in range(min(REQUESTS, *sizes))
            ]
        )
    starts = medians([[start_up(url) for url in urls] for _ in range(STARTS)])
    columns = [wait | start for wait, start in zip(waits, starts, strict=True)]
    return growth(f"{title}, by versions stored", sizes, columns, ALLOWED_GROWTH)


def measure(stage: Stage) -> list[Table]:
    sizes = [stage.scaled(size // 20) * 20 for size in SIZES]  # whole subjects
    with TemporaryDirectory() as folder, ExitStack() as stack:
        on_sqlite = costs("SQLite", [f"sqlite:///{folder}/{size}.db" for size in sizes], sizes)
        postgres = PostgresServer(folder)
        stack.callback(postgres.stop, signal.SIGQUIT)
        return [on_sqlite, costs("PostgreSQL", [postgres.create_database() for _ in sizes], sizes)]
