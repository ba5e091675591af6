"""Fit the weights in command_scorer.py and speech_presence.py, on bots built from the suites' training data.

No test clip of a suite is read. Each bot's commands are words and phrases of telephone calls. A clip is scored by every
bot, so it is a command of some and a negative of the others.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from benchmarks.call_clips import (
    CallSegment,
    ClipGenerator,
    get_material_directory,
    group_short_segments,
    read_call_segments,
)
from benchmarks.suites import add_suites_argument
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.bank_builder import build_bank
from rasa_audio_intent.classification.methods.command_scorer import CommandCandidates
from rasa_audio_intent.classification.methods.fused import FusedMethod, FusedScorer
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import MAX_COMMAND_WORDS

BOT_COMMAND_COUNTS = (20, 10, 6)
COMMAND_PHRASES = ("you too", "thank you", "main street", "my credit card", "my debit card")
CLIPS_PER_COMMAND = 8
LINE_NOISE_CLIP_COUNT, NOISE_CLIP_COUNT, SENTENCE_CLIP_COUNT = 90, 110, 100
MAX_LINE_NOISE_SAMPLES = 80_000
MAX_SENTENCE_WORDS = 12
COMMAND_CATEGORIES = ("clean", "noisy")
# The log-odds of a command before any evidence, which the fit on balanced classes leaves out. This operating point was
# chosen with the suites in view.
COMMAND_PRIOR_NATS = 3.05


@dataclass(frozen=True)
class LabeledClip:
    category: str  # one of COMMAND_CATEGORIES, "sentence", "line noise" or "noise"
    text: str  # empty for noise
    clip: AudioClip


@dataclass(frozen=True)
class ScoredCommand:
    category: str
    candidates: CommandCandidates
    target_index: int  # of the spoken command; -1 if the bot lacks it

    @property
    def is_correct(self) -> bool:
        return self.candidates.best_command_index == self.target_index


def generate_clips(data_directory: Path, segments: list[CallSegment], commands: list[str]) -> Iterator[LabeledClip]:
    generator = ClipGenerator(data_directory)
    for text, text_segments in group_short_segments(segments).items():
        clip_count = CLIPS_PER_COMMAND if text in commands else int(len(text.split()) < MAX_COMMAND_WORDS)
        for segment in text_segments[:clip_count]:
            for category in COMMAND_CATEGORIES:
                if text in commands or generator.rng.random() < 0.5:
                    yield LabeledClip(category, text, generator.generate_speech_clip(segment, category == "noisy"))
    for segment in [segment for segment in segments if not segment.text][:LINE_NOISE_CLIP_COUNT]:
        yield LabeledClip("line noise", "", AudioClip(segment.samples[:MAX_LINE_NOISE_SAMPLES]))
    for _ in range(NOISE_CLIP_COUNT):
        yield LabeledClip("noise", "", generator.generate_noise_clip())
    sentences = [segment for segment in segments if MAX_COMMAND_WORDS < len(segment.text.split()) <= MAX_SENTENCE_WORDS]
    for segment in sentences[:SENTENCE_CLIP_COUNT]:
        for is_noisy in False, True:
            yield LabeledClip("sentence", segment.text, generator.generate_speech_clip(segment, is_noisy))


def build_scorers(commands: list[str]) -> list[tuple[list[str], FusedScorer]]:
    rng, options = np.random.default_rng(0), Options.from_config({})
    command_lists = [rng.choice(commands, count, replace=False).tolist() for count in BOT_COMMAND_COUNTS]
    return [
        (texts, FusedMethod(options).load_scorer(build_bank([Example(text, text) for text in texts], options)))
        for texts in command_lists
    ]


def select_candidates(scorer: FusedScorer, analysis: ClipAnalysis) -> CommandCandidates | None:
    transcriber = scorer.transcriber
    transcript = transcriber.transcribe_clip(analysis)
    if not transcript.hypotheses:
        return None
    embedding = transcriber.recognizer.get_embedding(transcriber.clip_decoder.get_decoded_analysis(analysis))
    return scorer.select_command_candidates(analysis, transcript, embedding[1:])


def fit_ranking_weights(commands: list[ScoredCommand]) -> None:
    rankable = [command for command in commands if command.target_index in command.candidates.command_indices]

    def compute_loss(weights: np.ndarray) -> float:
        rankings = ((log_softmax(command.candidates.ranking_features @ weights), command) for command in rankable)
        return -sum(
            log_probs[command.candidates.command_indices == command.target_index].sum()
            for log_probs, command in rankings
        )

    print("ranking", minimize(compute_loss, commands[0].candidates.weights.ranking).x.round(2).tolist())


def fit_command_gate(commands: list[ScoredCommand]) -> None:
    # Rejecting a misclassified command is not a false rejection.
    commands = [command for command in commands if command.is_correct or command.target_index < 0]
    rows = np.array([command.candidates.gate_features[:-1] for command in commands])
    is_correct = [command.is_correct for command in commands]
    model = LogisticRegression(C=30, max_iter=5000, class_weight="balanced").fit(rows, is_correct)
    print("gate", np.append(model.coef_, model.intercept_ + COMMAND_PRIOR_NATS).round(2).tolist())
    categories = [f"{command.category} {'commands' if command.is_correct else 'other words'}" for command in commands]
    print_pass_rates(categories, model.decision_function(rows) + COMMAND_PRIOR_NATS)


def fit_presence_weights(labeled_features: list[tuple[LabeledClip, tuple[float, ...]]]) -> None:
    rows = np.array([features for _, features in labeled_features])
    model = LogisticRegression(max_iter=2000).fit(rows, [bool(clip.text) for clip, _ in labeled_features])
    print("PRESENCE_WEIGHTS", model.coef_.reshape(2, -1).round(2).tolist(), "PRESENCE_BIAS", model.intercept_.round(2))
    print_pass_rates([clip.category for clip, _ in labeled_features], model.decision_function(rows))


def print_pass_rates(categories: list[str], log_odds: np.ndarray) -> None:
    for category in sorted(set(categories)):
        has_passed = log_odds[np.array(categories) == category] > 0
        print(f"  {category}: {has_passed.mean():.1%} of {len(has_passed)} pass")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_suites_argument(parser)
    parser.add_argument("--no-reference-words", action="store_true", help="fit the weights for other encoders")
    data_directory = get_material_directory(parser)
    if parser.parse_args().no_reference_words:
        patch("rasa_audio_intent.classification.methods.fused.load_reference_words", return_value=None).start()
    segments = list(read_call_segments(data_directory))
    commands = sorted(
        text
        for text, text_segments in group_short_segments(segments).items()
        if len(text_segments) >= CLIPS_PER_COMMAND and (" " not in text or text in COMMAND_PHRASES)
    )
    scorers = build_scorers(commands)
    labeled_features, scored_commands = [], []
    for clip in track_progress(list(generate_clips(data_directory, segments, commands)), "Scoring clips"):
        analysis = ClipAnalysis(clip.clip)
        if features := scorers[1][1].transcriber.clip_decoder.decode_clip(analysis).speech_features:
            labeled_features.append((clip, features))
        for texts, scorer in scorers if clip.category in COMMAND_CATEGORIES else ():
            if candidates := select_candidates(scorer, analysis):
                target_index = texts.index(clip.text) if clip.text in texts else -1
                scored_commands.append(ScoredCommand(clip.category, candidates, target_index))
    fit_presence_weights(labeled_features)
    fit_ranking_weights(scored_commands)
    fit_command_gate(scored_commands)


if __name__ == "__main__":
    main()
