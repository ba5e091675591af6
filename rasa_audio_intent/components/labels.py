"""Lists the labels that a recording may have for a loaded model."""

from dataclasses import dataclass

from rasa.core.processor import MessageProcessor

from rasa_audio_intent.components.classifier import AudioIntentClassifier
from rasa_audio_intent.text.examples import FALLBACK_INTENT


@dataclass(frozen=True)
class LabelChoices:
    intents: list[str]  # full names, such as "faq/hours"
    entities: list[str]


def get_label_choices(processor: MessageProcessor) -> LabelChoices:
    """The domain's intents would not do: training rejects a recording whose intent has no examples."""
    components = (node._component for node in processor.graph_runner._instantiated_nodes.values())
    classifiers = (component for component in components if isinstance(component, AudioIntentClassifier))
    examples = [example for classifier in classifiers for example in classifier.vocabulary.examples]
    entities = {entity.name for example in examples for entity in example.entities}
    return LabelChoices(
        sorted({FALLBACK_INTENT, *(example.intent for example in examples)}),
        sorted({*entities, *processor.domain.entities}),
    )
