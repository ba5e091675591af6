"""Finds the clause in which a caller refuses an action: "don't lock my card", "there's no need to lock it".

A negation that reports a problem ("I can't find my card", "the app doesn't work") is ignored.
"""

import re
from dataclasses import dataclass

from rasa_audio_intent.text.english.directions import has_deactivating_word
from rasa_audio_intent.text.english.patterns import join_alternatives, to_word_set
from rasa_audio_intent.text.spoken_form import Words

_ADVERBS_REGEX = (
    r"(?:(?:really|actually|even|ever|currently|just|exactly|yet|please|think (?:that )?(?:i|we|you)(?:'d|'ll)?) )*"
)
_DO_NOT_REGEX = "(?:don't|dont|do not)"
_INFINITIVE_REGEX = "(?: (?:for )?you to| to| for| in| about| on| from)?"
_LEAD_IN_REGEX = "^(?:(?:no|oh|please|okay|well|wait|actually|but|and|yes|definitely|sorry) )*"
_DESIRE_CUE_REGEX = (
    rf"(?:{_DO_NOT_REGEX}|doesn't|does not|didn't|did not|never|no longer|wouldn't|would not|won't|will not) "
    rf"{_ADVERBS_REGEX}(?:be )?"
    r"(?:want|wanna|need|wish|intend|plan|require|care for|like to|like(?= an?\b)|feel like)(?:ed|ing)?"
)
_OTHER_CUE_REGEX = join_alternatives(
    rf"""(?:didn't|did not|never) {_ADVERBS_REGEX}(?:ask|asked|say|said|tell|told|mean|meant|agree|agreed),
    {_DO_NOT_REGEX} (?:have to|think (?:that )?(?:i|we|you) should|bother),
    (?:i'm|i am|we're|we are|i was) {_ADVERBS_REGEX}(?:not|no longer) {_ADVERBS_REGEX}
    ?(?:trying|looking|going|gonna|asking|calling|ready|interested|planning|here|(?=[a-z]+ing\b)),
    (?:i|we) (?:won't|will not|didn't|did not|never|wasn't)(?! (?:ask|sa[yi]|t[eo]l|mean|agree|want|need)),
    (?:shouldn't|should not|should never|mustn't|must not|must never|needn't|need not),
    (?:rather|prefer|better|let's|let us|decided|best|please)(?: that)?(?: you| we)? (?:not|didn't),
    (?:can|could|would|will) (?:you|we)(?: please)? not, (?:you|is|are|you're|sure) not to, not necessary,
    no (?:need|reason|desire|wish|intention|plans?)(?: of)?, refuse, refrain, hold off, under no circumstances,
    leave(?= [a-z' ]+ (?:alone|as it is|as is|unchanged|untouched)\b),
    decided against, changed my mind about, never ?mind,
    {_LEAD_IN_REGEX}(?:forget|skip) (?:about|(?=(?:the|that) [a-z]+ing)),
    {_LEAD_IN_REGEX}(?:not|never|avoid)"""
)
_CUE_PATTERN = re.compile(
    rf"(?<![\w'])(?:(?P<desire>{_DESIRE_CUE_REGEX})|{_OTHER_CUE_REGEX}|(?P<imperative>{_DO_NOT_REGEX}))"
    rf"(?:(?P<infinitive>{_INFINITIVE_REGEX})(?![\w'])|(?<= ))"
)
# The negation of these describes a state, or asks for a reminder.
_STATE_PATTERN = re.compile(
    _ADVERBS_REGEX
    + join_alternatives(
        """know, knew, understand, remember, recall, recogni[sz]e, reali[sz]e, think, believe, mind, care, worry, like,
        (?:let me )?(?:forget|miss), be late, seem, match, catch, (?:work|feel|see|hear)(?:ing)?, heard, saw, able,
        sure, bad, good, great, well, happy, too, so, very, enough, much, be able, been, being"""
    )
    + r"\b"
)
# These are states too, unless a desire is negated: "I didn't get my card", but "I don't want to get emails".
_RECEIVING_PATTERN = re.compile(r"(?:get|getting|got|receive|received|receiving|have|had|be sent|be on)\b")
_CONTACT_PATTERN = re.compile(
    r"(?:ever )?(?:send|sending|call|text|email|mail|message|notify|alert|contact) (?:me|us)\b"
)
# After these, a negation is dictated, hypothetical or a suggestion.
_EMBEDDING_PATTERN = re.compile(
    r"\b(?:saying|says|remind|reminder|titled|called|named|if|whether|why)\b"
    r"|\b(?:tell|text|email|message) (?!me\b|you\b)|^(?:please )?(?:play|post|tweet|write|reply|note|say|translate)\b"
)
_NEXT_CLAUSE_PATTERN = re.compile(
    r" (?:but|because|since|instead(?! of)|(?<!to )just|only(?= [a-z]+ (?:my|me|the)\b))(?: |$)"
    r"|(?:(?<!that)(?<!said)(?<!think)(?: and| so)?) (?=(?:i|i'd|i'm|i'll|i've|it's|what's|can you|could you)\b)"
)
_SUBJECT_WORDS = to_word_set("i we they people who which these those")
_OBJECT_START_WORDS = to_word_set("my the it me that this them any anything a an on off")
_ANAPHORIC_WORDS = to_word_set("do it that this so to now yet anymore after all please thanks thank you then")
_FUNCTION_WORDS = to_word_set(
    """i i'd i'm we we'd you do would there there's is it's have no oh please okay well wait actually but and so yes
    just really definitely sorry make sure whatever said told think thanks thank i've"""
)
_DETERMINERS = to_word_set("a an the my your that this any")
_STATEMENT_START_WORDS = _DETERMINERS | to_word_set(
    "i i'm i've i'll we we're we've it it's that's there there's he she they"
)
_DESIRE_PATTERN = re.compile(
    r"\b(?:want|wanted|wanna|need|'d like|i'd|would like|i'll (?:take|have)|can you|could you)\b"
)
_INDEFINITE_WORDS = to_word_set("a an another new anyone anybody someone anything")


