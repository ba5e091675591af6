"""Trains bots that reply to each of a suite's intents with the intent's name, and scores their parses."""

import argparse
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.suites import get_results_directory, parse_directory
from rasa_audio_intent import AudioClip
from rasa_audio_intent.evaluation.results import CaseResult, EvaluationCase, PredictionRecord
from rasa_audio_intent.runtime.cache import compute_digest, compute_file_digest
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.training.manifest import Recording
from tests.channels.server import RASA_COMMAND, build_environment

END_SILENCE_SECONDS = 0.5
# For each row of this manifest, the intent `request_SLOT` makes the suite's own bot ask for the slot.
ANSWERS_MANIFEST, REQUEST_INTENT_PREFIX = "answers", "request_"
_MODEL_PATH = Path("models/benchmark.tar.gz")

Pipeline = list[dict[str, Any]]

TEXT_PIPELINE = [
    {"name": "WhitespaceTokenizer"},
    {"name": "RegexFeaturizer"},
    {"name": "LexicalSyntacticFeaturizer"},
    {"name": "CountVectorsFeaturizer"},
    {"name": "CountVectorsFeaturizer", "analyzer": "char_wb", "min_ngram": 1, "max_ngram": 4},
    {"name": "DIETClassifier", "epochs": 100, "constrain_similarities": True, "random_seed": 0},
    {"name": "EntitySynonymMapper"},
]
FALLBACK_CLASSIFIER = {"name": "FallbackClassifier", "threshold": 0.3, "ambiguity_threshold": 0.1}


def build_plugin_pipeline(text_pipeline: Pipeline, options: dict[str, Any], has_denoiser: bool = False) -> Pipeline:
    return [
        *[{"name": "rasa_audio_intent.AudioDenoiser"}] * has_denoiser,
        {"name": "rasa_audio_intent.AudioTranscriber"},
        *text_pipeline,
        {"name": "rasa_audio_intent.AudioIntentClassifier", **options},
        FALLBACK_CLASSIFIER,
    ]


PIPELINES = {
    "plugin": build_plugin_pipeline(TEXT_PIPELINE, {}),
    "alone": [{"name": "rasa_audio_intent.AudioTranscriber"}, {"name": "rasa_audio_intent.AudioIntentClassifier"}],
    "text": [*TEXT_PIPELINE, FALLBACK_CLASSIFIER],
    "cascade": [{"name": "benchmarks.cascade.CascadeTranscriber"}, *TEXT_PIPELINE, FALLBACK_CLASSIFIER],
}
# Fields that `PredictionRecord.from_parse` requires but scoring ignores. The cascade's parses lack them.
_AUDIO_FIELD_DEFAULTS = {"rejection": None, "scope": 1.0, "nearest": []}


def is_parse_correct(recording: Recording, parse: dict[str, Any]) -> bool:
    """Score `parse` with the same rule as `rasa-audio evaluate`."""
    prediction = PredictionRecord.from_parse(parse | {"audio": _AUDIO_FIELD_DEFAULTS})
    return CaseResult(EvaluationCase.from_recording(recording), prediction).is_correct


def build_argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suite", type=parse_directory, help="a directory with nlu.yml and manifests, such as clean.csv")
    return parser


def read_samples(path: Path) -> np.ndarray:
    return AudioClip.from_file(path).samples


def trim_trailing_silence(samples: np.ndarray) -> np.ndarray:
    """Cut after the last 10 ms frame within 25 dB of the peak frame power, so the clip ends where its speech does."""
    powers = np.square(samples[: len(samples) // 160 * 160]).reshape(-1, 160).mean(axis=1)
    return samples[: 160 * (np.flatnonzero(powers > powers.max() * 10**-2.5)[-1] + 1)]


def read_intent_names(suite: Path) -> list[str]:
    blocks = yaml.load((suite / "nlu.yml").read_text(), yaml.BaseLoader)["nlu"]
    return sorted({block["intent"] for block in blocks if "intent" in block} | {FALLBACK_INTENT})


def build_text_pipeline(suite: Path) -> Pipeline:
    has_regexes = any("regex" in block for block in yaml.safe_load((suite / "nlu.yml").read_bytes())["nlu"])
    return TEXT_PIPELINE + [{"name": "RegexEntityExtractor", "use_word_boundaries": False}] * has_regexes


def get_suite_model(suite: Path) -> Path:
    """Return the model with default options, and with the suite's own domain if it has one."""
    return get_or_train_model(suite, build_plugin_pipeline(build_text_pipeline(suite), {}), use_suite_domain=True)


def get_or_train_model(suite: Path, pipeline: str | Pipeline = "plugin", use_suite_domain: bool = False) -> Path:
    """`pipeline` may be a key of `PIPELINES`. Models are cached: delete results/bots after a change to the package."""
    pipeline = PIPELINES[pipeline] if isinstance(pipeline, str) else pipeline
    use_suite_domain &= (suite / "domain.yml").exists()
    digest = compute_digest(pipeline, use_suite_domain, compute_file_digest(*sorted(suite.glob("*.yml"))))
    directory = get_results_directory("bots", suite) / digest[:8]
    model = directory / _MODEL_PATH
    return model if model.exists() else train_model(directory, suite, pipeline, use_suite_domain)[0]


def train_model(
    directory: Path, suite: Path, pipeline: str | Pipeline, use_suite_domain: bool = False, **variables: str
) -> tuple[Path, dict[str, float]]:
    """Return the model's path and each component's training time in seconds. `variables` extend the environment.

    With `use_suite_domain`, the suite's domain.yml and rules.yml, if it has them, replace the generated ones.
    """
    _write_bot(directory, read_intent_names(suite), PIPELINES[pipeline] if isinstance(pipeline, str) else pipeline)
    if use_suite_domain and (suite / "domain.yml").exists():
        for name in "domain.yml", "rules.yml":
            shutil.copyfile(suite / name, directory / name)
    nlu_path = (suite / "nlu.yml").resolve()
    command = [*RASA_COMMAND, "train", "--data", "rules.yml", nlu_path, "--fixed-model-name", _MODEL_PATH.name]
    output_options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    log, start_times, durations_seconds = "", {}, {}
    with subprocess.Popen(command, cwd=directory, env=build_environment(**variables), **output_options) as process:
        for line in process.stdout:
            log += line
            if match := re.search(r"Starting to train component '(\w+)'", line):
                start_times[match[1]] = time.perf_counter()
            elif match := re.search(r"Finished training component '(\w+)'", line):
                durations_seconds[match[1]] = time.perf_counter() - start_times[match[1]]
    if process.returncode:
        raise SystemExit(f"{log[-3000:]}\n`rasa train` failed.")
    return directory / _MODEL_PATH, durations_seconds


def _write_bot(directory: Path, intents: list[str], pipeline: Pipeline) -> None:
    base_intents = sorted({name.partition("/")[0] for name in intents})
    rules = [{"rule": name, "steps": [{"intent": name}, {"action": f"utter_{name}"}]} for name in base_intents]
    rules.append({"rule": "a key gets no reply", "steps": [{"intent": "key_pressed"}, {"action": "action_listen"}]})
    files = {
        "config.yml": {
            "recipe": "default.v1",
            "assistant_id": "benchmark",
            "language": "en",
            "pipeline": pipeline,
            "policies": [{"name": "RulePolicy"}],
        },
        "domain.yml": {
            "version": "3.1",
            "intents": [*base_intents, "key_pressed"],
            "responses": {f"utter_{name}": [{"text": name}] for name in intents},
        },
        "rules.yml": {"version": "3.1", "rules": rules},
    }
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_text(yaml.safe_dump(content))
