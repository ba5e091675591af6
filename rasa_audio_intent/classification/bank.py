"""The training result that a Rasa model stores: examples, embeddings and method parameters, as JSON and arrays."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import safetensors.numpy

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import compute_file_digest
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary

FORMAT_VERSION = 2
READABLE_VERSIONS = (1, 2)
TEXT_FILE, ARRAYS_FILE = "bank.json", "bank.safetensors"
METHOD_ARRAY_PREFIX = "method."


@dataclass(frozen=True, eq=False)
class ExampleBank:
    options: Options
    vocabulary: Vocabulary = field(repr=False)
    recorded: tuple[Example, ...]  # one per recording, then any alternative texts of the recordings
    models: Mapping[str, str]  # for each option that names a model, the identity of its weights
    arrays: Mapping[str, np.ndarray] = field(repr=False)
    synthesizer: str | None = None  # the one that spoke the examples; None if unknown or if there was none
    version: int = FORMAT_VERSION  # of the release that trained it

    @property
    def is_fallback_speech(self) -> bool:
        """Whether Piper spoke the examples because the configured synthesizer was unreachable."""
        return self.synthesizer not in (None, self.options.synthesizer)

    def describe_synthesizer(self) -> str:
        if self.is_fallback_speech:
            return (
                "The bank was synthesized with Piper, because Polly was unreachable during training. "
                "Run `rasa train` with AWS credentials to use Polly."
            )
        if self.synthesizer:
            return f"The bank was synthesized with {self.synthesizer.title()}."
        return "The bank records no synthesizer."

    @property
    def examples(self) -> tuple[Example, ...]:
        return self.vocabulary.examples

    @property
    def all_examples(self) -> tuple[Example, ...]:
        """The sequence that `arrays["row_phrases"]` indexes."""
        return self.examples + self.recorded

    @property
    def method_arrays(self) -> dict[str, np.ndarray]:
        return {
            name.removeprefix(METHOD_ARRAY_PREFIX): array
            for name, array in self.arrays.items()
            if name.startswith(METHOD_ARRAY_PREFIX)
        }

    @property
    def intents(self) -> list[str]:
        return sorted({example.intent for example in self.all_examples})

    @property
    def example_labels(self) -> np.ndarray:
        """For each of `all_examples`, its index into `intents`."""
        return np.searchsorted(self.intents, [example.intent for example in self.all_examples])

    @property
    def row_labels(self) -> np.ndarray:
        """For each row of training audio, its index into `intents`."""
        return self.example_labels[self.arrays["row_phrases"]]

    def save(self, directory: Path) -> None:
        arrays = {name: np.ascontiguousarray(array) for name, array in self.arrays.items()}
        (directory / ARRAYS_FILE).write_bytes(safetensors.numpy.save(arrays))
        metadata = {
            "version": self.version,
            "options": asdict(self.options),
            "vocabulary": asdict(self.vocabulary),
            "recorded": list(map(asdict, self.recorded)),
            "models": self.models,
            "synthesizer": self.synthesizer,
            "arrays": compute_file_digest(directory / ARRAYS_FILE),
        }
        (directory / TEXT_FILE).write_text(json.dumps(metadata))

    @classmethod
    def load(cls, directory: Path) -> "ExampleBank":
        try:
            metadata = json.loads((directory / TEXT_FILE).read_bytes())
            if metadata["version"] not in READABLE_VERSIONS:
                raise ModelError(
                    f"The model's audio bank has format version {metadata['version']}, and this release "
                    f"reads up to version {FORMAT_VERSION}. Upgrade rasa-audio-intent, or run `rasa train`."
                )
            if compute_file_digest(directory / ARRAYS_FILE) != metadata["arrays"]:
                raise ValueError(f"{ARRAYS_FILE} does not match its checksum")
            options = Options.from_config(metadata["options"])
            return cls(
                options,
                Vocabulary.from_json(metadata["vocabulary"]),
                tuple(map(Example.from_json, metadata["recorded"])),
                metadata["models"],
                safetensors.numpy.load_file(directory / ARRAYS_FILE),
                # Version 1 has no record, but only Polly has a fallback.
                metadata.get("synthesizer", None if options.synthesizer == "polly" else options.synthesizer),
                metadata["version"],
            )
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"The model's audio bank is damaged ({error}). Copy the model again, or run `rasa train --force`."
            ) from error
