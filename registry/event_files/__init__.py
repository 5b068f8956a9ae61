"""Files of events, as people save them: JSON, JSON Lines and CSV, read as a stream."""

from registry.event_files.conventions import Conventions
from registry.event_files.entries import Entry
from registry.event_files.reading import EventFile, read_events

__all__ = ["Conventions", "Entry", "EventFile", "read_events"]
