"""Each format reads what callers say and what Whisper writes, and survives written to spoken to written."""

import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rasa_audio_intent.text.values.base import ValueState
from rasa_audio_intent.text.values.dates import DateFormat
from rasa_audio_intent.text.values.emails import EmailFormat
from rasa_audio_intent.text.values.lexer import split_lexemes
from rasa_audio_intent.text.values.pattern import SPELLING_FORMAT, PatternFormat
from rasa_audio_intent.text.values.quantities import MoneyFormat, NumberFormat
from rasa_audio_intent.text.values.times import TimeFormat

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=50)

PHONE = PatternFormat(r"\b\d{3}-\d{3}-\d{4}\b", ["202-555-0143"])
PIN = PatternFormat(r"\d{4}", ["9023"])
CODE = PatternFormat(r"[A-Z]{2,4}\d{1,4}", ["AB12"])
NUMBER, MONEY, EMAIL = NumberFormat(["2"]), MoneyFormat(["$50"]), EmailFormat()
TIME, DATE = TimeFormat(["7:30 pm", "8 am"]), DateFormat(["March 3"])
ALL_FORMATS = [PHONE, PIN, CODE, SPELLING_FORMAT, NUMBER, MONEY, EMAIL, TIME, DATE]


def read_valid_values(value_format, text, is_expected=False):
    matches = value_format.find_values(split_lexemes(text), is_expected)
    return [match.written_form for match in matches if match.state.is_valid]


@pytest.mark.parametrize("is_expected", [False, True])
@pytest.mark.parametrize(
    ("value_format", "text", "expected_values"),
    [
        (PHONE, "It's 082 166 5364.", ["082-166-5364"]),
        (PHONE, "oh eight two, um, one double six, five three six four", ["082-166-5364"]),
        (PHONE, "one eight hundred five five five oh one two", ["180-055-5012"]),
        (PHONE, "eight hundred five five five twelve thirty-four", ["800-555-1234"]),
        (PHONE, "(415) 555-0122 is my number", ["415-555-0122"]),
        (PHONE, "four one, sorry, four two five, triple five, 0188", ["425-555-0188"]),
        (PHONE, "415 555 0122, no, 0123", ["415-555-0123"]),
        (PHONE, "555-0122", []),
        (PHONE, "1-415-555-0122-9", []),
        (PIN, "Oh, it's 4 4 1 7, thanks", ["4417"]),
        (PIN, "change it to 417", []),
        (PIN, "417 for me", []),
        (PIN, "795 1st Street", []),
        (CODE, "B as in boy, T for tango, four seven", ["BT47"]),
        (CODE, "P as in boy, X-ray 9", ["BX9"]),
        (CODE, "it's a kilo mike double two", ["KM22"]),
        (CODE, "I think it's K-L-M-U 52, 74.", ["KLMU5274"]),
        (SPELLING_FORMAT, "It's P-R-I-N-C-E.", ["PRINCE"]),
        (SPELLING_FORMAT, "H, O, double L, Y", ["HOLLY"]),
        (SPELLING_FORMAT, "I want a person", []),
        (SPELLING_FORMAT, "why", []),
        (NUMBER, "two hundred and three hundred", ["200", "300"]),
        (NUMBER, "two thousand and three thousand", ["2000", "3000"]),
        (NUMBER, "table twenty, two people", ["20", "2"]),
        (NUMBER, "make it minus five, or -3.5", ["-5", "-3.5"]),
        (NUMBER, "nineteen point oh five", ["19.05"]),
        (NUMBER, "a hundred and twenty five", ["125"]),
        (NUMBER, "1.5 million or 1,200", ["1500000", "1200"]),
        (NUMBER, "the twenty-first at 4:30", []),
        (MONEY, "two thousand fifty dollars", ["$2050"]),
        (MONEY, "two hundred... and fifty dollars", ["$250"]),
        (MONEY, "ninety-one dollars", ["$91"]),
        (MONEY, "seven dollars and five cents", ["$7.05"]),
        (MONEY, "$1,500 and 12 euros 50", ["$1500", "€12.50"]),
        (MONEY, "$12 and 50 cents", ["$12.50"]),
        (MONEY, "$7.5", []),
        (TIME, "430 pm or 4.45 P.M.", ["4:30 pm", "4:45 pm"]),
        (TIME, "uh one p m", ["1 pm"]),
        (TIME, "nine oh five in the morning", ["9:05 am"]),
        (TIME, "a quarter to one in the afternoon", ["12:45 pm"]),
        (TIME, "half past nine at night, or noon", ["9:30 pm", "12 pm"]),
        (TIME, "30 pm", []),
        (TIME, "At 3, 4, 5 p.m.", ["3:45 pm"]),
        (TimeFormat(["14:30"]), "two fifteen pm", ["14:15"]),
        (TimeFormat(["2:00PM"]), "seven a.m.", ["7:00AM"]),
        (DATE, "on the twenty-first of February", ["February 21"]),
        (DATE, "July 4th, nineteen ninety", ["July 4, 1990"]),
        (DATE, "February 30th", []),
        (DATE, "the second may be better", []),
        (DateFormat(["25/12/2020"]), "March third 2021", ["03/03/2021"]),
        (EMAIL, "my email is sales dot team at example dot org.", ["sales.team@example.org"]),
        (EMAIL, "It's J-O-E forty two at example.com, thanks", ["joe42@example.com"]),
        (EMAIL, "send it to help_desk@example.co.uk please", ["help_desk@example.co.uk"]),
        (EMAIL, "meet me at noon", []),
    ],
)
def test_values_are_read(value_format, text, expected_values, is_expected):
    assert read_valid_values(value_format, text, is_expected) == expected_values


