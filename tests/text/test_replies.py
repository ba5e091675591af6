import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.text.replies.reply import convert_reply_to_sentences
from rasa_audio_intent.text.replies.ssml import to_plain_text
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.quantities import MoneyFormat

TEMPLATE = '<speak>Hello {name}.<break time="1s"/>You owe {amount}.</speak>'


def speak_text(text, language="en"):
    return " | ".join(convert_reply_to_sentences({"text": text}, language))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$122.00", "one hundred and twenty-two dollars"),
        ("It is -$73.20.", "It is minus seventy-three dollars and twenty cents."),
        ("$-5 or £0.01", "minus five dollars or one penny"),
        ("€12,50", "twelve euros and fifty cents"),
        ("a $5 fee on $1.5M", "a five dollar fee on one point five million dollars"),
        ("$5-10/mo", "five dollars to ten dollars per month"),
        ("20 CAD", "twenty Canadian dollars"),
        ("Card ****4321", "Card ending in four three two one"),
        ("**Card ****4321**", "Card ending in four three two one"),
        ("It ends in XXXX-1234", "It ends in one two three four"),
        ("Due Mar 03. Thanks!", "Due March third. | Thanks!"),
        ("Tue, Mar. 3, 2027", "Tuesday, March third, twenty twenty-seven"),
        ("2027-03-04T14:30:00Z", "March fourth, twenty twenty-seven at two thirty PM"),
        ("03/04/2027", "March fourth, twenty twenty-seven"),
        ("21 May", "the twenty-first of May"),
        ("Mon-Fri 9-5pm", "Monday to Friday nine to five PM"),
        ("at 12:05 a.m. or 18:00", "at twelve oh five AM or six PM"),
        ("Press * to go back or # to end", "Press star to go back or pound to end"),
        ("Dial *67", "Dial star six seven"),
        ("Order #4021", "Order number four zero two one"),
        ("(312) 555-0172", "three one two, five five five, zero one seven two"),
        ("Your PIN is 1200.", "Your PIN is one two zero zero."),
        ("Your order has 120 items", "Your order has one hundred and twenty items"),
        ("AB12-7", "A, B, one two, seven"),
        ("a 3-day pass", "a three-day pass"),
        ("3-5 days", "three to five days"),
        ("100-150 guests", "one hundred to one hundred and fifty guests"),
        ("-5°C, 1 kg, 4.5%", "minus five degrees Celsius, one kilogram, four point five percent"),
        ("See https://www.example.com/help?x=1.", "See example dot com slash help."),
        ("john_doe42@example.org", "john underscore doe four two, at example dot org"),
        ("## Menu\n- *tea*\n- ~~$3~~ $2\n\n1. Pay", "Menu | tea | two dollars | one: Pay"),
        ("Hi! Dr. Lee has **[the terms](https://example.org)** 🙂\n🙂", "Hi! | Dr Lee has the terms"),
        ("👍🏽", "OK."),
        ("😢", "crying face"),
        ("---", ""),
    ],
)
def test_reply_is_converted_to_spoken_form(text, expected):
    assert speak_text(text) == expected


def test_region_and_language_select_the_reading():
    assert speak_text("03/04/2027, press #", "en-GB") == "April third, twenty twenty-seven, press hash"
    assert speak_text("## Karte ****4321: €12,50", "de") == "Karte 4 3 2 1: 12,50 €"


def test_buttons_are_numbered_choices():
    reply = {"text": "How much?", "buttons": [{"title": "$20"}, {"title": ""}, {"title": "Nothing 🙂"}]}
    expected = ["How much?", "For twenty dollars, press one.", "For Nothing, press three."]
    assert convert_reply_to_sentences(reply) == expected


def test_ssml_is_split_and_has_a_plain_reading():
    text = '<speak>Pay $5<break/> now. <say-as interpret-as="digits">120</say-as> <sub alias="Web">W</sub></speak>'
    sentences = convert_reply_to_sentences({"text": text})
    assert sentences[0] == "<speak>Pay five dollars<break/> now.</speak>"
    assert '<say-as interpret-as="digits">120</say-as>' in sentences[1]
    assert list(map(to_plain_text, sentences)) == ["Pay five dollars, now.", "one two zero Web"]


def test_malformed_ssml_is_plain_text():
    assert speak_text("<speak>Pay <b>$5</speak>") == "Pay five dollars"


@pytest.mark.parametrize("name", ["AT&T", "<break/>", "</speak><speak>", '<audio src="x"/>', "a &lt; b", "<!--"])
def test_slot_value_inside_ssml_stays_text(name):
    reply = {"text": TEMPLATE.format(name=name, amount="$2")}
    [root] = map(ElementTree.fromstring, convert_reply_to_sentences(reply, templates=[TEMPLATE]))
    assert [(element.tag, element.attrib) for element in root] == [("break", {"time": "1s"})]
    assert "".join(root.itertext()) == f"Hello {name}.You owe two dollars."


@pytest.mark.parametrize("sources", [{"templates": ["{name}"]}, {"caller_texts": ["<break/>"]}])
def test_ssml_from_a_caller_is_plain_text(sources):
    assert convert_reply_to_sentences({"text": "<speak>Hi<break/></speak>"}, **sources) == ["Hi"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(-(10**9), 10**9).filter(bool))
def test_spoken_amount_is_recognized_as_the_same_amount(cents):
    amount = f"{'-' * (cents < 0)}${abs(cents) // 100:,}.{abs(cents) % 100:02}"
    [match] = MoneyFormat(["$1,000"]).find_values(split_lexemes(speak_text(f"You have {amount} left.")))
    assert match.written_form == amount.removesuffix(".00")


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"0127$-.,:/*#%@+()<&_\n", " ", " ", "00", "2027", "Mar", "pm", "kg", "AB", "a.com"])))
def test_no_digit_or_tag_reaches_the_synthesizer(parts):
    assert not re.search(r"[\d<>]", speak_text("".join(parts)))


@pytest.mark.parametrize("language", ["en", "de"])
@pytest.mark.parametrize("character", "*•#")
def test_long_run_of_mask_characters_does_not_backtrack_exponentially(character, language):
    assert speak_text(f"Hi {character * 1000}!", language).startswith("Hi")
