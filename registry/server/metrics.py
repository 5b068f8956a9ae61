"""The server's Prometheus metrics."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector


class Metrics(Collector):
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests: dict[tuple[str, str], Counter[int]] = {}
        self.work = Histogram(
            "registry_work_duration_seconds",
            "Time that requests spent waiting for and doing blocking work, by its kind.",
            ["lane"],
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def statuses_of(self, method: str, route: str) -> Counter[int]:
        """Where a route counts its answers: plain integers cost a request next to nothing."""
        return self._requests.setdefault((method, route), Counter())

    def collect(self) -> Iterator[CounterMetricFamily]:
        family = CounterMetricFamily(
            "registry_requests", "Requests answered.", labels=["method", "route", "status"]
        )
        for (method, route), statuses in self._requests.items():
            for status, count in statuses.items():
                family.add_metric([method, route, str(status)], count)
        yield family

    def render(self) -> bytes:
        return generate_latest(self._registry)
