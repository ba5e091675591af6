import json

from rasa.model_training import train_nlu

from rasa_audio_intent.cli.models import load_bank
from tests import bots


def test_language_reaches_classifier_in_a_graph_recipe_with_other_node_names(tmp_path):
    def create_node(uses, function_name, constructor_name="create", **fields):
        defaults = {"config": {}, "needs": {}, "resource": None}
        return {"uses": uses, "fn": function_name, "constructor_name": constructor_name} | defaults | fields

    providers = "rasa.graph_components.providers.nlu_training_data_provider"
    classifier_config = {"method": "svm", "voices": ["en_US-john-medium"]}
    config = {
        "recipe": "graph.v1",
        "assistant_id": "test",
        "language": "en-GB",
        "core_target": "classify",
        "nlu_target": "classify",
        "train_schema": {"nodes": {
            "examples": create_node(
                f"{providers}.NLUTrainingDataProvider", "provide",
                needs={"importer": "__importer__"}, config={"language": "en", "persist": False}, is_input=True,
            ),
            "bank": create_node(
                bots.CLASSIFIER, "train", needs={"training_data": "examples"}, config=classifier_config, is_target=True
            ),
        }},
        "predict_schema": {"nodes": {
            "messages": create_node(
                "rasa.graph_components.converters.nlu_message_converter.NLUMessageConverter", "convert_user_message",
                needs={"messages": "__message__"}, eager=True,
            ),
            "classify": create_node(
                bots.CLASSIFIER, "process", "load",
                needs={"messages": "messages"}, config=classifier_config, eager=True, resource={"name": "bank"},
            ),
        }},
    }  # fmt: skip
    (tmp_path / "config.yml").write_text(json.dumps(config))
    (tmp_path / "nlu.yml").write_text(bots.format_nlu_yaml({"affirm": ["yes"], "deny": ["no"]}))
    with bots.change_directory(tmp_path):
        bank = load_bank(tmp_path / train_nlu("config.yml", "nlu.yml", "models"))
    assert (bank.options.language, bank.synthesizer) == ("en-GB", "piper")
