import pytest

from rasa_audio_intent.errors import ModelError, OptionError
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.tts_input import sanitize_tts_text
from rasa_audio_intent.tts import piper
from rasa_audio_intent.tts.base import SynthesisRequest
from rasa_audio_intent.tts.factory import fetch_voices
from rasa_audio_intent.tts.piper import DEFAULT_VOICES, PiperSynthesizer


@pytest.mark.parametrize(
    ("written_text", "expected_text"),
    [
        ("<b>yes</b> :thumbs_up: 👍🏽 **please**", "yes please"),
        ("salt &amp; pepper at 20°", "salt & pepper at 20°"),
        ("I’d, I´d, I`d `code`", "I'd, I'd, I'd code"),
        ("cafe\N{COMBINING ACUTE ACCENT}\N{NO-BREAK SPACE}cof\N{SOFT HYPHEN}fee", "café coffee"),
        ("[[jˈɛs]]", "jˈɛs"),
        ("👨‍💻 ❤️ ...", ""),
    ],
)
def test_sanitizing_removes_markup_and_emoji(written_text, expected_text):
    assert sanitize_tts_text(written_text) == expected_text


def test_lower_speed_gives_more_samples_and_unpronounceable_text_gives_none():
    synthesizer = PiperSynthesizer("en")
    text, voice = "a cup of coffee and a slice of cake", synthesizer.voices[0]
    slow_sample_count, fast_sample_count = (
        len(synthesizer.synthesize_speech(SynthesisRequest(text, voice, speed))) for speed in (0.5, 1.5)
    )
    assert slow_sample_count > 1.5 * fast_sample_count > 16_000
    assert not len(synthesizer.synthesize_speech(SynthesisRequest("[]", voice)))


@pytest.mark.parametrize("language", DEFAULT_VOICES)
def test_default_voices_are_requested_from_language_directory(language, monkeypatch):
    requested_filenames = []
    monkeypatch.setattr(
        piper, "download_hub_file", lambda repository, filename, description: requested_filenames.append(filename)
    )
    fetch_voices(Options(language=f"{language.upper()}-XX"))
    assert len(requested_filenames) == 2 * len(DEFAULT_VOICES[language])
    # Piper files Bokmål under "no".
    directory = "no" if language == "nb" else language
    assert all(name.startswith(f"{directory}/{directory}_") for name in requested_filenames)
    if language == "it":
        assert requested_filenames[-1] == "it/it_IT/riccardo/x_low/it_IT-riccardo-x_low.onnx.json"


def test_invalid_voice_is_rejected_with_cause(tmp_path):
    with pytest.raises(OptionError, match="no default Piper voice for language 'ja'"):
        PiperSynthesizer("ja")
    with pytest.raises(OptionError, match="'Joanna' is not a Piper voice"):
        PiperSynthesizer("en", ("Joanna",))
    (model_path := tmp_path / "local.onnx").touch()
    with pytest.raises(ModelError, match=r"local\.onnx\.json is missing"):
        PiperSynthesizer("en", (str(model_path),))
    (tmp_path / "local.onnx.json").write_text("{}")
    with pytest.raises(ModelError, match="not a Piper voice's config"):
        PiperSynthesizer("en", (str(model_path),)).synthesize_speech(SynthesisRequest("yes", str(model_path)))
