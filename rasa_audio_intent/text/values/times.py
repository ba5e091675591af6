"""Times of day."""

import re
from collections.abc import Sequence

from rasa_audio_intent.text.values.base import ValueFormat, ValueReading, ValueState
from rasa_audio_intent.text.values.cardinals import ZERO_WORDS, read_cardinal, spell_cardinal
from rasa_audio_intent.text.values.lexer import Lexemes

TIME_PATTERN = re.compile(r"(\d{1,2})(?:[:.](\d\d))?(?:(\s?)([ap]\.?m\b\.?)|\so'clock)?", re.IGNORECASE)
# Whisper writes "630am" for six thirty, and "9M" for nine a.m.
_MISSING_COLON_PATTERN = re.compile(r"(?<![\w$£€.,:-])(1[0-2]|[1-9])(?=[0-5]\d ?[ap]\.?m\b)", re.IGNORECASE)
_ELIDED_MERIDIEM_PATTERN = re.compile(
    r"((?:^|\b(?:at|for|by|until|from|to|around|before|after)) ?(?:1[0-2]|[1-9])(?:[:.][0-5]\d)?)m\b", re.IGNORECASE
)
_MERIDIEM_PHRASES = {
    "am": ("am", "a m", "in the morning"),
    "pm": ("pm", "p m", "in the afternoon", "in the evening"),
    "night": ("at night",),
}
_NAMED_TIMES = {"noon": 12, "midday": 12, "midnight": 0}
_MINUTES_BY_FRACTION = {"quarter": 15, "half": 30}
_DIRECTION_BY_WORD = {"past": 1, "after": 1, "to": -1, "till": -1, "before": -1}


def repair_clock_times(transcript: str) -> str:
    return _ELIDED_MERIDIEM_PATTERN.sub(r"\1am", _MISSING_COLON_PATTERN.sub(r"\1:", transcript))


class TimeFormat(ValueFormat):
    def __init__(self, example_values: Sequence[str] = ()) -> None:
        matches = [match for value in example_values if (match := TIME_PATTERN.fullmatch(value))]
        twelve_hour_matches = [match for match in matches if match[4]]
        self._is_24_hour = not twelve_hour_matches and any(int(match[1]) > 12 for match in matches)
        self._needs_meridiem = bool(matches) and len(twelve_hour_matches) == len(example_values)
        self._has_zero_minutes = self._is_24_hour or any(match[2] == "00" for match in matches)
        self._hour_width = 2 if any(match[1].startswith("0") for match in matches) else 1
        self._meridiem_form = "".join(twelve_hour_matches[0].group(3, 4)) if twelve_hour_matches else " am"

    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        text = lexemes[index].text
        if text in _NAMED_TIMES or (text in ("twelve", "12") and lexemes.get_text(index + 1) in _NAMED_TIMES):
            index += text not in _NAMED_TIMES
            return ValueReading(index + 1, self._format_time(60 * _NAMED_TIMES[lexemes[index].text], True))
        relative_time = _read_relative_time(lexemes, index, is_expected)
        minute_offset, index = relative_time or (0, index)
        if not (clock_time := _read_clock_time(lexemes, index)):
            return None
        hour, minute, index, is_explicit = clock_time
        end_index = lexemes.skip_words(index, "o'clock", "o clock")
        is_explicit |= end_index > index or relative_time is not None
        meridiem, end_index = _read_meridiem(lexemes, end_index)
        if hour > (12 if meridiem else 23) or minute > 59 or not (meridiem or is_explicit or is_expected):
            return None
        if meridiem:
            is_afternoon = meridiem == "pm" or (meridiem == "night" and 5 < hour < 12)
            hour = hour % 12 + 12 * is_afternoon
        is_unambiguous = bool(meridiem) or hour > 12 or hour == 0 or self._is_24_hour
        minutes = 60 * hour + minute + minute_offset
        if is_unambiguous:
            return ValueReading(end_index, self._format_time(minutes % (24 * 60), True))
        state = ValueState.INCOMPLETE if self._needs_meridiem and is_expected else ValueState.EXTENSIBLE
        return ValueReading(end_index, self._format_time(minutes, False), state)

    def to_spoken_form(self, written_form: str) -> str:
        if not (match := TIME_PATTERN.fullmatch(written_form)):
            return written_form
        hour, minute, meridiem = int(match[1]), int(match[2] or 0), (match[4] or "")[:1].upper()
        if not meridiem and (hour > 12 or hour == 0):
            hour, meridiem = hour % 12 or 12, "P" if hour else "A"
        minute_words = ["oh"] * (0 < minute < 10) + [spell_cardinal(minute)] * (minute > 0)
        suffix = [f"{meridiem}.M."] if meridiem else ["o'clock"] * (not minute)
        return " ".join([spell_cardinal(hour), *minute_words, *suffix])

    def _format_time(self, minutes: int, has_meridiem: bool) -> str:
        hour, minute = divmod(minutes, 60)
        if self._is_24_hour:
            return f"{hour:0{self._hour_width}}:{minute:02}"
        clock_time = f"{hour % 12 or 12:0{self._hour_width}}" + (
            f":{minute:02}" if minute or self._has_zero_minutes else ""
        )
        if not has_meridiem:
            return clock_time if ":" in clock_time else f"{clock_time} o'clock"
        letter = "p" if hour >= 12 else "a"
        return clock_time + re.sub("[AP]", letter.upper(), re.sub("[ap]", letter, self._meridiem_form))


