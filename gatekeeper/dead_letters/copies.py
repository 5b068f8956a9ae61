"""An invalid event in the forms that its letter needs."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import orjson

from gatekeeper.dead_letters.exact import Capture, base64_text, plain_json, readable
from gatekeeper.dead_letters.masking import MASKED, Mask, NotPlain
from gatekeeper.dead_letters.original import Encoding, Unreadable

_PREVIEW_BYTES = 1000

Losses: TypeAlias = Sequence[str]


def copies_of(event: object, mask: Mask | None) -> tuple[Encoding, bytes, Any, Any, Losses]:
    """The encoding and text of the exact copy, plain JSON in the clear and as shown, and what was lost."""
    if mask is not None and type(event) is dict:
        try:
            shown = mask.apply(event, set())  # first, as it proves that orjson may be shown the event
            return "json", orjson.dumps(event), event, shown, ()
        except Exception:
            pass  # the long way takes anything
    encoding, exact, clear, losses = _exact_and_plain(event)
    if mask is None:
        return encoding, exact, clear, clear, losses
    return encoding, exact, clear, MASKED if encoding == "bytes" else _masked(clear, mask), losses


def _exact_and_plain(event: object) -> tuple[Encoding, bytes, Any, Losses]:
    if type(event) is Unreadable:
        preview = event.data[:_PREVIEW_BYTES].decode(errors="backslashreplace")
        return "bytes", orjson.dumps(base64_text(event.data)), preview, ()
    try:
        if plain := plain_json(event):
            return "json", *plain, ()
        capture = Capture(event)
        return "tagged", orjson.dumps(capture.tree), readable(capture.tree), sorted(capture.losses)
    except Exception:  # the stack ran out, or another thread is changing the event
        return "json", b"null", None, ["something that could not be read"]


def _masked(clear: Any, mask: Mask) -> Any:
    try:
        return mask.apply(clear, set())
    except (RecursionError, NotPlain):
        return MASKED
