"""Restores a faint "no" at the start of an utterance, which Whisper omits or writes as a similar word."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.language_model import list_number_words
from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.asr.token_tree import TokenTree

# Without its "no", a refusal reads as consent, so the restored text wins even if it is this much less probable.
_BIAS_NATS = 2.5
_LONE_BIAS_NATS = 1.0
# Below this log-probability of "No" as the first token, no decoder pass is spent.
_MIN_FIRST_TOKEN_LOG_PROB = -5.0
_SIMILAR_WORDS = frozenset(("oh", "so", "now", "note", "know"))
# An utterance that starts with one of these has its polarity already.
_POLARITY_WORDS = frozenset(("no", "nope", "nah", "not", "yes", "yeah", "yep", "yup", "sure", "okay", "ok"))
_NUMBER_WORDS = list_number_words("en")


def promote_lone_negation(hypotheses: tuple[Hypothesis, ...]) -> tuple[Hypothesis, ...]:
    """Rank "no" ahead of a lone "now" or "know" that scores barely higher and that the bot's examples do not favor."""
    best = hypotheses[0]
    negation = next((hypothesis for hypothesis in hypotheses if hypothesis.words == ("no",)), None)
    if not negation or best.words not in (("now",), ("know",)):
        return hypotheses
    if negation.score + _LONE_BIAS_NATS < best.score or negation.language_model_score <= best.language_model_score:
        return hypotheses
    return (negation, *(hypothesis for hypothesis in hypotheses if hypothesis is not negation))


def restore_leading_negation(recognizer: WhisperRecognizer, tree: TokenTree, hypothesis: Hypothesis) -> Hypothesis:
    """Return the English `hypothesis` with a leading "no" if the decoder finds that plausible, or else unchanged."""
    has_similar_word = hypothesis.words[0] in _SIMILAR_WORDS
    words = hypothesis.words[has_similar_word:]
    # "Oh" before a digit is a zero.
    if len(words) < 2 or words[0] in _POLARITY_WORDS or words[0] in _NUMBER_WORDS:
        return hypothesis
    if tree.get_next_log_probs(())[recognizer.encode_text(" No")[0]] < _MIN_FIRST_TOKEN_LOG_PROB:
        return hypothesis
    text = recognizer.decode_tokens(hypothesis.tokens).strip()
    text = text.partition(" ")[2] if has_similar_word else text
    if words[0].partition("'")[0] != "i":
        text = text[:1].lower() + text[1:]
    paths = [recognizer.encode_text(f" No{separator} {text}") for separator in (",", "")]
    tree.expand_paths(paths)
    log_probs = [tree.score_tokens(path) for path in paths]
    if logsumexp(log_probs) + _BIAS_NATS < tree.score_tokens(hypothesis.tokens):
        return hypothesis
    return replace(hypothesis, tokens=paths[np.argmax(log_probs)], words=("no", *words))
