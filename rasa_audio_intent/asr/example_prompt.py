"""Builds a prompt from the bot's examples, so that Whisper expects their wording in a clip that it can hardly hear."""

from collections.abc import Iterable

from rapidfuzz import fuzz, process

from rasa_audio_intent.asr.recognizer import WhisperRecognizer, to_decoder_sentence
from rasa_audio_intent.asr.token_tree import Tokens
from rasa_audio_intent.text.spoken_form import Words
from rasa_audio_intent.text.vocabulary import VALUE_PLACEHOLDER

_EXAMPLE_COUNT = 5
_MAX_TOKEN_COUNT = 64


class ExamplePrompter:
    """Whisper copies from its prompt, so `texts` with a digit or an open value are left out."""

    def __init__(self, recognizer: WhisperRecognizer, texts: Iterable[str]) -> None:
        self._recognizer = recognizer
        self._texts = [
            text for text in dict.fromkeys(texts) if VALUE_PLACEHOLDER not in text and not any(map(str.isdecimal, text))
        ]

    def build_prompt(self, words: Words) -> Tokens:
        """Return the tokens of the examples that are spelled most like `words`, the most similar last."""
        matches = process.extract(
            " ".join(words), self._texts, scorer=fuzz.ratio, processor=str.lower, limit=_EXAMPLE_COUNT
        )
        prompt = "".join(to_decoder_sentence(text) for text, _, _ in reversed(matches))
        return self._recognizer.encode_text(prompt)[-_MAX_TOKEN_COUNT:]
