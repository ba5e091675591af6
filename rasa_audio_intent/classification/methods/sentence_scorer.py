"""The semantic half of `method: fused`: scores a transcript's hypotheses, or a text message."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from rasa_audio_intent.asr.transcriber import Transcript
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import IntentScores
from rasa_audio_intent.classification.methods.lexical_features import (
    compute_inverse_frequencies,
    compute_lexical_vectors,
    join_features,
)
from rasa_audio_intent.classification.methods.semantic_scorer import (
    GENERIC_REQUEST_TEXTS,
    INVERSE_FREQUENCIES_ARRAY,
    OUT_OF_SCOPE_TEXTS,
    SemanticScorer,
    SemanticScores,
    accepts_generic_negatives,
    compute_in_scope_probability,
    train_semantic_scorer,
    train_with_generic_negatives,
)
from rasa_audio_intent.classification.methods.spoken_forms import LabeledSpokenForm, index_spoken_forms
from rasa_audio_intent.encoders.sentences import SentenceEncoder
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.text.english.preamble import remove_preamble
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words
from rasa_audio_intent.text.vocabulary import VALUE_PLACEHOLDER


@dataclass(frozen=True)
class SentenceConfig:
    """The tuned constants of `SentenceScorer`. They apply at inference only, so a bank does not store them."""

    # From this probability of the transcript's best intent, alternative hypotheses are skipped.
    confident_transcript_probability: float = 0.9
    max_hypothesis_count: int = 3
    # The alternatives of a longer transcript differ in too few of its words to change its embedding.
    max_rescored_word_count: int = 24
    # An alternative hypothesis whose score is this far below the best is pruned.
    hypothesis_pruning_nats: float = 5.0
    # Of a hypothesis's in-scope margin, which is added to its beam search score.
    margin_weight: float = 5.0
    # Of the nearest audio rows' similarities, which are added to the semantic logits.
    audio_weight: float = 6.0
    # Recognition errors lower the in-scope score of a valid request, so an uncertain transcript gets a margin bonus.
    max_uncertainty_bonus: float = 0.1
    # The minimum in-scope margin of a text that equals an example.
    exact_match_margin: float = 0.5


class SentenceScorer:
    def __init__(self, bank: ExampleBank) -> None:
        arrays, examples = bank.method_arrays, bank.all_examples
        self._config = SentenceConfig()
        self._language_code = bank.options.language_code
        self._sentence_encoder = load_sentence_encoder(bank.options, bank.version)
        spoken_forms = index_spoken_forms(examples, self._language_code)
        self._semantic_scorer = SemanticScorer(arrays, [" ".join(words) for words, _ in spoken_forms])
        self._spoken_form_example_indices = np.array(list(spoken_forms.values()))
        self._example_count = len(examples)
        self._intent_count = len(bank.intents)
        self._labels = arrays["labels"]
        self._rows_by_words: dict[Words, list[int]] = {}
        for row, (words, _) in enumerate(spoken_forms):
            self._rows_by_words.setdefault(words, []).append(row)
        self._examples_by_template: dict[Words, list[Example]] = {}
        for example, template in zip(bank.vocabulary.examples, bank.vocabulary.list_delexicalized_examples()):
            if template.text != example.text:
                template_words = to_spoken_words(template.text, self._language_code)
                self._examples_by_template.setdefault(template_words, []).append(example)

    def score_text(self, text: str) -> IntentScores:
        scores = self._score_words(to_spoken_words(text, self._language_code) or (text,))
        return IntentScores(
            softmax(scores.logits), compute_in_scope_probability(scores.margin), self._get_example_similarities(scores)
        )

    def score_transcript(self, transcript: Transcript, audio_similarities: np.ndarray) -> IntentScores:
        """If the transcript's intent is uncertain, average over the hypotheses, weighting in-scope ones higher."""
        config = self._config
        audio_logits = config.audio_weight * audio_similarities
        best, *alternatives = transcript.hypotheses[: config.max_hypothesis_count]
        best_scores = self._score_words(to_spoken_words(self._get_scored_text(transcript), self._language_code))
        hypotheses, hypothesis_scores = [best], [best_scores]
        confidence = softmax(best_scores.logits + audio_logits).max() * compute_in_scope_probability(best_scores.margin)
        if confidence < config.confident_transcript_probability and len(best.words) <= config.max_rescored_word_count:
            min_score = best.score - config.hypothesis_pruning_nats
            hypotheses += [hypothesis for hypothesis in alternatives if hypothesis.score > min_score]
            hypothesis_scores += [self._score_words(hypothesis.words) for hypothesis in hypotheses[1:]]
        margins = np.array([scores.margin for scores in hypothesis_scores])
        weights = softmax([hypothesis.score for hypothesis in hypotheses] + config.margin_weight * margins)
        probabilities = weights @ softmax([scores.logits + audio_logits for scores in hypothesis_scores], axis=1)
        uncertainty_bonus = config.max_uncertainty_bonus * min(-best.mean_token_log_prob, 1.0)
        return IntentScores(
            probabilities,
            compute_in_scope_probability(weights @ margins + uncertainty_bonus),
            self._get_example_similarities(hypothesis_scores[weights.argmax()]),
            transcript.text,
        )

    def _get_scored_text(self, transcript: Transcript) -> str:
        """An answer that differs from an example only in its value is scored as that example, with no model run."""
        if not (value := transcript.reliable_answer):
            return transcript.text
        template = transcript.text[: value.start] + VALUE_PLACEHOLDER + transcript.text[value.end :]
        examples = self._examples_by_template.get(to_spoken_words(template, self._language_code), [])
        return examples[0].text if len({example.intent for example in examples}) == 1 else transcript.text

    def _score_words(self, words: Words) -> SemanticScores:
        if self._language_code == "en" and words not in self._rows_by_words:
            words = remove_preamble(words)
        text = " ".join(words)
        if not (rows := self._rows_by_words.get(words)):
            return self._semantic_scorer.score_embedding(self._sentence_encoder.compute_embedding(text), text)
        # `words` equals an example, so its embedding is stored and the labels in the training data take precedence.
        scores = self._semantic_scorer.score_embedding(self._semantic_scorer.embeddings[rows[0]], text)
        labels = self._labels[rows]
        label_distribution = np.bincount(labels, minlength=self._intent_count) / len(labels)
        logits = np.log(0.95 * label_distribution + 0.05 * softmax(scores.logits) + 1e-12)
        return SemanticScores(logits, max(scores.margin, self._config.exact_match_margin), scores.similarities)

    def _get_example_similarities(self, scores: SemanticScores) -> np.ndarray:
        """An example whose spoken form is empty or a duplicate gets -1."""
        similarities = np.full(self._example_count, -1.0)
        similarities[self._spoken_form_example_indices] = scores.similarities
        return similarities


