"""`method: fused`: a mixture of acoustic scores for commands and semantic scores for sentences, weighted per clip."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax

from rasa_audio_intent.asr.recognizer import find_recognizer, load_recognizer
from rasa_audio_intent.asr.transcriber import Transcript, load_transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.acoustic_scorer import AcousticScorer, train_acoustic_scorer
from rasa_audio_intent.classification.methods.base import WARM_UP_TEXT, IntentScores, MethodParameters
from rasa_audio_intent.classification.methods.command_scorer import CommandCandidates, CommandScorer
from rasa_audio_intent.classification.methods.encoder_based import EncoderBasedMethod, NeighborScores, NeighborSearch
from rasa_audio_intent.classification.methods.recordings import transcribe_recordings
from rasa_audio_intent.classification.methods.reference_words import load_reference_words
from rasa_audio_intent.classification.methods.sentence_scorer import (
    SentenceScorer,
    load_sentence_encoder,
    train_sentence_scorer,
)
from rasa_audio_intent.classification.methods.spoken_forms import LabeledSpokenForm, index_spoken_forms
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.runtime.model_store import PretrainedModel
from rasa_audio_intent.text.dialogue_context import DialogueContext
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import MAX_COMMAND_WORDS, is_command, to_spoken_words
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus, SamplingPolicy

_MIN_WEIGHT = 1e-12
# Present if the whitening was trained with the reference words, which the weights for them assume.
_REFERENCE_FLAG_ARRAY = "has_reference_words"


@dataclass(frozen=True)
class FusionConfig:
    """The tuned constants of `FusedScorer`. They apply at inference only, so a bank does not store them."""

    # A longer best hypothesis is not a command, even with recognition errors.
    max_command_hypothesis_words: int = MAX_COMMAND_WORDS + 3
    # The prior log-odds that a short clip is a verbatim command grow with the fraction of examples that are commands:
    # command_fraction_weight * log(max(fraction, min_command_fraction)).
    command_fraction_weight: float = 1.5
    min_command_fraction: float = 0.1
    # A command's score covers only the start of the clip ("hello" for "how late ..."), so each further word of a
    # sentence counts against it, in proportion to the decoder's confidence in that sentence.
    extra_word_nats: float = 1.0
    # Of the log-probability of speech, in the log-odds of a command.
    speech_weight: float = 4.0
    # Among the commands, the best intent needs this probability for an in-scope probability of one half.
    min_command_posterior: float = 0.7
    # Below this probability, the commands are ranked again with a prompt.
    confident_command_posterior: float = 0.9
    # Above this probability of a command, semantic scoring is skipped.
    confident_command_probability: float = 0.98


class FusedScorer:
    def __init__(self, bank: ExampleBank, encoder: AudioEncoder, config: FusionConfig) -> None:
        arrays, examples = bank.method_arrays, bank.all_examples
        self._config = config
        self._language_code = bank.options.language_code
        self._neighbor_search = NeighborSearch(bank, encoder)
        self.transcriber = load_transcriber(bank.vocabulary, bank.options)
        self._sentence_scorer = SentenceScorer(bank)
        spoken_forms = index_spoken_forms(examples, self._language_code)
        self._intent_count = len(bank.intents)
        commands = _filter_commands(spoken_forms)
        self._command_labels = np.searchsorted(bank.intents, [intent for _, intent in commands])
        self._command_words = {words for words, _ in commands}
        self._command_fraction = len(commands) / len(spoken_forms)
        command_fraction = max(self._command_fraction, config.min_command_fraction)
        self._command_prior_nats = config.command_fraction_weight * np.log(command_fraction)
        reference = load_reference_words(encoder.identity) if _REFERENCE_FLAG_ARRAY in arrays else None
        self._acoustic_scorer = (
            AcousticScorer(arrays, reference.embeddings if reference else None) if "centroids" in arrays else None
        )
        if self._acoustic_scorer:
            self._command_scorer = CommandScorer(
                [words for words, _ in commands],
                self.transcriber.recognizer,
                self._language_code,
                reference.words if reference else (),
            )

    def score_audio(self, analysis: ClipAnalysis, context: DialogueContext) -> IntentScores | None:
        transcript = self.transcriber.transcribe_clip(analysis, context)
        if not transcript.hypotheses:
            return None
        neighbors = self._neighbor_search.score_clip(self.transcriber.clip_decoder.get_decoded_analysis(analysis))
        candidates = self.select_command_candidates(analysis, transcript, neighbors.segment_embeddings)
        speech_probability = self.transcriber.clip_decoder.decode_clip(analysis).speech_probability
        return replace(self._fuse_scores(transcript, neighbors, candidates, speech_probability), transcript=transcript)

    def score_text(self, text: str) -> IntentScores:
        return self._sentence_scorer.score_text(text)

    def select_command_candidates(
        self, analysis: ClipAnalysis, transcript: Transcript, segment_embeddings: np.ndarray
    ) -> CommandCandidates | None:
        """Return None if the bank has no command with audio, or if the clip is empty, too long or a requested value."""
        if not self._acoustic_scorer or not transcript.hypotheses or transcript.reliable_answer:
            return None
        if len(transcript.hypotheses[0].words) > self._config.max_command_hypothesis_words:
            return None
        recognizer, signal = self.transcriber.recognizer, self.transcriber.clip_decoder.get_decoded_analysis(analysis)
        similarities = self._acoustic_scorer.compute_similarities(segment_embeddings)
        candidates = self._command_scorer.select_candidates(recognizer.get_token_tree(signal), transcript, similarities)
        is_ambiguous = self._compute_distribution(candidates).max() < self._config.confident_command_posterior
        if is_ambiguous and candidates.gate_log_odds > 0:
            return self._command_scorer.add_prompted_features(candidates, recognizer.get_encoded_speech(signal))
        return candidates

    def _compute_distribution(self, candidates: CommandCandidates) -> np.ndarray:
        """Return each intent's probability, given that the clip is one of `candidates`."""
        labels = self._command_labels[candidates.command_indices]
        return np.bincount(labels, softmax(candidates.scores), minlength=self._intent_count)

    def _fuse_scores(
        self,
        transcript: Transcript,
        neighbors: NeighborScores,
        candidates: CommandCandidates | None,
        speech_probability: float,
    ) -> IntentScores:
        """The example similarities are those of the dominant component."""
        best_hypothesis = transcript.hypotheses[0]
        is_single_word = len(set(best_hypothesis.words)) == 1
        # The sentence model would accept such a text however doubtful its audio is.
        is_command_word = is_single_word and best_hypothesis.words[:1] in self._command_words
        command_distribution, command_probability = np.full(self._intent_count, 1 / self._intent_count), 0.0
        if candidates:
            prior_nats = 0.0 if is_command_word else self._command_prior_nats
            prior_nats += self._config.speech_weight * np.log(speech_probability)
            if not is_command(best_hypothesis.words):
                extra_word_count = len(best_hypothesis.words) - 1
                prior_nats -= (
                    self._config.extra_word_nats * extra_word_count * np.exp(best_hypothesis.mean_token_log_prob)
                )
            command_distribution, command_probability = self._score_commands(candidates, prior_nats)
        command_scores = IntentScores(
            command_distribution, command_probability, neighbors.example_similarities, transcript.text
        )
        is_decisive = command_probability > self._config.confident_command_probability
        if is_decisive or (candidates and is_command_word) or not transcript.text:
            return command_scores
        if candidates and is_single_word:
            # Its alternatives are mostly commands, which the gate has judged. Only a synonym can still be accepted.
            transcript = replace(transcript, hypotheses=(best_hypothesis,))
        sentence_scores = self._sentence_scorer.score_transcript(transcript, neighbors.intent_similarities)
        sentence_probability = sentence_scores.in_scope_probability
        if is_command(best_hypothesis.words):
            # Whisper outputs short phrases for barks and sneezes.
            sentence_probability *= speech_probability
        if not candidates:
            return replace(sentence_scores, in_scope_probability=sentence_probability)
        # In a bot of commands, other short texts are mostly recognition errors, so they count by their probability.
        # A longer text is such an error only in a bot that has hardly any sentences.
        error_weight = self._command_fraction ** (2 if is_command(best_hypothesis.words) else 8)
        sentence_probability *= float(np.exp(min(best_hypothesis.decoder_log_prob, 0.0) * error_weight))
        weights = np.array([command_probability, (1 - command_probability) * sentence_probability])
        return replace(
            sentence_scores if weights.argmax() else command_scores,
            probabilities=np.average([command_distribution, sentence_scores.probabilities], 0, weights + _MIN_WEIGHT),
            # Not their sum: two doubtful readings must not add up to an accepted one.
            in_scope_probability=max(command_probability, sentence_probability),
        )

    def _score_commands(self, candidates: CommandCandidates, prior_nats: float) -> tuple[np.ndarray, float]:
        """Return the distribution over the intents, and the probability that its best intent was spoken."""
        distribution = self._compute_distribution(candidates)
        gate_probability = expit(candidates.gate_log_odds + prior_nats)
        posterior_log_odds = logit(min(distribution.max(), 1.0)) - logit(self._config.min_command_posterior)
        # Doubt that the clip is any command lowers the confidence: by a quarter at a `gate_probability` of one half.
        doubt = (1 - gate_probability) / 2
        smoothed_distribution = (1 - doubt) * distribution + doubt / self._intent_count
        return smoothed_distribution, float(min(gate_probability, expit(posterior_log_odds)))


