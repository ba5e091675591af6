"""Trains and loads small bots through Rasa's API. It runs in-process, so Rasa is imported only once."""

import contextlib
import json
import os
from pathlib import Path

CLASSIFIER = "rasa_audio_intent.AudioIntentClassifier"
TRANSCRIBER = "rasa_audio_intent.AudioTranscriber"


def format_nlu_yaml(intents, extra_blocks=()):
    """`intents` maps names to examples. `extra_blocks` lists lookups and synonyms as (type, name, examples)."""
    blocks = [("intent", name, examples) for name, examples in intents.items()] + list(extra_blocks)
    lines = ['version: "3.1"', "nlu:"]
    for block_type, name, examples in blocks:
        lines += [f'- {block_type}: "{name}"', "  examples: |", *(f"    - {example}" for example in examples)]
    return "\n".join(lines) + "\n"


def train_model(directory, nlu, pipeline=None, language="en", model_to_finetune=None, **options):
    """Train an NLU model and return its path.

    `nlu` is a dict for `format_nlu_yaml`, YAML text or a path. `options` are the classifier's.
    Rasa's training cache is stored in `directory`, so a second call with that `directory` reuses it.
    """
    from rasa.model_training import train_nlu

    directory = Path(directory)
    if not isinstance(nlu, Path):
        (directory / "nlu.yml").write_text(nlu if isinstance(nlu, str) else format_nlu_yaml(nlu))
        nlu = directory / "nlu.yml"
    pipeline = pipeline or [{"name": CLASSIFIER, **options}]
    config = {"recipe": "default.v1", "assistant_id": "test", "language": language, "pipeline": pipeline}
    (directory / "config.yml").write_text(json.dumps(config))
    with change_directory(directory):
        return directory / train_nlu(
            "config.yml", str(nlu), "models", model_to_finetune=model_to_finetune and str(model_to_finetune)
        )


def load_parser(model):
    """Load `model` and return a function that maps an `AudioClip` or a string to Rasa's parse."""
    from rasa.core.agent import Agent

    from rasa_audio_intent.components.agent import parse_clip, parse_text

    processor = Agent.load(model).processor
    return lambda clip_or_text: (parse_text if isinstance(clip_or_text, str) else parse_clip)(processor, clip_or_text)


@contextlib.contextmanager
def change_directory(directory):
    previous_directory = os.getcwd()
    os.chdir(directory)
    try:
        yield
    finally:
        os.chdir(previous_directory)
