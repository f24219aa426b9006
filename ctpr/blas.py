"""BLAS rounds differently with each number of threads, so what must repeat exactly uses one.

The products in question are too small to gain from more.
"""

import os
import threading
from functools import cached_property
from typing import Any

from threadpoolctl import ThreadpoolController


class _OneThread:
    """The setting is the whole process's, so the last thread to leave restores it."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # re-entrant, since a signal handler may fork
        self._users: list[int] = []  # a thread's id, once for each `with` that it is inside
        self._counts: list[tuple[Any, int]] = []
        if hasattr(os, "register_at_fork"):
            # Holding the lock across a fork means that no child starts with a half-made change.
            os.register_at_fork(
                before=self._lock.acquire,
                after_in_parent=self._lock.release,
                after_in_child=self._forget_other_threads,
            )

    @cached_property
    def _libraries(self) -> list[Any]:
        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._counts = [(library, library.num_threads) for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._users.append(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users.remove(threading.get_ident())
            self._restore_if_unused()

    def _forget_other_threads(self) -> None:
        """Only the thread that forked lives on in a child, so the others will never leave."""
        self._users = [user for user in self._users if user == threading.get_ident()]
        self._lock.release()
        self._restore_if_unused()

    def _restore_if_unused(self) -> None:
        if not self._users:
            for library, count in self._counts:
                library.set_num_threads(count)
            self._counts = []


one_thread = _OneThread()
