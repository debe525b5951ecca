"""What threads and forks must wait for."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

from rvfl import _core

_guard = threading.Lock()
_locks: "WeakValueDictionary[int, threading.RLock]" = WeakValueDictionary()
"""By their owners' identities. An estimator that held its own lock could not be pickled."""


@contextmanager
def exclusively(owner: object) -> Iterator[None]:
    with _guard:
        lock = _locks.setdefault(id(owner), threading.RLock())
    with lock:
        yield


def _after_fork_in_child() -> None:
    """The threads that held any lock are gone."""
    global _guard
    _guard = threading.Lock()
    _locks.clear()
    _core.after_fork_in_child()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_core.before_fork, after_in_parent=_core.after_fork_in_parent, after_in_child=_after_fork_in_child
    )
