"""Decides whether a pipeline's text components can contribute anything to the parse of a clip."""

from rasa.engine.graph import GraphSchema
from rasa.graph_components.converters.nlu_message_converter import NLUMessageConverter
from rasa.nlu.classifiers.diet_classifier import DIETClassifier
from rasa.nlu.classifiers.fallback_classifier import FallbackClassifier
from rasa.nlu.classifiers.regex_message_handler import RegexMessageHandler
from rasa.nlu.extractors.entity_synonyms import EntitySynonymMapper
from rasa.nlu.featurizers.sparse_featurizer.count_vectors_featurizer import CountVectorsFeaturizer
from rasa.nlu.featurizers.sparse_featurizer.lexical_syntactic_featurizer import LexicalSyntacticFeaturizer
from rasa.nlu.featurizers.sparse_featurizer.regex_featurizer import RegexFeaturizer
from rasa.nlu.selectors.response_selector import ResponseSelector
from rasa.nlu.tokenizers.whitespace_tokenizer import WhitespaceTokenizer

from rasa_audio_intent.components.graph_context import find_classifier_name
from rasa_audio_intent.text.vocabulary import Vocabulary

# Rasa's default pipeline. It passes over a message without a text, and predicts only intents, which the classifier
# replaces, and what the training data annotates.
_SKIPPABLE_COMPONENTS = (
    NLUMessageConverter,
    WhitespaceTokenizer,
    RegexFeaturizer,
    LexicalSyntacticFeaturizer,
    CountVectorsFeaturizer,
    DIETClassifier,
    EntitySynonymMapper,
    ResponseSelector,
)


def has_text_consumer(schema: GraphSchema, vocabulary: Vocabulary) -> bool:
    """Return False if the components before `AudioIntentClassifier` need no transcript, and can be skipped."""
    if any(example.entities or "/" in example.intent for example in vocabulary.examples):
        return True
    nodes = {name: node for name, node in schema.nodes.items() if "messages" in node.needs}
    name = find_classifier_name(schema)
    while name in nodes:
        node = nodes.pop(name)
        if not (node.uses in _SKIPPABLE_COMPONENTS or node.uses.__module__.startswith("rasa_audio_intent.")):
            return True
        name = node.needs["messages"]
    # A component after the classifier may read the tokens and features of those before it.
    return any(node.uses not in (FallbackClassifier, RegexMessageHandler) for node in nodes.values())
