"""Counting is done in plain integers; Prometheus's objects are built only for a scrape."""

from gatekeeper.metrics.exposition import CONTENT_TYPE, expose, render, serve
from gatekeeper.metrics.families import Snapshot, lasting, merge
from gatekeeper.metrics.series import Metrics, Series

__all__ = ["CONTENT_TYPE", "Metrics", "Series", "Snapshot", "expose", "lasting", "merge", "render", "serve"]
