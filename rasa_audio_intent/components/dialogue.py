"""Reads the dialogue context from a conversation's tracker."""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any

from rasa.core.processor import MessageProcessor
from rasa.shared.core.constants import IS_EXTERNAL
from rasa.shared.core.domain import Domain
from rasa.shared.core.events import BotUttered, Event, Restarted, SessionStarted, SlotSet, UserUttered
from rasa.shared.core.trackers import DialogueStateTracker

from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, MAX_DTMF_LENGTH, Button, DialogueContext, DtmfRequest
from rasa_audio_intent.text.examples import FALLBACK_INTENT

logger = logging.getLogger(__name__)

MAX_HINT_COUNT = 500
_MAX_HINT_LENGTH = 100
_PAYLOAD_PATTERN = re.compile(r"/([^{@\s]+)")
_QUESTION_PREFIX = "utter_ask_"


async def fetch_dialogue_context(processor: MessageProcessor, sender_id: str) -> DialogueContext:
    """Read the tracker of `sender_id` without creating or changing it."""
    tracker = await processor.tracker_store.retrieve(sender_id)
    if tracker is None or processor._has_session_expired(tracker):
        return EMPTY_CONTEXT
    return build_dialogue_context(tracker, processor.domain)


def build_dialogue_context(tracker: DialogueStateTracker, domain: Domain) -> DialogueContext:
    responses = list(_iterate_latest_responses(tracker))
    form_name = tracker.active_loop_name
    slot_name = tracker.get_slot("requested_slot") if form_name else _find_asked_slot(responses)
    slot = next((slot for slot in domain.slots if slot.name == slot_name), None)
    mappings = [mapping for mapping in (slot.mappings if slot else ()) if _is_active(mapping, form_name, slot_name)]
    value_mappings = [mapping for mapping in mappings if mapping["type"] in ("from_entity", "from_text")]
    intent_mappings = [mapping for mapping in mappings if mapping["type"] == "from_intent"]
    buttons = next(filter(None, map(_get_buttons, responses)), ())
    payload_intents = (match[1] for button in buttons if (match := _PAYLOAD_PATTERN.match(button.payload)))
    is_intent_required = all(mapping.get("intent") for mapping in value_mappings)
    return DialogueContext(
        active_form=form_name,
        requested_slot=slot.name if slot else None,
        expected_entities=_collect_names(value_mappings, "entity"),
        accepts_free_text=any(mapping["type"] == "from_text" for mapping in mappings),
        required_intents=_collect_names(value_mappings, "intent") if is_intent_required else (),
        excluded_intents=_collect_names(value_mappings, "not_intent"),
        expected_intents=tuple(dict.fromkeys([*_collect_names(intent_mappings, "intent"), *payload_intents])),
        prompt=" ".join(response.text for response in reversed(responses) if response.text),
        buttons=buttons,
        hints=next(filter(None, map(_get_hints, responses)), ()),
        dtmf=_find_dtmf_request(responses),
        is_sensitive=any(_get_custom_value(response, "sensitive") for response in responses),
    )


def _iterate_latest_responses(tracker: DialogueStateTracker) -> Iterator[BotUttered]:
    """Yield responses, the latest first. A question stays open across a fallback, a call event and a reminder."""
    for event in reversed(_list_events_since_accepted_answer(tracker)):
        if isinstance(event, BotUttered):
            yield event
        elif isinstance(event, Restarted | SessionStarted) or (
            isinstance(event, UserUttered)
            and event.text is not None
            and event.intent_name != FALLBACK_INTENT
            and not event.metadata.get(IS_EXTERNAL)
        ):
            return


def _list_events_since_accepted_answer(tracker: DialogueStateTracker) -> list[Event]:
    """A form that requests another slot has accepted the last message, even if its intent is the fallback."""
    events, requested_slot, message_index, start_index = list(tracker.events), None, 0, 0
    for index, event in enumerate(events):
        if isinstance(event, UserUttered):
            message_index = index
        elif isinstance(event, SlotSet) and event.key == "requested_slot" and event.value != requested_slot:
            requested_slot, start_index = event.value, message_index
    return events[start_index:]


def _find_asked_slot(responses: list[BotUttered]) -> str | None:
    """Outside a form, Rasa's naming convention `utter_ask_SLOT` tells which slot a response asks for."""
    names = (str(response.metadata.get("utter_action") or "") for response in responses)
    return next((name.removeprefix(_QUESTION_PREFIX) for name in names if name.startswith(_QUESTION_PREFIX)), None)


def _is_active(mapping: dict[str, Any], form_name: str | None, slot_name: str | None) -> bool:
    return not mapping.get("conditions") or any(
        condition.get("active_loop") == form_name and condition.get("requested_slot") in (None, slot_name)
        for condition in mapping["conditions"]
    )


def _collect_names(mappings: Iterable[dict[str, Any]], key: str) -> tuple[str, ...]:
    """Rasa accepts one name or a list of names under `key`."""
    values = (mapping.get(key) or [] for mapping in mappings)
    return tuple(dict.fromkeys(name for value in values for name in ([value] if isinstance(value, str) else value)))


def _get_buttons(response: BotUttered) -> tuple[Button, ...]:
    buttons = response.data.get("buttons") or response.data.get("quick_replies") or ()
    return tuple(
        Button(str(button["title"]), str(button.get("payload") or button["title"]))
        for button in buttons
        if isinstance(button, dict) and button.get("title") not in (None, "")
    )


def _get_custom_value(response: BotUttered, key: str) -> Any:
    custom = response.data.get("custom")
    return custom.get(key) if isinstance(custom, dict) else None


def _find_dtmf_request(responses: list[BotUttered]) -> DtmfRequest | None:
    """A later response with buttons, or one that asks for a slot, supersedes the request."""
    for response in responses:
        if (value := _get_custom_value(response, "dtmf")) not in (None, False):
            return _parse_dtmf_request(value)
        if _get_buttons(response) or _find_asked_slot([response]):
            break
    return None


def _parse_dtmf_request(value: object) -> DtmfRequest:
    """An invalid value is logged, and the keys are still collected."""
    fields = value if isinstance(value, dict) else {}
    # A length that comes from a slot is a string, and an unquoted # in YAML starts a comment.
    length, finish_on_key = str(fields.get("length") or ""), fields.get("finish_on_key") or "#"
    is_length_valid = length.isdecimal() and 1 <= int(length) <= MAX_DTMF_LENGTH
    is_key_valid = finish_on_key in ("#", "*")
    has_known_keys = value is True or (isinstance(value, dict) and value.keys() <= {"length", "finish_on_key"})
    if not (has_known_keys and is_key_valid and (is_length_valid or not length)):
        logger.warning(
            f"A response has `dtmf: {value}`. Its keys are `length`, from 1 to {MAX_DTMF_LENGTH}, "
            'and `finish_on_key`, which is "#" or "*".'
        )
    return DtmfRequest(int(length) if is_length_valid else None, finish_on_key if is_key_valid else "#")


def _get_hints(response: BotUttered) -> tuple[str, ...]:
    hints = _get_custom_value(response, "hints")
    phrases = hints if isinstance(hints, list) else [hints]
    texts = (str(phrase).strip() for phrase in phrases[:MAX_HINT_COUNT] if isinstance(phrase, str | int))
    return tuple(text for text in texts if 0 < len(text) <= _MAX_HINT_LENGTH)
