"""Converts words to phonemes with the espeak-ng that Piper bundles."""

import re
from collections.abc import Iterable

from piper import PhonemeType, PiperConfig, PiperVoice

_ESPEAK_VOICES = {"en": "en-us", "no": "nb", "zh": "cmn"}
_NON_PHONEME_PATTERN = re.compile(r"[ˈˌː!\s]")
# espeak's predictions for the reduced phonemes of a name vary with its spelling, so they are merged.
_REDUCED_PHONEME_TABLE = str.maketrans("ɐᵻʌɾ", "əɪət")


def convert_to_phonemes(words: Iterable[str], language_code: str) -> dict[str, str]:
    """Map each word to its phonemes. For a language that espeak lacks, the letters are used as phonemes."""
    # A voice without a model: its `phonemize` acquires the espeak lock that the synthesizing voices also use.
    config = PiperConfig(0, 1, 0, _ESPEAK_VOICES.get(language_code, language_code), {}, PhonemeType.ESPEAK)
    unique_words = list(dict.fromkeys(words))
    try:
        # One call for all words, because each call reloads the language's dictionary.
        text = " ".join(f"{word}!" for word in unique_words)
        # Piper's Arabic diacritizer fails on a long text, and would make a word's vowels depend on its neighbors here.
        voice = PiperVoice(None, config, use_tashkeel=False)  # type: ignore[arg-type]
        sentences = voice.phonemize(text) if unique_words else []
    except RuntimeError:
        sentences = []
    pronunciations = sentences if len(sentences) == len(unique_words) else unique_words
    return {
        word: _NON_PHONEME_PATTERN.sub("", "".join(phonemes)).translate(_REDUCED_PHONEME_TABLE)
        for word, phonemes in zip(unique_words, pronunciations)
    }
