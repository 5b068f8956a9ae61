"""What the topic gets in place of personal data."""

from gatekeeper.pii.fields import decrypt_field, hash_field
from gatekeeper.pii.treatments import compile_treatments

__all__ = ["compile_treatments", "decrypt_field", "hash_field"]
