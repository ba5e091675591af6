"""Parsers and timing helpers that the speed benchmarks share."""

import random
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from rasa.core.agent import Agent
from rasa.core.processor import MessageProcessor

from benchmarks.cascade import CascadeRecognizer
from benchmarks.suites import read_examples
from rasa_audio_intent import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.components.agent import Parse, parse_clip, parse_text
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.manifest import Recording, read_manifest
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.factory import run_with_synthesizer
from tests.channels.server import build_environment

Parser = Callable[[Path], Parse]

REPEAT_COUNT = 3
_SENTENCE_CLIP_SECONDS = (5, 25)
_JOINED_SENTENCE_COUNT = 15
SIZED_CLIP_NAMES = [f"{seconds} s clip" for seconds in (1, *_SENTENCE_CLIP_SECONDS)]


def read_in_scope_recordings(suite: Path, clip_count: int, manifest_name: str = "clean") -> list[Recording]:
    """Return a seeded random sample."""
    recordings = [entry for entry in read_manifest(suite / f"{manifest_name}.csv") if entry.intent != FALLBACK_INTENT]
    return random.Random(0).sample(recordings, min(clip_count, len(recordings)))


def write_sized_clips(suites_directory: Path, output_directory: Path) -> list[Path]:
    """Return a word, and parts of one sentence that has no pauses, because a pause could end a call's utterance."""
    examples = read_examples(suites_directory / "assistant" / "nlu.yml")
    texts = [example.text for example in examples[:: max(1, len(examples) // _JOINED_SENTENCE_COUNT)]]
    request = SynthesisRequest(" and ".join(texts), "en_US-john-medium")
    samples = run_with_synthesizer(Options(), lambda synthesizer: synthesizer.synthesize_speech(request))
    paths = [read_in_scope_recordings(suites_directory / "words", 1)[0].path]
    for seconds in _SENTENCE_CLIP_SECONDS:
        paths.append(output_directory / f"{seconds}.flac")
        paths[-1].write_bytes(AudioClip(samples[: seconds * SAMPLE_RATE_HZ]).to_bytes("FLAC"))
    return paths


def load_processor(model: Path) -> MessageProcessor:
    return Agent.load(model).processor


def build_plugin_parser(processor: MessageProcessor) -> Parser:
    return lambda path: parse_clip(processor, AudioClip.from_file(path))


def build_cascade_parser(processor: MessageProcessor, recognizer: CascadeRecognizer) -> Parser:
    """The plugin's components leave text messages unchanged, so the cascade uses the same DIET model."""
    return lambda path: parse_text(processor, recognizer(AudioClip.from_file(path)))


def time_call(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the duration of `function(*arguments)` in milliseconds, and its result."""
    start_time = time.perf_counter()
    result = function(*arguments)
    return 1000 * (time.perf_counter() - start_time), result


def measure_median_ms(functions: Sequence[Callable[[], object]]) -> list[float]:
    """Return each function's median duration. They take turns, so that a change in load affects all equally."""
    runs = [[time_call(function)[0] for function in functions] for _ in range(REPEAT_COUNT)]
    return [median(durations_ms) for durations_ms in zip(*runs)]


def run_command(command: list[str | Path]) -> None:
    subprocess.run(command, capture_output=True, check=True, env=build_environment())
