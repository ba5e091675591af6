"""Calendar dates."""

import calendar
import re
from collections.abc import Sequence

from num2words import num2words

from rasa_audio_intent.text.values.base import ValueFormat, ValueReading, ValueState
from rasa_audio_intent.text.values.cardinals import ZERO_WORDS, read_cardinal, read_ordinal
from rasa_audio_intent.text.values.lexer import Lexemes, split_lexemes

# Not `calendar.month_name`, which follows the locale.
MONTH_NAMES = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
]
MONTH_BY_WORD = {name[:length].lower(): month for month, name in enumerate(MONTH_NAMES, 1) for length in (3, None)}
MONTH_BY_WORD["sept"] = 9
_NUMERIC_DATE_PATTERN = re.compile(r"(\d{4})-(\d\d)-(\d\d)|(\d{1,2})/(\d{1,2})/(\d{4})")
_LEAP_YEAR = 2000

Date = tuple[int | None, int, int]  # (year, month, day)


class DateFormat(ValueFormat):
    """The first of `example_values` sets the layout. With slashes, the day is first only if an example proves it."""

    def __init__(self, example_values: Sequence[str] = ()) -> None:
        dates = [value for value in example_values if is_date(value)]
        self._layout = dates[0] if dates else "January 1"
        self._is_day_first = any(re.match(r"(1[3-9]|[23]\d)/", value) for value in dates)

    def read_value(self, lexemes: Lexemes, index: int, is_expected: bool) -> ValueReading | None:
        if not (reading := _read_date(lexemes, index)):
            is_month = is_expected and index == len(lexemes) - 1 and lexemes[index].text in MONTH_BY_WORD
            return ValueReading(index + 1, lexemes[index].raw_text, ValueState.INCOMPLETE) if is_month else None
        (year, month, day), end_index = reading
        if day > calendar.monthrange(year or _LEAP_YEAR, month)[1]:
            return ValueReading(end_index, f"{MONTH_NAMES[month - 1]} {day}", ValueState.INVALID)
        if year is None and _NUMERIC_DATE_PATTERN.fullmatch(self._layout):
            return ValueReading(end_index, f"{MONTH_NAMES[month - 1]} {day}", ValueState.INCOMPLETE)
        return ValueReading(
            end_index, self._format_date(year, month, day), ValueState.COMPLETE if year else ValueState.EXTENSIBLE
        )

    def to_spoken_form(self, written_form: str) -> str:
        if match := _NUMERIC_DATE_PATTERN.fullmatch(written_form):
            numbers = [int(group) for group in match.groups() if group]
            is_day_first = self._is_day_first or numbers[0] > 12
            order = (0, 1, 2) if match[1] else (2, 1, 0) if is_day_first else (2, 0, 1)
            date: Date = (numbers[order[0]], numbers[order[1]], numbers[order[2]])
        elif reading := _read_date(split_lexemes(written_form), 0):
            date = reading[0]
        else:
            return written_form
        year, month, day = date
        if not 1 <= month <= 12:
            return written_form
        return f"{MONTH_NAMES[month - 1]} {num2words(day, to='ordinal')}" + (
            f", {num2words(year, to='year')}" if year else ""
        )

    def _format_date(self, year: int | None, month: int, day: int) -> str:
        layout = self._layout
        if match := _NUMERIC_DATE_PATTERN.fullmatch(layout):
            if match[1]:
                return f"{year}-{month:02}-{day:02}"
            width = min(len(match[4]), len(match[5]))
            first, second = (day, month) if self._is_day_first else (month, day)
            return f"{first:0{width}}/{second:0{width}}/{year}"
        month_name = MONTH_NAMES[month - 1].lower() if layout.islower() else MONTH_NAMES[month - 1]
        day_text = num2words(day, to="ordinal_num") if re.search(r"\d(st|nd|rd|th)", layout) else str(day)
        if not re.search(r"\d", layout):
            day_text = num2words(day, to="ordinal").replace("-", " ")
        if split_lexemes(layout)[0].text in MONTH_BY_WORD:
            return f"{month_name} {day_text}" + (f", {year}" if year else "")
        return f"{day_text} {'of ' * (' of ' in layout)}{month_name}" + (f" {year}" if year else "")


def is_date(written_form: str) -> bool:
    lexemes = split_lexemes(written_form)
    reading = _read_date(lexemes, 0)
    return bool(_NUMERIC_DATE_PATTERN.fullmatch(written_form) or (reading and reading[1] == len(lexemes)))


def _read_date(lexemes: Lexemes, index: int) -> tuple[Date, int] | None:
    if month := MONTH_BY_WORD.get(lexemes.get_text(index)):
        if not (day := _read_day(lexemes, lexemes.skip_words(index + 1, "the"))):
            return None
        end_index = day[1]
    elif day := _read_day(lexemes, lexemes.skip_words(index, "the")):
        month_index = lexemes.skip_words(day[1], "of")
        month, end_index = MONTH_BY_WORD.get(lexemes.get_text(month_index)), month_index + 1
        # In "the second one may be better", "may" is a verb.
        is_verb = lexemes.get_text(month_index) in ("may", "march") and month_index == day[1]
        if not month or (is_verb and lexemes[month_index].raw_text.islower()):
            return None
    else:
        return None
    year, end_index = _read_year(lexemes, end_index) or (None, end_index)
    return (year, month, day[0]), end_index


def _read_day(lexemes: Lexemes, index: int) -> tuple[int, int] | None:
    day = read_ordinal(lexemes, index) or read_cardinal(lexemes, index)
    return day if day and 1 <= day[0] <= 31 else None


def _read_year(lexemes: Lexemes, index: int) -> tuple[int, int] | None:
    if not (cardinal := read_cardinal(lexemes, index)):
        return None
    year, end_index = cardinal
    if not lexemes.is_numeral(index) and year in (19, 20):
        has_zero = lexemes.get_text(end_index) in ZERO_WORDS
        if (rest := read_cardinal(lexemes, end_index + has_zero)) and (has_zero or rest[0] >= 10):
            year, end_index = 100 * year + rest[0], rest[1]
    return (year, end_index) if 1900 <= year < 2100 else None
