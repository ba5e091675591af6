"""The latency of clips of three durations through every interface, with the words bot."""

import argparse
import asyncio
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.bots import END_SILENCE_SECONDS, get_or_train_model, read_samples, trim_trailing_silence
from benchmarks.cascade import CascadeRecognizer
from benchmarks.speed.timing import (
    REPEAT_COUNT,
    SIZED_CLIP_NAMES,
    build_cascade_parser,
    build_plugin_parser,
    load_processor,
    run_command,
    time_call,
    write_sized_clips,
)
from benchmarks.tables import print_table
from tests.channels.clients import CLIENT_CLASSES, CallClient, wait_until
from tests.channels.server import serve_model
from tests.channels.terminal import run_rasa_shell


async def measure_call_latency(client: CallClient, samples: np.ndarray) -> float:
    """Return the milliseconds from the end of the trailing silence to the reply's first audio."""
    async with client:
        speech_end_time = await client.stream_audio(samples)
        audio_events = await wait_until(
            lambda: [event for event in client.get_events("audio") if event["timestamp"] > speech_end_time]
        )
        return 1000 * (audio_events[0]["timestamp"] - speech_end_time - END_SILENCE_SECONDS)


def run_benchmark(args: argparse.Namespace) -> None:
    model, rows = get_or_train_model(args.suites / "words"), []
    with tempfile.TemporaryDirectory() as directory:
        paths = write_sized_clips(args.suites, Path(directory))

        def add_row(name: str, measure_ms: Callable[[Path], float]) -> None:
            measure_ms(paths[0])
            rows.append([name, *(f"{median(measure_ms(path) for _ in range(REPEAT_COUNT)):.0f}" for path in paths)])

        def add_timed_row(name: str, function: Callable[[Path], object]) -> None:
            add_row(name, lambda path: time_call(function, path)[0])

        processor = load_processor(model)
        add_timed_row("the cascade, Python call", build_cascade_parser(processor, CascadeRecognizer()))
        add_timed_row("Python call", build_plugin_parser(processor))
        with serve_model(model, {"end_silence_ms": 1000 * END_SILENCE_SECONDS}) as server:
            add_timed_row("HTTP", lambda path: server.post_audio("parse", path.read_bytes()).raise_for_status())
            for name, client_class in CLIENT_CLASSES.items():

                def run_call(path: Path, client_class: type[CallClient] = client_class) -> float:
                    samples = trim_trailing_silence(read_samples(path))
                    return asyncio.run(measure_call_latency(client_class(server), samples))

                add_row(f"{name}, from the trailing silence to the reply's audio", run_call)
        with run_rasa_shell(directory, "shell", "nlu", "-m", str(model)) as send_line:
            send_line("", "Next message")
            add_timed_row("`rasa shell nlu`", lambda path: send_line(f"@{path}", '"intent"', "Next message"))
        command = [Path(sys.executable).with_name("rasa-audio"), "classify", model]
        cells = [f"{time_call(run_command, [*command, path])[0]:.0f}" for path in paths]
        rows.append(["`rasa-audio classify`, with loading Rasa and the model", *cells])
    print_table(["median ms", *SIZED_CLIP_NAMES], rows)
