"""The interfaces between a method and the code that builds and serves a bank."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus, SamplingPolicy

# Models load lazily, on their first input.
WARM_UP_SAMPLES = np.sin(np.arange(SAMPLE_RATE_HZ // 2) / 8, dtype=np.float32)
WARM_UP_TEXT = "ready"


@dataclass(frozen=True)
class IntentScores:
    probabilities: np.ndarray  # for each of `ExampleBank.intents`, conditional on the input being in scope
    in_scope_probability: float
    example_similarities: np.ndarray | None = None  # to each of `ExampleBank.all_examples`, if the method has them
    text: str = ""  # the text of a clip, if the method recognizes one
    transcript: Transcript | None = None


@dataclass(frozen=True)
class MethodParameters:
    arrays: Mapping[str, np.ndarray]  # loaded again as `ExampleBank.method_arrays`
    recorded_examples: tuple[Example, ...]  # one per recording, in corpus order, then any alternative texts


class IntentScorer(Protocol):
    """The inference side of a method. Implementations must be thread-safe."""

    def score_audio(self, analysis: ClipAnalysis, context: DialogueContext) -> IntentScores | None:
        """Score a clip that is not silent. Return None if it contains no speech."""

    def score_text(self, text: str) -> IntentScores:
        """Score a text message."""


class IntentMethod(Protocol):
    """One value of the `method` option, bound to its `Options`. `get_method` creates it."""

    sampling_policy: SamplingPolicy

    def load_encoder(self) -> AudioEncoder | None:
        """Return the encoder of the bank's embeddings, or None if the method uses no embeddings."""

    def get_model_identities(self) -> dict[str, str]:
        """Return the identity of each model that a bank depends on, by option name.

        Training calls it first, so that an invalid model name fails before synthesis starts.
        """

    def download_models(self) -> None:
        """Download and convert every model that the scorer needs."""

    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        """Fit the method to `corpus`, which was built with its `sampling_policy` and its encoder."""

    def load_scorer(self, bank: ExampleBank) -> IntentScorer:
        """Create the scorer for a bank that this method trained."""
