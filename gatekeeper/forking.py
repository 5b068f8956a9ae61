"""A forked child has its parent's objects but none of its threads, so it must build its own."""

import ctypes
import os
from collections.abc import Callable
from types import MethodType
from weakref import WeakKeyDictionary

_functions: list[Callable[[], None]] = []
_methods: WeakKeyDictionary[object, Callable[[object], None]] = WeakKeyDictionary()


def in_each_child(action: Callable[[], None]) -> Callable[[], None]:
    """Call it in the child after every fork. A method does not keep its object alive."""
    if isinstance(action, MethodType):
        _methods[action.__self__] = action.__func__
    else:
        _functions.append(action)
    return action


def keep_for_ever(*inherited: object) -> None:
    """Never finalise these, even at exit: it would wait for missing threads, or use the parent's sockets."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))


def _after_fork() -> None:
    for function in _functions:
        function()
    for owner, method in list(_methods.items()):
        method(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
