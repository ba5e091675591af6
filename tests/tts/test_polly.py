import logging
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from rasa_audio_intent.audio.pcm import to_pcm_bytes
from rasa_audio_intent.errors import OptionError, SynthesisError
from rasa_audio_intent.options import Options
from rasa_audio_intent.tts import factory
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.factory import compute_synthesis_fingerprint, run_with_synthesizer
from rasa_audio_intent.tts.piper import DEFAULT_VOICES
from tests.tts.fake_polly import get_closed_port_url, synthesize_expected_speech

TEXTS = ["yes", "no", "stop", "go", "left", "right"]


@pytest.fixture
def options(polly, tmp_path):
    return Options(synthesizer="polly", polly_engine="standard", voices=("Joanna", "Brian"), cache_dir=str(tmp_path))


def synthesize_texts(options, texts=TEXTS):
    def synthesize_all(cached_synthesizer):
        requests = [SynthesisRequest(text, voice) for text in texts for voice in cached_synthesizer.synthesizer.voices]
        cached_synthesizer.fill_cache(requests)
        return {
            (request.text, request.voice): to_pcm_bytes(cached_synthesizer.synthesize_speech(request))
            for request in requests
        }

    return run_with_synthesizer(options, synthesize_all)


def list_voices(pcm_by_request):
    return tuple(dict.fromkeys(voice for _, voice in pcm_by_request))


def assert_complete_and_billed_once(pcm_by_request, polly):
    assert pcm_by_request == {
        (text, voice): synthesize_expected_speech(text, voice) for text in TEXTS for voice in ("Joanna", "Brian")
    }
    assert Counter(polly.billed_requests) == Counter(list(pcm_by_request))


def list_warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_cost_is_logged_and_speech_is_billed_once(options, polly, caplog):
    caplog.set_level(logging.INFO, "rasa_audio_intent")
    synthesize_texts(options)
    assert_complete_and_billed_once(synthesize_texts(options), polly)
    assert caplog.text.count("Asking Polly") == 1
    assert "12 utterances: 40 characters, an estimated $0.0002" in caplog.text
    assert {(request["OutputFormat"], request["SampleRate"], request["Engine"]) for request in polly.requests} == {
        ("pcm", "16000", "standard")
    }


def test_default_options_send_no_request_to_polly(options, polly):
    assert list_voices(synthesize_texts(Options(cache_dir=options.cache_dir), ["yes"])) == DEFAULT_VOICES["en"]
    assert not polly.requests


def test_request_rate_stays_within_quota(options, polly):
    synthesize_texts(replace(options, polly_engine="neural"))
    # At 8 requests per second, 12 requests span more than 1 s on any machine.
    assert polly.arrival_times[-1] - polly.arrival_times[0] > 1


def test_markup_is_sent_as_plain_text_and_long_text_is_split(options, polly):
    single_voice_options = replace(options, voices=("Amy",))
    synthesize_texts(single_voice_options, ["<speak>salt & pepper</speak>"])
    assert (polly.requests[0]["Text"], polly.requests[0]["TextType"]) == ("<speak>salt & pepper</speak>", "text")
    synthesize_texts(single_voice_options, ["word " * 700])
    assert [len(request["Text"].split()) for request in polly.requests[1:]] == [600, 100]


@pytest.mark.parametrize("fault", ["ThrottlingException", "ServiceFailureException", "disconnect", "truncated body"])
def test_transient_faults_are_retried(fault, options, polly, caplog):
    polly.get_fault = lambda request_index: fault if request_index < 14 and request_index % 2 else None
    assert_complete_and_billed_once(synthesize_texts(options), polly)
    assert len(polly.requests) == 19
    assert not list_warnings(caplog)


@pytest.mark.parametrize(("fault", "hint"), [("ThrottlingException", "Try again"), ("AccessDeniedException", "polly:")])
def test_persistent_error_is_raised_and_synthesized_speech_stays_cached(fault, hint, options, polly):
    polly.get_fault = lambda request_index: fault if request_index >= 7 else None
    with pytest.raises(SynthesisError, match=f"{fault}.*{hint}"):
        synthesize_texts(options)
    polly.get_fault = lambda request_index: None
    assert_complete_and_billed_once(synthesize_texts(options), polly)


