import numpy as np
import pytest
from faster_whisper.vad import get_vad_model

from rasa_audio_intent.audio.silero import load_silero_session


@pytest.mark.parametrize("window_count", [1, 2, 50])
def test_rewritten_graph_matches_published_model(synthesize_clip, window_count):
    samples = synthesize_clip("Could I get a large hot chocolate, please?").samples
    windows = samples[: window_count * 576].reshape(window_count, 576)
    hidden_state, cell_state = np.random.default_rng(window_count).normal(0, 0.1, (2, 1, 1, 128)).astype(np.float32)
    inputs = {"input": windows, "h": hidden_state, "c": cell_state}
    for actual, expected in zip(load_silero_session().run(None, inputs), get_vad_model().session.run(None, inputs)):
        assert actual == pytest.approx(expected, abs=1e-3)
