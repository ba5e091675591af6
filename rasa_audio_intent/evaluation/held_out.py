"""Evaluation without recordings: trains a bank on most examples, and tests the rest in an unseen voice."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.predictor import IntentPredictor
from rasa_audio_intent.errors import AudioIntentError
from rasa_audio_intent.evaluation.results import CaseResult, EvaluationCase, PredictionRecord
from rasa_audio_intent.evaluation.runner import run_cases
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.tts_input import sanitize_tts_text
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer
from rasa_audio_intent.tts.factory import run_with_synthesizer

HELD_OUT_FRACTION = 0.2
# With a dedicated test voice the bank keeps all of its own voices, so it is closer to the deployed model.
DEFAULT_TEST_VOICES = {("piper", "en"): "en_GB-cori-high"}


@dataclass(frozen=True)
class HeldOutTest:
    results: list[CaseResult]
    voice: str
    untested_intents: list[str]  # intents with a single example, which must stay in the training set


def run_held_out_test(bank: ExampleBank, voice: str | None = None) -> HeldOutTest:
    """Without `voice` or a default test voice for the language, the bank's last voice is held out."""
    training_examples, test_examples = split_examples(bank.examples)
    if not test_examples:
        raise AudioIntentError("No intent has two examples, so none can be held out. Add examples, or pass a manifest.")
    # Recordings may contain the held-out texts, and a fallback to Piper would change the voices during the test.
    options = replace(bank.options, recordings=None, polly_fallback=False)
    if bank.is_fallback_speech:
        options = replace(options, synthesizer="piper", voices=())
    voices = run_with_synthesizer(options, lambda cached_synthesizer: cached_synthesizer.synthesizer.voices)
    voice = voice or DEFAULT_TEST_VOICES.get((options.synthesizer, options.language_code), voices[-1])
    if voices == (voice,):
        raise AudioIntentError(f"The bank has only the voice {voice}. Select another with --voice, or pass a manifest.")
    cases = run_with_synthesizer(replace(options, voices=(voice,)), partial(_synthesize_cases, test_examples))
    training_options = replace(options, voices=tuple(name for name in voices if name != voice))
    predictor = IntentPredictor(build_bank(training_examples, training_options, bank.vocabulary))
    untested_intents = {example.intent for example in bank.examples} - {example.intent for example in test_examples}
    results = run_cases(
        cases, lambda clip: PredictionRecord.from_prediction(predictor.predict_audio(ClipAnalysis(clip)))
    )
    return HeldOutTest(results, voice, sorted(untested_intents))


def split_examples(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Return (training, test) examples. Each intent keeps a training example and has no text in both sets."""
    examples_by_intent: dict[str, dict[str, Example]] = defaultdict(dict)
    for example in examples:
        if normalized_text := _normalize_text(example):
            examples_by_intent[example.intent].setdefault(normalized_text, example)
    test_examples = []
    for intent, distinct_examples in examples_by_intent.items():
        test_count = min(len(distinct_examples) - 1, max(1, round(HELD_OUT_FRACTION * len(distinct_examples))))
        test_examples += random.Random(intent).sample(list(distinct_examples.values()), test_count)
    test_keys = {(example.intent, _normalize_text(example)) for example in test_examples}
    training_examples = [example for example in examples if (example.intent, _normalize_text(example)) not in test_keys]
    return training_examples, test_examples


def _normalize_text(example: Example) -> str:
    return "".join(filter(str.isalnum, sanitize_tts_text(example.text).casefold()))


def _synthesize_cases(examples: Sequence[Example], cached_synthesizer: CachedSynthesizer) -> list[EvaluationCase]:
    voice = cached_synthesizer.synthesizer.voices[0]
    requests = [SynthesisRequest(sanitize_tts_text(example.text), voice) for example in examples]
    cached_synthesizer.fill_cache(requests)

    def load_clip(request: SynthesisRequest) -> AudioClip:
        return AudioClip(cached_synthesizer.synthesize_speech(request))

    return [
        EvaluationCase(example.text, partial(load_clip, request), example.intent)
        for example, request in zip(examples, requests)
    ]
