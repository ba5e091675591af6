"""Decides whether speech that overlaps the bot's reply is a turn."""

import re

from rasa_audio_intent.calls.backend import Parse
from rasa_audio_intent.calls.completeness import is_understood
from rasa_audio_intent.calls.phrases import is_backchannel, split_words
from rasa_audio_intent.calls.playback import PlaybackPosition
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.english.preamble import NONLEXICAL_NO_PHRASES, is_courtesy
from rasa_audio_intent.text.english.yes_no import has_objection, is_clear_no, is_clear_yes
from rasa_audio_intent.text.spoken_form import Words

BACKCHANNEL, EARLY_AFFIRMATION = "backchannel", "early_affirmation"

_AFFIRMATION_INTENT_PATTERN = re.compile(r"(?:^|_)(?:affirm|affirmative|confirm|yes)$", re.IGNORECASE)
_MAX_BACKCHANNEL_WORDS = 2


def get_ignore_reason(parse: Parse, context: DialogueContext, position: PlaybackPosition | None) -> str | None:
    """Return why `parse` is no turn when it is spoken at `position` of a reply, or None if it is a turn."""
    if position is None or position.is_reply_played:
        return None
    words = split_words(parse["text"] or "")
    has_expected_value = any(entity["entity"] in context.expected_entities for entity in parse["entities"])
    # "Hi" and "hey" request nothing, and are what the recognizer makes of many an "okay" and "mhm".
    other_words = tuple(word for word in words if not is_courtesy((word,)))
    if (
        words
        and (not other_words or is_backchannel(other_words))
        and not (has_expected_value or words in NONLEXICAL_NO_PHRASES)
    ):
        return BACKCHANNEL
    if _is_affirmation(parse, words):
        return None if position.is_question_played else EARLY_AFFIRMATION
    if has_expected_value or context.accepts_free_text or parse["audio"].get("withheld") or _is_objection(parse, words):
        return None
    # The recognizer has no fixed spelling for "mhm", so a short utterance that is not understood is taken for one.
    return BACKCHANNEL if len(words) <= _MAX_BACKCHANNEL_WORDS and not is_understood(parse) else None


def _is_objection(parse: Parse, words: Words) -> bool:
    is_no = is_clear_no(words) or words in NONLEXICAL_NO_PHRASES
    return is_no or parse["audio"]["rejection"] == "negated" or has_objection(words)


def _is_affirmation(parse: Parse, words: Words) -> bool:
    """An intent of any name is an affirmation if one of its examples near the utterance is."""
    intent = parse["intent"]["name"]
    if is_clear_yes(words) or _AFFIRMATION_INTENT_PATTERN.search(intent or ""):
        return True
    examples = (split_words(example["text"]) for example in parse["audio"]["nearest"] if example["intent"] == intent)
    return not _is_objection(parse, words) and any(map(is_clear_yes, examples))
