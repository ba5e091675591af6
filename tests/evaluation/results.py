from dataclasses import replace

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.evaluation.results import CaseResult, EvaluationCase, PredictionRecord
from tests.audio.files import generate_chord


def build_result(label, intent, expected_entities=None, **overrides):
    prediction = PredictionRecord(intent, 0.9, intent, text="", entities=(), rejection=None, scope=1.0, nearest=[])
    case = EvaluationCase(f"{label}.wav", lambda: AudioClip(generate_chord()), label, entities=expected_entities)
    return CaseResult(case, replace(prediction, **overrides), 0.01)
