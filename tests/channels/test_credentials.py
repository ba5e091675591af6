import pytest

from rasa_audio_intent import AudioInput, AudioSocketInput, TwilioStreamInput
from rasa_audio_intent.channels.audiosocket import AudioSocketSettings
from rasa_audio_intent.channels.credentials import CredentialsError, parse_credentials


@pytest.mark.parametrize(
    ("channel_class", "credentials", "expected_error"),
    [
        (AudioInput, None, "needs a `token`"),
        (AudioInput, {"token": "  ", "anonymous": False}, "needs a `token`"),
        (AudioInput, {"tokn": "secret"}, "Did you mean 'token'"),
        (AudioInput, "secret", "key: value"),
        (AudioInput, {"token": "secret", "end_silence_ms": 10}, "end_silence_ms"),
        (TwilioStreamInput, {"public_url": "https://bot.example.org"}, "auth_token"),
        (TwilioStreamInput, {"auth_token": "secret", "public_url": "http://bot.example.org"}, "https://"),
        (AudioSocketInput, {"port": 70000}, "port"),
        (AudioSocketInput, {"voice": "en_US john"}, "key 'voice'"),
    ],
)
def test_invalid_credentials_raise_error_with_cause_and_without_secret(channel_class, credentials, expected_error):
    with pytest.raises(CredentialsError, match=expected_error) as error_info:
        channel_class.from_credentials(credentials)
    assert "secret" not in str(error_info.value)


def test_audiosocket_host_defaults_to_loopback():
    assert parse_credentials(AudioSocketSettings, "AudioSocketInput", None).host == "127.0.0.1"
