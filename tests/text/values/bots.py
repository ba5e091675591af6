"""Builds a vocabulary with formats from annotated examples, without Rasa."""

import re
from dataclasses import replace

from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.values.inference import infer_formats
from rasa_audio_intent.text.vocabulary import Vocabulary


def parse_example(text, intent):
    entities = []
    while match := re.search(r"\[(.*?)\]\((\w+)\)", text):
        entities.append(Entity(match[2], match.start(), match.start() + len(match[1])))
        text = text[: match.start()] + match[1] + text[match.end() :]
    return Example(text, intent, tuple(entities))


def build_test_vocabulary(texts_by_intent, regexes=(), lookups=(), language_code="en", duckling_dimensions=()):
    examples = tuple(parse_example(text, intent) for intent, texts in texts_by_intent.items() for text in texts)
    vocabulary = Vocabulary(examples, (), tuple(lookups))
    return replace(vocabulary, formats=infer_formats(vocabulary, regexes, language_code, duckling_dimensions))
