"""The spoken form of money, measurements and plain numbers."""

from decimal import Decimal

import regex
from num2words import num2words

from rasa_audio_intent.text.replies.rules import (
    MINUS_SIGN,
    NUMBER,
    NUMBER_START,
    RANGE_DASH,
    create_rule,
    join_alternatives,
    spell_number,
)
from rasa_audio_intent.text.values.quantities import CURRENCY_UNITS, MoneyFormat

_DOLLAR_NAMES = {
    "US ": ("USD", "US$"),
    "Canadian ": ("CAD", "C$", "CA$"),
    "Australian ": ("AUD", "A$", "AU$"),
    "New Zealand ": ("NZD", "NZ$"),
}
# By the written currency: its symbol in `CURRENCY_UNITS`, and the adjective of its unit.
_CURRENCIES = {symbol: (symbol, "") for symbol in CURRENCY_UNITS} | {"GBP": ("£", ""), "EUR": ("€", "")}
_CURRENCIES |= {name: ("$", adjective) for adjective, names in _DOLLAR_NAMES.items() for name in names}
# Their amounts are read as decimals.
_OTHER_CURRENCY_NAMES = {"¥": "yen", "JPY": "yen", "₹": "rupees", "INR": "rupees", "CHF": "Swiss francs", "CNY": "yuan"}
_SCALE_BY_SUFFIX = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
# The singular name, and after "|" the plural if it is irregular.
_UNIT_NAMES = {
    "mg": "milligram",
    "mcg": "microgram",
    "g": "gram",
    "kg": "kilogram",
    "oz": "ounce",
    "fl oz": "fluid ounce",
    "lb": "pound",
    "lbs": "pound",
    "ml": "milliliter",
    "mL": "milliliter",
    "L": "liter",
    "gal": "gallon",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
    "km": "kilometer",
    "mi": "mile",
    "yd": "yard",
    "ft": "foot|feet",
    "sq ft": "square foot|square feet",
    "m²": "square meter",
    "tsp": "teaspoon",
    "mph": "mile per hour|miles per hour",
    "km/h": "kilometer per hour|kilometers per hour",
    "tbsp": "tablespoon",
    "KB": "kilobyte",
    "kB": "kilobyte",
    "MB": "megabyte",
    "GB": "gigabyte",
    "TB": "terabyte",
    "GHz": "gigahertz|gigahertz",
    "Mbps": "megabit per second|megabits per second",
    "Gbps": "gigabit per second|gigabits per second",
    "kWh": "kilowatt hour",
    "kW": "kilowatt",
    "kcal": "kilocalorie",
    "pts": "point",
    "¢": "cent",
    "ms": "millisecond",
    "sec": "second",
    "secs": "second",
    "min": "minute",
    "mins": "minute",
    "h": "hour",
    "hr": "hour",
    "hrs": "hour",
    "wk": "week",
    "wks": "week",
    "mo": "month",
    "yr": "year",
    "yrs": "year",
    "°C": "degree Celsius|degrees Celsius",
    "°F": "degree Fahrenheit|degrees Fahrenheit",
    "°": "degree",
    "%": "percent|percent",
}
_PERIODS = ("second", "minute", "hour", "day", "night", "week", "month", "year", "person", "item", "unit")
_FRACTION_NAMES = {
    "1/2": "one half",
    "1/3": "one third",
    "2/3": "two thirds",
    "1/4": "one quarter",
    "3/4": "three quarters",
}
_FRACTION_NAMES |= {"½": "one half", "¼": "one quarter", "¾": "three quarters"}

_CURRENCY = rf"(?<![A-Za-z])(?:{join_alternatives((*_CURRENCIES, *_OTHER_CURRENCY_NAMES))})(?![A-Za-z])"
_SCALE = r"(?i:k|m|bn?| (?:thousand|million|billion|trillion))\b"
_AMOUNT = rf"(?P<amount>(?:\d{{1,3}}(?:\.\d{{3}}){{1,4}}|\d{{1,15}}),\d\d(?![\d,]?\d)|{NUMBER})(?P<scale>{_SCALE})?"
_UNIT = join_alternatives(_UNIT_NAMES)
# After an article, an amount before a noun is an adjective: "a five dollar fee".
_ARTICLE_PATTERN = regex.compile(r"(?<=\b[Aa]n? )")


def _is_adjective(match: regex.Match[str]) -> bool:
    is_before_word = match.string[match.end() :][:2].strip().isalpha()
    return is_before_word and _ARTICLE_PATTERN.match(match.string, match.start()) is not None


