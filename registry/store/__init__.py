"""What the registry keeps, in SQLite or PostgreSQL. It stores and finds; the rules live above it."""

from registry.store.database import REMOVAL_NOTICE_SECONDS, Store, Transaction

__all__ = ["REMOVAL_NOTICE_SECONDS", "Store", "Transaction"]