def _read_relative_time(lexemes: Lexemes, index: int, is_expected: bool) -> tuple[int, int] | None:
    """Read "quarter past" or "ten to". Return the signed minutes and the index of the hour."""
    fraction_index = lexemes.skip_words(index, "a")
    if is_fraction := lexemes.get_text(fraction_index) in _MINUTES_BY_FRACTION:
        minutes, index = _MINUTES_BY_FRACTION[lexemes[fraction_index].text], fraction_index + 1
    elif (cardinal := read_cardinal(lexemes, index)) and 0 < cardinal[0] < 30:
        minutes, index = cardinal
    else:
        return None
    direction_index = lexemes.skip_words(index, "minutes")
    direction = _DIRECTION_BY_WORD.get(lexemes.get_text(direction_index), 0)
    # "Five to six" is also a range, so it is a time only where one is expected, and in steps of five minutes.
    is_time = (
        is_fraction or direction_index > index or lexemes.get_text(index) == "past" or (is_expected and not minutes % 5)
    )
    return (direction * minutes, direction_index + 1) if direction and is_time else None


def _read_clock_time(lexemes: Lexemes, index: int) -> tuple[int, int, int, bool] | None:
    """Return the hour, the minute, the next index, and whether the text can only be a time."""
    if not (cardinal := read_cardinal(lexemes, index)) or (lexemes.get_separator(index) == "" and index > 0):
        return None
    hour, end_index = cardinal
    if lexemes.is_numeral(index) and len(lexemes[index].text) in (3, 4):
        return hour // 100, hour % 100, end_index, False
    has_zero = lexemes.get_text(end_index) in ZERO_WORDS
    minute = read_cardinal(lexemes, end_index + has_zero)
    if minute and (has_zero or minute[0] >= 10 or len(lexemes[end_index].text) == 2):
        return hour, minute[0], minute[1], lexemes[end_index].separator == ":"
    # The minutes may come as two digits: "3 4 5 pm".
    last_digit = minute and minute[0] < 6 and read_cardinal(lexemes, minute[1])
    if minute and last_digit and last_digit[0] < 10 and _read_meridiem(lexemes, last_digit[1])[0]:
        return hour, 10 * minute[0] + last_digit[0], last_digit[1], False
    return hour, 0, end_index, False


def _read_meridiem(lexemes: Lexemes, index: int) -> tuple[str, int]:
    for meridiem, phrases in _MERIDIEM_PHRASES.items():
        if (end_index := lexemes.skip_words(index, *phrases)) > index:
            return meridiem, end_index
    return "", index
