"""Recognizes a clear yes and a clear no. Both grammars are allowlists: one unknown word makes a reply unclear."""

import re
from collections.abc import Collection

from rasa_audio_intent.text.english.patterns import get_phrase_prefix_length, join_alternatives, to_word_set
from rasa_audio_intent.text.english.preamble import FILLER_REGEX, THANKS_REGEX, remove_fillers
from rasa_audio_intent.text.spoken_form import Words

YES_WORDS = to_word_set("yes yeah yep yup yea yah aye affirmative correct confirm confirmed")
NO_WORDS = to_word_set("no nope nah negative incorrect")
_NEGATION_WORDS = NO_WORDS | to_word_set("not never nothing none neither nor cannot")
_HESITATION_WORDS = to_word_set(
    """wait hold hang stop cancel pause wrong false mistake but except unless if maybe perhaps probably possibly unsure
    almost nearly later change what sorry pardon huh repeat again why who when"""
)

_NEUTRAL_REGEX = join_alternatives(
    f"""{FILLER_REGEX}, {THANKS_REGEX}, oh, well, please, sir, ma'am, madam, actually, then, now, for (?:me|now|today),
    i appreciate (?:it|that|your help)"""
)
_SUBJECT_REGEX = "(?:that|it|this|everything|all)"
_ADVERB_REGEX = "(?:(?:all|just|very|really|quite|absolutely|totally|exactly|perfectly|completely) )?"
_APPROVAL_REGEX = join_alternatives(
    """right, correct, fine, good, great, perfect, okay, alright, excellent, wonderful, lovely, awesome, brilliant,
    fantastic, cool, true, accurate, spot on"""
)
_YES_PHRASE_REGEX = join_alternatives(
    f"""{"|".join(sorted(YES_WORDS))}, ya, sure(?: thing)?, for sure, of course, absolutely, definitely, certainly,
    exactly, precisely, indeed, totally, agreed, approved?, accept, proceed, continue, you bet, by all means, uh huh,
    roger(?: that)?, {_ADVERB_REGEX}{_APPROVAL_REGEX},
    (?:{_SUBJECT_REGEX}(?:'s| is|'d be| would be|'ll be| will be)|(?:{_SUBJECT_REGEX} )?(?:all )?(?:sounds?|looks?))
    {_ADVERB_REGEX}{_APPROVAL_REGEX}(?: to me| with me| by me)?, you(?:'re| are) (?:right|correct),
    (?:that |it )?works, you(?:'ve)? got it(?: right)?, that's the one, go (?:right )?ahead(?: with (?:it|that))?,
    go for it, (?:let's |and )?do (?:it|that), please do, make it so, i (?:agree|confirm|accept|approve|do),
    i(?:'m| am) (?:sure|positive|certain), i(?:'d| would) (?:like|love) (?:that|to)"""
)
# These are a yes only after another one.
_YES_SUFFIX_REGEX = join_alternatives(
    """(?:it|that) (?:is|was|does), i (?:am|did|have|will|would), you (?:can|may), that's (?:it|all|me), why not,
    no problem, that(?:'ll| will) (?:do|work), that's what i (?:want|wanted|said|ordered), let's go, go on,
    (?:and )?(?:send|book|place|submit|process|confirm) (?:it|that|the (?:order|payment|transfer|money|booking))"""
)
# Before a closing formula, "now" is a misrecognized "no".
_NO_PHRASE_REGEX = join_alternatives(
    f"""{"|".join(sorted(NO_WORDS))}, no way, wrong, (?:absolutely|definitely|certainly|of course) not,
    not (?:really|at all|quite|exactly|now|right now|today|this time|at the moment|right|correct),
    {_SUBJECT_REGEX}(?:'s| is) {_ADVERB_REGEX}(?:wrong|incorrect|false),
    {_SUBJECT_REGEX}(?:'s not| is not| isn't) (?:quite )?(?:right|correct|it|okay|true|what i (?:want|said|ordered)),
    (?:don't|do not) do (?:it|that), please don't, i (?:don't|do not) (?:think so|want (?:it|that|to)),
    i(?:'d| would) rather not, i disagree,
    now (?:{THANKS_REGEX}|that(?:'s| is|'ll be| will be| would be) (?:all|everything))"""
)
# These are a no only after another one, as in the answer to "anything else?".
_NO_SUFFIX_REGEX = join_alternatives(
    """(?:i think )?(?:that|it)(?:'s| is| was|'ll be| will be| would be| should be|'s gonna be|'s going to be)
    (?:actually )?(?:all|it|everything)(?: (?:that )?i need(?:ed)?)?, that(?:'ll| will|'s gonna) do(?: it)?,
    (?:i'm|i am|we're) (?:good|fine|okay|all set|done), nothing(?: else| more)?, today, i don't, don't,
    it(?:'s not| isn't)"""
)
_YES_START_PATTERN = re.compile(rf"(?:{_NEUTRAL_REGEX} )*{_YES_PHRASE_REGEX}(?: |$)")
_YES_PATTERN = re.compile(f"{_YES_PHRASE_REGEX}|{_YES_SUFFIX_REGEX}|{_NEUTRAL_REGEX}")
_NO_START_PATTERN = re.compile(rf"(?:{_NEUTRAL_REGEX} )*{_NO_PHRASE_REGEX}(?: |$)")
_NO_PATTERN = re.compile(f"{_NO_PHRASE_REGEX}|{_NO_SUFFIX_REGEX}|{_NEUTRAL_REGEX}")
_ECHO_STOP_WORDS = to_word_set("a an the my your it that this them please thanks thank you i and")
_YES_NO_QUESTION_PATTERN = re.compile(
    r"(?:(?:^|[.!?,:] )(?:is|are|was|do|does|did|shall|should|would|will|can|may|have)\b[^.!?]*"
    r"|\b(?:right|correct|okay|ok|confirm|proceed|sure))\?\s*$|\byes or no\b",
    re.IGNORECASE,
)
_MAX_REPLY_WORDS = 30


