"""Progress bars and thread pools."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tqdm import tqdm
from tqdm.contrib.concurrent import thread_map

Job = TypeVar("Job")
Result = TypeVar("Result")

_REFRESH_SECONDS = 0.5
_BACKGROUND_NICENESS = 8


def get_cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def lower_thread_priority() -> None:
    """Only on Linux does `os.nice` apply to the calling thread alone."""
    if sys.platform == "linux":
        os.nice(_BACKGROUND_NICENESS)


def track_progress(jobs: Iterable[Job], description: str, total: int | None = None) -> Iterable[Job]:
    return jobs if total == 0 else tqdm(jobs, desc=description, total=total, mininterval=_REFRESH_SECONDS)


def map_in_threads(
    function: Callable[[Job], Result], jobs: Sequence[Job], description: str, thread_count: int
) -> list[Result]:
    """Return the results in the order of `jobs`. After an error, running jobs finish and pending ones are canceled."""
    if not jobs:
        return []
    # `thread_map` deletes a tqdm lock that it created itself, which fails if two concurrent calls both do so.
    tqdm.get_lock()
    return thread_map(
        function, jobs, max_workers=thread_count, tqdm_class=tqdm, desc=description, mininterval=_REFRESH_SECONDS
    )
