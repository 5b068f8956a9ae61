"""Gates a topic that is already being written, into a clean one."""

from gatekeeper.relay.loop import Relay
from gatekeeper.relay.source import Membership

__all__ = ["Membership", "Relay"]
