"""The simulated caller's audio: its speech, and the channel that carries it."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rasa_audio_intent.audio.augmentation import TELEPHONE_RATE_HZ
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio
from rasa_audio_intent.audio.noise import compute_power, generate_colored_noise, sample_excerpt
from rasa_audio_intent.audio.pcm import from_pcm_bytes, to_pcm_bytes
from rasa_audio_intent.calls.events import AudioFrame
from rasa_audio_intent.e2e.cases import AUDIO, ConversationCase
from rasa_audio_intent.e2e.reader import CaseFileError
from rasa_audio_intent.errors import AudioError, OptionError
from rasa_audio_intent.evaluation.held_out import DEFAULT_TEST_VOICES
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.text.replies.reply import convert_reply_to_sentences
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.cached_synthesizer import CachedSynthesizer
from rasa_audio_intent.tts.piper import DEFAULT_VOICES, PiperSynthesizer

logger = logging.getLogger(__name__)

FRAME_SECONDS = 0.02
_NOISE_LOOP_SECONDS = 20
# For a conversation without speech: about the power of Piper's output.
_DEFAULT_SPEECH_POWER = 0.02


def select_voices(options: Options, requested_voices: Sequence[str]) -> tuple[str, ...]:
    """Return `requested_voices` or, without any, a Piper voice that the bank with `options` lacks."""
    bank_voices = options.voices or DEFAULT_VOICES.get(options.language_code, ())
    if requested_voices:
        for voice in set(requested_voices) & set(bank_voices):
            logger.warning(f"The model was trained with the voice {voice}, so its tests are easier than a real call.")
        return tuple(dict.fromkeys(requested_voices))
    default_voice = DEFAULT_TEST_VOICES.get(("piper", options.language_code))
    if default_voice is None or default_voice in bank_voices:
        raise OptionError("There is no default test voice that this model lacks. Name a Piper voice with --voice.")
    return (default_voice,)


def read_recordings(cases: Iterable[ConversationCase]) -> dict[str, np.ndarray]:
    """Return the samples of each `audio` step by its path."""
    recordings = {}
    for case in cases:
        for step in (step for step in case.input_steps if step.type == AUDIO):
            try:
                recordings[step.value] = AudioClip.from_file(step.value).samples
            except AudioError as error:
                raise CaseFileError(case.path, step.line_number, str(error)) from error
    return recordings


def synthesize_utterances(texts: Collection[str], voice: str, options: Options) -> dict[str, np.ndarray]:
    """Return the samples of each text. They are the same on every run, also with an empty cache."""
    piper = PiperSynthesizer(options.language_code, (voice,), is_deterministic=True)
    synthesizer = CachedSynthesizer(piper, Cache(options.cache_dir))
    requests = {
        text: SynthesisRequest(" ".join(convert_reply_to_sentences({"text": text}, options.language_code)), voice)
        for text in texts
    }
    synthesizer.fill_cache(list(requests.values()))
    return {text: synthesizer.synthesize_speech(request) for text, request in requests.items()}


@dataclass(frozen=True)
class ChannelConfig:
    is_telephone: bool = False  # 8 kHz mu-law
    snr_db: float | None = None  # None adds no noise
    recorded_noise: Sequence[np.ndarray] = ()  # without any, colored noise is generated
    seed: int = 0


class SimulatedChannel:
    """Converts one call's audio to frames. The noise is continuous, as it is on a real line."""

    def __init__(self, config: ChannelConfig, utterances: Sequence[np.ndarray], rng: np.random.Generator) -> None:
        """`config.snr_db` refers to the mean power of `utterances`."""
        self._is_telephone = config.is_telephone
        self._sample_rate_hz = TELEPHONE_RATE_HZ if config.is_telephone else SAMPLE_RATE_HZ
        self._noise, self._sample_count = np.zeros(1, np.float32), 0
        if config.snr_db is not None:
            length, sources = _NOISE_LOOP_SECONDS * SAMPLE_RATE_HZ, config.recorded_noise
            if sources:
                noise = sample_excerpt(sources[rng.integers(len(sources))], length, rng)
            else:
                noise = generate_colored_noise(length, rng)
            speech_power = compute_power(np.concatenate(utterances)) if utterances else _DEFAULT_SPEECH_POWER
            gain = np.sqrt(speech_power / compute_power(noise) / 10 ** (config.snr_db / 10))
            self._noise = resample_audio((gain * noise).astype(np.float32), SAMPLE_RATE_HZ, self._sample_rate_hz)

    def encode_speech(self, samples: np.ndarray) -> list[AudioFrame]:
        return self._encode_frames(resample_audio(samples, SAMPLE_RATE_HZ, self._sample_rate_hz))

    def encode_silence(self, seconds: float) -> list[AudioFrame]:
        return self._encode_frames(np.zeros(round(seconds * self._sample_rate_hz), np.float32))

    def _encode_frames(self, samples: np.ndarray) -> list[AudioFrame]:
        frame_length = round(FRAME_SECONDS * self._sample_rate_hz)
        samples = np.pad(samples, (0, -len(samples) % frame_length))
        samples = samples + self._noise[(self._sample_count + np.arange(len(samples))) % len(self._noise)]
        self._sample_count += len(samples)
        encoding = "mulaw" if self._is_telephone else "s16le"
        decoded = from_pcm_bytes(to_pcm_bytes(samples, encoding), encoding)
        return [AudioFrame(frame, self._sample_rate_hz) for frame in decoded.reshape(-1, frame_length)]
