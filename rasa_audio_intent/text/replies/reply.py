"""Converts a whole reply, with its buttons, to the sentences to speak."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import emoji

from rasa_audio_intent.text.replies.markdown import convert_markdown_to_lines
from rasa_audio_intent.text.replies.sentences import convert_line_to_sentences
from rasa_audio_intent.text.replies.spoken_form import is_english, split_language
from rasa_audio_intent.text.replies.ssml import split_ssml
from rasa_audio_intent.text.replies.templates import extract_author_ssml

# About ten minutes of speech. The limit bounds the time that one reply takes on the event loop.
MAX_REPLY_CHARACTERS = 10_000
MAX_NUMBERED_BUTTONS = 9
_ACKNOWLEDGEMENT = "OK."
_ACKNOWLEDGING_EMOJI = frozenset("👍👌✅✔☑🆗🙂😊😀😃😄😁☺😉")
_SMILEY_PATTERN = re.compile(r"[:;]-?[)D]")


def convert_reply_to_sentences(
    reply: Mapping[str, Any], language: str = "en", templates: Iterable[str] = (), caller_texts: Iterable[str] = ()
) -> list[str]:
    """Return the sentences of `reply`, which has the format of Rasa's REST channel. Each is plain text or SSML.

    `templates` are the texts of the domain's responses, and `caller_texts` are the messages that the caller typed.
    """
    text = str(reply.get("text") or "")[:MAX_REPLY_CHARACTERS]
    document = extract_author_ssml(text, templates, caller_texts)
    sentences = split_ssml(document, language) if document else None
    if sentences is None:
        sentences = _convert_text(document or text, language)
    return sentences + list(_convert_buttons(reply.get("buttons") or (), language))


def _convert_text(text: str, language: str) -> list[str]:
    sentences = [
        sentence for line in convert_markdown_to_lines(text) for sentence in convert_line_to_sentences(line, language)
    ]
    return sentences or _name_emoji(text, language)


def _name_emoji(text: str, language: str) -> list[str]:
    """Return a sentence for a `text` without words: an acknowledgement, or the name of its first emoji."""
    matches = emoji.emoji_list(emoji.emojize(_SMILEY_PATTERN.sub("🙂", text), language="alias"))
    if not matches:
        return []
    symbol, language_code = matches[0]["emoji"], split_language(language)[0]
    if symbol[0] in _ACKNOWLEDGING_EMOJI or language_code not in emoji.LANGUAGES:
        return [_ACKNOWLEDGEMENT]
    name = emoji.demojize(symbol, delimiters=("", ""), language=language_code).replace("_", " ")
    return convert_line_to_sentences(name, language) or [_ACKNOWLEDGEMENT]


def _convert_buttons(buttons: Iterable[Any], language: str) -> Iterator[str]:
    for number, button in enumerate(buttons, 1):
        title = button.get("title") if isinstance(button, Mapping) else None
        if not (words := " ".join(_convert_text(str(title if title is not None else ""), language)).rstrip(".!?")):
            continue
        if number > MAX_NUMBERED_BUTTONS:
            yield f"Or say {words}." if is_english(language) else f"{words}."
        elif is_english(language):
            yield from convert_line_to_sentences(f"For {words}, press {number}.", language)
        else:
            yield f"{number}: {words}."
