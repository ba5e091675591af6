import time

import pytest

from rasa_audio_intent.runtime.concurrency import map_in_threads


def test_results_keep_job_order():
    def sleep_and_return(delay_seconds):
        time.sleep(delay_seconds)
        return delay_seconds

    assert map_in_threads(sleep_and_return, [0.05, 0.02, 0], "Testing", 3) == [0.05, 0.02, 0]


def test_error_cancels_pending_jobs_and_waits_for_running_jobs():
    started_jobs, finished_jobs = set(), set()

    def run_job(index):
        if index == 0:
            time.sleep(0.05)
            raise ValueError("job 0 failed")
        started_jobs.add(index)
        time.sleep(0.1)
        finished_jobs.add(index)

    with pytest.raises(ValueError, match="job 0 failed"):
        map_in_threads(run_job, range(100), "Testing", 2)
    assert finished_jobs == started_jobs
    assert len(started_jobs) < 50


def test_zero_jobs_print_no_progress_bar(capsys):
    assert map_in_threads(str, [], "Testing", 2) == []
    assert not capsys.readouterr().err
