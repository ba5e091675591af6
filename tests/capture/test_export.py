import pytest

from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.capture.export import Correction, export_turn
from rasa_audio_intent.capture.store import CaptureStore
from rasa_audio_intent.training.manifest import read_manifest
from tests.capture.turns import NOISE_CLIP, build_turn


def test_second_correction_relabels_every_exported_copy(tmp_path):
    store = CaptureStore(tmp_path / "captures")
    store.add_turn(turn := build_turn(), 1)
    manifests = {"recordings": tmp_path / "recordings", "tests": tmp_path / "tests" / "audio.csv"}
    export_turn(store, turn.id, Correction("order", "a latte", {}), manifests, "recordings")
    export_turn(store, turn.id, Correction("faq/hours", "so late", {"time": ["late"]}), manifests, "tests")
    assert store.get_turn(turn.id)["review"]["destinations"] == ["recordings", "tests"]
    store.delete_turn(turn.id)
    for manifest in manifests.values():
        (recording,) = read_manifest(manifest)
        assert (recording.intent, recording.text, recording.entities) == ("faq/hours", "so late", (("time", "late"),))
        assert AudioClip.from_file(recording.path).samples == pytest.approx(NOISE_CLIP.samples, abs=1e-4)
