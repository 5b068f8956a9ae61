"""How a contract may change: what differs, the bump that it needs, who notices, and an event to prove it."""

from registry.evolution.changes import LogEntry, changelog, compare
from registry.evolution.codes import Bump, Code
from registry.evolution.differences import Difference, required_bump
from registry.evolution.graph import Graph, build_graph
from registry.evolution.graph_text import graph_mermaid, graph_text

__all__ = [
    "Bump",
    "Code",
    "Difference",
    "Graph",
    "LogEntry",
    "build_graph",
    "changelog",
    "compare",
    "graph_mermaid",
    "graph_text",
    "required_bump",
]
