"""Local speech synthesis with Piper."""

import json
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from piper import PiperConfig, PiperVoice, SynthesisConfig

from rasa_audio_intent.audio.decoding import SAMPLE_RATE_HZ, resample_audio
from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.runtime.cache import compute_digest, compute_file_digest
from rasa_audio_intent.runtime.concurrency import get_cpu_count
from rasa_audio_intent.runtime.hub import download_hub_file
from rasa_audio_intent.runtime.onnx_model import create_onnx_session
from rasa_audio_intent.tts.base import SynthesisRequest

VOICE_REPOSITORY = "rhasspy/piper-voices"
DEFAULT_VOICES = {
    "ar": ("ar_JO-kareem-medium",),
    "ca": ("ca_ES-upc_ona-medium",),
    "cs": ("cs_CZ-jirka-medium",),
    "da": ("da_DK-talesyntese-medium",),
    "de": ("de_DE-thorsten-medium", "de_DE-kerstin-low"),
    "el": ("el_GR-rapunzelina-low",),
    "en": ("en_US-ljspeech-medium", "en_US-john-medium"),
    "es": ("es_ES-davefx-medium", "es_MX-ald-medium"),
    "fa": ("fa_IR-amir-medium", "fa_IR-gyro-medium"),
    "fi": ("fi_FI-harri-medium",),
    "fr": ("fr_FR-siwis-medium", "fr_FR-tom-medium"),
    "hi": ("hi_IN-pratham-medium", "hi_IN-priyamvada-medium"),
    "hu": ("hu_HU-anna-medium", "hu_HU-imre-medium"),
    "it": ("it_IT-paola-medium", "it_IT-riccardo-x_low"),
    "nb": ("no_NO-talesyntese-medium",),
    "nl": ("nl_NL-pim-medium", "nl_BE-nathalie-medium"),
    "no": ("no_NO-talesyntese-medium",),
    "pl": ("pl_PL-gosia-medium", "pl_PL-darkman-medium"),
    "pt": ("pt_BR-faber-medium", "pt_BR-cadu-medium"),
    "ro": ("ro_RO-mihai-medium",),
    "ru": ("ru_RU-irina-medium", "ru_RU-dmitri-medium"),
    "sv": ("sv_SE-nst-medium", "sv_SE-lisa-medium"),
    "tr": ("tr_TR-dfki-medium",),
    "uk": ("uk_UA-lada-x_low",),
    "vi": ("vi_VN-vais1000-medium",),
    "zh": ("zh_CN-huayan-medium",),
}
_VOICE_NAME_PATTERN = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<speaker>\w+)-(?P<quality>\w+)")


def get_default_voices(language_code: str) -> tuple[str, ...]:
    if language_code not in DEFAULT_VOICES:
        raise OptionError(
            f"There is no default Piper voice for language {language_code!r}. Set `voices` to names from "
            f"{VOICE_REPOSITORY} or to paths of .onnx voices. Defaults exist for: {', '.join(DEFAULT_VOICES)}."
        )
    return DEFAULT_VOICES[language_code]


class PiperSynthesizer:
    name = "piper"
    speeds: tuple[float, ...] = (1.0, 0.8, 1.2)

    def __init__(self, language_code: str, voices: tuple[str, ...] = (), is_deterministic: bool = False) -> None:
        """Piper has no seed, so `is_deterministic` sets its sampling noise to zero."""
        self._noise_scale = 0.0 if is_deterministic else None  # None selects the voice's own
        self.voices = voices or get_default_voices(language_code)
        self.thread_count = get_cpu_count()
        self._voices_by_name = {voice: _load_voice(voice) for voice in self.voices}

    def get_voice_identity(self, voice: str) -> str:
        identity = self._voices_by_name[voice].identity
        return identity if self._noise_scale is None else compute_digest(identity, self._noise_scale)

    def prepare_batch(self, requests: list[SynthesisRequest]) -> None:
        """Do nothing: local synthesis has no cost to log."""

    def synthesize_speech(self, request: SynthesisRequest) -> np.ndarray:
        voice = self._voices_by_name[request.voice].piper_voice
        synthesis_config = SynthesisConfig(
            length_scale=voice.config.length_scale / request.speed,
            noise_scale=self._noise_scale,
            noise_w_scale=self._noise_scale,
        )
        # Piper parses [[...]] as phonemes, so brackets are removed from the text.
        chunks = [
            chunk.audio_float_array for chunk in voice.synthesize(re.sub(r"[][]", " ", request.text), synthesis_config)
        ]
        if not chunks:
            return np.empty(0, np.float32)
        return resample_audio(np.concatenate(chunks) * 0.9, voice.config.sample_rate, SAMPLE_RATE_HZ)


@dataclass(frozen=True)
class _Voice:
    model_path: Path
    config_path: Path
    change_times_ns: tuple[int, ...]

    @cached_property
    def identity(self) -> str:
        return compute_digest("piper", version("piper-tts"), compute_file_digest(self.model_path, self.config_path))

    @cached_property
    def piper_voice(self) -> PiperVoice:
        try:
            config = PiperConfig.from_dict(json.loads(self.config_path.read_bytes()))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ModelError(f"{self.config_path} is not a Piper voice's config file: {error!r}.") from error
        # One thread per call: concurrent requests use the cores better than one multithreaded request.
        return PiperVoice(session=create_onnx_session(self.model_path, thread_count=1), config=config)


# Hashing and loading a voice is slower than synthesizing a reply, so both are cached until its files change.
_get_cached_voice = lru_cache(maxsize=16)(_Voice)


def _load_voice(voice: str) -> _Voice:
    files = get_local_voice_files(voice) if is_path(voice) else fetch_voice(voice)
    return _get_cached_voice(*files, tuple(file.stat().st_ctime_ns for file in files))


def is_path(voice: str) -> bool:
    return voice.endswith(".onnx")


def is_published_voice_name(voice: str) -> bool:
    return _VOICE_NAME_PATTERN.fullmatch(voice) is not None


def get_local_voice_files(voice: str) -> tuple[Path, Path]:
    files = Path(voice).expanduser(), Path(f"{voice}.json").expanduser()
    for file in files:
        if not file.is_file():
            raise ModelError(f"The Piper voice file {file} is missing. A voice is NAME.onnx with NAME.onnx.json.")
    return files


def fetch_voice(voice: str) -> tuple[Path, Path]:
    """Download a published voice and return the paths of its model and its config."""
    if not (name_match := _VOICE_NAME_PATTERN.fullmatch(voice)):
        raise OptionError(f"{voice!r} is not a Piper voice. Use a name like en_US-john-medium or an .onnx file.")
    path = "{language}/{locale}/{speaker}/{quality}/".format(**name_match.groupdict()) + voice
    description = f"Piper voice {voice!r}"
    model_path = download_hub_file(VOICE_REPOSITORY, f"{path}.onnx", description)
    return model_path, download_hub_file(VOICE_REPOSITORY, f"{path}.onnx.json", description)
