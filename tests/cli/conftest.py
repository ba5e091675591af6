import numpy as np
import pytest

from rasa_audio_intent import AudioClip
from tests import bots

INTENTS = {
    "order": [
        "I would like a [coffee](drink)",
        "one [tea](drink) please",
        "can I get a [lemonade](drink)",
        "bring me a cup of [coffee](drink)",
    ],
    "faq/hours": ["when do you open", "what are your opening hours", "what time do you close"],
    "faq/wifi": ["what is the wifi password", "do you have internet here", "how do I get online"],
    "human": ["let me talk to a person"],
}
PIPELINE = [
    {"name": bots.TRANSCRIBER},
    {"name": "WhitespaceTokenizer"},
    {"name": "RegexEntityExtractor"},
    {"name": bots.CLASSIFIER},
]


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    nlu = bots.format_nlu_yaml(INTENTS, [("lookup", "drink", ["coffee", "tea", "lemonade"])])
    return bots.train_model(tmp_path_factory.mktemp("bot"), nlu, PIPELINE)


@pytest.fixture
def audio_directory(synthesize_clip, tmp_path):
    clips = {
        "order.wav": synthesize_clip("Can I get a coffee please?"),
        "hours.wav": synthesize_clip("What are your opening hours?"),
        "silence.wav": AudioClip(np.zeros(8000, np.float32)),
    }
    for name, clip in clips.items():
        (tmp_path / name).write_bytes(clip.to_bytes())
    return tmp_path
