import asyncio
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from rasa_audio_intent.audio.denoiser import Denoiser
from rasa_audio_intent.runtime import inference_pool
from rasa_audio_intent.runtime.inference_pool import InferencePool, Priority

TIMEOUT_SECONDS = 30


async def block_thread(pool, priority, release_event):
    start_event = threading.Event()
    future = pool.submit_job(priority, lambda: (start_event.set(), release_event.wait(TIMEOUT_SECONDS)))
    assert await asyncio.to_thread(start_event.wait, TIMEOUT_SECONDS)
    return future


def test_jobs_run_by_priority_and_canceled_job_never_runs():
    async def run_jobs():
        pool, release_event, names = InferencePool(1), threading.Event(), []
        await block_thread(pool, Priority.TURN, release_event)
        priorities = {"upload": 2, "speculative": 1, "promoted": 1, "canceled": 0, "turn": 0}
        futures = {name: pool.submit_job(Priority(value), names.append, name) for name, value in priorities.items()}
        pool.promote_job(futures["promoted"], Priority.TURN)
        futures.pop("canceled").cancel()
        await asyncio.sleep(0)
        release_event.set()
        await asyncio.gather(*futures.values())
        return names

    assert asyncio.run(run_jobs()) == ["promoted", "turn", "speculative", "upload"]


class RepeatingJob:
    """Runs a model until it is aborted."""

    def __init__(self):
        self.denoiser, self.run_count, self.exit_event = Denoiser(), 0, threading.Event()

    def __call__(self):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        try:
            while time.monotonic() < deadline:
                self.denoiser.separate_speech(np.ones(2000, np.float32))
                self.run_count += 1
        finally:
            self.exit_event.set()

    async def wait_for_runs(self, run_count):
        expected_count = self.run_count + run_count
        while self.run_count < expected_count:
            await asyncio.sleep(0.001)


def test_canceled_job_runs_its_models_only_until_a_needed_job_is_submitted():
    async def run_jobs():
        pool, job = InferencePool(1), RepeatingJob()
        obsolete = pool.submit_job(Priority.SPECULATIVE, job)
        await job.wait_for_runs(1)
        obsolete.cancel()
        early = pool.submit_job(Priority.EARLY, job.denoiser.separate_speech, np.ones(100, np.float32))
        await job.wait_for_runs(3)
        pool.promote_job(early, Priority.SPECULATIVE)
        return len(await early)

    assert asyncio.run(asyncio.wait_for(run_jobs(), TIMEOUT_SECONDS / 2)) == 100


def test_canceled_early_job_is_aborted_at_once():
    async def run_job():
        pool, job = InferencePool(2), RepeatingJob()
        early = pool.submit_job(Priority.EARLY, job)
        await job.wait_for_runs(1)
        early.cancel()
        assert await asyncio.to_thread(job.exit_event.wait, TIMEOUT_SECONDS / 2)

    asyncio.run(run_job())


@pytest.mark.parametrize(
    ("priority", "is_canceled", "expected_seconds"),
    [
        (Priority.TURN, False, 1100),
        (Priority.SPECULATIVE, True, 1100),
        (Priority.EARLY, False, 1100),
        (Priority.EARLY, True, 100),
        (Priority.UPLOAD, False, 100),
    ],
)
def test_call_load_has_the_event_loop_but_no_upload_or_obsolete_early_job(
    monkeypatch, priority, is_canceled, expected_seconds
):
    clock = SimpleNamespace(seconds=100.0, monotonic=time.monotonic, process_time=lambda: clock.seconds)
    monkeypatch.setattr(inference_pool, "time", clock)

    async def run_job():
        pool, release_event = InferencePool(1), threading.Event()
        future = await block_thread(pool, priority, release_event)
        clock.seconds += 1000
        if is_canceled:
            future.cancel()
        release_event.set()
        await pool.submit_job(Priority.UPLOAD, int)
        return pool.get_call_cpu_seconds()

    assert asyncio.run(run_job()) == expected_seconds


def test_call_load_has_the_time_that_a_job_waits_for_a_core(monkeypatch):
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds, process_time=lambda: 0.0)
    monkeypatch.setattr(inference_pool, "time", clock)

    async def run_job():
        pool = InferencePool(1)
        await pool.submit_job(Priority.TURN, setattr, clock, "seconds", 3.0)
        await pool.submit_job(Priority.UPLOAD, int)
        return pool.get_call_cpu_seconds()

    assert asyncio.run(run_job()) == 3


def test_early_job_waits_for_an_idle_pool_unless_it_is_promoted():
    async def run_jobs():
        pool, release_event = InferencePool(2), threading.Event()
        await block_thread(pool, Priority.UPLOAD, release_event)
        waiting, promoted = (pool.submit_job(Priority.EARLY, release_event.is_set) for _ in range(2))
        pool.promote_job(promoted, Priority.SPECULATIVE)
        assert await promoted is False
        await asyncio.sleep(0.05)
        release_event.set()
        assert await waiting is True

    asyncio.run(asyncio.wait_for(run_jobs(), TIMEOUT_SECONDS / 2))


def test_uploads_leave_a_thread_to_calls():
    async def run_jobs():
        pool, release_event = InferencePool(2), threading.Event()
        await pool.submit_job(Priority.TURN, time.sleep, 0.01)
        await pool.submit_job(Priority.EARLY, int)  # It starts only after the previous job has been recorded.
        uploads = [await block_thread(pool, Priority.UPLOAD, release_event)]
        uploads.append(pool.submit_job(Priority.UPLOAD, release_event.wait, TIMEOUT_SECONDS))
        await asyncio.sleep(0.05)
        assert await pool.submit_job(Priority.TURN, release_event.is_set) is False
        assert not any(upload.done() for upload in uploads)
        release_event.set()
        await asyncio.gather(*uploads)

    asyncio.run(run_jobs())


def test_exception_reaches_the_awaiter():
    async def run_job():
        await InferencePool(1).submit_job(Priority.UPLOAD, int, "x")

    with pytest.raises(ValueError, match="invalid literal"):
        asyncio.run(run_job())
