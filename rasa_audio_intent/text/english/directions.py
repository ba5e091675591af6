"""Extracts the direction of a request, such as on or off, which separates intents with otherwise equal wording."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rasa_audio_intent.text.english.patterns import join_alternatives, to_word_set
from rasa_audio_intent.text.spoken_form import Words


class Direction(NamedTuple):
    axis: str
    sign: int  # 1 or -1

    @property
    def opposite(self) -> "Direction":
        return Direction(self.axis, -self.sign)

    @property
    def is_morphological(self) -> bool:
        """Whether the axis is one verb, with and without the prefix "un"."""
        return self.axis.startswith("un-")


ON, OFF = Direction("activation", 1), Direction("activation", -1)
UP, DOWN = Direction("amount", 1), Direction("amount", -1)

_CANCELING_VERBS = to_word_set(
    """cancel stop delete remove erase undo revoke reverse abort terminate discontinue disable deactivate unsubscribe
    scrap"""
)
# Each is also a noun for a restriction, whose removal is `ON`: "lift the freeze".
_RESTRICTING_VERBS = to_word_set("lock freeze block suspend mute pause restrict ban silence")
_RESTRICTION_NOUNS = _RESTRICTING_VERBS | to_word_set("hold suspension restriction restrictions cancellation")
_RESTRICTED_STATES = to_word_set("locked frozen blocked suspended muted paused restricted disabled deactivated")
_VERB_DIRECTIONS = {
    verb: direction
    for direction, verbs in {
        ON: to_word_set(
            """enable activate reactivate start restart resume restore reinstate renew reopen open subscribe resubscribe
            enroll enrol register join add create connect reconnect allow arm unlock unfreeze unblock unmute unpause
            unsuspend thaw release"""
        ),
        OFF: _CANCELING_VERBS
        | _RESTRICTING_VERBS
        | to_word_set("close shut end quit halt cease kill clear disconnect disarm disallow deregister unenroll"),
        UP: to_word_set("raise increase boost upgrade extend expand enlarge brighten maximize bump double heat warm"),
        DOWN: to_word_set("lower decrease reduce downgrade shorten shrink dim darken minimize cut cap halve cool"),
    }.items()
    for verb in verbs
}
_COMPARATIVE_DIRECTIONS = dict.fromkeys(
    to_word_set("higher bigger larger greater louder brighter warmer hotter faster longer more"), UP
) | dict.fromkeys(
    to_word_set("lower smaller quieter softer dimmer darker cooler colder slower shorter less fewer"), DOWN
)
# "Too high" asks for less.
_EXCESS_DIRECTIONS = dict.fromkeys(to_word_set("high big large loud bright warm hot fast"), DOWN) | dict.fromkeys(
    to_word_set("low small quiet soft dim dark cool cold slow tight"), UP
)
_PARTICLE_DIRECTIONS = {"on": ON, "off": OFF, "up": UP, "down": DOWN}
_PARTICLE_VERBS = to_word_set("turn switch power flip toggle put bring take crank keep leave")
# Each side of a pair counts at any position in the utterance.
_ANTONYM_REGEXES = (
    ("buy|purchase", "sell"),
    ("deposit", "withdraw|withdrawal"),
    ("accept|approve", "decline|reject"),
    ("next", "previous"),
    ("forward|forwards", "backward|backwards|rewind"),
    ("upload", "download"),
    ("import", "export"),
    ("arrive|arrives|arrivals?", "depart|departs|departures?"),
    ("later|postpone", "earlier|sooner"),
    ("public", "private"),
    ("login|(?:log|sign|check|clock|zoom)(?: me| us)? in", "logout|(?:log|sign|check|clock|zoom)(?: me| us)? out"),
)
_PHRASE_REGEXES = (
    (OFF, "opt(?: me)? out, shut (?:it )?(?:down|off), cut (?:it )?off, get rid of, call off, too many"),
    (OFF, "(?:tired|sick|enough) of, fed up, (?:put|place) (?:a|an)(?: [a-z]+)? (?:hold|stop|end|freeze|block|lock)"),
    (OFF, "(?:put|place)(?: [a-z]+)+ on (?:hold|pause|mute)"),
    (ON, "opt(?: me)? in(?:to)?, sign(?: me| us)? up, back on"),
)
_PHRASE_PATTERNS = [(direction, re.compile(rf"\b{join_alternatives(regex)}\b")) for direction, regex in _PHRASE_REGEXES]
_ANTONYM_PATTERNS = [
    (Direction(pair[0], sign), re.compile(rf"\b(?:{regex})\b"))
    for pair in _ANTONYM_REGEXES
    for sign, regex in zip((1, -1), pair)
]
# The words that may precede the main verb of a request.
_LEAD_IN_WORDS = to_word_set(
    """i i'd i'm i'll we we'd you me us am is it can could would will may should must do how please kindly just now to
    want wanna wanted need like love wish have go going gonna ahead let's help try trying calling possible able mind
    time okay yes no oh well actually also then really temporarily permanently immediately quickly completely"""
)
_CLAUSE_BOUNDARY_PATTERN = re.compile(r" (?:and|but|so|then|because) | (?=(?:please|i|i'd|can you|could you) )")
_STATE_VERBS = to_word_set("is are was were got been it's that's still")
_NON_CANCELING_PATTERN = re.compile(r"\bstop (?:by|in|over|at)\b")


def find_directions(words: Words) -> frozenset[Direction]:
    """Return at most one direction for each axis. An axis on which the utterance goes both ways is omitted."""
    text = _NON_CANCELING_PATTERN.sub("visit", " ".join(words)).replace("no more ", "stop ")
    directions = {direction for clause in _split_clauses(text) for direction in _find_clause_directions(clause)}
    directions |= {direction for direction, pattern in _ANTONYM_PATTERNS if pattern.search(text)}
    explicit_axes = {direction.axis for direction in directions}
    directions |= {direction for direction in _find_implied_directions(words) if direction.axis not in explicit_axes}
    signs_by_axis = defaultdict(set)
    for axis, sign in directions:
        signs_by_axis[axis].add(sign)
    return frozenset(direction for direction in directions if len(signs_by_axis[direction.axis]) == 1)


def is_cancellation(words: Words) -> bool:
    """Whether the main verb undoes its object, which makes the utterance the opposite of a plain request for it."""
    clause = next(_split_clauses(" ".join(words)), ())
    return len(clause) > 1 and OFF in find_directions(words) and (clause[0] in _CANCELING_VERBS or "off" in clause[1:2])


def remove_direction_words(words: Words) -> Words:
    """Return the topic of a request, which it shares with its opposite."""
    return tuple(word for word in words if word not in _VERB_DIRECTIONS and word not in _PARTICLE_DIRECTIONS) or words


def has_deactivating_word(words: Words) -> bool:
    return any(word == "off" or word in _RESTRICTION_NOUNS or _get_verb_direction(word) == OFF for word in words)


def _split_clauses(text: str) -> Iterator[Words]:
    """Yield each clause from its main verb."""
    for clause in _CLAUSE_BOUNDARY_PATTERN.split(text):
        words = clause.split()
        start = next((index for index, word in enumerate(words) if word not in _LEAD_IN_WORDS), len(words))
        if words[start:]:
            yield tuple(words[start:])


def _find_clause_directions(clause: Words) -> Iterator[Direction]:
    verb, *arguments = clause
    if direction := _find_predicate_direction(clause):
        removes_restriction = direction == OFF or verb in ("lift", "release")
        if _list_lemmas(verb).isdisjoint({*_RESTRICTING_VERBS, "put", "place"}) and _has_restriction(arguments):
            direction = ON if removes_restriction else OFF
        yield direction
    elif verb == "lift":
        yield ON if _has_restriction(arguments) else UP
    # Any verb has an opposite with the prefix "un", so each verb is an axis of its own.
    yield Direction(f"un-{verb.removeprefix('un')}", -1 if verb.startswith("un") else 1)


def _find_predicate_direction(clause: Words) -> Direction | None:
    verb, text = clause[0], " ".join(clause)
    for direction, pattern in _PHRASE_PATTERNS:
        if pattern.search(text):
            return direction
    if not verb.endswith("ed") and (verb_direction := _get_verb_direction(verb)):
        return verb_direction
    particles = [word for word in clause[1:] if word in _PARTICLE_DIRECTIONS]
    if particles and not _PARTICLE_VERBS.isdisjoint(_list_lemmas(verb)):
        # "On" is also a preposition: "turn the light on the porch off", "put milk on the list".
        particle = next((word for word in particles if word != "on"), "on")
        if particle != "on" or "on" in (clause[1], clause[-1]) or verb in ("turn", "switch"):
            return _PARTICLE_DIRECTIONS[particle]
    if _STATE_VERBS.isdisjoint(clause):
        # A desired result: "I want my card unlocked", "lights off".
        last_word = next((word for word in reversed(clause) if word not in ("please", "now", "again")), verb)
        if last_word.endswith(("ed", "frozen")) or last_word == "open":
            return _get_verb_direction(last_word)
        if len(clause) <= 3 or clause[-2:-1] in (("turned",), ("switched",)):
            return _PARTICLE_DIRECTIONS.get(last_word)
    return None


def _find_implied_directions(words: Words) -> Iterator[Direction]:
    for index, word in enumerate(words):
        previous_word = words[index - 1] if index else ""
        if previous_word == "too" and word in _EXCESS_DIRECTIONS:
            yield _EXCESS_DIRECTIONS[word]
        elif word in _COMPARATIVE_DIRECTIONS and previous_word not in ("no", "any"):
            yield _COMPARATIVE_DIRECTIONS[word]
        elif word in _RESTRICTED_STATES and not _STATE_VERBS.isdisjoint(words[:index]):
            # "My card is locked" asks to unlock it, unlike "make sure that it is locked".
            yield OFF if "sure" in words[:index] else ON


def _has_restriction(words: list[str]) -> bool:
    return any(
        word in _RESTRICTION_NOUNS or (word.endswith("ing") and not _RESTRICTING_VERBS.isdisjoint(_list_lemmas(word)))
        for word in words[:4]
    )


def _get_verb_direction(word: str) -> Direction | None:
    return next((_VERB_DIRECTIONS[lemma] for lemma in sorted(_list_lemmas(word)) if lemma in _VERB_DIRECTIONS), None)


def _list_lemmas(word: str) -> set[str]:
    """Return the base forms that `word` may have as a participle or a gerund. Some are not words."""
    stem = re.sub(r"(?:ed|ing)$", "", word)
    return {word.replace("frozen", "freeze")} if stem == word else {word, stem, stem + "e", stem[:-1]}
