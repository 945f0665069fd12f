"""Runs work that starts processes on several cores, and ends those processes when it is interrupted."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from patchkit.support import process

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int, stop: Callable[[], None] = lambda: None
) -> Iterator[tuple[_Item, _Result]]:
    """As they finish. `stop` keeps work that is under way from starting further processes."""
    pool = ThreadPoolExecutor(jobs)
    futures = {pool.submit(work, item): item for item in items}
    try:
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        if not all(future.done() for future in futures):
            stop()
            pool.shutdown(wait=False, cancel_futures=True)
            process.interrupt_all()
        pool.shutdown()
