"""The spoken form of dates and times."""

from functools import partial

import regex
from num2words import num2words

from rasa_audio_intent.text.replies.rules import NUMBER_START, RANGE_DASH, Rule, create_rule, join_alternatives
from rasa_audio_intent.text.values.cardinals import spell_cardinal
from rasa_audio_intent.text.values.dates import MONTH_BY_WORD, MONTH_NAMES, DateFormat
from rasa_audio_intent.text.values.times import TimeFormat

_WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY_BY_WORD = {name[:length]: name for name in _WEEKDAY_NAMES for length in (3, None)}
_WEEKDAY_BY_WORD |= {"Tues": "Tuesday", "Thur": "Thursday", "Thurs": "Thursday"}
_WEEKDAY = join_alternatives(_WEEKDAY_BY_WORD)
MONTH = join_alternatives(case(word) for word in MONTH_BY_WORD for case in (str.title, str.upper))
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\w%]|[:.,]\d| ?(?i:[ap]\.?m\b))"
_YEAR = r"(?P<year>(?:19|20)\d\d)(?![\w%]|[:.,]\d)"
_MERIDIEM = r" ?(?i:[ap](?:m\b|\.m\b\.?))"
_CLOCK = r"(?:[01]?\d|2[0-3]):[0-5]\d"
_TWELVE_HOUR_CLOCK = r"(?:1[0-2]|0?[1-9])(?:[:.][0-5]\d)?"
_TIME = rf"(?:{_TWELVE_HOUR_CLOCK}{_MERIDIEM}|{_CLOCK})"


def _spell_date(year: str | None, month: int, day: int) -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    full_year = f"20{year}" if year and len(year) == 2 else year
    spoken_year = f", {_spell_year(full_year)}" if full_year else ""
    return DateFormat().to_spoken_form(f"{MONTH_NAMES[month - 1]} {day}") + spoken_year


def _spell_year(year: str) -> str:
    return num2words(int(year), to="year")


def _spell_named_date(match: regex.Match[str]) -> str | None:
    date = _spell_date(None, MONTH_BY_WORD[match["month"].lower()], int(match["day"]))
    last_day = match.groupdict().get("last_day")
    return date and (
        date
        + (f" to {num2words(int(last_day), to='ordinal')}" if last_day else "")
        + (f", {_spell_year(match['year'])}" if match["year"] else "")
    )


def _spell_day_first_date(match: regex.Match[str]) -> str | None:
    if not (date := _spell_named_date(match)):
        return None
    return regex.sub(r"^(\w+) ([\w-]+)", r"the \2 of \1", date)


def _spell_numeric_date(is_day_first: bool, match: regex.Match[str]) -> str | None:
    first, second = int(match["first"]), int(match["second"])
    if first > 12 or ((is_day_first or match["separator"] == ".") and second <= 12):
        first, second = second, first
    return _spell_date(match["year"], first, second)


def _spell_time(match: regex.Match[str]) -> str:
    # espeak swallows the punctuation after "A.M.", and reads "AM" as two letters.
    words = TimeFormat().to_spoken_form("".join(match.group("clock", "meridiem"))).replace(".", "")
    seconds = int(match["seconds"] or 0)
    return words + (f" and {spell_cardinal(seconds)} second{'s' * (seconds > 1)}" if seconds else "")


def create_calendar_rules(is_day_first: bool) -> tuple[Rule, ...]:
    """`is_day_first` decides a numeric date whose first two numbers are both 12 or less."""
    spell_numeric_date = partial(_spell_numeric_date, is_day_first)
    seconds = r"(?::(?P<seconds>[0-5]\d)(?:\.\d+)?)?"
    return (
        create_rule(rf"\b({_WEEKDAY}){RANGE_DASH}(?=(?:{_WEEKDAY})\b)", r"\1 to"),
        # "Sat" and "Sun" are also words, so they need a date, a time or another weekday beside them.
        create_rule(
            rf"\b(?:(?<=(?:{_WEEKDAY})(?: to|,| and| or| &|/) ?)({_WEEKDAY})\b"
            rf"|({_WEEKDAY})\b(?:\.?(?=,? (?:\d|at \d|(?:{MONTH})\b))|(?=(?: to|,| and| or| &|/) ?(?:{_WEEKDAY})\b|:))"
            r"|(?<=\b(?:on|next|this|every|until) )(Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\b)",
            lambda match: _WEEKDAY_BY_WORD[match[0].rstrip(".")],
        ),
        create_rule(rf"(?<=\d{{4}}-\d\d-\d\d)[T ]({_CLOCK}(?::[\d.]*\d)?)(?:Z\b|[+-]\d\d:\d\d)?", r" at \1"),
        create_rule(
            r"(?<![\w-])((?:19|20)\d\d)([-/])(\d\d?)\2(\d\d?)(?![\w-])",
            lambda match: _spell_date(match[1], int(match[3]), int(match[4])),
        ),
        create_rule(
            rf"{NUMBER_START}(?<!\w-)(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)(?P=separator)"
            r"(?P<year>(?:19|20)\d\d|(?<=/)\d\d)(?!\w|[/.]\d)",
            spell_numeric_date,
        ),
        create_rule(
            r"(?<=\b(?i:on|by|until|due|since|from|for|day,?) )(?P<first>\d\d?)(?P<separator>/)(?P<second>\d\d)"
            r"(?<!24/7)(?P<year>)(?![\w/])(?<!(?i:expir).{0,20})",
            spell_numeric_date,
        ),
        create_rule(
            rf"{NUMBER_START}(0?[1-9]|1[0-2])/(20\d\d)\b",
            lambda match: f"{MONTH_NAMES[int(match[1]) - 1]} {_spell_year(match[2])}",
        ),
        create_rule(
            rf"\b(?P<month>{MONTH})\.? (?:the )?{_DAY}(?:[-–](?P<last_day>[0-3]?\d)\b(?!:))?(?:,? {_YEAR})?",
            _spell_named_date,
        ),
        create_rule(
            rf"(?:\b[Tt]he )?{NUMBER_START}(?<![$£€]){_DAY}(?: of |[ -])(?P<month>{MONTH})\b(?:(?:\.?,? |-){_YEAR})?",
            _spell_day_first_date,
        ),
        create_rule(
            rf"\b(?P<month>{MONTH})\.?,? {_YEAR}",
            lambda match: f"{MONTH_NAMES[MONTH_BY_WORD[match['month'].lower()] - 1]} {_spell_year(match['year'])}",
        ),
        create_rule(
            r"(?<![\w-])((?:19|20)\d\d)[-–]((?:19|20)\d\d)(?![\w-])",
            lambda match: f"{_spell_year(match[1])} to {_spell_year(match[2])}",
        ),
        create_rule(r"\b((?:19|20)[1-9]0)s\b", lambda match: regex.sub("y$", "ie", _spell_year(match[1])) + "s"),
        create_rule(rf"(?<=\b(?i:in|since|year) ){_YEAR}(?! [a-z]+s\b|-\d)", lambda match: _spell_year(match[0])),
        create_rule(rf"{NUMBER_START}({_TIME}|{_TWELVE_HOUR_CLOCK}){RANGE_DASH}(?={_TIME})", r"\1 to"),
        create_rule(
            rf"{NUMBER_START}(?P<clock>{_TWELVE_HOUR_CLOCK}){seconds}(?P<meridiem>{_MERIDIEM})",
            _spell_time,
        ),
        create_rule(
            rf"{NUMBER_START}(?P<clock>{_CLOCK}){seconds}(?P<meridiem>)(?![\d:]\d|\d)(?:{_MERIDIEM})?", _spell_time
        ),
    )
