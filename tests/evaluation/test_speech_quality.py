import sys
from math import isnan

import numpy as np
import pytest
from scipy import signal

from rasa_audio_intent.errors import AudioError
from rasa_audio_intent.evaluation import segmental
from rasa_audio_intent.evaluation.speech_quality import compute_quality_scores, compute_si_sdr

_rng = np.random.RandomState(0)
_time_seconds = np.arange(32_000) / 16_000
_vowel = signal.lfilter([1], [1, -1.2, 0.8], signal.sawtooth(2 * np.pi * 120 * _time_seconds))
CLEAN = 0.1 * _vowel * np.sin(3 * np.pi * _time_seconds) ** 2 + 1e-4 * _rng.randn(32_000)
NOISY = CLEAN + 0.02 * _rng.randn(32_000)


# The expected values are those of pysepm-evo 0.1.1, a port of Loizou's code.
@pytest.mark.parametrize(
    ("measure", "expected"),
    [
        (segmental.compute_weighted_snr, 12.16876),
        (segmental.compute_snr, 5.56534),
        (segmental.compute_likelihood_ratio, 1.60538),
        (segmental.compute_slope_distance, 8.06472),
    ],
)
def test_segmental_measures_match_the_reference_implementation(measure, expected):
    assert measure(CLEAN, NOISY) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("gain", [0.01, 1, -3])
def test_si_sdr_ignores_gain_and_offset(gain):
    speech, noise = np.sin(2 * np.pi * np.outer([200, 900], _time_seconds))
    assert compute_si_sdr(speech, gain * (speech + 0.1 * noise) + 0.2) == pytest.approx(20, abs=0.01)


def test_more_noise_lowers_every_score():
    better, worse = compute_quality_scores(CLEAN, (CLEAN + NOISY) / 2), compute_quality_scores(CLEAN, NOISY)
    assert all(better[name] > worse[name] for name in better)


def test_pesq_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    assert list(compute_quality_scores(CLEAN, NOISY)) == ["SI-SDR", "STOI", "fwSNRseg"]


def test_pesq_enables_the_composite_ratings():
    pytest.importorskip("pesq")
    ratings = [compute_quality_scores(CLEAN, NOISY)[name] for name in ("PESQ", "CSIG", "CBAK", "COVL")]
    assert ratings == pytest.approx([1.82, 2.47, 2.80, 2.18], abs=0.01)


def test_stoi_is_nan_for_too_little_speech():
    assert isnan(compute_quality_scores(CLEAN[:4000], NOISY[:4000])["STOI"])


def test_silent_reference_is_rejected():
    with pytest.raises(AudioError, match="silent"):
        compute_quality_scores(np.zeros(32_000), NOISY)
