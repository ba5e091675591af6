import numpy as np
import pytest

from rasa_audio_intent.classification.methods.forest import ForestMethod
from rasa_audio_intent.classification.methods.svm import SvmMethod
from rasa_audio_intent.errors import OptionError
from rasa_audio_intent.training import tcn
from rasa_audio_intent.training.loop import TrainingSchedule
from tests.classification.conftest import build_predict_function, build_test_bank

PREFIXED_INTENTS = {
    f"{device}_{direction}": [f"{device} {direction}"]
    for device in ("volume", "heating")
    for direction in ("up", "down")
}
BANK_VOICE = "en_US-john-medium"


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize("method_class", [SvmMethod, ForestMethod])
def test_stored_arrays_match_scikit_learn_predictions(method_class, class_count):
    rng = np.random.default_rng(0)
    labels = np.arange(200) % class_count
    features = (rng.normal(size=(class_count, 8))[labels] + rng.normal(size=(200, 8))).astype(np.float32) / 4
    model = method_class.create_estimator().fit(features[:150], labels[:150])
    arrays = {"classes": model.classes_, **method_class.export_arrays(model)}
    actual = np.array([method_class.compute_probabilities(arrays, row) for row in features[150:]])
    assert actual.sum(1) == pytest.approx(1)
    # The probabilities differ in temperature or pairwise coupling, so the best class may differ only in a near tie.
    expected = model.predict_proba(features[150:])
    assert expected[np.arange(50), actual.argmax(1)] == pytest.approx(expected.max(1), abs=0.03)


@pytest.mark.parametrize(("method", "grid_search"), [("svm", True), ("forest", False)])
def test_two_stage_ranks_every_intent(synthesize_clip, method, grid_search, caplog):
    caplog.set_level("INFO", "rasa_audio_intent")
    bank = build_test_bank(PREFIXED_INTENTS, method=method, two_stage=True, grid_search=grid_search)
    prediction = build_predict_function(bank)(synthesize_clip("heating down", BANK_VOICE))
    assert prediction.intent == "heating_down"
    assert sum(probability for _, probability in prediction.ranking) == pytest.approx(1)
    assert ("Grid search chose" in caplog.text) == grid_search


def test_two_stage_requires_intents_with_a_shared_prefix():
    with pytest.raises(OptionError, match="volume_increase"):
        build_test_bank({"stop": ["stop"], "music": ["music"]}, method="svm", two_stage=True)


def test_tcn_learns_from_clean_noisy_and_enhanced_audio(synthesize_clip, monkeypatch):
    monkeypatch.setattr(tcn, "_SCHEDULE", TrainingSchedule(epochs=4))
    predict_intent = build_predict_function(
        build_test_bank({"stop": ["stop"], "music": ["music"]}, method="tcn", train_on="mixed")
    )
    assert [predict_intent(synthesize_clip(word, BANK_VOICE)).intent for word in ("stop", "music")] == ["stop", "music"]
