"""Who is calling, and what they may do. The registry and the proxy read the same file."""

from registry.auth.access import CHALLENGE, AccessControl
from registry.auth.principal import Principal

__all__ = ["CHALLENGE", "AccessControl", "Principal"]
