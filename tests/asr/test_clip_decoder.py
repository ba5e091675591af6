import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.clip_decoder import pool_hypotheses
from rasa_audio_intent.asr.example_prompt import ExamplePrompter
from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.noise import generate_colored_noise, mix_noise
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import VALUE_PLACEHOLDER, Vocabulary
from tests.asr.fake_decoder import FakeDecoderTree


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(Vocabulary((Example("yes", "affirm"), Example("no", "deny"))), Options.from_config({}))


def test_pooling_prefers_the_text_that_both_signals_support(recognizer):
    def create_search(text_probabilities):
        texts = [text for text, probability in text_probabilities.items() if probability > 0.1]
        hypotheses = tuple(
            Hypothesis(recognizer.encode_text(f" {text}"), (text,), np.log(text_probabilities[text]), 0.0)
            for text in texts
        )
        return FakeDecoderTree(recognizer, text_probabilities), hypotheses

    searches = [
        create_search({"key": 0.6, "tea": 0.39, "sea": 0.01}),
        create_search({"sea": 0.6, "tea": 0.38, "key": 0.02}),
    ]
    pooled = pool_hypotheses(searches, recognizer.end_token)
    assert [hypothesis.words[0] for hypothesis in pooled] == ["tea", "key", "sea"]
    assert pooled[1].decoder_log_prob == pytest.approx(np.log([0.6, 0.02]).mean())


def test_clean_clip_is_not_denoised(transcriber, synthesize_clip):
    analysis = ClipAnalysis(synthesize_clip("yes."))
    assert transcriber.clip_decoder.get_decoded_analysis(analysis) is analysis


def test_doubtful_noisy_word_is_decoded_from_a_denoised_copy(transcriber, synthesize_clip, monkeypatch):
    # Every hypothesis is then doubtful.
    monkeypatch.setattr("rasa_audio_intent.asr.clip_decoder._CONFIDENT_TOKEN_LOG_PROB", np.inf)
    samples = np.pad(synthesize_clip("yes.").samples, 4000)
    clip = AudioClip(mix_noise(samples, generate_colored_noise(len(samples), np.random.default_rng(0)), 0))
    analysis = ClipAnalysis(clip)
    assert transcriber.transcribe_clip(analysis).text == "yes"
    assert transcriber.clip_decoder.get_decoded_analysis(analysis) is not analysis
    assert analysis.clip is clip


def test_prompt_ends_with_the_most_similar_example_and_has_no_value(recognizer):
    texts = ["clear my calendar", "play some jazz", "clear slot 12", f"clear my {VALUE_PLACEHOLDER}"]
    prompt = ExamplePrompter(recognizer, texts).build_prompt(("we", "are", "my", "calendar"))
    assert recognizer.decode_tokens(prompt) == " Play some jazz. Clear my calendar."


def test_prompt_is_truncated_to_fit_the_decoder(recognizer):
    assert len(ExamplePrompter(recognizer, ["play some jazz " * 200]).build_prompt(("play",))) == 64


def test_retry_in_noise_does_not_copy_the_prompted_example(synthesize_clip, decoder_passes, monkeypatch):
    for name in ("_CONFIDENT_TOKEN_LOG_PROB", "_DOUBTFUL_TOKEN_LOG_PROB"):
        monkeypatch.setattr(f"rasa_audio_intent.asr.clip_decoder.{name}", np.inf)
    transcriber = Transcriber(Vocabulary((Example("please close my account", "close"),)), Options.from_config({}))
    samples = np.pad(synthesize_clip("Please check my account.").samples, 4000)
    clip = AudioClip(mix_noise(samples, generate_colored_noise(len(samples), np.random.default_rng(0)), 8))
    assert transcriber.transcribe_clip(ClipAnalysis(clip)).text == "please check my account"
    decoded_texts = [transcriber.recognizer.decode_tokens(path) for paths in decoder_passes for path in paths]
    assert " Please close my account. Please check" in decoded_texts


@pytest.mark.parametrize("index", range(4))
def test_sentence_in_noise_has_speech(suites, transcriber, index):
    analysis = ClipAnalysis(AudioClip.from_file(suites / "dropped_speech" / f"{index}.wav"))
    assert len(transcriber.transcribe_clip(analysis).text.split()) >= 3