class FusedMethod(EncoderBasedMethod):
    # Sentences are classified by their transcripts, so they need little audio.
    sampling_policy = SamplingPolicy(default_augmentation_count=1, max_sentences_in_all_voices=4, max_sentences=12)

    def load_encoder(self) -> AudioEncoder:
        """The recognizer runs on every clip, so its encoder pass is reused if `encoder` names the same model."""
        if self._options.encoder == self._options.recognizer and self._options.layer is None:
            return load_recognizer(self._options)
        return super().load_encoder()

    def get_model_identities(self) -> dict[str, str]:
        identities = super().get_model_identities()
        # Called only to validate the `recognizer` option.
        find_recognizer(self._options)
        sentence_model = PretrainedModel.from_name(self._options.sentence_encoder, self._options.cache_dir)
        return identities | {"sentence_encoder": sentence_model.identity}

    def download_models(self) -> None:
        super().download_models()
        load_recognizer(self._options)
        load_sentence_encoder(self._options).compute_embedding(WARM_UP_TEXT)

    def train_parameters(self, corpus: Corpus, vocabulary: Vocabulary) -> MethodParameters:
        recordings = transcribe_recordings(corpus, vocabulary, self._options)
        examples = (*vocabulary.examples, *recordings.recorded_examples)
        spoken_forms = index_spoken_forms(examples, self._options.language_code)
        arrays = train_sentence_scorer(list(spoken_forms), corpus.intents, self._options)
        arrays |= self._train_acoustic_arrays(_filter_commands(spoken_forms), examples, corpus)
        return MethodParameters({**arrays, **recordings.arrays}, recordings.recorded_examples)

    def load_scorer(self, bank: ExampleBank) -> FusedScorer:
        return FusedScorer(bank, self.load_encoder(), FusionConfig())

    def _train_acoustic_arrays(
        self, commands: Sequence[LabeledSpokenForm], examples: Sequence[Example], corpus: Corpus
    ) -> dict[str, np.ndarray]:
        """`examples` is index-aligned with `corpus.examples`, but has a text for each recording and may be longer."""
        command_indices = {command: index for index, command in enumerate(commands)}
        example_commands = [
            command_indices.get((to_spoken_words(example.text, self._options.language_code), example.intent), -1)
            for example in examples
        ]
        row_commands = np.array(example_commands)[corpus.example_indices]
        row_indices = np.flatnonzero(row_commands >= 0)
        if not len(row_indices):
            return {}
        reference = load_reference_words(self.load_encoder().identity)
        arrays = train_acoustic_scorer(
            corpus.get_segment_embeddings(row_indices),
            row_commands[row_indices],
            len(commands),
            reference.residual_axes if reference else None,
        )
        return arrays | ({_REFERENCE_FLAG_ARRAY: np.ones(1, bool)} if reference else {})


def _filter_commands(spoken_forms: Iterable[LabeledSpokenForm]) -> list[LabeledSpokenForm]:
    return [(words, intent) for words, intent in spoken_forms if is_command(words)]
