import numpy as np

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.capture.turn import SpokenTurn
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT

NOISE_CLIP = AudioClip(np.random.default_rng(0).uniform(-0.1, 0.1, 1600).astype(np.float32))


def build_turn(text="a latte", ranking=(("order", 1.0),), entities=(), audio=(), **overrides):
    """`audio` overrides keys of the parse's `audio`, and `overrides` fields of the turn."""
    intents = [{"name": name, "confidence": confidence} for name, confidence in ranking]
    parse = {
        "text": text,
        "intent": intents[0],
        "intent_ranking": intents,
        "entities": [{"entity": name, "value": value} for name, value in dict(entities).items()],
        "audio": {
            "rejection": None,
            "nearest": [],
            "alternatives": {"intents": intents[1:], "transcripts": []},
            "value_confidence": {},
            "withheld": [],
            **dict(audio),
        },
    }
    fields = {"sender_id": "caller", "channel_name": "audio", "clip": NOISE_CLIP, "context": EMPTY_CONTEXT}
    return SpokenTurn(**{**fields, **overrides}, parse=parse)


def build_rejected_turn(text="blue skies", **overrides):
    return build_turn(text, [("nlu_fallback", 1.0), ("order", 0.0)], audio={"rejection": "out_of_scope"}, **overrides)
