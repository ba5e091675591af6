import pytest

from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.asr.token_tree import TokenTree
from rasa_audio_intent.options import Options


@pytest.fixture(scope="module")
def recognizer():
    return load_recognizer(Options.from_config({}))


@pytest.fixture
def decoder_passes(monkeypatch):
    """The paths of each decoder pass."""
    passes, run_decoder = [], TokenTree._run_decoder
    monkeypatch.setattr(TokenTree, "_run_decoder", lambda tree, paths: (passes.append(paths), run_decoder(tree, paths)))
    return passes
