"""Estimates from a partial parse whether the caller has finished, and how long to wait for more speech.

The rules use English function words and the state of the requested value, never an intent's name.
"""

import re
from enum import Enum

from rasa_audio_intent.calls.backend import AudioParse, Parse
from rasa_audio_intent.calls.buttons import select_button_by_text
from rasa_audio_intent.calls.phrases import is_backchannel, split_words
from rasa_audio_intent.calls.repair import find_repair_request
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.english.preamble import THANKS_REGEX, is_courtesy, is_filler
from rasa_audio_intent.text.english.yes_no import YES_WORDS, is_clear_no, is_clear_yes
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.spoken_form import Words
from rasa_audio_intent.text.values.base import ValueState


class Completeness(Enum):
    FINAL_VALUE = "final_value"  # the utterance ends with the requested number or time
    COMPLETE = "complete"  # the requested value, an expected intent, or a closing formula
    REQUEST = "request"  # an accepted request or command
    NO_SPEECH = "no_speech"
    STATEMENT = "statement"  # understood, but often followed by more: "I lost my card"
    UNCERTAIN = "uncertain"  # a greeting, speech that is not understood, or a value that may continue
    INCOMPLETE = "incomplete"


# Fitted on the pauses that `python -m benchmarks.turn_taking SUITES/bank --material` counts.
TIMEOUTS_SECONDS = {
    Completeness.FINAL_VALUE: 0.15,
    Completeness.COMPLETE: 0.25,
    Completeness.REQUEST: 0.47,
    Completeness.NO_SPEECH: 0.6,
    Completeness.STATEMENT: 0.9,
    Completeness.UNCERTAIN: 1.35,
    Completeness.INCOMPLETE: 2.4,
}
MAX_TIMEOUT_SECONDS = max(TIMEOUTS_SECONDS.values())

_MIN_CONFIDENCE = 0.6
_MAX_DOUBTFUL_CONFIDENCE = 0.9

# The patterns below match the lower-case words of a transcript, joined by single spaces.
_DANGLING_PATTERN = re.compile(
    r"(?:^| )(?:and|or|but|because|if|the|a|an|my|your|our|to|of|from|with|for|at|into|between|than|i|i'm|i'd|i'll"
    r"|it's|(?:i|we)(?:'d| would| just)? (?:like|want|wanted|need)|wanna|gonna|(?:can|could|would) (?:you|i|we)"
    r"|(?:can|could|may) i (?:have|get)|(?:give|get|make) me|(?:number|name|address|code|amount) is)$"
)
_CLOSING_PATTERN = re.compile(
    rf"(?:^| )(?:{THANKS_REGEX}(?: for your \w+)?|bye|goodbye|please"
    r"|(?:that's|that is|that was|be) (?:actually |really )?(?:all|it|everything)(?: i need(?:ed)?)?|nothing else)"
    r"(?: (?:for )?(?:me|today|now))*$"
)
_INTRODUCTION_PATTERN = re.compile(r"^(?:\S+ ){0,3}?(?:name is|name's)(?= |$)")
# "This is" and "I'm" introduce a name only before a capitalized word, so this pattern matches the original text.
_NAME_PATTERN = re.compile(r"^(?:\S+ ){0,2}?(?i:this is|it's|i'm|i am)(?: [A-Z][\w'.-]*){1,3}(?: here| speaking)?\W*$")
_MAX_NAME_WORDS = 3
_REQUEST_PATTERN = re.compile(
    r"\b(?:like|love|want|wanted|wanna|need|needed|calling|looking|wondering|can|could|may|will|would|please"
    r"|what|what's|when|where|where's|which|who|why|how)\b"
)
_SUBJECT_PATTERN = re.compile(r"^(?:my|the|there)\b|\b(?:i|i've|i'm|we|we've)\b")
_ANSWER_PREFIX_PATTERN = re.compile(r"\d|\b(?:my|the|it|it's|its|that's|let's|let me|one (?:second|moment))\b")
_SOURCE_ONLY_PATTERN = re.compile(r"^(?!.*\bto (?:my|the)\b).*\bfrom (?!.*\b(?:to|into|please)\b)")
_WHOLE_AMOUNT_PATTERN = re.compile(r"[$£€][\d,]+$|\d (?:dollars|pounds|euros)$")
_NUMERIC_END_PATTERN = re.compile(r"\d(?: ?[ap]\.?m)?\W*$", re.IGNORECASE)
_ADDRESS_PATTERN = re.compile(r"\baddress\b", re.IGNORECASE)


def select_timeout_seconds(result: AudioParse, context: DialogueContext) -> float:
    """Return the trailing silence that ends the utterance whose partial parse is `result`."""
    return TIMEOUTS_SECONDS[classify_completeness(result, context)]


def classify_completeness(result: AudioParse, context: DialogueContext) -> Completeness:
    parse = result.parse
    words = split_words(parse["text"] or "")
    # "Uh-uh" and "mm-hmm" end with a filler, but are answers.
    is_hesitation = is_filler(words[-1:]) and (len(words) != 2 or is_filler(words) or not is_filler(words[:1]))
    if is_hesitation or parse["audio"]["rejection"] == "filler":
        return Completeness.INCOMPLETE
    if not (result.has_speech and words):
        # The first syllable of a value is easily mistaken for noise, and must stay in the clip.
        return Completeness.INCOMPLETE if parse["audio"]["answer"] else Completeness.NO_SPEECH
    if parse["audio"]["answer"] in (None, "missing") and _is_handled_by_call(parse["text"], context):
        return Completeness.REQUEST
    if parse["audio"]["answer"]:
        return _classify_answer(parse, words, context)
    return _classify_sentence(parse, words, context)


