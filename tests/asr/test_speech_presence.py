import numpy as np
import pytest

from rasa_audio_intent.asr.speech_presence import compute_speech_probability


@pytest.mark.parametrize(("vad_logit", "no_speech_logit", "is_speech"), [(1.0, -4.0, True), (-3.0, 1.0, False)])
def test_confident_long_phrase_is_speech_if_both_detectors_agree(vad_logit, no_speech_logit, is_speech):
    features = [vad_logit, no_speech_logit, -0.2, np.log(2), 6 * (1 - np.exp(-0.2))]
    assert (compute_speech_probability(features * 2) > 0.5) == is_speech
