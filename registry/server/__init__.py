"""The registry over HTTP: Confluent's API at the root, and contracts under /api/v1."""
