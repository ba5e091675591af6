import pytest

from rasa_audio_intent.classification.predictor import download_models
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.cache import Cache
from rasa_audio_intent.runtime.model_store import EXPORT_NAMESPACE


@pytest.fixture
def create_cache(tmp_path):
    """A factory of cache directories that contain only the exported models, because exporting is slow."""
    download_models(Options.from_config({"method": "nearest"}), has_transcriber=False)

    def create_cache(name="cache"):
        (tmp_path / name).mkdir()
        (tmp_path / name / EXPORT_NAMESPACE).symlink_to(Cache().directory / EXPORT_NAMESPACE)
        return tmp_path / name

    return create_cache
