import pytest

from rasa_audio_intent.asr.beam_search import BeamSearch, BeamSearchConfig
from rasa_audio_intent.asr.draft_model import DraftModel
from rasa_audio_intent.asr.language_model import NgramLanguageModel
from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.phonemes import convert_to_phonemes
from rasa_audio_intent.text.spoken_form import to_spoken_words
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.tts.piper import get_default_voices
from tests.asr.fake_decoder import FakeDecoderTree


@pytest.mark.parametrize(("language", "texts"), [("zh", ["我要咖啡", "我要奶茶"]), ("hi", ["मुझे चाय दो", "मुझे दूध दो"])])
def test_hypotheses_that_differ_within_a_character_are_not_merged(language, texts, recognizer):
    language_model = NgramLanguageModel(Vocabulary(tuple(Example(text, "order") for text in texts)), language)
    # The search must continue until the longer text has ended too.
    config = BeamSearchConfig(stop_margin_nats=5)
    search = BeamSearch(recognizer, language_model, DraftModel(recognizer, texts), language, config)
    hypotheses = search.decode_hypotheses(FakeDecoderTree(recognizer, dict(zip(texts, (0.55, 0.45)))), 1.5)
    assert [" ".join(hypothesis.words) for hypothesis in hypotheses[:2]] == texts


def test_large_arabic_lookup_table_is_phonemized():
    letters = "بتجدرسعفقلمن"
    words = [f"ال{first}{second}ا{third}ة" for first in letters for second in letters for third in letters]
    phonemes = convert_to_phonemes(words, "ar")
    assert phonemes.keys() == set(words)
    assert not set("".join(phonemes.values())) & set(letters)


def test_bokmal_is_norwegian():
    assert get_default_voices("nb") == get_default_voices("no")
    assert to_spoken_words("2 kaffe", "nb") == ("to", "kaffe")
    prompts = [load_recognizer(Options.from_config({}, language))._prompt for language in ("nb", "no", "de")]
    assert prompts[0] == prompts[1] != prompts[2]
