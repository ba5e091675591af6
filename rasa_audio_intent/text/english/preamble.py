"""Fillers, greetings and self-introductions: the words that precede a request without changing it."""

import re

from rasa_audio_intent.text.english.patterns import get_phrase_prefix_length, join_alternatives, to_word_set
from rasa_audio_intent.text.spoken_form import Words

# The recognizer spells a filled pause with any number of repeated letters.
FILLER_REGEX = r"(?:u+h*m+|u+h+|a+h+m*|e+h+m*|e+r+m*|h+m+|m{2,}|ugh)"
NONLEXICAL_NO_PHRASES = (("uh", "uh"), ("nuh", "uh"))
THANKS_REGEX = r"(?:(?:thank you|thanks|many thanks|cheers)(?: (?:very much|so much|a lot|again|kindly))?)"
_GREETING_REGEX = join_alternatives("hello, hi, hey, hiya, howdy, greetings, good (?:morning|afternoon|evening|day)")
_COURTESY_REGEX = join_alternatives(
    f"""{_GREETING_REGEX}(?: there| again)?, {THANKS_REGEX}, excuse me, sorry to bother you, sir, ma'am,
    how are you(?: doing)?(?: today)?, how's it going"""
)
_DISCOURSE_MARKER_REGEX = join_alternatives("yes, yeah, okay, alright, all right, oh, so, well, and")
FILLER_PATTERN = re.compile(FILLER_REGEX)
_COURTESY_PATTERN = re.compile(rf"\b{_COURTESY_REGEX}\b")
_PREAMBLE_PHRASE_PATTERN = re.compile(f"{_COURTESY_REGEX}|{_DISCOURSE_MARKER_REGEX}")
_REQUEST_START_REGEX = join_alternatives(
    """(?:i|we|what|when|where|how|who|why)(?:'[a-z]+)?, (?:can|could|would|will|may|do|are) (?:i|you|we), is, please,
    my [a-z]+ (?:[a-z]+ )?(?:is|was|has|got|does|did)(?:n't)?"""
)
_NAME_WORD_REGEX = (
    rf"(?!(?:{_REQUEST_START_REGEX}|and|not|no|never|don't|a|an|the|my|about|for|to|name)\b)[^\W\d_]+(?:'[a-z]+)?"
)
# A name can be any words, so it ends only where a request visibly starts.
_INTRODUCTION_PATTERN = re.compile(
    rf"(?:{_NAME_WORD_REGEX} )?(?:my name is|my name's|this is) (?:{_NAME_WORD_REGEX} ){{1,3}}?(?:and |so )*"
    rf"(?={_REQUEST_START_REGEX}\b)"
)
# A shorter remainder may be a name: "hello Mary".
_MIN_REQUEST_WORDS = 2
_FUNCTION_WORDS = to_word_set("i i'm you it the a an and but so well oh on in at of to")


def is_filler(words: Words) -> bool:
    """Whether `words` is a filled pause. "Uh-uh" and "mm-hmm" may be answers, so the bot must ask again."""
    is_answer = words in (*NONLEXICAL_NO_PHRASES, ("mm", "hmm"), ("mm", "mm"))
    content_words = remove_fillers(words)
    return not is_answer and content_words != words and set(content_words) <= {"so", "well", "and"}


def is_fragment(words: Words) -> bool:
    """Whether `words` has only function words, which the recognizer outputs for a filled pause or a false start."""
    return len(words) <= 2 and _FUNCTION_WORDS.issuperset(remove_fillers(words))


def remove_fillers(words: Words) -> Words:
    return tuple(word for word in words if not FILLER_PATTERN.fullmatch(word))


def is_courtesy(words: Words) -> bool:
    """Whether `words` greets or thanks, and says nothing else."""
    words = remove_fillers(words)
    is_covered = get_phrase_prefix_length(words, _PREAMBLE_PHRASE_PATTERN) == len(words)
    return is_covered and _COURTESY_PATTERN.search(" ".join(words)) is not None


def remove_preamble(words: Words) -> Words:
    """Return the request that follows a greeting or a self-introduction, or `words` if there is no such request."""
    content_words = remove_fillers(words)
    prefix_length = get_phrase_prefix_length(content_words, _PREAMBLE_PHRASE_PATTERN)
    prefix, text = " ".join(content_words[:prefix_length]), " ".join(content_words[prefix_length:])
    if introduction := _INTRODUCTION_PATTERN.match(text):
        text = text[introduction.end() :]
    elif not _COURTESY_PATTERN.search(prefix):
        return content_words or words
    request = tuple(text.split())
    return request if len(request) >= _MIN_REQUEST_WORDS else content_words
