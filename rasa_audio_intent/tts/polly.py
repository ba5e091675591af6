"""Speech synthesis with Amazon Polly. AWS is called only on a cache miss."""

import json
import logging
import textwrap
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from rasa_audio_intent.audio.pcm import from_pcm_bytes
from rasa_audio_intent.errors import OptionError, format_suggestion
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache, compute_digest
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.polly_api import MAX_CHARACTERS, MAX_CONNECTIONS, TRAINING_POLICY, PollyApi, RequestPolicy

logger = logging.getLogger(__name__)

DOLLARS_PER_MILLION_CHARACTERS = {"standard": 4, "neural": 16, "generative": 30, "long-form": 100}
DEFAULT_VOICE_COUNT = 4
_PREFERRED_VOICES = {"Joanna", "Matthew", "Amy", "Brian"}
_CHILD_VOICES = {"Ivy", "Justin", "Kevin"}
_POLLY_LANGUAGE_CODES = {"ar": ("ar", "arb"), "no": ("nb",), "zh": ("cmn",)}
_VOICE_SELECTION_NAMESPACE = "polly-voices-v1"

Voice = dict[str, Any]  # an element of the DescribeVoices response


class PollySynthesizer:
    name = "polly"
    thread_count = MAX_CONNECTIONS
    # Each speed is billed, and another voice adds more variety for the same cost.
    speeds: tuple[float, ...] = (1.0,)

    def __init__(self, options: Options, policy: RequestPolicy = TRAINING_POLICY) -> None:
        self._options = options
        self._policy = policy
        self._cache = Cache(options.cache_dir)
        self.voices = options.voices or self._get_default_voices()

    def get_voice_identity(self, voice: str) -> str:
        return compute_digest("polly", self._options.polly_engine, voice, self._options.language_code)

    def check_voices(self) -> None:
        """Raise `OptionError` unless the region has each of `voices` for the engine."""
        for name in self.voices:
            self._get_voice(name)

    def prepare_batch(self, requests: list[SynthesisRequest]) -> None:
        if not requests:
            return
        self.check_voices()
        character_count = sum(len(request.text) for request in requests)
        cost_dollars = character_count * DOLLARS_PER_MILLION_CHARACTERS[self._api.engine] / 1e6
        logger.info(
            f"Asking Polly ({self._api.engine}, {self._api.region}; {', '.join(self.voices)}) for "
            f"{len(requests):,} utterances: {character_count:,} characters, an estimated ${cost_dollars:.4f}."
        )

    def synthesize_speech(self, request: SynthesisRequest) -> np.ndarray:
        voice = self._get_voice(request.voice)
        locale = self._get_locale(voice) or voice["LanguageCode"]
        text_chunks = [request.text] if request.is_ssml else textwrap.wrap(request.text, MAX_CHARACTERS)
        return from_pcm_bytes(
            b"".join(
                self._api.synthesize_speech(text_chunk, request.voice, locale, request.is_ssml)
                for text_chunk in text_chunks
            )
        )

    def reset_client(self) -> None:
        """Discard the boto3 client. One that was created without credentials never reloads them."""
        self.__dict__.pop("_api", None)

    @cached_property
    def _api(self) -> PollyApi:
        return PollyApi(self._options.polly_region, self._options.polly_engine, self._cache, self._policy)

    @cached_property
    def _voice_catalog(self) -> dict[str, Voice]:
        return {voice["Id"]: voice for voice in self._api.list_voices()}

    def _get_voice(self, name: str) -> Voice:
        if name not in self._voice_catalog:
            raise OptionError(
                f"Polly has no voice {name!r} in {self._api.region}. {format_suggestion(name, self._voice_catalog)}"
            )
        voice = self._voice_catalog[name]
        if voice.get("Status", "active") != "active":
            reason = f" ({voice['StatusReason']})" if "StatusReason" in voice else ""
            raise OptionError(
                f"Polly's custom voice {name!r} has the status {voice['Status']!r}{reason}, not 'active'."
            )
        if self._api.engine not in voice["SupportedEngines"]:
            raise OptionError(
                f"Polly's voice {name!r} has no {self._api.engine} engine in {self._api.region}. "
                f"Set `polly_engine` to {' or '.join(voice['SupportedEngines'])}, or change `voices` or `polly_region`."
            )
        return voice

    def _get_locale(self, voice: Voice) -> str | None:
        """Return the locale of `voice` that matches the bot's language, or None. Some voices are bilingual."""
        codes = _POLLY_LANGUAGE_CODES.get(self._options.language_code, (self._options.language_code,))
        locales = [voice["LanguageCode"], *voice.get("AdditionalLanguageCodes", [])]
        return next((locale for locale in locales if locale.split("-")[0] in codes), None)

    def _get_default_voices(self) -> tuple[str, ...]:
        # The selection is cached; otherwise a voice that AWS adds could replace one whose speech is already paid for.
        options = self._options
        key = compute_digest(options.language, options.polly_engine, options.polly_region)
        if (selection_json := self._cache.get_entry(_VOICE_SELECTION_NAMESPACE, key)) is None:
            selection_json = json.dumps(self._select_voices()).encode()
            self._cache.try_put_entry(_VOICE_SELECTION_NAMESPACE, key, selection_json)
        return tuple(json.loads(selection_json))

    def _select_voices(self) -> list[str]:
        """Alternate female and male voices, starting with those of the bot's locale. Custom voices are excluded."""
        language, engine = self._options.language, self._api.engine
        candidates = [
            voice
            for voice in self._voice_catalog.values()
            if voice.get("Origin", "aws") == "aws"
            and self._get_locale(voice)
            and engine in voice["SupportedEngines"]
            and voice["Id"] not in _CHILD_VOICES
        ]
        if not candidates:
            raise OptionError(
                f"Polly has no {engine} voice for language {language!r} in {self._api.region}. "
                "Change `polly_engine` or `polly_region`, or set `voices`."
            )
        bot_locale = language.replace("_", "-").lower()
        candidates.sort(
            key=lambda voice: (
                voice["LanguageCode"].lower() != bot_locale,
                voice["Id"] not in _PREFERRED_VOICES,
                voice["Id"],
            )
        )
        female_voices = [voice["Id"] for voice in candidates if voice.get("Gender") == "Female"]
        male_voices = [voice["Id"] for voice in candidates if voice["Id"] not in female_voices]
        return list(filter(None, chain(*zip_longest(female_voices, male_voices))))[:DEFAULT_VOICE_COUNT]
