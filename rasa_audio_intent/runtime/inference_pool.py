"""The threads that run inference for a server, in order of urgency."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from typing import Any, TypeVar

from rasa_audio_intent.runtime.cancellation import AbortSignal, JobAborted
from rasa_audio_intent.runtime.concurrency import get_cpu_count
from rasa_audio_intent.runtime.memory import release_free_memory

Result = TypeVar("Result")

# After a job of a call, uploads leave one thread free for this long.
_RESERVATION_SECONDS = 20.0
# Only a job this long allocates enough memory to be worth returning.
_LONG_JOB_SECONDS = 0.75


class Priority(IntEnum):
    TURN = 0  # a caller is waiting for the result
    SPECULATIVE = 1  # the caller may still go on speaking
    UPLOAD = 2
    EARLY = 3  # the caller will probably go on speaking, so the job starts only if no other is running


@dataclass(eq=False)
class _Job:
    function: Callable[[], Any]
    priority: Priority
    future: Future[Any] = field(default_factory=Future)
    awaitable: "asyncio.Future[Any] | None" = None
    abort_signal: AbortSignal = field(default_factory=AbortSignal)
    cpu_seconds: float = 0.0  # its share of the process's CPU time while it ran

    @property
    def is_canceled(self) -> bool:
        return bool(self.awaitable and self.awaitable.cancelled())

    @property
    def is_call_load(self) -> bool:
        """An obsolete `EARLY` job has only used idle time, and an upload yields to calls."""
        return self.priority < Priority.UPLOAD or (self.priority is Priority.EARLY and not self.is_canceled)


class InferencePool:
    """A needed job can't be preempted, so uploads leave one thread free for as long as calls have recent jobs."""

    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count
        # The threads start with the first job, which is after Sanic has forked its workers.
        self._executor = ThreadPoolExecutor(thread_count, thread_name_prefix="audio-intent")
        self._lock = threading.Lock()
        self._pending_jobs: list[_Job] = []
        self._running_jobs: set[_Job] = set()
        self._reservation_end_time = 0.0
        self._call_cpu_seconds = self._attributed_cpu_seconds = 0.0

    def submit_job(
        self, priority: Priority, function: Callable[..., Result], *arguments: Any
    ) -> "asyncio.Future[Result]":
        """A job that is canceled before it starts never runs. A running one is aborted for another job.

        Until then it continues, unless it is `EARLY`, because the parse of a caller's next pause reuses its result.
        """
        job = _Job(partial(function, *arguments), priority)
        job.awaitable = asyncio.wrap_future(job.future)
        with self._lock:
            self._pending_jobs.append(job)
        job.awaitable.add_done_callback(lambda _: self._abort_canceled_jobs())
        self._abort_canceled_jobs()
        self._executor.submit(self._run_pending_jobs)
        return job.awaitable

    def promote_job(self, awaitable: "asyncio.Future[Any]", priority: Priority) -> None:
        """Give the job at least `priority`."""
        with self._lock:
            for job in (*self._pending_jobs, *self._running_jobs):
                if job.awaitable is awaitable and priority < job.priority:
                    job.priority = priority
                    self._executor.submit(self._run_pending_jobs)
        self._abort_canceled_jobs()

    def get_call_cpu_seconds(self) -> float:
        """Return the process's total CPU time, less that of the jobs that are still running or were no call load."""
        with self._lock:
            self._attribute_cpu_time()
            return self._call_cpu_seconds

    def _attribute_cpu_time(self) -> None:
        """Divide the process's CPU time among the running jobs. A thread's own clock would miss ONNX Runtime's."""
        elapsed_seconds = time.process_time() - self._attributed_cpu_seconds
        self._attributed_cpu_seconds += elapsed_seconds
        for job in self._running_jobs:
            job.cpu_seconds += elapsed_seconds / len(self._running_jobs)
        if not self._running_jobs:
            self._call_cpu_seconds += elapsed_seconds

    def _abort_canceled_jobs(self) -> None:
        with self._lock:
            self._pending_jobs = [job for job in self._pending_jobs if not job.is_canceled]
            jobs = (*self._running_jobs, *self._pending_jobs)
            has_other_job = sum(job.priority is not Priority.EARLY for job in jobs) > 1
            for job in self._running_jobs:
                if job.is_canceled and (has_other_job or job.priority is Priority.EARLY):
                    job.abort_signal.abort_runs()

    def _run_pending_jobs(self) -> None:
        while job := self._take_next_job():
            start_time = time.monotonic()
            try:
                if job.future.set_running_or_notify_cancel():
                    with job.abort_signal.bind_thread():
                        job.future.set_result(job.function())
            except JobAborted:
                job.future.set_result(None)  # Its awaitable is canceled.
            except Exception as error:  # The future passes it to whoever awaits the result.
                job.future.set_exception(error)
            with self._lock:
                self._attribute_cpu_time()
                self._running_jobs.remove(job)
                if job.is_call_load:
                    # Waiting for the GIL, or for a core that another process uses, limits the capacity too.
                    self._call_cpu_seconds += max(job.cpu_seconds, time.monotonic() - start_time)
                    self._reservation_end_time = time.monotonic() + _RESERVATION_SECONDS
            if time.monotonic() - start_time > _LONG_JOB_SECONDS:
                release_free_memory()

    def _take_next_job(self) -> _Job | None:
        with self._lock:
            self._attribute_cpu_time()
            job = min(self._pending_jobs, key=lambda job: job.priority, default=None)
            if job and job.priority is Priority.EARLY and self._running_jobs:
                return None  # The thread of the last running job takes it.
            if job and job.priority is Priority.UPLOAD:
                # A thread that is running an upload takes the next one afterwards.
                upload_count = sum(running.priority is Priority.UPLOAD for running in self._running_jobs)
                if time.monotonic() < self._reservation_end_time and upload_count >= max(self.thread_count - 1, 1):
                    return None
            if job:
                self._pending_jobs.remove(job)
                self._running_jobs.add(job)
            return job


INFERENCE_POOL = InferencePool(max(2, get_cpu_count()))
