"""A bank built with the GPU engine may be served with the CPU engine. Both run on the CPU here."""

import numpy as np
import pytest

from rasa_audio_intent.audio.features import compute_log_mel
from rasa_audio_intent.encoders.neighbors import normalize_l2
from rasa_audio_intent.encoders.whisper import load_ctranslate2_engine, load_onnx_engine
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.model_store import PretrainedModel


@pytest.mark.parametrize("layer_count", [3, 6])
def test_onnx_and_ctranslate2_engines_return_similar_frames(synthesize_clip, layer_count):
    model = PretrainedModel.from_name(Options.from_config({}).encoder, None)
    engines = load_onnx_engine(model, layer_count), load_ctranslate2_engine(model, layer_count)
    samples = synthesize_clip("Could I get a hot chocolate, please?").samples
    # Without padding, 22,400 samples would yield as many frames as mel bands, which CTranslate2 misinterprets.
    for sample_count in (5_000, 22_400, len(samples)):
        onnx_frames, ctranslate2_frames = (engine(compute_log_mel(samples[:sample_count])) for engine in engines)
        assert onnx_frames.shape == ctranslate2_frames.shape
        assert np.median((normalize_l2(onnx_frames) * normalize_l2(ctranslate2_frames)).sum(1)) > 0.99
