"""The plugin's training time for the assistant bot from an empty cache, compared with DIET's."""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks.bots import Pipeline, train_model
from benchmarks.suites import read_examples
from benchmarks.tables import print_table
from rasa_audio_intent.runtime.cache import CACHE_DIR_VARIABLE, Cache
from rasa_audio_intent.runtime.model_store import EXPORT_NAMESPACE
from tests.bots import format_nlu_yaml

Intents = dict[str, list[str]]


def read_assistant_intents(suites_directory: Path) -> Intents:
    intents = defaultdict(list)
    for example in read_examples(suites_directory / "assistant" / "nlu.yml"):
        intents[example.intent].append(example.text)
    return intents


def time_training(
    directory: Path, intents: Intents, pipeline: str | Pipeline = "alone", lookup_values: Sequence[str] = ()
) -> tuple[Path, float]:
    """Return the model's path and the training seconds of DIET or the plugin's components, excluding model export."""
    if not directory.exists():
        (directory / "cache").mkdir(parents=True)
        (directory / "cache" / EXPORT_NAMESPACE).symlink_to(Cache().directory / EXPORT_NAMESPACE)
    (directory / "nlu.yml").write_text(
        format_nlu_yaml(intents, [("lookup", "name", lookup_values)] * bool(lookup_values))
    )
    model, durations = train_model(directory, directory, pipeline, **{CACHE_DIR_VARIABLE: str(directory / "cache")})
    return model, sum(duration for name, duration in durations.items() if name.startswith(("Audio", "DIET")))


def run_benchmark(args: argparse.Namespace) -> None:
    intents = read_assistant_intents(args.suites)
    first_intent = next(iter(intents))
    extended_intents = {**intents, first_intent: [*intents[first_intent], "wake me when the tide turns"]}
    with tempfile.TemporaryDirectory() as temporary_directory:
        plugin_directory = Path(temporary_directory, "plugin")
        durations = {
            "the plugin, first training": time_training(plugin_directory, intents)[1],
            "the plugin, after one new example": time_training(plugin_directory, extended_intents)[1],
            "DIET, 100 epochs": time_training(Path(temporary_directory, "diet"), intents, "text")[1],
        }
    print_table(["", "seconds"], [[name, f"{duration:.1f}"] for name, duration in durations.items()])
