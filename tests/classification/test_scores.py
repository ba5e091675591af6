"""The scoring arithmetic, on synthetic vectors."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from rasa_audio_intent.audio.vad import extract_speech
from rasa_audio_intent.classification.calibration import fit_weights
from rasa_audio_intent.classification.methods.acoustic_scorer import AcousticScorer, train_acoustic_scorer
from rasa_audio_intent.classification.methods.semantic_scorer import (
    SemanticScorer,
    compute_in_scope_probability,
    train_semantic_scorer,
)
from rasa_audio_intent.encoders.neighbors import TopKAggregator, normalize_l2

deterministic_settings = settings(derandomize=True, deadline=None, max_examples=50)


@deterministic_settings
@given(st.lists(st.integers(0, 4), min_size=1, max_size=30), st.integers(1, 3))
def test_label_score_is_the_mean_of_its_top_k_rows(labels, top_k):
    labels = np.array(labels)
    scores = np.random.default_rng(len(labels)).random(len(labels))
    for label, score in enumerate(TopKAggregator(labels, 5, top_k)(scores)):
        top_scores = sorted(scores[labels == label], reverse=True)[:top_k]
        assert score == pytest.approx(
            np.mean(top_scores + top_scores[-1:] * (top_k - len(top_scores))) if top_scores else -1
        )


def test_calibration_recovers_the_weight_that_generated_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(3000, 4, 1))
    labels = (2 * scores[..., 0] + rng.gumbel(size=(3000, 4))).argmax(1)
    assert fit_weights(scores, labels, np.array([5.0])) == pytest.approx(2, abs=0.15)


def test_acoustic_similarity_depends_on_segment_order():
    rng = np.random.default_rng(0)
    forward_segments = rng.normal(size=(3, 16))
    command_indices = np.arange(40) % 2
    segment_embeddings = np.stack([forward_segments, forward_segments[::-1]])[command_indices] + rng.normal(
        0, 0.3, (40, 3, 16)
    )
    scorer = AcousticScorer(train_acoustic_scorer(segment_embeddings, command_indices, 3))
    assert scorer.compute_similarities(forward_segments) == pytest.approx([1, -1, 0], abs=0.1)


def test_text_unrelated_to_all_examples_is_out_of_scope():
    rng = np.random.default_rng(0)
    topics, labels = normalize_l2(rng.normal(size=(4, 256))), np.arange(60) % 3

    def sample_embeddings(topic):
        return normalize_l2(topics[topic] + normalize_l2(rng.normal(size=topics[topic].shape))).astype(np.float32)

    scorer = SemanticScorer(
        train_semantic_scorer(sample_embeddings(labels), labels, 3, normalize_l2(rng.normal(size=(6, 256))))
    )
    in_scope, out_of_scope = scorer.score_embedding(sample_embeddings(1)), scorer.score_embedding(sample_embeddings(3))
    assert softmax(in_scope.logits)[1] > 0.9 and compute_in_scope_probability(in_scope.margin) > 0.9
    assert compute_in_scope_probability(out_of_scope.margin) < 0.1


@deterministic_settings
@given(st.integers(0, 6000), st.sampled_from([1e-6, 0.01, 1.0]))
def test_extract_speech_accepts_any_clip_length(length, level):
    speech = extract_speech(np.random.default_rng(length).uniform(-level, level, length).astype(np.float32))
    assert speech.samples.dtype == np.float32 and np.abs(speech.samples).max(initial=0) < 2
    assert speech.is_silent or level > 1e-6


def test_extracted_speech_is_invariant_to_gain_and_silence_padding(synthesize_clip):
    samples = synthesize_clip("Seven.").samples
    high_gain, low_gain = (
        extract_speech(np.pad(samples * gain, 512 * padding_frames)) for gain, padding_frames in ((1, 40), (0.02, 200))
    )
    assert (
        high_gain.duration_seconds == pytest.approx(low_gain.duration_seconds, abs=0.1)
        and high_gain.duration_seconds < len(samples) / 16000 + 0.7
    )
    assert np.abs(high_gain.samples).max() == pytest.approx(np.abs(low_gain.samples).max(), rel=0.01)


def test_doubt_between_intents_lowers_the_margin():
    rng = np.random.default_rng(0)
    topics, labels = normalize_l2(rng.normal(size=(3, 64))), np.arange(150) % 3
    embeddings = normalize_l2(topics[labels] + 2 * normalize_l2(rng.normal(size=(150, 64)))).astype(np.float32)
    arrays = train_semantic_scorer(embeddings, labels, 3, normalize_l2(rng.normal(size=(6, 64))))
    scorers = SemanticScorer(arrays), SemanticScorer({**arrays, "borderline_log_prob": None})
    queries = normalize_l2(np.array([topics[0], topics.sum(0)], np.float32))
    clear_margins, ambiguous_margins = (
        [scorer.score_embedding(query).margin for scorer in scorers] for query in queries
    )
    assert clear_margins[0] > clear_margins[1]
    assert ambiguous_margins[0] < ambiguous_margins[1]
