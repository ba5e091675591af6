import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from rasa_audio_intent.runtime.cache import MIN_FREE_BYTES
from tests.classification.resilience.trainer import UTTERANCES, train_bank
from tests.tts.fake_polly import synthesize_expected_speech

REPOSITORY_ROOT = Path(__file__).parents[3]
TRAINER_COMMAND = [sys.executable, "-m", "tests.classification.resilience.trainer"]
KILL_SEEDS = range(int(os.environ.get("KILL_SEEDS", "1")))

_reference_arrays = {}


@pytest.fixture
def assert_matches_reference(polly, create_cache):
    """Asserts that a bank equals the bank of an uninterrupted training."""
    if not _reference_arrays:
        _reference_arrays.update(train_bank(create_cache("reference")).arrays)
        polly.billed_requests.clear()
        polly.requests.clear()

    def assert_matches_reference(bank):
        assert bank.arrays.keys() == _reference_arrays.keys()
        for name, array in _reference_arrays.items():
            np.testing.assert_array_equal(bank.arrays[name], array)

    return assert_matches_reference


def get_entry_inodes(cache, namespaces=("speech", "embeddings")):
    return {file: file.stat().st_ino for namespace in namespaces for file in cache.glob(f"{namespace}-v*/??/[!.]*")}


def get_uncached_utterances(cache):
    speech_entries = [file.read_bytes() for file in get_entry_inodes(cache, ["speech"])]
    return {
        utterance
        for utterance in UTTERANCES
        if not any(data.endswith(synthesize_expected_speech(*utterance)) for data in speech_entries)
    }


@pytest.mark.parametrize("seed", KILL_SEEDS)
def test_kills_at_random_points_lose_no_completed_cache_entry(seed, assert_matches_reference, polly, create_cache):
    cache, rng, utterance_count = create_cache(), random.Random(seed), len(UTTERANCES)
    # Kill the process twice during synthesis, then once during encoding.
    for min_entry_count in [
        *sorted(rng.sample(range(1, utterance_count), 2)),
        utterance_count + rng.randrange(1, utterance_count // 2),
    ]:
        completed_entries, uncached_utterances, request_count = (
            get_entry_inodes(cache),
            get_uncached_utterances(cache),
            len(polly.requests),
        )
        with subprocess.Popen([*TRAINER_COMMAND, cache], cwd=REPOSITORY_ROOT) as process:
            while len(get_entry_inodes(cache)) < min_entry_count and process.poll() is None:
                time.sleep(0.002)
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
        assert process.returncode == -signal.SIGKILL
        assert {
            (request["Text"], request["VoiceId"]) for request in polly.requests[request_count:]
        } <= uncached_utterances
        assert get_entry_inodes(cache).items() >= completed_entries.items()
    completed_entries, request_count = get_entry_inodes(cache), len(polly.requests)
    assert_matches_reference(train_bank(cache))
    assert len(polly.requests) == request_count
    assert get_entry_inodes(cache).items() >= completed_entries.items()


def test_only_truncated_cache_entries_are_recomputed(assert_matches_reference, polly, create_cache):
    train_bank(cache := create_cache())
    rng = random.Random(0)
    truncated_files = [
        file
        for namespace in ("speech", "embeddings")
        for file in rng.sample(sorted(get_entry_inodes(cache, [namespace])), 4)
    ]
    for file in truncated_files:
        os.truncate(file, rng.choice([0, 3, rng.randrange(file.stat().st_size)]))
    initial_inodes = get_entry_inodes(cache)
    assert_matches_reference(train_bank(cache))
    assert {file for file, inode in get_entry_inodes(cache).items() if inode != initial_inodes[file]} == set(
        truncated_files
    )
    assert len(polly.billed_requests) == len(UTTERANCES) + 4


def test_throttling_and_dropped_connections_give_the_same_bank(assert_matches_reference, polly, create_cache):
    faults = ["ThrottlingException", None, "disconnect", None, "truncated body"]
    polly.get_fault = lambda request_index: faults[request_index % len(faults)] if request_index < 15 else None
    assert_matches_reference(train_bank(create_cache()))
    assert Counter(polly.billed_requests) == Counter(UTTERANCES)


# Runs a command on a small tmpfs in a private mount namespace, then copies the tmpfs to a disk with free space.
SMALL_TMPFS_SCRIPT = """
mount -t tmpfs -o size=$3 tmpfs "$1" && cp -a "$2/." "$1" || exit
cache=$1 copy=$2; shift 3
"$@" "$cache"; status=$?
cp -a "$cache/." "$copy" && exit $status
"""


def test_full_disk_error_names_the_cache_and_no_request_is_billed_twice(
    assert_matches_reference, polly, create_cache, tmp_path
):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("mounting a small tmpfs requires Linux user namespaces")
    (mount_point := tmp_path / "disk").mkdir()
    arguments = [mount_point, cache := create_cache(), str(MIN_FREE_BYTES + 40_000), *TRAINER_COMMAND]
    command = ["unshare", "-rm", "sh", "-c", SMALL_TMPFS_SCRIPT, "sh", *arguments]
    result = subprocess.run(command, cwd=REPOSITORY_ROOT, stderr=subprocess.PIPE, text=True)
    assert f"Can't write to the cache in {mount_point}" in result.stderr.splitlines()[-1]
    assert 0 < len(polly.billed_requests) < len(UTTERANCES)
    assert_matches_reference(train_bank(cache))
    assert Counter(polly.billed_requests) == Counter(UTTERANCES)
