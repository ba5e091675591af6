"""The lexical analysis of English utterances. It needs no model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.text.english.directions import DOWN, OFF, ON, UP, find_directions
from rasa_audio_intent.text.english.negation import find_negated_request
from rasa_audio_intent.text.english.preamble import is_filler, remove_preamble
from rasa_audio_intent.text.english.yes_no import is_clear_no, is_clear_yes, is_yes_no_question
from rasa_audio_intent.text.spoken_form import to_spoken_words

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=150)

CLEAR_YES_TEXTS = ["Yes.", "Um, yeah.", "Sure, why not?", "Yes, that's correct, thank you.", "Go ahead.", "Yes, it is."]
ACTIONS = ["lock my card", "pay the bill", "turn on the lights", "cancel my booking", "order a pizza"]
NEGATION_TEMPLATES = [
    "don't {}",
    "please do not {}",
    "never {}",
    "I don't want to {}",
    "I do not want you to {}",
    "there's no need to {}",
    "I'd rather not {}",
    "I didn't ask you to {}",
    "I'm not trying to {}",
    "can you not {}",
    "I don't think I want to {}",
    "you shouldn't {}",
    "whatever you do, don't {}",
]


def to_words(text):
    return to_spoken_words(text, "en")


@pytest.mark.parametrize("template", NEGATION_TEMPLATES)
def test_negation_scope_is_the_negated_action(template):
    for action in ACTIONS:
        negation = find_negated_request(to_words(template.format(action)))
        assert (negation.scope, negation.is_opt_out) == (to_words(action), False)


@pytest.mark.parametrize(
    "text",
    [
        "I can't find my card",
        "my password doesn't work",
        "the alerts don't arrive",
        "I don't know my balance",
        "I didn't get my checks",
        "I'm not receiving any alerts",
        "don't let me forget the meeting",
        "I don't want to miss my train",
        "why don't we book a table",
        "remind me not to eat late",
        "tell Sam I don't need a ride",
    ],
)
def test_negation_that_is_part_of_a_request_is_ignored(text):
    assert find_negated_request(to_words(text)) is None


@pytest.mark.parametrize(
    ("text", "is_opt_out"),
    [
        ("I don't want your emails", True),
        ("don't call me again", True),
        ("I no longer need my subscription", True),
        ("I don't want my card locked", False),
        ("I don't need a new card", False),
        ("I don't want the hold on my card", False),
    ],
)
def test_opt_out_declines_something_that_the_caller_has(text, is_opt_out):
    assert find_negated_request(to_words(text)).is_opt_out == is_opt_out


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("could you switch the lamp on", {ON}),
        ("turn the light on the porch off", {OFF}),
        ("I want my card unlocked", {ON}),
        ("remove the block from my card", {ON}),
        ("stop blocking my card", {ON}),
        ("put a hold on my card", {OFF}),
        ("my card is frozen", {ON}),
        ("it's too loud", {DOWN}),
        ("I'd like a higher limit", {UP}),
        ("no more alerts", {OFF}),
        ("can I stop by on Tuesday", set()),
        ("put milk on the list", set()),
        ("remind me to cancel the lease", set()),
        ("cancel the old one and add another", set()),
    ],
)
def test_direction_of_request(text, expected):
    assert find_directions(to_words(text)) & {ON, OFF, UP, DOWN} == expected


@deterministic_settings
@given(
    st.sampled_from(CLEAR_YES_TEXTS),
    st.sampled_from(["but", "wait", "no", "not", "if", "maybe", "cancel", "incorrect", "tomorrow", "change"]),
    st.integers(0, 6),
)
def test_clear_yes_with_one_more_content_word_is_not_clear(text, word, index):
    words = to_words(text)
    assert is_clear_yes(words) and not is_clear_no(words)
    assert not is_clear_yes((*words[:index], word, *words[index:]))


@pytest.mark.parametrize("text", ["Is that right?", "Are you sure?", "Thank you.", "I think so.", "Um.", "It is?", ""])
def test_question_or_hedge_is_not_a_clear_yes(text):
    assert not is_clear_yes(to_words(text))


@pytest.mark.parametrize(
    ("text", "prompt", "expected"),
    [
        ("yes, cancel it", "Shall I cancel your booking?", True),
        ("yes, $50 to savings", "Move $50 from checking to savings?", True),
        ("yes, $60 to savings", "Move $50 from checking to savings?", False),
        ("yes, from savings to checking", "Move $50 from checking to savings?", False),
        ("yes, change it", "Is that right, or do you want to change it?", False),
    ],
)
def test_yes_may_repeat_the_prompt(text, prompt, expected):
    assert is_clear_yes(to_words(text), (), to_words(prompt)) == expected


def test_yes_no_question_is_detected_by_its_last_sentence():
    assert is_yes_no_question("One latte for Ann. Is that right?")
    assert not is_yes_no_question("Is that all right? What name shall I put on the cup?")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Um...", True), ("So, uhh, hmm", True), ("Uh-huh.", False), ("Um, no.", False), ("So", False)],
)
def test_filler_has_no_content(text, expected):
    assert is_filler(to_words(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Hello, I need a new checkbook.", "I need a new checkbook"),
        ("Uh, hi Mary, my name is Jo Ann Lee, and I lost my card.", "I lost my card"),
        ("Hello, don't lock my card.", "don't lock my card"),
        ("Hello Mary.", "hello Mary"),
        ("Hi, my name is Jo.", "my name is Jo"),
        ("This is not what I ordered.", "this is not what I ordered"),
        ("Yes, I do.", "yes I do"),
    ],
)
def test_preamble_is_removed_only_before_a_request(text, expected):
    assert remove_preamble(to_words(text)) == to_words(expected)


@deterministic_settings
@given(
    st.lists(
        st.sampled_from(to_words(" ".join([*ACTIONS, *NEGATION_TEMPLATES, "hi um and but too this is"]))), max_size=9
    )
)
def test_analysis_accepts_any_word_sequence_and_adds_no_words(word_list):
    words = tuple(word_list)
    directions = find_directions(words)
    assert all(direction.opposite not in directions for direction in directions)
    assert set(remove_preamble(words)) <= set(words)
    if negation := find_negated_request(words):
        assert {*negation.scope, *negation.preceding_words, *negation.following_words} <= set(words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Now that'll be all for today.", True), ("Now, thank you.", True), ("Now.", False), ("Now that's right.", False)],
)
def test_now_before_a_closing_is_a_no(text, expected):
    assert is_clear_no(to_words(text)) == expected
