import numpy as np
import pytest
from rasa.engine.recipes.default_recipe import DefaultV1Recipe
from rasa.shared.data import TrainingType

from rasa_audio_intent import AudioClip
from rasa_audio_intent.components.text_consumers import has_text_consumer
from rasa_audio_intent.text.examples import Entity, Example
from rasa_audio_intent.text.vocabulary import Vocabulary
from tests import bots
from tests.bots import CLASSIFIER, TRANSCRIBER

FEATURIZERS = ("WhitespaceTokenizer", "RegexFeaturizer", "LexicalSyntacticFeaturizer", "CountVectorsFeaturizer")
STANDARD = (TRANSCRIBER, *FEATURIZERS, "DIETClassifier", "EntitySynonymMapper", "ResponseSelector", CLASSIFIER)
PLAIN_EXAMPLE = Example("one tea", "order")


@pytest.mark.parametrize(
    ("component_names", "example", "expected"),
    [
        ((*STANDARD, "FallbackClassifier"), PLAIN_EXAMPLE, False),
        (STANDARD, Example("one tea", "order", (Entity("drink", 4, 7),)), True),
        (STANDARD, Example("when do you open", "faq/hours"), True),
        ((TRANSCRIBER, "DucklingEntityExtractor", CLASSIFIER), PLAIN_EXAMPLE, True),
        ((TRANSCRIBER, "KeywordIntentClassifier", CLASSIFIER), PLAIN_EXAMPLE, True),
        ((TRANSCRIBER, "RegexEntityExtractor", CLASSIFIER), PLAIN_EXAMPLE, True),
        ((TRANSCRIBER, *FEATURIZERS, CLASSIFIER, "DIETClassifier"), PLAIN_EXAMPLE, True),
        ((TRANSCRIBER, *FEATURIZERS, "DIETClassifier"), PLAIN_EXAMPLE, True),
    ],
)
def test_text_is_needed_unless_only_a_replaced_intent_depends_on_it(component_names, example, expected):
    config = {"language": "en", "pipeline": [{"name": name} for name in component_names]}
    schema = DefaultV1Recipe().graph_config_for_recipe(config, {}, TrainingType.NLU).predict_schema
    assert has_text_consumer(schema, Vocabulary((example,))) == expected


def test_clip_skips_unneeded_components_and_typed_message_does_not(tmp_path, synthesize_clip):
    pipeline = [{"name": name} | ({"epochs": 1} if name == "DIETClassifier" else {}) for name in STANDARD]
    nlu = bots.format_nlu_yaml({"stop": ["stop", "halt"], "go": ["go", "start"]}, [("regex", "number", ["[0-9]+"])])
    parse_message = bots.load_parser(bots.train_model(tmp_path, nlu, [*pipeline, {"name": "FallbackClassifier"}]))
    silence_parse = parse_message(AudioClip(np.zeros(8000, np.float32)))
    assert (silence_parse["intent"]["name"], silence_parse["text"]) == ("nlu_fallback", "")
    parse = parse_message(synthesize_clip("Please stop now."))
    assert parse["intent"]["name"] == "stop"
    assert "now" in parse["text"]
    assert "text_tokens" not in parse
    assert parse_message("stop")["text_tokens"] == [(0, 4)]
