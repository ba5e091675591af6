from collections import Counter

from rasa_audio_intent.cli.models import load_bank
from tests import bots
from tests.classification.resilience.trainer import CONFIG, INTENTS, UTTERANCES
from tests.tts.fake_polly import get_closed_port_url


def test_training_retries_polly_after_a_fallback_with_unchanged_inputs(
    polly, create_cache, tmp_path, monkeypatch, caplog
):
    cache, synthesizers = create_cache(), []

    def train_embeddings():
        caplog.clear()
        caplog.set_level("INFO", "rasa_audio_intent")
        model = bots.train_model(tmp_path, INTENTS, **CONFIG, cache_dir=str(cache))
        synthesizers.append((bank := load_bank(model)).synthesizer)
        return bank.arrays["embeddings"].tobytes()

    with monkeypatch.context() as outage, get_closed_port_url() as url:
        outage.setenv("AWS_ENDPOINT_URL", url)
        for _ in range(2):
            piper_embeddings = train_embeddings()
            assert caplog.text.count("Falling back to Piper") == 1
    assert not polly.requests

    polly_embeddings = train_embeddings()
    assert polly_embeddings != piper_embeddings
    assert Counter(polly.billed_requests) == Counter(UTTERANCES)
    assert "Built the audio bank" in caplog.text

    # Further trainings hit Rasa's training cache, which holds the bank that was built with Polly.
    assert train_embeddings() == polly_embeddings
    assert "Built the audio bank" not in caplog.text
    assert synthesizers == ["piper", "piper", "polly", "polly"]
