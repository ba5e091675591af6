import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from botocore import exceptions as aws

from rasa_audio_intent.audio.pcm import to_pcm_bytes
from rasa_audio_intent.errors import ModelError, OptionError, SynthesisError
from rasa_audio_intent.options import Options
from rasa_audio_intent.tts import polly_api, replies
from rasa_audio_intent.tts.base import UnreachableError
from rasa_audio_intent.tts.piper import PiperSynthesizer
from rasa_audio_intent.tts.polly import PollySynthesizer
from rasa_audio_intent.tts.rate_limit import RateLimiter
from rasa_audio_intent.tts.replies import ReplySpeaker, check_voice_name
from tests.tts.fake_polly import synthesize_expected_speech

SSML = '<speak>Hello<break time="1s"/> there</speak>'


@pytest.fixture
def piper_texts(monkeypatch):
    """The texts that Piper is asked to speak. It returns a constant, which is faster than speech."""
    texts = []

    def record_request(_, request):
        texts.append(request.text)
        return np.full(160, 0.5, np.float32)

    monkeypatch.setattr(PiperSynthesizer, "synthesize_speech", record_request)
    return texts


@pytest.fixture
def options(polly, piper_texts, tmp_path, monkeypatch):
    # Only the test of the deadline depends on time.
    monkeypatch.setattr(replies, "POLLY_DEADLINE_SECONDS", 30)
    monkeypatch.setattr(replies, "REPLY_POLICY", replace(polly_api.REPLY_POLICY, read_timeout_seconds=30))
    return Options(synthesizer="polly", polly_engine="standard", cache_dir=str(tmp_path))


def speak_sentence(speaker, sentence):
    return speaker.submit_synthesis(sentence).result(60)


def test_only_static_sentences_are_cached_on_disk(piper_texts, tmp_path):
    for _ in range(2):
        speaker = ReplySpeaker(Options(cache_dir=str(tmp_path)), [{"text": "Welcome. Hello {name}."}])
        for sentence in speaker.to_sentences({"text": "Welcome. Hello Ann."}):
            speak_sentence(speaker, sentence)
    assert piper_texts == ["Welcome.", "Hello Ann.", "Hello Ann."]


@pytest.mark.parametrize("synthesizer", ["piper", "polly"])
def test_reply_is_spoken_with_an_unwritable_cache(synthesizer, options, polly, tmp_path, caplog):
    (tmp_path / "file").touch()
    options = replace(options, synthesizer=synthesizer, cache_dir=str(tmp_path / "file"))
    speaker = ReplySpeaker(options, [{"text": "Hi. Bye."}])
    assert speak_sentence(speaker, "Hi.").any()
    assert speak_sentence(speaker, "Bye.").any()
    assert len(polly.requests) == (2 if synthesizer == "polly" else 0)
    assert caplog.text.count("Continuing without caching") == 1


def test_polly_receives_ssml_and_piper_its_text(options, polly, piper_texts):
    speak_sentence(ReplySpeaker(options), SSML)
    speak_sentence(ReplySpeaker(replace(options, synthesizer="piper")), SSML)
    assert [(request["Text"], request["TextType"]) for request in polly.requests] == [(SSML, "ssml")]
    assert piper_texts == ["Hello, there"]


def test_rejected_ssml_is_spoken_as_text_by_polly(options, polly):
    polly.get_fault = {0: "InvalidSsmlException"}.get
    samples = speak_sentence(ReplySpeaker(options, voice="Amy"), SSML)
    assert to_pcm_bytes(samples) == synthesize_expected_speech("Hello, there", "Amy")


def test_piper_speaks_while_polly_hangs(options, polly, piper_texts, monkeypatch):
    speaker, outage_end = ReplySpeaker(options), threading.Event()
    speaker.warm_up()
    monkeypatch.setattr(replies, "POLLY_DEADLINE_SECONDS", 0.3)
    polly.get_fault = lambda _: outage_end.wait(120) and "disconnect"
    sentences = [f"Call {letter}." for letter in "ABCDEFGHIJKLMNOPQRST"]
    try:
        with ThreadPoolExecutor(len(sentences)) as pool:
            list(pool.map(lambda sentence: speak_sentence(speaker, sentence), sentences))
        assert set(sentences) <= set(piper_texts)
        assert speaker.active_synthesizer == "piper"
    finally:
        outage_end.set()


@pytest.mark.parametrize("fault", ["ServiceFailureException", "AccessDeniedException", "disconnect"])
@pytest.mark.parametrize(("retry_seconds", "expected_synthesizer"), [(600, "piper"), (0, "polly")])
def test_polly_is_retried_after_the_interval(
    fault, retry_seconds, expected_synthesizer, options, polly, piper_texts, monkeypatch, caplog
):
    monkeypatch.setattr(replies, "POLLY_RETRY_SECONDS", retry_seconds)
    speaker = ReplySpeaker(replace(options, polly_fallback=False))
    polly.get_fault = lambda _: fault
    speak_sentence(speaker, "One.")
    polly.get_fault = lambda _: None
    speak_sentence(speaker, "Two.")
    assert speaker.active_synthesizer == expected_synthesizer
    assert piper_texts == (["One.", "Two."] if expected_synthesizer == "piper" else ["One."])
    assert [record.levelno for record in caplog.records if "Piper speaks the replies" in record.message] == [
        logging.WARNING
    ]


def test_invalid_voice_is_refused_at_startup(options, tmp_path):
    with pytest.raises(OptionError, match="Did you mean 'Joanna'"):
        ReplySpeaker(options, voice="Joana").warm_up()
    with pytest.raises(OptionError, match="not a Piper voice"):
        ReplySpeaker(Options(), voice="Joanna").warm_up()
    with pytest.raises(OptionError, match="not a voice name"):
        check_voice_name("en_US-john")
    with pytest.raises(ModelError, match="is missing"):
        check_voice_name(str(tmp_path / "voice.onnx"))


def test_custom_voice_is_used_only_by_name_and_if_active(options, polly):
    custom_voice = {"LanguageCode": "en-US", "SupportedEngines": ["standard"], "Origin": "customer"}
    polly.voices = [
        polly.voices[1],
        *(custom_voice | {"Id": f"vc-{status[0]}", "Status": status} for status in ("active", "failed")),
    ]
    assert PollySynthesizer(options).voices == ("Amy",)
    PollySynthesizer(replace(options, voices=("vc-a",))).check_voices()
    with pytest.raises(OptionError, match="status 'failed'"):
        PollySynthesizer(replace(options, voices=("vc-f",))).check_voices()


def test_tls_failure_is_not_an_outage(options, polly, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", polly.url.replace("http:", "https:"))
    with pytest.raises(SynthesisError, match="AWS_CA_BUNDLE") as raised:
        PollySynthesizer(options)
    assert not isinstance(raised.value, UnreachableError)


def test_expired_login_is_missing_credentials(options, monkeypatch):
    def raise_login_error(*_):
        raise aws.LoginRefreshRequired

    monkeypatch.setattr("botocore.credentials.Credentials.get_frozen_credentials", raise_login_error)
    with pytest.raises(UnreachableError, match=r"no AWS credentials.*aws login"):
        PollySynthesizer(options)


def test_rate_limit_is_shared_through_its_file(tmp_path):
    first_limiter, second_limiter, other_limiter = (RateLimiter(tmp_path / name, 1 / 50) for name in "aab")
    assert first_limiter.acquire_slot(0)
    assert not second_limiter.acquire_slot(0)
    assert other_limiter.acquire_slot(0)
