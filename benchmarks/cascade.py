"""The baseline: faster-whisper (int8, greedy) with its numerals normalized, followed by DIET."""

import re
from collections.abc import Callable
from typing import Any

from faster_whisper import WhisperModel
from num2words import num2words
from rasa.engine.graph import GraphComponent
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.shared.nlu.training_data.loading import load_data
from rasa.shared.nlu.training_data.message import Message
from rasa.shared.nlu.training_data.training_data import TrainingData

from benchmarks.suites import RESULTS_DIRECTORY
from rasa_audio_intent import AudioClip
from rasa_audio_intent.components.messages import get_clip_analysis
from rasa_audio_intent.runtime.concurrency import get_cpu_count
from rasa_audio_intent.runtime.hub import get_model_directory

_MAX_HOTWORD_COUNT = 60
# The fields of a parse that the call loop reads.
_AUDIO_FIELDS = {"rejection": None, "answer": None, "withheld": (), "nearest": ()}


def list_entity_values(data: TrainingData) -> list[str]:
    return list(
        dict.fromkeys(entity["value"] for example in data.entity_examples for entity in example.get("entities"))
    )


def build_hotwords(data: TrainingData) -> str | None:
    """Return all the words of a bot with few, and otherwise its entity values."""
    words = list(dict.fromkeys(word for example in data.intent_examples for word in example.get("text").split()))
    phrases = words if len(words) <= _MAX_HOTWORD_COUNT else list_entity_values(data)[:_MAX_HOTWORD_COUNT]
    return ", ".join(phrase for phrase in phrases if not phrase.isdigit()) or None


def spell_numerals(text: str) -> str:
    text = re.sub(r"\d+", lambda digits: f" {num2words(int(digits[0][:9]))} ", text.lower())
    return " ".join("ounce" if word == "oz" else word for word in re.findall(r"[\w']+", text))


def join_symbols(text: str) -> str:
    """Join the digits and letters of a code, and write phone numbers and times as a bot's examples usually do."""
    text = re.sub(r"(?<=\b\w)[-,. ]+(?=\w\b)|(?<=\d)[-, ]+(?=\d)|(?<=[A-Z])[- ](?=\d)", "", text)
    text = re.sub(r"(?<!\d)(\d{3})(\d{3})(\d{4})(?!\d)", r"\1-\2-\3", text)
    return re.sub(r"(?<=\d) ?([ap])\.?m\b\.?", r" \1m", text, flags=re.IGNORECASE).strip().rstrip(".?!")


class CascadeRecognizer:
    def __init__(
        self,
        model_size: str = "base.en",
        hotwords: str | None = None,
        worker_count: int = 1,
        normalize_text: Callable[[str], str] = spell_numerals,
    ) -> None:
        directory = RESULTS_DIRECTORY / "cascade" / model_size
        if not (directory / "tokenizer.json").exists():
            from ctranslate2.converters import TransformersConverter

            converter = TransformersConverter(
                str(get_model_directory(f"openai/whisper-{model_size}")), copy_files=["tokenizer.json"]
            )
            converter.convert(str(directory), quantization="int8", force=True)
        thread_count = max(1, get_cpu_count() // worker_count)
        self._model = WhisperModel(
            str(directory), "cpu", compute_type="int8", cpu_threads=thread_count, num_workers=worker_count
        )
        self._hotwords, self._normalize_text = hotwords, normalize_text

    def __call__(self, clip: AudioClip) -> str:
        segments, _ = self._model.transcribe(
            clip.samples, "en", beam_size=1, temperature=0, without_timestamps=True, hotwords=self._hotwords
        )
        return self._normalize_text(" ".join(segment.text for segment in segments))


def build_recognizer(
    nlu_path: str | None, model_size: str, use_hotwords: bool, worker_count: int = 1
) -> CascadeRecognizer:
    """Return a recognizer that writes numbers as the bot's examples do."""
    data = load_data(nlu_path) if nlu_path else TrainingData()
    has_numerals = any(re.search(r"\d", value) for value in list_entity_values(data))
    hotwords = build_hotwords(data) if use_hotwords else None
    return CascadeRecognizer(model_size, hotwords, worker_count, join_symbols if has_numerals else spell_numerals)


@DefaultV1Recipe.register([DefaultV1Recipe.ComponentType.INTENT_CLASSIFIER], is_trainable=False)
class CascadeTranscriber(GraphComponent):
    """Replaces AudioTranscriber in the pipeline, so that the cascade can serve live calls."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._recognizer = build_recognizer(config["nlu_path"], config["model_size"], config["use_hotwords"])

    @staticmethod
    def get_default_config() -> dict[str, Any]:
        return {"model_size": "base.en", "use_hotwords": False, "nlu_path": None}

    @classmethod
    def create(cls, config: dict[str, Any], *_: Any, **__: Any) -> "CascadeTranscriber":
        return cls(config)

    def process(self, messages: list[Message]) -> list[Message]:
        for message in messages:
            if analysis := get_clip_analysis(message):
                message.set("text", self._recognizer(analysis.clip), add_to_output=True)
                message.set("audio", dict(_AUDIO_FIELDS), add_to_output=True)
        return messages