def is_clear_yes(words: Words, examples: Collection[Words] = (), prompt_words: Words = ()) -> bool:
    """Whether `words` agrees without a condition, a correction or a question.

    `examples` are the bot's own ways to say yes. The reply may end by repeating part of `prompt_words`.
    """
    if not words or len(words) > _MAX_REPLY_WORDS:
        return False
    content_words = remove_fillers(words)
    starts_with_example = any(content_words[: len(example)] == example for example in examples)
    if not (starts_with_example or _YES_START_PATTERN.match(" ".join(words))):
        return False
    remainder = words[get_phrase_prefix_length(words, _YES_PATTERN, examples) :]
    return not remainder or (not YES_WORDS.isdisjoint(words[: -len(remainder)]) and _is_echo(remainder, prompt_words))


def is_clear_no(words: Words) -> bool:
    return (
        len(words) <= _MAX_REPLY_WORDS
        and _NO_START_PATTERN.match(" ".join(words)) is not None
        and get_phrase_prefix_length(words, _NO_PATTERN) == len(words)
    )


def has_negation(words: Words) -> bool:
    return any(word in _NEGATION_WORDS or word.endswith("n't") for word in words)


def has_objection(words: Words) -> bool:
    """Whether `words` has a negation, or a word that delays, doubts or corrects."""
    return has_negation(words) or not _HESITATION_WORDS.isdisjoint(words)


def is_yes_no_question(prompt: str) -> bool:
    return _YES_NO_QUESTION_PATTERN.search(prompt) is not None


def _is_echo(words: Words, prompt_words: Words) -> bool:
    """Whether the content words of `words` are a subsequence of a prompt that offers no alternative."""
    content_words = [word for word in words if word not in _ECHO_STOP_WORDS]
    remaining_prompt_words = iter(prompt_words)
    return (
        bool(content_words)
        and "or" not in prompt_words
        and not has_negation(words)
        # A question repeats the prompt too: "yes, is that right?".
        and words[0] not in ("is", "are", "do", "did", "should", "shall", "would", "can")
        and all(word in remaining_prompt_words for word in content_words)
    )
