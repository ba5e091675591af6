"""The spoken form of email addresses and URLs."""

import regex

from rasa_audio_intent.text.replies.rules import create_rule
from rasa_audio_intent.text.values.emails import EmailFormat

_EMAIL = r"(?<![\w.+*•-])[\w.+*•-]+@[\w*•-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}"
_BARE_HOST = r"(?:[A-Za-z][\w-]*\.)+(?:com|org|net|edu|gov|io|ai|app|dev|info|biz|co|uk|us|ca|au|nz|ie|eu|de|fr|ly)\b"
_URL = (
    rf"(?<![\w.-])(?:(?:https?://(?:www\.)?|www\.)(?P<address>[\w-]+(?:[.:][\w-]+)*)|(?P<address>{_BARE_HOST}))"
    r"(?P<path>(?:/[\w.~%+=@-]*)*)(?:[?#][^\s)]*[\w=])?(?<![.-])"
)
_MASK_PATTERN = regex.compile(r"[*•]+")
# Runs of two letters or without a vowel are not pronounceable words, with these exceptions.
_ABBREVIATION_PATTERN = regex.compile(
    r"\b(?!(?:at|co|my|me|to|go|in|on|of|is|it|we|up|do)\b)(?:[a-z]{2}|[b-df-hj-np-tv-xz]+)\b"
)


def _spell_address(address: str) -> str:
    words = EmailFormat().to_spoken_form(address.lower()).replace("/", "slash").replace(":", "colon")
    return _ABBREVIATION_PATTERN.sub(lambda letters: "-".join(letters[0].upper()), words)


def _spell_email(match: regex.Match[str]) -> str:
    local_part, domain = match[0].split("@")
    if _MASK_PATTERN.search(match[0]):
        prefix = _MASK_PATTERN.split(local_part)[0]
        clauses = [f"starting with {_spell_address(prefix)}"] if prefix else []
        if not _MASK_PATTERN.search(domain):
            clauses.append(f"at {_spell_address(domain)}")
        return "an address " + ", ".join(clauses)
    return f"{_spell_address(local_part)}, at {_spell_address(domain)}"


ADDRESS_RULES = (
    create_rule(_EMAIL, _spell_email),
    # The scheme, "www.", the query and the fragment are omitted.
    create_rule(_URL, lambda match: _spell_address(match["address"] + match["path"].rstrip("/"))),
)
