"""Builds the parses and dialogue contexts that the turn-taking tests need."""

from rasa_audio_intent.calls.backend import AudioParse
from rasa_audio_intent.text.dialogue_context import DialogueContext

FALLBACK = "nlu_fallback"
CONFIRMATION = DialogueContext(requested_slot="confirmed", expected_intents=("agree", "refuse"))


def build_question(entity, prompt="What is it?"):
    return DialogueContext(requested_slot=entity, expected_entities=(entity,), prompt=prompt)


def build_result(text, intent="request", confidence=1.0, entity=None, example=None, **audio_fields):
    """`entity` is the name and the text of an entity, and `example` is the text of the nearest example."""
    entities = []
    if entity:
        name, value = entity
        start = text.index(value)
        entities = [{"entity": name, "value": value, "start": start, "end": start + len(value)}]
    audio = {
        "rejection": "out_of_scope" if intent == FALLBACK else None,
        "nearest": [{"text": example, "intent": intent}] if example else [],
        "answer": None,
        "withheld": [],
        **audio_fields,
    }
    parse = {"text": text, "intent": {"name": intent, "confidence": confidence}, "entities": entities, "audio": audio}
    return AudioParse(parse, has_speech=bool(text), latency_ms=0)
