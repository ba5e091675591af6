"""Builds evaluation cases from recordings, and runs a model on them."""

import time
from collections.abc import Callable, Collection, Sequence

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.evaluation.results import CaseResult, EvaluationCase, PredictionRecord
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.training.manifest import Recording, check_intents


def build_recorded_cases(recordings: Sequence[Recording], intents: Collection[str]) -> list[EvaluationCase]:
    """Reject a label that is not in `intents`, because it would count as the model's error."""
    # Unlike a training label, a test label may omit the response key: `faq` for `faq/hours`.
    check_intents(recordings, {*intents, *(intent.partition("/")[0] for intent in intents)})
    cases = [EvaluationCase.from_recording(recording) for recording in recordings]
    for case in cases:
        # Report an undecodable file before any inference runs.
        case.load_clip()
    return cases


def run_cases(cases: Sequence[EvaluationCase], predict: Callable[[AudioClip], PredictionRecord]) -> list[CaseResult]:
    # The first prediction loads the models, which must not count as latency.
    predict(cases[0].load_clip())
    results = []
    for case in track_progress(cases, "Evaluating"):
        start_time = time.perf_counter()
        results.append(CaseResult(case, predict(case.load_clip()), time.perf_counter() - start_time))
    return results