@pytest.mark.parametrize(
    ("value_format", "text", "expected_value"),
    [
        (MONEY, "ninety three", "$93"),
        (MONEY, "twenty pounds", "£20"),
        (NUMBER, "just one", "1"),
        (PIN, "twenty, twelve", "2012"),
        (PIN, "12 for 7", "1247"),
        (CODE, "jay are 7", "JR7"),
        (TIME, "ten to five pm", "4:50 pm"),
    ],
)
def test_ambiguous_words_are_a_value_only_at_its_prompt(value_format, text, expected_value):
    assert read_valid_values(value_format, text, is_expected=True) == [expected_value]
    assert expected_value not in read_valid_values(value_format, text)


@pytest.mark.parametrize(
    ("value_format", "text", "expected_state"),
    [
        (PHONE, "415 555", ValueState.INCOMPLETE),
        (PHONE, "415 555 0122", ValueState.COMPLETE),
        (PHONE, "415 555 01223", ValueState.INVALID),
        (CODE, "A B 1", ValueState.EXTENSIBLE),
        (MONEY, "two hundred", ValueState.EXTENSIBLE),
        (MONEY, "two hundred and", ValueState.INCOMPLETE),
        (MONEY, "twelve fifty", ValueState.INVALID),
        (TIME, "four thirty", ValueState.INCOMPLETE),
        (EMAIL, "sales at example", ValueState.INCOMPLETE),
    ],
)
def test_state_tells_whether_a_value_is_finished(value_format, text, expected_state):
    assert [match.state for match in value_format.find_values(split_lexemes(text), True)] == [expected_state]


def format_amount(cents):
    return f"${cents // 100}" + (f".{cents % 100:02}" if cents % 100 else "")


def format_time(time):
    return f"{time.hour % 12 or 12}{f':{time.minute:02}' * bool(time.minute)} {'pm' if time.hour >= 12 else 'am'}"


DATES = st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 12, 31))


@pytest.mark.parametrize(
    ("value_format", "written_forms"),
    [
        (NUMBER, st.integers(-(10**7), 10**10).map(str)),
        (NUMBER, st.from_regex(r"[1-9][0-9]{0,3}\.[0-9]{1,3}", fullmatch=True)),
        (MONEY, st.integers(1, 10**9).map(format_amount)),
        (TIME, st.times().map(format_time)),
        (TimeFormat(["09:15", "17:00"]), st.times().map(lambda time: time.strftime("%H:%M"))),
        (DATE, DATES.map(lambda date: f"{date:%B} {date.day}")),
        (DateFormat(["2020-01-31"]), DATES.map(str)),
        (PHONE, st.from_regex(r"[0-9]{3}-[0-9]{3}-[0-9]{4}", fullmatch=True)),
        (CODE, st.from_regex(r"[A-Z]{2,4}[0-9]{1,4}", fullmatch=True)),
    ],
)
@deterministic_settings
@given(data=st.data())
def test_value_survives_written_to_spoken_to_written(value_format, written_forms, data):
    written_form = data.draw(written_forms)
    spoken_form = value_format.to_spoken_form(written_form)
    assert not any(map(str.isdigit, spoken_form))
    assert read_valid_values(value_format, f"it's {spoken_form}", is_expected=True) == [written_form]


@deterministic_settings
@given(st.lists(st.integers(2, 99), min_size=2, max_size=4), st.booleans())
def test_adjacent_numbers_stay_apart(numbers, is_spelled):
    words = [NUMBER.to_spoken_form(str(number)) if is_spelled else str(number) for number in numbers]
    assert read_valid_values(NUMBER, ", ".join(words)) == list(map(str, numbers))


FRAGMENTS = (
    "oh o a I one twenty hundred and point minus double sorry as in for to at dot pm past quarter of may first "
    "cents dollars $ 7 05 1,000 99999999999999999999 ² ٣ B kilo - . , : @"
)


@pytest.mark.parametrize("value_format", ALL_FORMATS)
@deterministic_settings
@given(st.lists(st.sampled_from(FRAGMENTS.split())), st.sampled_from([" ", ""]), st.booleans())
def test_any_text_gives_ordered_matches_within_it(value_format, fragments, separator, is_expected):
    text = separator.join(fragments)
    matches = list(value_format.find_values(split_lexemes(text), is_expected))
    offsets = [0, *(offset for match in matches for offset in (match.start, match.end)), len(text)]
    assert offsets == sorted(offsets)