def _spell_money(match: regex.Match[str]) -> str:
    amount, currency = match["amount"], match["currency"]
    if regex.search(r",\d\d$", amount):
        amount = amount.replace(".", "").replace(",", ".")
    amount = "0" * amount.startswith(".") + amount
    sign = {"+": "plus ", None: ""}.get(match["sign"], "minus ")
    scale = (match["scale"] or "").lower().strip()
    number = f"{spell_number(amount)} {_SCALE_BY_SUFFIX.get(scale, scale)}".strip()
    if currency in _OTHER_CURRENCY_NAMES:
        return f"{sign}{number.removesuffix(' point zero zero')} {_OTHER_CURRENCY_NAMES[currency]}"
    symbol, adjective = _CURRENCIES[currency]
    singular, plural = CURRENCY_UNITS[symbol][:2]
    words = f"{number} {plural}" if scale else MoneyFormat().to_spoken_form(symbol + amount)
    if _is_adjective(match) and words.endswith(plural):
        words = words.removesuffix(plural) + singular
    return sign + words.replace(singular, adjective + singular)


def _get_unit_name(unit: str, is_singular: bool) -> str:
    singular, _, plural = _UNIT_NAMES.get(unit, unit).partition("|")
    return singular if is_singular else plural or f"{singular}s"


def _spell_measurement(match: regex.Match[str]) -> str:
    is_singular = Decimal(match["number"].replace(",", "")) == 1 or match["joiner"] == "-" or _is_adjective(match)
    return f"{spell_number(match['number'])} {_get_unit_name(match['unit'], is_singular)}"


def _spell_fraction(match: regex.Match[str]) -> str:
    name = _FRACTION_NAMES[match[2]]
    return f"{spell_number(match[1])} and {name.replace('one ', 'a ')}" if match[1] else name


# These precede the rules for codes, which would spell "5kg" and "USD20".
QUANTITY_RULES = (
    create_rule(
        rf"(?<=(?:\d|{_SCALE}|\d ?(?:{_UNIT}|{_CURRENCY})) ?)/ ?({_UNIT}|{join_alternatives(_PERIODS)})\b(?<!km/h)",
        lambda match: f"per {_get_unit_name(match[1], is_singular=True)}",
    ),
    create_rule(
        rf"({_CURRENCY})((?:{NUMBER})(?:{_SCALE})?)(?:[-–—](?:\1)?| [-–—] \1)(?=\d)",
        lambda match: f"{match[1]}{match[2]} to {match[1]}",
    ),
    create_rule(
        rf"{NUMBER_START}(?<!\w-)({NUMBER})({_UNIT})?{RANGE_DASH}(?=(?:{NUMBER}) ?(?:{_UNIT}|{_CURRENCY})(?!\w))",
        r"\1\2 to",
    ),
    create_rule(
        rf"(?P<sign>{MINUS_SIGN}|(?<!\S)\+)?(?P<currency>{_CURRENCY}) ?(?P<sign>[-−])?{_AMOUNT}"
        rf"(?: (?=[A-Z]{{3}}\b)(?P<currency>{_CURRENCY})| (?:dollars?|pounds?|euros?)\b)?",
        _spell_money,
    ),
    create_rule(rf"(?P<sign>{MINUS_SIGN})?{NUMBER_START}{_AMOUNT} ?(?P<currency>{_CURRENCY})", _spell_money),
    create_rule(rf"{MINUS_SIGN}(?=\.?\d)", "minus"),
    create_rule(
        rf"{NUMBER_START}(?:(\d{{1,3}}) ?(?<!\d(?=\d)))?({join_alternatives(_FRACTION_NAMES)})(?![\d/])",
        _spell_fraction,
    ),
    create_rule(
        # A capital "L" or "GB" at the end of a longer code is not a unit.
        rf"{NUMBER_START}(?<![\dA-Z]-|#)(?!0\d)(?P<number>{NUMBER})(?P<joiner>[ -]?)(?P<unit>{_UNIT})(?!\w|-\d)",
        _spell_measurement,
    ),
    create_rule(
        rf"{NUMBER_START}(\d{{1,6}})(?:st|nd|rd|th)\b",
        lambda match: num2words(int(match[1]), to="ordinal").replace(",", ""),
    ),
    create_rule(r"\b24/7\b", "twenty-four seven"),
    create_rule(r"(?<=\d)/(?=\d)", "slash"),
)

NUMBER_RULES = (
    create_rule(r"(?<=\d)[-–—](?=\d)|(?<=\d) [-–] (?=\d)", "to"),
    create_rule(r"\d{1,15}(?:\.\d{1,15}){2,}", lambda match: " dot ".join(map(spell_number, match[0].split(".")))),
    create_rule(rf"(?!(?<=\w)\.)(?:{NUMBER})", lambda match: spell_number(match[0])),
)
