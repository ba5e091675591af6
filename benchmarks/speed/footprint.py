"""The memory and archive size that the plugin adds to the assistant bot."""

import argparse
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.bots import get_or_train_model, get_suite_model, read_samples
from benchmarks.speed.timing import read_in_scope_recordings
from benchmarks.tables import print_table
from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio.clip import MAX_UTTERANCE_SECONDS
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from tests.channels.server import HTTP_SESSION, Server, serve_model

UPLOAD_COUNT = 32
UPLOAD_TIMEOUT_SECONDS = 900  # the last upload waits for all the others
WARM_UP_MESSAGE_COUNT = 10
LONG_CLIP_SAMPLES = round(MAX_UTTERANCE_SECONDS * SAMPLE_RATE_HZ)


def get_resident_megabytes(server: Server) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def send_text_messages(server: Server) -> None:
    for _ in range(WARM_UP_MESSAGE_COUNT):
        HTTP_SESSION.post(f"{server.url}/model/parse", json={"text": "what time is it"}).raise_for_status()


def send_long_uploads(server: Server, waveforms: list[np.ndarray]) -> None:
    """Each upload is another rotation of `waveforms`, joined to the maximum duration."""

    def upload_clip(index: int) -> None:
        samples = np.resize(np.concatenate([*waveforms[index:], *waveforms[:index]]), LONG_CLIP_SAMPLES)
        server.post_audio("parse", AudioClip(samples).to_bytes(), timeout=UPLOAD_TIMEOUT_SECONDS).raise_for_status()

    with ThreadPoolExecutor(UPLOAD_COUNT) as pool:
        list(pool.map(upload_clip, range(UPLOAD_COUNT)))


def run_benchmark(args: argparse.Namespace) -> None:
    suite = args.suites / "assistant"
    text_model, model = get_or_train_model(suite, "text"), get_suite_model(suite)
    with serve_model(text_model, has_audio_channels=False) as server:
        send_text_messages(server)
        baseline_mb = get_resident_megabytes(server)
    recordings = read_in_scope_recordings(suite, 2 * UPLOAD_COUNT)
    with serve_model(model) as server:
        server.wait_until_ready()
        send_text_messages(server)
        for recording in recordings[:WARM_UP_MESSAGE_COUNT]:
            server.post_audio("parse", recording.path.read_bytes()).raise_for_status()
        idle_mb = get_resident_megabytes(server)
        send_long_uploads(server, [read_samples(recording.path) for recording in recordings])
        loaded_mb = get_resident_megabytes(server)
        has_torch = any("libtorch" in mapping.path for mapping in psutil.Process(server.process.pid).memory_maps())
    sizes_mb = {
        "the archive": (text_model.stat().st_size / 1e6, model.stat().st_size / 1e6),
        "the idle server": (baseline_mb, idle_mb),
        f"after {UPLOAD_COUNT} concurrent uploads of {MAX_UTTERANCE_SECONDS:.0f} s": (baseline_mb, loaded_mb),
    }
    rows = [
        [name, f"{before:.1f}", f"{after:.1f}", f"{after - before:+.1f}"] for name, (before, after) in sizes_mb.items()
    ]
    print_table(["MB", "without the plugin", "with it", "growth"], rows)
    print(f"\nThe server has loaded torch: {has_torch}")
