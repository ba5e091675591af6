import numpy as np
import pytest

from rasa_audio_intent.classification.methods.semantic_scorer import INVERSE_FREQUENCIES_ARRAY, SemanticScorer
from rasa_audio_intent.classification.methods.sentence_scorer import train_sentence_scorer
from rasa_audio_intent.options import Options

OPENINGS = ("please", "can you", "could you", "i want to", "i need to", "i would like to", "help me", "let me")
REQUESTS = {"balance": "check my balance", "card": "replace my card", "hours": "know your opening hours"}


def train_arrays(opening_count):
    spoken_forms = [
        (tuple(f"{opening} {request}".split()), intent)
        for intent, request in REQUESTS.items()
        for opening in OPENINGS[:opening_count]
    ]
    arrays = train_sentence_scorer(spoken_forms, list(REQUESTS), Options.from_config({}))
    return arrays, [" ".join(words) for words, _ in spoken_forms]


def test_small_bot_has_no_lexical_features():
    assert INVERSE_FREQUENCIES_ARRAY not in train_arrays(3)[0]


def test_shared_words_raise_the_scores_but_not_the_reported_similarities():
    scorer = SemanticScorer(*train_arrays(len(OPENINGS)))
    shared, unrelated = (scorer.score_embedding(scorer.embeddings[0], text) for text in ("my balance", "the weather"))
    assert shared.margin > unrelated.margin + 0.05
    assert shared.logits.argmax() == 0
    assert np.array_equal(shared.similarities, unrelated.similarities)
    assert shared.similarities[0] == pytest.approx(1, abs=0.01)
