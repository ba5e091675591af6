"""Converts Markdown to lines of plain text."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.token import Token

# Indentation in a response is YAML layout, not a code block.
_PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"]).disable(["code", "html_block", "reference"])
# The asterisks of "****4321" and "***-**-1234" would pair with those of emphasis.
_MASK_PATTERN = re.compile(r"(?<!\*)(?:\*{2,}(?:[- ]\*{2,}){1,8}|\*{4,})(?=[- ]?\d)")
_QUOTED_STAR_PATTERN = re.compile(r"""(?<=[("'“])\*(?=[)"'”])""")
_LINE_BREAK_TAG_PATTERN = re.compile(r"</?(?:br|p|s|li|div|break)\b", re.IGNORECASE)
# A slot's value can put a heading marker in the middle of a line. After a verb such as "press", it is a key sequence.
_INLINE_HEADING_PATTERN = re.compile(r"(?<=[.!?:] )#{2,6} (?=[^\W\d])")


def convert_markdown_to_lines(text: str) -> list[str]:
    """Return one line per paragraph line, heading, list item or table row. An ordered item keeps its number."""
    parts: list[str] = []
    text = _MASK_PATTERN.sub(lambda mask: mask[0].replace("*", "•"), _QUOTED_STAR_PATTERN.sub(r"\\*", text))
    for token in _PARSER.parse(text):
        if token.type == "inline":
            parts += _extract_inline_text(token.children or [])
        elif token.type == "list_item_open" and token.info:
            parts.append(f"{token.info}: ")
        elif token.type == "fence":
            parts.append(token.content)
        elif token.type in ("td_close", "th_close"):
            parts.append(", ")
        elif token.nesting < 0:
            parts.append("\n")
    lines = _INLINE_HEADING_PATTERN.sub("", "".join(parts)).splitlines()
    return list(filter(None, (line.strip(" ,") for line in lines)))


def _extract_inline_text(tokens: list[Token]) -> Iterator[str]:
    """Struck-through text is omitted: in "~~$20~~ $15" it is the value that no longer applies."""
    strikethrough_depth = 0
    for token in tokens:
        if token.tag == "s":
            strikethrough_depth += token.nesting
        elif token.type == "html_inline":
            yield "\n" if _LINE_BREAK_TAG_PATTERN.match(token.content) else ""
        elif not strikethrough_depth:
            yield "\n" if token.type in ("softbreak", "hardbreak") else token.content
