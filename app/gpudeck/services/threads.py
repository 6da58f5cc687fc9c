"""How services tell others of changes, and work on several hosts at once."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

CLOSE_WAIT_S = 1.5


class Listeners:
    """Callbacks run on the service's thread, so they must return at once."""

    def __init__(self) -> None:
        self._callbacks: tuple[Callable[[], None], ...] = ()

    def add(self, callback: Callable[[], None]) -> None:
        self._callbacks += (callback,)

    def remove(self, callback: Callable[[], None]) -> None:
        self._callbacks = tuple(each for each in self._callbacks if each != callback)

    def notify(self) -> None:
        for callback in self._callbacks:
            callback()


def start_thread(name: str, target: Callable[[], object]) -> threading.Thread:
    """A daemon, because a name lookup cannot be interrupted and must not delay quitting."""
    thread = threading.Thread(target=target, name=name, daemon=True)
    thread.start()
    return thread


def join_all(threads: Iterable[threading.Thread]) -> None:
    deadline = time.monotonic() + CLOSE_WAIT_S
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))


def for_each(items: Iterable[T], work: Callable[[T], R]) -> list[R]:
    """Run `work` on all items at once, so that a slow host delays only its own result."""
    pending = list(items)
    pool = ThreadPoolExecutor(max(1, len(pending)), "each")
    try:
        results = list(pool.map(work, pending))
    except BaseException:
        pool.shutdown(wait=False)  # After Ctrl+C, closing the connections ends the rest.
        raise
    pool.shutdown()
    return results


class Tasks:
    """One-off work for a front end that must not wait. Call from one thread."""

    def __init__(self) -> None:
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[[], object]) -> None:
        running = [thread for thread in self._threads if thread.is_alive()]
        self._threads = [*running, start_thread("task", work)]

    def close(self) -> None:
        join_all(self._threads)
