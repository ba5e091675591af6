import gc
import weakref

import pytest

from rasa_audio_intent.runtime.memory import freeze_live_objects


class CyclicModel:
    def __init__(self):
        self.cycle = self


@pytest.fixture(autouse=True)
def unfreeze_objects():
    yield
    gc.unfreeze()


def test_frozen_model_is_skipped_by_collections_and_freed_by_the_next_freeze():
    model = CyclicModel()
    reference = weakref.ref(model)
    freeze_live_objects()
    del model
    gc.collect()
    assert reference() is not None
    freeze_live_objects()
    assert reference() is None