@dataclass(frozen=True)
class NegatedRequest:
    scope: Words  # what is refused, without the negation
    preceding_words: Words
    following_words: Words
    # It declines something that the caller has or receives ("I don't want your emails"), so it asks to end that.
    is_opt_out: bool

    @property
    def is_anaphoric(self) -> bool:
        """Whether the scope refers to earlier words: "don't do that"."""
        return _ANAPHORIC_WORDS.issuperset(self.scope)

    @property
    def has_nominal_scope(self) -> bool:
        return bool(self.scope) and self.scope[0] in _DETERMINERS


def find_negated_request(words: Words) -> NegatedRequest | None:
    """Return the first negated request in `words`."""
    text = " ".join(words)
    for cue in _CUE_PATTERN.finditer(text):
        prefix, suffix = text[: cue.start()].strip(), text[cue.end() :].strip()
        boundary = _NEXT_CLAUSE_PATTERN.search(f" {suffix}")
        scope, following_text = (suffix[: boundary.start()], suffix[boundary.end() - 1 :]) if boundary else (suffix, "")
        preceding_words, scope_words = tuple(prefix.split()), tuple(scope.split())
        is_state = _STATE_PATTERN.match(scope) or (_RECEIVING_PATTERN.match(scope) and not cue["desire"])
        if cue["desire"]:
            is_state = bool(cue["infinitive"]) and re.match("forget|miss|be late", scope)
        if is_state or _EMBEDDING_PATTERN.search(prefix):
            continue
        if cue["imperative"] and _has_subject(preceding_words, scope_words):
            continue
        if scope.startswith("be ") and not cue["desire"]:
            # The subject of a passive is what is refused: "my card must not be locked".
            scope_words, preceding_words = preceding_words + scope_words, ()
        return NegatedRequest(
            scope_words,
            _strip_function_words(preceding_words),
            tuple(following_text.split()),
            _is_opt_out(cue, scope_words),
        )
    return None


def is_request(words: Words) -> bool:
    """Whether a clause is an imperative, a question or a desire, as opposed to a statement."""
    return words[0] not in _STATEMENT_START_WORDS or _DESIRE_PATTERN.search(" ".join(words)) is not None


def _has_subject(preceding_words: Words, scope: Words) -> bool:
    """Distinguish "the alerts don't arrive" from the imperative in "I like the alerts, don't stop them"."""
    previous_word = preceding_words[-1] if preceding_words else ""
    is_plural_noun = previous_word.endswith("s") and previous_word not in ("yes", "thanks")
    return previous_word in _SUBJECT_WORDS or (
        is_plural_noun and _OBJECT_START_WORDS.isdisjoint(scope[1:3]) and bool(scope)
    )


def _is_opt_out(cue: re.Match[str], scope: Words) -> bool:
    text = " ".join(scope)
    if not scope or has_deactivating_word(scope) or not _INDEFINITE_WORDS.isdisjoint(scope):
        return False
    if _CONTACT_PATTERN.match(text):
        return True
    if not cue["desire"]:
        return False
    if re.search(r"\b(?:no longer|any ?more|any longer)\b", f"{cue[0]} {text}") or _RECEIVING_PATTERN.match(text):
        return True
    # A participle or an infinitive names an action: "I don't want my limit changed".
    return not cue["infinitive"] and "to" not in scope and not any(word.endswith("ed") for word in scope[1:])


def _strip_function_words(words: Words) -> Words:
    end = len(words)
    while end and words[end - 1] in _FUNCTION_WORDS:
        end -= 1
    return words[:end]