def load_sentence_encoder(options: Options, bank_version: int | None = None) -> SentenceEncoder:
    model = PretrainedModel.from_name(options.sentence_encoder, options.cache_dir, needs_tokenizer=True)
    return SentenceEncoder(model, is_version_1=bank_version == 1)


def train_sentence_scorer(
    spoken_forms: Sequence[LabeledSpokenForm], intents: Sequence[str], options: Options
) -> dict[str, np.ndarray]:
    # Spoken forms are embedded, so that neither the author's nor the recognizer's formatting affects an embedding.
    labels = np.searchsorted(intents, [intent for _, intent in spoken_forms])
    has_negatives = accepts_generic_negatives(labels)
    texts = [*OUT_OF_SCOPE_TEXTS, *(" ".join(words) for words, _ in spoken_forms)]
    boundaries = [len(OUT_OF_SCOPE_TEXTS), len(texts)]
    texts += GENERIC_REQUEST_TEXTS if has_negatives else []
    features = embeddings = load_sentence_encoder(options).compute_example_embeddings(texts)
    arrays = {"vectors": np.split(embeddings, boundaries)[1]}
    # A paraphrase of a small bot's example often has none of its words.
    if has_negatives and options.language_code == "en":
        arrays[INVERSE_FREQUENCIES_ARRAY] = inverse_frequencies = compute_inverse_frequencies(texts)
        features = join_features(embeddings, compute_lexical_vectors(texts, inverse_frequencies).toarray())
    out_of_scope_rows, rows, generic_rows = np.split(features, boundaries)
    if has_negatives:
        return train_with_generic_negatives(rows, labels, len(intents), out_of_scope_rows, generic_rows) | arrays
    return train_semantic_scorer(rows, labels, len(intents), out_of_scope_rows)
