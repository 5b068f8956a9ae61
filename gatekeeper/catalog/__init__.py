"""Which contract is in force on which topic, kept fresh in the background."""

from gatekeeper.catalog.catalog import Catalog
from gatekeeper.catalog.route import Route
from gatekeeper.catalog.sources import FolderSource, RehearsalSource, Source, open_source

__all__ = ["Catalog", "FolderSource", "RehearsalSource", "Route", "Source", "open_source"]
