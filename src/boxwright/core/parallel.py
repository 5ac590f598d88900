"""Using the cores that this process is allowed."""

import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from boxwright.core.errors import BoxwrightError

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """As many as this process may run on, and its container has the time for."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(allowed or 1, container_quota(Path("/sys/fs/cgroup")) or allowed or 1))


@cache
def container_quota(cgroup: Path) -> int | None:
    """The cores' worth of time that Docker's --cpus or a Kubernetes limit grants, rounded up."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            return math.ceil(quota / period) if quota > 0 else None
    return None


def thread_count(wanted: int | None) -> int:
    if wanted is not None and wanted < 1:
        raise BoxwrightError(f"threads must be at least 1, not {wanted}")
    return wanted or cores()


def ordered_map(
    function: Callable[[T], R], items: Iterable[T], workers: int
) -> Generator[R, None, None]:
    """`map` on threads, in order, never more than two items per worker ahead of the reader.

    With no workers it runs in the calling thread.
    """
    if workers == 0:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
