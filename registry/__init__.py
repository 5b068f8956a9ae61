"""What a contract means and how it may change. The interface is the `registry` command and its HTTP API."""

__all__: list[str] = []
