"""Splits SSML into sentences, and converts it to plain text for a synthesizer without SSML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from rasa_audio_intent.text.replies.codes import spell_code
from rasa_audio_intent.text.replies.sentences import SENTENCE_END_PATTERN, remove_markup
from rasa_audio_intent.text.replies.spoken_form import convert_to_spoken_form, is_english

_ROOT_PATTERN = re.compile(r"\s*<speak[\s>]")
_BARE_AMPERSAND_PATTERN = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
# The author has specified the pronunciation of these elements' text.
_VERBATIM_TAGS = ("say-as", "sub", "phoneme", "w", "lang")
_SENTENCE_TAGS = ("p", "s")
_SPELLED_TYPES = ("characters", "spell-out", "digits", "telephone")
_MAX_DEPTH = 32


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["_Element | str"] = field(default_factory=list)


def is_ssml(text: str) -> bool:
    return _ROOT_PATTERN.match(text) is not None


def split_ssml(document: str, language: str) -> list[str] | None:
    """Return one SSML document per top-level sentence, in spoken form. Return None if `document` is malformed."""
    if not (root := _parse_ssml(document)):
        return None
    sentences: list[list[_Element | str]] = [[]]
    for child in root.children:
        first_part, *other_parts = SENTENCE_END_PATTERN.split(child) if isinstance(child, str) else [child]
        sentences[-1].append(first_part)
        sentences += [[part] for part in other_parts]
        if isinstance(child, _Element) and child.tag in _SENTENCE_TAGS:
            sentences.append([])
    return [
        _serialize_node(_Element(root.tag, root.attributes, children), language)
        for children in sentences
        if any(isinstance(child, _Element) or child.strip() for child in children)
    ]


def to_plain_text(sentence: str, language: str = "en") -> str:
    """Return the words of `sentence`, which is plain text or an element of `split_ssml`'s result."""
    if not is_ssml(sentence) or not (root := _parse_ssml(sentence)):
        return sentence
    text = remove_markup(convert_to_spoken_form("".join(_extract_text(root, language)), language))
    return re.sub(r"(?:^|(?<=[.,!?:;]))(?: ?,)+| (?=,)", "", text).strip()


def _parse_ssml(document: str) -> _Element | None:
    # No namespace processing, because Polly's `amazon:` prefix is undeclared. `is_ssml` leaves no room for a DTD.
    parser, open_elements = expat.ParserCreate(), [_Element("")]

    def open_element(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > _MAX_DEPTH:
            raise expat.ExpatError(f"more than {_MAX_DEPTH} nested elements")
        open_elements[-1].children.append(element := _Element(tag, attributes))
        open_elements.append(element)

    parser.buffer_text = True
    parser.StartElementHandler = open_element
    parser.EndElementHandler = lambda _: open_elements.pop()
    parser.CharacterDataHandler = lambda text: open_elements[-1].children.append(re.sub(r"\s+", " ", text))
    try:
        parser.Parse(_BARE_AMPERSAND_PATTERN.sub("&amp;", document.strip()), True)
    except (expat.ExpatError, UnicodeError):
        return None
    return next(child for child in open_elements[0].children if isinstance(child, _Element))


def _serialize_node(node: _Element | str, language: str | None) -> str:
    """With a `language`, text is converted to its spoken form."""
    if isinstance(node, str):
        return escape(convert_to_spoken_form(node, language) if language else node)
    attributes = "".join(f" {name}={quoteattr(value)}" for name, value in node.attributes.items())
    content = "".join(
        _serialize_node(child, None if node.tag in _VERBATIM_TAGS else language) for child in node.children
    )
    return f"<{node.tag}{attributes}>{content}</{node.tag}>" if content else f"<{node.tag}{attributes}/>"


def _extract_text(node: _Element | str, language: str) -> Iterator[str]:
    if isinstance(node, str):
        yield node
        return
    text = "".join(part for child in node.children for part in _extract_text(child, language))
    if node.tag == "say-as" and node.attributes.get("interpret-as") in _SPELLED_TYPES:
        text = spell_code(text) if is_english(language) else " ".join(text)
    yield node.attributes.get("alias", text)
    if node.tag in ("break", *_SENTENCE_TAGS) and node.attributes.get("strength") != "none":
        yield ", "
