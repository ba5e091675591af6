import json
import os
import shutil
from pathlib import Path

import pytest

# Set before any other import: no test may contact AWS, a metadata service or Rasa's telemetry.
os.environ.update(
    RASA_TELEMETRY_ENABLED="false",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_ENDPOINT_URL_POLLY="http://127.0.0.1:9",
    AWS_EC2_METADATA_DISABLED="true",
    TF_CPP_MIN_LOG_LEVEL="3",
    OMP_WAIT_POLICY="PASSIVE",  # Otherwise torch's idle threads spin on the core of the other test process.
)

SUITES_DIRECTORY = Path(__file__).parents[2] / "shared" / "suites"
CALLER_VOICE = "en_GB-cori-high"


@pytest.fixture(scope="session")
def suites():
    if not SUITES_DIRECTORY.is_dir():
        pytest.skip("the suites of real speech (../shared/suites) are missing")
    return SUITES_DIRECTORY


@pytest.fixture(scope="session")
def synthesize_clip(tmp_path_factory):
    """A function from text to an AudioClip, in a voice that no bank uses. Piper's random noise is disabled."""
    from rasa_audio_intent import AudioClip
    from rasa_audio_intent.options import Options
    from rasa_audio_intent.tts.base import SynthesisRequest
    from rasa_audio_intent.tts.factory import run_with_synthesizer
    from rasa_audio_intent.tts.piper import fetch_voice

    directory = tmp_path_factory.mktemp("voices")

    def synthesize_text(text, voice=CALLER_VOICE):
        if not (deterministic_model_path := directory / f"{voice}.onnx").exists():
            model_path, config_path = fetch_voice(voice)
            voice_config = json.loads(config_path.read_bytes())
            voice_config["inference"].update(noise_scale=0, noise_w=0)
            deterministic_model_path.with_suffix(".onnx.json").write_text(json.dumps(voice_config))
            deterministic_model_path.symlink_to(model_path)
        request = SynthesisRequest(text, str(deterministic_model_path))
        options = Options(voices=(request.voice,))
        return AudioClip(run_with_synthesizer(options, lambda synthesizer: synthesizer.synthesize_speech(request)))

    return synthesize_text


@pytest.fixture
def polly(monkeypatch):
    """A fake Polly server, with an environment in which boto3 has no other endpoint or credentials."""
    from rasa_audio_intent.tts import polly_api
    from tests.tts.fake_polly import run_fake_polly

    if not shutil.which("espeak-ng"):
        pytest.skip("the fake Polly synthesizes with espeak-ng, which is not installed")
    with run_fake_polly() as server:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(polly_api, "INITIAL_BACKOFF_SECONDS", 0.001)
        yield server


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share a trained bot or a server in one pytest-xdist worker, so that it is set up once."""
    for item in items:
        directory_name = item.path.relative_to(Path(__file__).parent).parts[0]
        item.add_marker(pytest.mark.xdist_group("channels" if directory_name == "channels" else item.path.stem))
