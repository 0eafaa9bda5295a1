"""Threads that never hold up an interrupted command."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def background_threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Provides `count` threads, and does not wait for them on the way out.

    After Ctrl-C they may be blocked on a run. They end when the lab is closed, which stops it.
    """
    threads = ThreadPoolExecutor(count)
    try:
        yield threads
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
