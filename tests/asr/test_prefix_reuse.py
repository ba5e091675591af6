import numpy as np
import pytest

from rasa_audio_intent.asr.language_model import list_number_words
from rasa_audio_intent.asr.prefix_reuse import count_reusable_frames, count_stable_tokens, ends_with_word
from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.features import FRAME_SAMPLES
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary

PHRASES = ("Yesterday my neighbor found a strange letter,", "under the old tree in her garden,", "and she called me.")


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(Vocabulary((Example("can i have a coffee", "order"),)), Options.from_config({}))


@pytest.mark.parametrize("seed", range(5))
def test_frames_are_reused_at_any_gain_up_to_the_first_shifted_one(seed):
    rng = np.random.default_rng(seed)
    samples, shifted_index = rng.normal(0, 0.1, 400 * FRAME_SAMPLES), int(rng.integers(50, 200))
    previous_samples = rng.uniform(0.1, 10) * samples[: 300 * FRAME_SAMPLES] + rng.normal(0, 0.01)
    assert 250 < count_reusable_frames(previous_samples, samples) < 290
    trimmed_samples = np.delete(samples, np.arange(512) + shifted_index * FRAME_SAMPLES)
    assert count_reusable_frames(previous_samples, trimmed_samples) == shifted_index
    assert count_reusable_frames(previous_samples[: 50 * FRAME_SAMPLES], samples) == 0


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (" I would like to pay a bill.", " I would like"),
        (" Please note my account number, two hundred 41 B, C", " Please note"),
        (" No, thank you.", ""),
        (" 202-555-0147", ""),
    ],
)
def test_last_words_and_trailing_value_are_not_stable(recognizer, text, expected_text):
    tokens = recognizer.encode_text(text)
    token_count = count_stable_tokens(list(map(recognizer.decode_token, tokens)), list_number_words("en"))
    assert recognizer.decode_tokens(tokens[:token_count]) == expected_text


@pytest.mark.parametrize(
    ("text", "is_expected"),
    [
        (" My number is.", True),
        (" 12 Oakhurst", True),
        (" It's 5, 8, 2,", False),
        (" Five, two.", False),
        (" A, B", False),
    ],
)
def test_frames_that_end_in_a_value_are_not_kept(recognizer, text, is_expected):
    token_texts = list(map(recognizer.decode_token, recognizer.encode_text(text)))
    assert ends_with_word(token_texts, list_number_words("en")) == is_expected


def test_earlier_parses_reduce_the_work_without_changing_the_transcript(
    transcriber, synthesize_clip, decoder_passes, monkeypatch
):
    phrases = [synthesize_clip(phrase).samples for phrase in PHRASES]
    encoder, frame_counts = transcriber.recognizer._encoder._model, []
    run_encoder = encoder.run
    monkeypatch.setattr(
        encoder, "run", lambda inputs: (outputs := run_encoder(inputs), frame_counts.append(len(outputs[0])))[0]
    )

    def transcribe_phrases(phrase_count, cache):
        decoder_passes.clear()
        clip = AudioClip(np.concatenate(phrases[:phrase_count]), utterance_cache=cache)
        text = transcriber.transcribe_clip(ClipAnalysis(clip)).text
        return text, np.array([frame_counts[-1], len(decoder_passes), sum(map(len, decoder_passes))])

    expected_text, full_costs = transcribe_phrases(3, None)
    cache = {}
    *_, (text, costs) = (transcribe_phrases(phrase_count, cache) for phrase_count in (1, 2, 3))
    assert text == expected_text
    assert text.endswith("garden and she called me")
    assert (costs < 0.8 * full_costs).all()
