import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from rasa_audio_intent.asr.frame_pooling import select_frame_stride
from rasa_audio_intent.asr.silence_padding import compute_attention_bias
from rasa_audio_intent.asr.transcriber import Transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.noise import generate_colored_noise, mix_noise
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.vocabulary import Vocabulary

SENTENCE = "i would like to know when the next train leaves"


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(Vocabulary((Example("can i have a coffee", "order"),)), Options.from_config({}))


def test_only_a_clean_sentence_is_pooled(synthesize_clip):
    samples = np.pad(synthesize_clip(SENTENCE).samples, 4000)
    noisy_samples = mix_noise(samples, generate_colored_noise(len(samples), np.random.default_rng(0)), 10)
    signals = samples, noisy_samples, synthesize_clip("yes.").samples
    assert [select_frame_stride(ClipAnalysis(AudioClip(signal)).speech.samples) for signal in signals] == [2, 1, 1]


@pytest.mark.parametrize("frame_count", [76, 400, 1500])
def test_pooled_frames_and_silence_have_the_weight_of_30_seconds(frame_count):
    assert np.exp(compute_attention_bias(frame_count, 2)).sum() == pytest.approx(1500, rel=1e-4)


def test_pooled_frames_give_the_same_transcript_and_embedding(transcriber, synthesize_clip):
    analysis, recognizer = ClipAnalysis(synthesize_clip(SENTENCE)), transcriber.recognizer
    assert transcriber.transcribe_clip(analysis).text == SENTENCE
    assert recognizer.get_encoded_speech(analysis).stride == 2
    embeddings = recognizer.get_embedding(analysis)[0], recognizer.compute_embedding(analysis.speech.samples)[0]
    assert np.corrcoef(embeddings)[0, 1] > 0.98


def test_doubtful_sentence_and_the_rest_of_its_utterance_are_not_pooled(transcriber, synthesize_clip, monkeypatch):
    monkeypatch.setattr("rasa_audio_intent.asr.clip_decoder._DOUBTFUL_TOKEN_LOG_PROB", np.inf)
    clip = AudioClip(synthesize_clip(SENTENCE).samples, utterance_cache={})
    analysis, next_analysis = ClipAnalysis(clip), ClipAnalysis(clip)
    assert transcriber.transcribe_clip(analysis).text == SENTENCE
    assert [transcriber.recognizer.get_encoded_speech(signal).stride for signal in (analysis, next_analysis)] == [1, 1]


@pytest.mark.parametrize("sample_count", [24_001, 24_321, 480_000])
def test_pooled_frames_cover_a_clip_of_any_length(transcriber, sample_count):
    samples = np.random.default_rng(0).normal(0, 0.1, sample_count).astype(np.float32)
    assert transcriber.recognizer._encoder.encode_speech(samples, 2).frame_count * 320 >= sample_count
