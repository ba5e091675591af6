from rasa_audio_intent.evaluation.parse_format import format_parse


def test_alternatives_and_value_confidences_are_listed():
    parse = {
        "text": "pay $15 to 90210",
        "intent": {"name": "pay", "confidence": 0.8},
        "entities": [{"entity": "amount", "value": "$15"}],
        "audio": {
            "rejection": None,
            "scope": 0.9,
            "nearest": [{"score": 0.75, "text": "pay $5", "intent": "pay"}],
            "alternatives": {
                "intents": [{"name": "refund", "confidence": 0.15}, {"name": "balance", "confidence": 0.05}],
                "transcripts": ["pay $50 to 90210"],
            },
            "value_confidence": {"amount": 0.91, "zip_code": 0.4},
            "withheld": ["zip_code"],
        },
    }
    assert format_parse(parse) == [
        "  intent    pay (0.80)",
        "  or intent refund (0.15)",
        "            balance (0.05)",
        "  text      pay $15 to 90210",
        "  or text   pay $50 to 90210",
        "  entities  amount: $15 (0.91)",
        "  withheld  zip_code (0.40)",
        "  nearest   0.75  pay $5  (pay)",
    ]
