"""Latency, accuracy and throughput over HTTP. One server has the plugin and the cascades, which take turns."""

import argparse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

from benchmarks.bots import get_suite_model
from benchmarks.scoring import ClipScore, score_recording
from benchmarks.speed.timing import read_in_scope_recordings, time_call
from benchmarks.suites import SUITES
from benchmarks.tables import print_table
from rasa_audio_intent.training.manifest import Recording
from tests.channels.server import Server, serve_model

BASELINE = "base.en"
# The generated suites have `forms` in place of `bank`.
MANIFESTS = {**dict.fromkeys(SUITES, ("clean",)), "bank": ("requests", "answers"), "forms": ("answers",)}
CLIPS_PER_ROUND = 10
CLIENT_COUNT = 8
# The cascade is slower, so it gets fewer clips: both measurements then last several seconds.
CASCADE_THROUGHPUT_CLIP_COUNT = 2 * CLIENT_COUNT


def select_cascade(server: Server, name: str) -> Server:
    return replace(server, upload_prefix=f"cascade/{name}")


def score_in_turns(servers: dict[str, Server], manifest: Path, recordings: list[Recording]) -> list[list[ClipScore]]:
    """The pipelines are interleaved, so that a change in machine load affects all of them equally."""
    scores = defaultdict(list)
    for server in servers.values():
        score_recording(server, manifest, recordings[-1])
    for start in range(0, len(recordings), CLIPS_PER_ROUND):
        for name, server in servers.items():
            batch = recordings[start : start + CLIPS_PER_ROUND]
            scores[name] += [score_recording(server, manifest, recording) for recording in batch]
    return list(scores.values())


def measure_throughput(server: Server, recordings: list[Recording]) -> float:
    """Return clips per second."""

    def upload_clips(batch: list[Recording]) -> None:
        with ThreadPoolExecutor(CLIENT_COUNT) as pool:
            for response in pool.map(lambda entry: server.post_audio("parse", entry.path.read_bytes()), batch):
                response.raise_for_status()

    upload_clips(recordings[:2])
    return 1000 * len(recordings) / time_call(upload_clips, recordings)[0]


def measure_manifest(server: Server, manifest: Path, args: argparse.Namespace) -> list[str]:
    recordings = read_in_scope_recordings(manifest.parent, args.clips, manifest.stem)
    cascade_names = dict.fromkeys([BASELINE, *args.cascades])
    servers = {"plugin": server} | {name: select_cascade(server, name) for name in cascade_names}
    scores_by_pipeline = score_in_turns(servers, manifest, recordings)
    latencies_ms = [median(score.latency_ms for score in scores) for scores in scores_by_pipeline]
    cells = [
        f"{latency_ms:.0f} ms, {latencies_ms[1] / latency_ms:.1f}x, {mean(score.is_correct for score in scores):.0%}"
        for latency_ms, scores in zip(latencies_ms, scores_by_pipeline)
    ]
    rate = measure_throughput(server, recordings)
    cascade_server = select_cascade(server, f"{BASELINE}-concurrent")
    cascade_rate = measure_throughput(cascade_server, recordings[:CASCADE_THROUGHPUT_CLIP_COUNT])
    throughput = f"{rate:.1f} against {cascade_rate:.2f}, {rate / cascade_rate:.1f}x"
    return [f"{manifest.parent.name} {manifest.stem}, {len(recordings)}", *cells, throughput]


def run_benchmark(args: argparse.Namespace) -> None:
    rows = []
    for suite in (args.suites / name for name in MANIFESTS if (args.suites / name).is_dir()):
        channels = {"benchmarks.cascade_channel.CascadeInput": {"nlu_path": str(suite / "nlu.yml")}}
        with serve_model(get_suite_model(suite), extra_channels=channels) as server:
            rows += [measure_manifest(server, suite / f"{name}.csv", args) for name in MANIFESTS[suite.name]]
    pipeline_names = dict.fromkeys(["plugin", BASELINE, *args.cascades])
    print_table(["median, speedup, accuracy", *pipeline_names, f"clips per second, {CLIENT_COUNT} clients"], rows)
