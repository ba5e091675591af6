"""Reads the clip from a Rasa message and writes predictions into it."""

from rasa.shared.nlu.training_data.message import Message

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.answers import ExtractedEntity, ResolvedAnswer
from rasa_audio_intent.classification.prediction import NEGATED, NO_SPEECH_REASONS, OUT_OF_SCOPE, IntentPrediction
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.examples import FALLBACK_INTENT
from rasa_audio_intent.text.spoken_form import to_spoken_words

RANKING_LENGTH = 10
_ALTERNATIVE_INTENT_COUNT = 3
_MIN_ALTERNATIVE_PROBABILITY = 0.01
CONTEXT_KEY = "audio_context"
_ANALYSIS_KEY = "audio_analysis"
_TRANSCRIPT_KEY = "audio_transcript"


def write_transcript(message: Message, transcript: Transcript, should_set_text: bool) -> None:
    """Rasa's tokenizer skips a text of None, but not an empty one. `write_audio_prediction` then sets the text."""
    message.set(_TRANSCRIPT_KEY, transcript)
    message.set("text", transcript.text if should_set_text else None, add_to_output=True)


def write_audio_prediction(message: Message, answer: ResolvedAnswer, transcript: Transcript) -> None:
    prediction = answer.prediction
    write_intent(message, prediction)
    # Rasa fills slots from `text` and `entities` even if the intent is the fallback.
    message.set("entities", _select_entities(message, answer), add_to_output=True)
    if prediction.rejection in NO_SPEECH_REASONS:
        message.set("text", "", add_to_output=True)
    elif not message.get("text"):
        message.set("text", transcript.text or prediction.text, add_to_output=True)
    audio = {
        "rejection": prediction.rejection,
        "scope": round(prediction.in_scope_probability, 4),
        "speech_seconds": round(prediction.speech_seconds, 3),
        "nearest": list(prediction.nearest),
        "alternatives": {
            "intents": [
                {"name": intent, "confidence": round(probability, 4)}
                # A rejected clip's best intent is an alternative to the fallback.
                for intent, probability in prediction.ranking[not prediction.rejection :][:_ALTERNATIVE_INTENT_COUNT]
                if probability >= _MIN_ALTERNATIVE_PROBABILITY
            ],
            "transcripts": [] if prediction.rejection in NO_SPEECH_REASONS else list(transcript.alternative_texts),
        },
        "value_confidence": {name: round(confidence, 4) for name, confidence in answer.value_confidences.items()},
        "withheld": answer.withheld_names,
        "answer": answer.state,
    }
    message.set("audio", audio, add_to_output=True)


def _select_entities(message: Message, answer: ResolvedAnswer) -> list[ExtractedEntity]:
    """A rejected clip keeps only the entities that answer the bot's question, unless it is negated."""
    rejection = answer.prediction.rejection
    if not rejection:
        return [entity for entity in answer.entities if not _is_negated(entity, message, answer.prediction)]
    expected_names = get_dialogue_context(message).expected_entities if rejection == OUT_OF_SCOPE else ()
    return [entity for entity in answer.entities if entity["entity"] in expected_names]


def _is_negated(entity: ExtractedEntity, message: Message, prediction: IntentPrediction) -> bool:
    if not prediction.negated_words or "start" not in entity:
        return False
    words = to_spoken_words(message.get("text")[entity["start"] : entity["end"]], "en")
    return not prediction.negated_words.isdisjoint(words)


def write_intent(message: Message, prediction: IntentPrediction) -> None:
    # Rasa ranks base intents such as `faq`. Sub-intents such as `faq/hours` belong in `response_selector`.
    base_probabilities: dict[str, float] = {}
    for intent, probability in prediction.ranking:
        base_intent = intent.partition("/")[0]
        base_probabilities[base_intent] = base_probabilities.get(base_intent, 0.0) + probability
    ranking = sorted(base_probabilities.items(), key=lambda pair: -pair[1])
    if prediction.rejection:
        ranking = [(FALLBACK_INTENT, 1.0), *((base_intent, 0.0) for base_intent, _ in ranking)]
    entries = [
        {"name": base_intent, "confidence": min(confidence, 1.0)}
        for base_intent, confidence in ranking[:RANKING_LENGTH]
    ]
    message.set("intent", dict(entries[0]), add_to_output=True)
    message.set("intent_ranking", entries, add_to_output=True)
    _write_response_selector(message, prediction, ranking[0][0])
    # A typed message has no dialogue context, so an out-of-scope one keeps its entities: it may be an answer.
    if prediction.rejection == NEGATED:
        message.set("entities", [], add_to_output=True)


def _write_response_selector(message: Message, prediction: IntentPrediction, base_intent: str) -> None:
    sub_intents = [
        (intent, probability) for intent, probability in prediction.ranking if intent.startswith(f"{base_intent}/")
    ]
    if not sub_intents:
        return
    total_probability = sum(probability for _, probability in sub_intents)
    ranking = [
        {"intent_response_key": intent, "confidence": probability / total_probability}
        for intent, probability in sub_intents
    ]
    selector = message.get("response_selector") or {}
    selector["all_retrieval_intents"] = sorted({*selector.get("all_retrieval_intents", []), base_intent})
    response = {**ranking[0], "utter_action": f"utter_{sub_intents[0][0]}"}
    selector[base_intent] = {"response": response, "ranking": ranking[:RANKING_LENGTH]}
    message.set("response_selector", selector, add_to_output=True)


def get_clip_analysis(message: Message) -> ClipAnalysis | None:
    """Return the shared analysis of the clip in `message`, or None for a text message.

    Any REST client can set metadata, so only an `AudioClip` instance is accepted, never a path.
    """
    metadata = message.get("metadata")
    clip = metadata.get("audio") if isinstance(metadata, dict) else None
    return message.data.setdefault(_ANALYSIS_KEY, ClipAnalysis(clip)) if isinstance(clip, AudioClip) else None


def get_dialogue_context(message: Message) -> DialogueContext:
    """Call it only for a message that has a clip."""
    context = message.get("metadata").get(CONTEXT_KEY)
    return context if isinstance(context, DialogueContext) else EMPTY_CONTEXT


def get_transcript(message: Message) -> Transcript | None:
    """Return the transcript of `AudioTranscriber`, in whose text the extractors found the entities."""
    return message.get(_TRANSCRIPT_KEY)
