"""Speech quality measures, which compare processed speech with a clean reference of the same length."""

import warnings
from importlib.util import find_spec

import numpy as np
from pystoi import stoi

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ
from rasa_audio_intent.audio.noise import compute_power
from rasa_audio_intent.errors import AudioError
from rasa_audio_intent.evaluation import segmental

MIN_SAMPLES = SAMPLE_RATE_HZ // 10
_PESQ_MEASURES = ("PESQ", "CSIG", "CBAK", "COVL")


def compute_quality_scores(reference: np.ndarray, processed: np.ndarray) -> dict[str, float]:
    """Higher is better for all. A measure is NaN if there is too little speech for it."""
    if len(reference) < MIN_SAMPLES or compute_power(reference) < 1e-10:
        raise AudioError("The reference is silent, or shorter than 0.1 seconds.")
    reference, processed = reference.astype(np.float64), processed.astype(np.float64)
    scores = {
        "SI-SDR": compute_si_sdr(reference, processed),
        "STOI": _compute_stoi(reference, processed),
        "fwSNRseg": segmental.compute_weighted_snr(reference, processed),
    }
    return scores | _compute_perceptual_scores(reference, processed) if find_spec("pesq") else scores


def compute_si_sdr(reference: np.ndarray, processed: np.ndarray) -> float:
    """The scale-invariant signal-to-distortion ratio, in dB."""
    reference, processed = reference - reference.mean(), processed - processed.mean()
    target = reference * np.mean(reference * processed) / compute_power(reference)
    return float(10 * np.log10(compute_power(target) / compute_power(processed - target)))


def _compute_stoi(reference: np.ndarray, processed: np.ndarray) -> float:
    with warnings.catch_warnings():
        # With under 0.4 s of speech, pystoi warns and returns a placeholder in the range of valid scores.
        warnings.filterwarnings("error", "Not enough STFT frames")
        try:
            return float(stoi(reference, processed, SAMPLE_RATE_HZ))
        except RuntimeWarning:
            return np.nan


def _compute_perceptual_scores(reference: np.ndarray, processed: np.ndarray) -> dict[str, float]:
    """Wideband PESQ, and Hu and Loizou's estimates of listeners' ratings of signal, background and overall quality."""
    from pesq import PesqError, pesq

    try:
        pesq_score = pesq(SAMPLE_RATE_HZ, reference, processed, "wb")
    except (PesqError, ValueError):
        return dict.fromkeys(_PESQ_MEASURES, np.nan)
    llr = segmental.compute_likelihood_ratio(reference, processed)
    wss = segmental.compute_slope_distance(reference, processed)
    ratings = (
        3.093 - 1.029 * llr + 0.603 * pesq_score - 0.009 * wss,
        1.634 + 0.478 * pesq_score - 0.007 * wss + 0.063 * segmental.compute_snr(reference, processed),
        1.594 + 0.805 * pesq_score - 0.512 * llr - 0.007 * wss,
    )
    return dict(zip(_PESQ_MEASURES, [pesq_score, *np.clip(ratings, 1, 5).tolist()]))
