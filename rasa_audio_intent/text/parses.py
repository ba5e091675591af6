"""Derives values from a parse in Rasa's format."""

from typing import Any

from rasa_audio_intent.text.dialogue_context import DialogueContext


def get_full_intent(name: str, parse: dict[str, Any]) -> str:
    """Return the predicted sub-intent of the retrieval intent `name`, such as "faq/hours", or else `name`."""
    return parse.get("response_selector", {}).get(name, {}).get("response", {}).get("intent_response_key") or name


def get_accepted_slot(parse: dict[str, Any], context: DialogueContext, next_context: DialogueContext) -> str | None:
    """Return the slot that `context` requested, if `parse` has a value for it and the bot no longer requests it.

    The intent does not show this: a `from_text` slot accepts a name even if its intent is the fallback.
    """
    intent = parse["intent"]["name"]
    is_intent_allowed = intent not in context.excluded_intents and intent in (context.required_intents or (intent,))
    has_text = context.accepts_free_text and bool(parse["text"])
    has_entity = any(entity["entity"] in context.expected_entities for entity in parse["entities"])
    is_accepted = is_intent_allowed and (has_text or has_entity)
    return context.requested_slot if is_accepted and next_context.requested_slot != context.requested_slot else None
