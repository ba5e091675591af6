"""Amazon Polly's two API calls, with rate limiting, retries and error messages that name the remedy."""

import itertools
import math
import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import boto3
from botocore import exceptions as aws
from botocore.config import Config

from rasa_audio_intent.errors import OptionError, SynthesisError
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.tts.base import InputRejectedError, RateLimitError, UnreachableError
from rasa_audio_intent.tts.rate_limit import RateLimiter

DEFAULT_REGION = "us-east-1"
# Polly's quotas.
REQUESTS_PER_SECOND = {"standard": 80, "neural": 8, "generative": 8, "long-form": 8}
MAX_CHARACTERS = 3000
MAX_CONNECTIONS = 8
QUOTA_SHARE_VARIABLE = "RASA_AUDIO_POLLY_QUOTA_SHARE"

INITIAL_BACKOFF_SECONDS = 0.25
# Fewer attempts without a response, so that the fallback to Piper starts sooner.
_MAX_ATTEMPTS_WITHOUT_RESPONSE = 3
_THROTTLING_ERROR_CODES = {"Throttling", "ThrottlingException", "TooManyRequestsException"}
_INPUT_ERROR_CODES = {"InvalidSsmlException", "TextLengthExceededException", "UnsupportedPlsAlphabetException"}
_CREDENTIAL_ERRORS = (
    aws.NoCredentialsError,
    aws.PartialCredentialsError,
    aws.CredentialRetrievalError,
    aws.ProfileNotFound,
    aws.SSOError,
    aws.TokenRetrievalError,
    aws.LoginError,
)
_NO_RESPONSE_ERRORS = (aws.ConnectionError, aws.ReadTimeoutError)
_DISCONNECT_ERRORS = (aws.HTTPClientError, aws.IncompleteReadError)

Result = TypeVar("Result")


@dataclass(frozen=True)
class RequestPolicy:
    max_attempts: int
    connect_timeout_seconds: float
    read_timeout_seconds: float
    rate_limit_timeout_seconds: float


TRAINING_POLICY = RequestPolicy(8, 3, 20, math.inf)
# The second attempt covers a pooled connection that the server has closed.
REPLY_POLICY = RequestPolicy(2, 1, 3, 0.6)


class PollyApi:
    def __init__(self, region: str | None, engine: str, cache: Cache, policy: RequestPolicy) -> None:
        self.engine = engine
        self._policy = policy
        # botocore's retries end at the response headers, so they miss a truncated body, and they bypass the rate limit.
        client_config = Config(
            retries={"total_max_attempts": 1},
            connect_timeout=policy.connect_timeout_seconds,
            read_timeout=policy.read_timeout_seconds,
            max_pool_connections=MAX_CONNECTIONS,
        )
        try:
            session = boto3.Session(region_name=region)
            self.region: str = session.region_name or DEFAULT_REGION
            self._client = session.client("polly", self.region, config=client_config)
        except (aws.BotoCoreError, ValueError) as error:
            raise _translate_error(error, attempt_count=1) from error
        self._rate_limiter = RateLimiter(
            cache.directory / "locks" / "polly-rate" / f"{self.region}-{engine}",
            REQUESTS_PER_SECOND[engine] * _read_quota_share(),
        )

    def list_voices(self) -> list[dict[str, Any]]:
        """List the voices of the region, for all engines. The account's custom voices are included."""
        paginator = self._client.get_paginator("describe_voices")
        return self._call_with_retries(lambda: [voice for page in paginator.paginate() for voice in page["Voices"]])

    def synthesize_speech(self, text: str, voice: str, locale: str, is_ssml: bool) -> bytes:
        """Return 16 kHz `s16le` PCM."""
        request = {"Text": text, "TextType": "ssml" if is_ssml else "text", "VoiceId": voice, "LanguageCode": locale}
        request |= {"Engine": self.engine, "OutputFormat": "pcm", "SampleRate": "16000"}

        def send_request() -> bytes:
            if not self._rate_limiter.acquire_slot(self._policy.rate_limit_timeout_seconds):
                raise RateLimitError(f"The requests exceed the quota of Polly's {self.engine} engine.")
            return self._client.synthesize_speech(**request)["AudioStream"].read()

        return self._call_with_retries(send_request)

    def _call_with_retries(self, send_request: Callable[[], Result]) -> Result:
        attempt_counter = itertools.count(1)
        while True:
            try:
                return send_request()
            except (aws.BotoCoreError, aws.ClientError) as error:
                if (attempt_count := next(attempt_counter)) >= _get_max_attempts(error, self._policy):
                    raise _translate_error(error, attempt_count) from error
            time.sleep(INITIAL_BACKOFF_SECONDS * 2**attempt_count * random.uniform(0.25, 0.5))


def _read_quota_share() -> float:
    text = os.environ.get(QUOTA_SHARE_VARIABLE) or "1"
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise OptionError(f"{QUOTA_SHARE_VARIABLE} must be a positive number, such as 0.5, not {text!r}.")


def _get_max_attempts(error: Exception, policy: RequestPolicy) -> int:
    if _is_certificate_error(error):
        return 1
    if isinstance(error, _NO_RESPONSE_ERRORS):
        return min(_MAX_ATTEMPTS_WITHOUT_RESPONSE, policy.max_attempts)
    return policy.max_attempts if isinstance(error, _DISCONNECT_ERRORS) or _is_transient_service_error(error) else 1


def _is_certificate_error(error: Exception) -> bool:
    """`SSLError` is a `ConnectionError`, but the host has answered. Only its EOF variant is a dropped connection."""
    return isinstance(error, aws.SSLError) and "EOF occurred" not in str(error)


def _is_transient_service_error(error: Exception) -> bool:
    if not isinstance(error, aws.ClientError):
        return False
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    return status == 429 or status >= 500 or error.response["Error"].get("Code") in _THROTTLING_ERROR_CODES


def _translate_error(error: Exception, attempt_count: int) -> SynthesisError:
    cause = str(error).strip().rstrip(".")
    if isinstance(error, _CREDENTIAL_ERRORS):
        return UnreachableError(f"Polly has no AWS credentials ({cause}). Set AWS_PROFILE or the AWS access keys.")
    if _is_certificate_error(error):
        return SynthesisError(
            f"The TLS connection to Polly failed ({cause}). Behind a proxy, set AWS_CA_BUNDLE to its certificate."
        )
    if isinstance(error, aws.ClientError) and error.response["Error"].get("Code") in _INPUT_ERROR_CODES:
        # The service's message may quote the text, which may contain a caller's data.
        return InputRejectedError(f"Polly rejected a text with {error.response['Error']['Code']}.")
    if isinstance(error, _NO_RESPONSE_ERRORS + _DISCONNECT_ERRORS):
        return UnreachableError(f"Polly can't be reached ({cause}). Check the network and `polly_region`.")
    if _is_transient_service_error(error):
        return SynthesisError(
            f"Polly was throttled or unavailable for {attempt_count} attempts ({cause}). "
            "Try again; synthesized speech is cached."
        )
    return SynthesisError(
        f"Polly can't be used ({cause}). Check `polly_region`, and that the AWS credentials are valid "
        "and allow polly:DescribeVoices and polly:SynthesizeSpeech."
    )
