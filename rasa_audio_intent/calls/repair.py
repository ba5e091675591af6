"""Recognizes a caller's requests about the call itself: to repeat the last reply, or to wait."""

import re
from collections.abc import Collection, Iterable
from enum import Enum

from rasa_audio_intent.text.examples import FALLBACK_INTENT, Example
from rasa_audio_intent.text.values.lexer import split_lexemes


class RepairRequest(str, Enum):
    REPEAT = "repeat"
    HOLD = "hold"


_COURTESY = r"(?:i'm sorry|sorry|excuse me|please|oh|ok|okay|well|yes|yeah|thanks|thank you|for me)"
_MODAL = r"(?:(?:can|could|would|will) you |would you mind |do you mind )?(?:please |just )*"
_OBJECT = r"(?:that|it|this|yourself|what you (?:just )?said|the (?:question|options|choices|menu|last part))"
_AGAIN = r"(?:again|(?:one|1) more time|once more|once again)"
_DURATION = r"(?:a|one|1|two|2) (?:second|sec|moment|minute|mo)s?"
_PHRASES = {
    RepairRequest.REPEAT: (
        rf"{_MODAL}repeat(?:ing)?(?: {_OBJECT})?(?: {_AGAIN})?",
        rf"{_MODAL}(?:say|saying|read|tell me)(?: {_OBJECT})? {_AGAIN}",
        rf"(?:can|could|may) i hear {_OBJECT} {_AGAIN}",
        r"come again|(?:i )?beg your pardon|pardon(?: me)?|what|say what|(?:one|1) more time",
        r"what (?:was that(?: again)?|did you (?:just )?say|was the question|were the (?:options|choices)(?: again)?)",
        r"i (?:didn't|did not|couldn't|could not) (?:quite )?(?:catch|hear|get) (?:that|you|it)|i missed that",
    ),
    RepairRequest.HOLD: (
        rf"{_MODAL}(?:hold on|hang on|hold|wait|bear with me)(?: (?:for |just )*{_DURATION})?",
        rf"(?:{_MODAL}give me |i need )?(?:just )?{_DURATION}",
        r"let me (?:just )?(?:check|see|look|think|(?:find|get|grab) (?:it|that|a pen)|look (?:it|that) up)",
    ),
}
# The whole utterance must consist of such phrases: "repeat my last order" and "wait, cancel that" are for the bot.
_PATTERNS = {
    request: re.compile(rf"(?:{_COURTESY} )*(?:(?:{'|'.join(phrases)}) (?:{_COURTESY} )*){{1,3}}")
    for request, phrases in _PHRASES.items()
}
# "Two minutes" alone may be the value that the bot asked for.
_POSSIBLE_ANSWER_PATTERN = re.compile(r"(?:a|one|1|two|2) (?:second|minute)s? ")
_INTENT_NAME_PATTERNS = {
    RepairRequest.REPEAT: re.compile(r"(?:(?:ask|request|please)_)?(?:repeat(?:_that|_last)?|say_(?:that_)?again)"),
    RepairRequest.HOLD: re.compile(r"(?:(?:ask|request|please)_)?(?:hold(?:_on)?|wait)"),
}
_MAX_REQUEST_CHARACTERS = 120
_OUT_OF_SCOPE_INTENTS = frozenset({FALLBACK_INTENT, "out_of_scope"})


def find_repair_request(text: str, is_value_expected: bool = False) -> RepairRequest | None:
    """Return the request that `text` consists of. Only English is recognized."""
    if len(text) > _MAX_REQUEST_CHARACTERS or text.startswith("/"):
        return None
    words = "".join(f"{lexeme.text} " for lexeme in split_lexemes(text))
    if is_value_expected and _POSSIBLE_ANSWER_PATTERN.fullmatch(words):
        return None
    return next((request for request, pattern in _PATTERNS.items() if pattern.fullmatch(words)), None)


def list_bot_repairs(intent_names: Collection[str], examples: Iterable[Example]) -> frozenset[RepairRequest]:
    """Return the requests that the bot has an intent for, judging by the intents' names and examples.

    One example does not suffice unless a third of its intent's examples are such requests: "wait" may be an example
    of `deny`, which would otherwise receive every "hold on".
    """
    requests = {
        request for request, pattern in _INTENT_NAME_PATTERNS.items() if any(map(pattern.fullmatch, intent_names))
    }
    requests_by_intent: dict[str, list[RepairRequest | None]] = {}
    for example in examples:
        if example.intent not in _OUT_OF_SCOPE_INTENTS:
            requests_by_intent.setdefault(example.intent, []).append(find_repair_request(example.text))
    for found in requests_by_intent.values():
        requests.update(request for request in RepairRequest if 3 * found.count(request) >= len(found))
    return frozenset(requests)