def _is_handled_by_call(text: str, context: DialogueContext) -> bool:
    """The classifier often rejects a button's title or a repair request, which the call resolves without it."""
    is_value_expected = bool(context.expected_entities)
    button = select_button_by_text(text, context.buttons, is_number_expected=is_value_expected)
    return button is not None or find_repair_request(text, is_value_expected) is not None


def _classify_answer(parse: Parse, words: Words, context: DialogueContext) -> Completeness:
    state, phrase = parse["audio"]["answer"], " ".join(words)
    if state in (ValueState.INCOMPLETE, ValueState.INVALID) or parse["audio"]["withheld"]:
        return Completeness.INCOMPLETE
    # A code or a spelled word may end with the letter A or I.
    if len(words[-1]) > 1 and _DANGLING_PATTERN.search(phrase):
        return Completeness.INCOMPLETE
    if state == ValueState.EXTENSIBLE:
        return Completeness.UNCERTAIN
    if state == ValueState.COMPLETE:
        return _classify_value(parse, phrase, context)
    is_preamble = _ANSWER_PREFIX_PATTERN.search(phrase) or is_clear_yes(words) or is_courtesy(words)
    # A street or a city is accepted as some intent too, but shares no word with that intent's examples.
    is_other_request = is_understood(parse) and any(
        example["intent"] == parse["intent"]["name"] and set(words) & set(split_words(example["text"]))
        for example in parse["audio"]["nearest"]
    )
    return Completeness.STATEMENT if is_other_request and not is_preamble else Completeness.INCOMPLETE


def _classify_value(parse: Parse, phrase: str, context: DialogueContext) -> Completeness:
    if _ADDRESS_PATTERN.search(context.prompt) and _may_be_house_number(parse, context):
        return Completeness.INCOMPLETE
    if _SOURCE_ONLY_PATTERN.search(phrase):  # "from checking", before "to savings"
        return Completeness.STATEMENT
    if _WHOLE_AMOUNT_PATTERN.search(parse["text"]):  # Cents may follow.
        return Completeness.STATEMENT
    return Completeness.FINAL_VALUE if _NUMERIC_END_PATTERN.search(parse["text"]) else Completeness.COMPLETE


def _may_be_house_number(parse: Parse, context: DialogueContext) -> bool:
    """A zip code ends an address. Digits at its start, or before more words, only happen to have that format."""
    entities = [entity for entity in parse["entities"] if entity["entity"] in context.expected_entities]
    if not (entities and "start" in entities[-1]):
        return False
    start, end = entities[-1]["start"], entities[-1]["end"]
    prefix, suffix = (" ".join(split_words(part)) for part in (parse["text"][:start], parse["text"][end:]))
    is_misplaced = prefix.endswith("address is") or (suffix != "" and not _CLOSING_PATTERN.search(suffix))
    return parse["text"][start:end].isdigit() and is_misplaced


def _classify_sentence(parse: Parse, words: Words, context: DialogueContext) -> Completeness:
    phrase = " ".join(words)
    is_command = is_understood(parse) and len(words) == 1
    if not is_command and _DANGLING_PATTERN.search(phrase) and not _CLOSING_PATTERN.search(phrase):
        return Completeness.INCOMPLETE
    if context.accepts_free_text and parse["intent"]["name"] not in context.excluded_intents:
        return Completeness.STATEMENT
    if introduction := _INTRODUCTION_PATTERN.match(phrase):
        phrase = phrase[introduction.end() :].strip()
    if (introduction and len(phrase.split()) <= _MAX_NAME_WORDS) or _NAME_PATTERN.match(parse["text"]):
        return Completeness.INCOMPLETE
    if is_understood(parse) and parse["intent"]["name"] in context.expected_intents:
        return Completeness.COMPLETE
    is_closing = _CLOSING_PATTERN.search(phrase) is not None
    # Thanks is no answer to a question. The word after a greeting may be the bot's name.
    is_unanswered = is_closing and context.prompt.rstrip().endswith("?") and YES_WORDS.isdisjoint(words)
    if (is_courtesy(words) and is_unanswered) or (not is_closing and (is_courtesy(words) or is_courtesy(words[:-1]))):
        return Completeness.UNCERTAIN
    if len(words) > 1 and (is_closing or is_clear_no(words)):
        return Completeness.COMPLETE
    if not is_understood(parse):
        return Completeness.UNCERTAIN
    is_statement = _SUBJECT_PATTERN.search(phrase) and not _REQUEST_PATTERN.search(phrase)
    return Completeness.STATEMENT if is_statement or is_backchannel(words) else Completeness.REQUEST


def is_doubtful(parse: Parse) -> bool:
    """Return whether `parse` has neither a confident intent nor the start of the requested value."""
    is_confident = is_understood(parse) and parse["intent"]["confidence"] > _MAX_DOUBTFUL_CONFIDENCE
    return not is_confident and parse["audio"]["answer"] in (None, "missing")


def is_understood(parse: Parse) -> bool:
    return bool(parse["intent"]["name"] != FALLBACK_INTENT and parse["intent"]["confidence"] >= _MIN_CONFIDENCE)
