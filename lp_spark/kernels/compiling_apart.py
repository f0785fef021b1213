"""Compiling kernels in a child process, where memory is short.

The compiler leaves about 130 MB in a process for good. A process that only loads the result from
numba's cache is spared that, though a first run takes longer.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from numba.core import event

is_wanted = ContextVar("compiling apart", default=False)


class _NotCached(Exception):
    pass


class _Refusal(event.Listener):
    def on_start(self, _: event.Event) -> None:
        raise _NotCached

    def on_end(self, _: event.Event) -> None:
        pass


def compile_apart(load_or_compile: Callable[[Any], Any], signature: Any) -> Any:
    # A child would wait for ever on a lock that another thread holds.
    if not is_wanted.get() or threading.active_count() > 1:
        return load_or_compile(signature)
    with suppress(_NotCached), event.install_listener("numba:compile", _Refusal()):
        return load_or_compile(signature)
    if not (child := os.fork()):
        try:
            is_wanted.set(False)
            load_or_compile(signature)
        finally:
            os._exit(0)
    with suppress(ChildProcessError):  # where children are reaped unasked, it has ended by now
        os.waitpid(child, 0)
    return load_or_compile(signature)