def test_concurrent_jobs_on_one_cache_are_billed_once(options, polly):
    with ThreadPoolExecutor(2) as pool:
        first_result, second_result = pool.map(synthesize_texts, [options, replace(options, method="nearest")])
    assert first_result == second_result
    assert_complete_and_billed_once(first_result, polly)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"voices": ("Joanna", "matthew")}, "no voice 'matthew' in eu-west-1. Did you mean 'Matthew'"),
        ({"voices": ("Joanna", "Aria")}, "'Aria' has no standard engine in eu-west-1. Set `polly_engine` to neural"),
        ({"voices": (), "language": "ja"}, "no standard voice for language 'ja'"),
    ],
)
def test_voices_are_validated_against_region_before_billing(overrides, message, options, polly):
    with pytest.raises(OptionError, match=message):
        synthesize_texts(replace(options, polly_region="eu-west-1", **overrides))
    assert not polly.requests


@pytest.mark.parametrize(
    ("language", "voices", "locales"),
    [
        ("en", ("Amy", "Brian", "Joanna", "Matthew"), {"en-GB", "en-US"}),
        ("en-IN", ("Aditi", "Brian", "Amy", "Matthew"), {"en-IN", "en-GB", "en-US"}),
        ("de", ("Vicki",), {"de-DE"}),
        ("hi", ("Aditi",), {"hi-IN"}),
    ],
)
def test_default_voices_match_language_and_are_cached(language, voices, locales, options, polly):
    options = replace(options, language=language, voices=())
    assert list_voices(synthesize_texts(options, ["yes"])) == voices
    assert {request["LanguageCode"] for request in polly.requests} == locales
    polly.voices = []
    assert list_voices(synthesize_texts(replace(options, method="nearest"), ["yes"])) == voices


@pytest.fixture(params=["no AWS credentials", "can't be reached"])
def outage(request, polly, monkeypatch):
    """Yield the expected error text and a function that ends the outage."""
    with monkeypatch.context() as outage_patch, get_closed_port_url() as url:
        if "credentials" in request.param:
            outage_patch.delenv("AWS_ACCESS_KEY_ID")
            outage_patch.delenv("AWS_SECRET_ACCESS_KEY")
        else:
            outage_patch.setenv("AWS_ENDPOINT_URL", url)
        yield request.param, outage_patch.undo


def test_outage_falls_back_to_piper_with_one_warning_and_next_training_retries_polly(outage, options, polly, caplog):
    cause, end_outage = outage
    fingerprint = compute_synthesis_fingerprint(options)
    assert compute_synthesis_fingerprint(options) == fingerprint
    assert (
        list_voices(synthesize_texts(options, ["yes"]))
        == list_voices(synthesize_texts(options, ["yes"]))
        == DEFAULT_VOICES["en"]
    )
    (warning,) = list_warnings(caplog)
    assert cause in warning
    assert "Piper" in warning

    end_outage()
    next_fingerprint = compute_synthesis_fingerprint(options)
    assert next_fingerprint != fingerprint
    assert_complete_and_billed_once(synthesize_texts(options), polly)
    assert compute_synthesis_fingerprint(options) == next_fingerprint


def test_outage_raises_error_without_fallback(outage, options):
    with pytest.raises(SynthesisError, match=outage[0]):
        synthesize_texts(replace(options, polly_fallback=False))


def test_polly_is_not_retried_until_retry_interval_elapses(options, polly, monkeypatch):
    polly.get_fault = lambda request_index: "disconnect"
    synthesize_texts(options, ["yes"])
    polly.get_fault = lambda request_index: None
    assert list_voices(synthesize_texts(options, ["yes"])) == DEFAULT_VOICES["en"]
    monkeypatch.setattr(factory, "RETRY_POLLY_SECONDS", 0)
    assert list_voices(synthesize_texts(options, ["yes"])) == options.voices


def test_cached_speech_needs_no_aws_credentials(options, polly, monkeypatch, caplog):
    synthesize_texts(options)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert_complete_and_billed_once(synthesize_texts(replace(options, method="nearest")), polly)
    assert not list_warnings(caplog)
