"""Formats the parse of a clip for a terminal."""

from typing import Any

from rasa_audio_intent.evaluation.results import PredictionRecord


def format_parse(parse: dict[str, Any]) -> list[str]:
    """Return indented lines with a title column. A row without content is omitted."""
    prediction, audio = PredictionRecord.from_parse(parse), parse["audio"]
    confidences = {name: f" ({confidence:.2f})" for name, confidence in audio["value_confidence"].items()}
    entities = [f"{name}: {value}{confidences.get(name, '')}" for name, value in dict.fromkeys(prediction.entities)]
    # A `from_text` answer has a confidence, but no entity.
    listed_names = {name for name, _ in prediction.entities} | set(audio["withheld"])
    rows = {
        "intent": [f"{prediction.intent} ({prediction.rejection or format(prediction.confidence, '.2f')})"],
        "or intent": ["{name} ({confidence:.2f})".format(**intent) for intent in audio["alternatives"]["intents"]],
        "text": [prediction.text] if prediction.text else [],
        "or text": audio["alternatives"]["transcripts"],
        "entities": entities,
        "answer": [name + confidence for name, confidence in confidences.items() if name not in listed_names],
        "withheld": [name + confidences.get(name, "") for name in audio["withheld"]],
        "nearest": ["{score:.2f}  {text}  ({intent})".format(**neighbor) for neighbor in prediction.nearest],
    }
    return [
        f"  {'' if index else title:<10}{cell}" for title, cells in rows.items() for index, cell in enumerate(cells)
    ]
