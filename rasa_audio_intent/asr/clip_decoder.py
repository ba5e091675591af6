"""Searches a clip for hypotheses. While they are doubtful, it adds a denoised copy, a wider beam and a prompt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

from rasa_audio_intent.asr.beam_search import WIDE_CONFIG, BeamSearch, Hypothesis
from rasa_audio_intent.asr.draft_model import DraftModel
from rasa_audio_intent.asr.example_prompt import ExamplePrompter
from rasa_audio_intent.asr.language_model import NgramLanguageModel, list_number_words
from rasa_audio_intent.asr.prefix_reuse import count_stable_tokens, ends_with_word
from rasa_audio_intent.asr.recognizer import WhisperRecognizer
from rasa_audio_intent.asr.speech_presence import compute_speech_features, compute_speech_probability
from rasa_audio_intent.asr.token_tree import Tokens, TokenTree, TreeSnapshot
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.audio.denoiser import DEFAULT_MIX_BACK, Denoiser
from rasa_audio_intent.text.spoken_form import is_command

_MIN_SPEECH_PROBABILITY = 0.5
# From this log-probability per token, the clip is not denoised.
_CONFIDENT_TOKEN_LOG_PROB = -0.25
# Below this log-probability per token, a clean sentence is searched again without pooling, and a sentence in noise of
# at most this duration gets the slowest searches.
_DOUBTFUL_TOKEN_LOG_PROB = -0.35
_MAX_RETRY_SECONDS = 6.0
# The number of each search's hypotheses that are rescored on both signals.
_RESCORED_HYPOTHESIS_COUNT = 3


@dataclass(frozen=True)
class DecodedClip:
    hypotheses: tuple[Hypothesis, ...] = ()  # by descending score; each has at least one word
    speech_features: tuple[float, ...] = ()  # empty if there is no hypothesis
    is_denoised: bool = False  # the best hypothesis comes from the denoised copy

    @property
    def speech_probability(self) -> float:
        return compute_speech_probability(self.speech_features) if self.hypotheses else 0.0

    @property
    def has_speech(self) -> bool:
        return self.speech_probability > _MIN_SPEECH_PROBABILITY


@dataclass(frozen=True)
class _SearchProgress:
    snapshot: TreeSnapshot
    draft_paths: tuple[Tokens, ...]


class ClipDecoder:
    def __init__(
        self,
        recognizer: WhisperRecognizer,
        language_model: NgramLanguageModel,
        example_texts: Sequence[str],
        language_code: str,
    ) -> None:
        self._recognizer = recognizer
        draft_model = DraftModel(recognizer, example_texts)
        self._beam_search = BeamSearch(recognizer, language_model, draft_model, language_code)
        self._wide_search = BeamSearch(recognizer, language_model, draft_model, language_code, WIDE_CONFIG)
        self._prompter = ExamplePrompter(recognizer, example_texts)
        self._number_words = list_number_words(language_code)
        self._denoiser = _load_denoiser()

    def decode_clip(self, analysis: ClipAnalysis) -> DecodedClip:
        """The result is independent of the dialogue context, so it is computed once per clip."""
        return analysis.get_or_compute(self, lambda: self._compute_decoded_clip(analysis))

    def get_decoded_analysis(self, analysis: ClipAnalysis) -> ClipAnalysis:
        """Return the signal that the best hypothesis comes from: `analysis`, or its denoised copy."""
        return (self.decode_clip(analysis).is_denoised and self._get_denoised_analysis(analysis)) or analysis

    def save_progress(self, analysis: ClipAnalysis, tokens: Tokens) -> None:
        """Keep the work on the transcript `tokens` for the next clip of the same utterance."""
        token_texts = [self._recognizer.decode_token(token) or "" for token in tokens]
        depth = count_stable_tokens(token_texts, self._number_words)
        for signal in filter(None, (analysis, analysis.get_result(self._denoiser))):
            if ends_with_word(token_texts, self._number_words):
                self._recognizer.keep_frames(signal)
            if (cache := signal.clip.utterance_cache) is not None:
                snapshot = self._recognizer.get_token_tree(signal).create_snapshot(depth)
                cache[self] = _SearchProgress(snapshot, signal.get_result(self._beam_search))

    def _compute_decoded_clip(self, analysis: ClipAnalysis) -> DecodedClip:
        if analysis.speech.is_silent or not (hypotheses := self._search_original(analysis)):
            return DecodedClip()
        features = self._compute_speech_features(analysis, hypotheses[0])
        original = DecodedClip(hypotheses, (*features, *features))
        is_clean = self._recognizer.get_encoded_speech(analysis).stride > 1
        if original.has_speech and (is_clean or hypotheses[0].mean_token_log_prob >= _CONFIDENT_TOKEN_LOG_PROB):
            return original
        denoised_analysis = self._get_denoised_analysis(analysis)
        paths = analysis.get_result(self._beam_search)
        if not denoised_analysis or not (denoised_hypotheses := self._search_hypotheses(denoised_analysis, paths)):
            return original
        denoised_features = self._compute_speech_features(denoised_analysis, denoised_hypotheses[0])
        denoised = DecodedClip(denoised_hypotheses, (*features, *denoised_features), is_denoised=True)
        # Denoising reliably helps a command. In a sentence its artifacts cause about as many errors as it removes.
        if is_command(hypotheses[0].words) or not denoised.has_speech:
            return denoised
        trees = [self._recognizer.get_token_tree(signal) for signal in (analysis, denoised_analysis)]
        pooled = pool_hypotheses(list(zip(trees, (hypotheses, denoised_hypotheses))), self._recognizer.end_token)
        is_denoised = any(pooled[0].words == hypothesis.words for hypothesis in denoised_hypotheses)
        is_doubtful = pooled[0].mean_token_log_prob < _DOUBTFUL_TOKEN_LOG_PROB
        if is_doubtful and denoised_analysis.speech.duration_seconds <= _MAX_RETRY_SECONDS:
            pooled = self._retry_searches(analysis, denoised_analysis, pooled[0])
        return replace(denoised, hypotheses=pooled, is_denoised=is_denoised)

    def _search_original(self, analysis: ClipAnalysis) -> tuple[Hypothesis, ...]:
        """Pooled frames add errors to a doubtful sentence. The doubt about a number is mostly about its spelling."""
        hypotheses = self._search_hypotheses(analysis)
        if not hypotheses or self._recognizer.get_encoded_speech(analysis).stride == 1:
            return hypotheses
        best = hypotheses[0]
        if best.mean_token_log_prob >= _DOUBTFUL_TOKEN_LOG_PROB or not self._number_words.isdisjoint(best.words):
            return hypotheses
        self._recognizer.disable_pooling(analysis)
        return self._search_hypotheses(
            analysis, [hypothesis.tokens for hypothesis in hypotheses[:_RESCORED_HYPOTHESIS_COUNT]]
        )

    def _retry_searches(
        self, analysis: ClipAnalysis, denoised_analysis: ClipAnalysis, best: Hypothesis
    ) -> tuple[Hypothesis, ...]:
        """The prompted decoder tends to copy an example, so it has only one of three votes."""
        recognizer = self._recognizer
        prompt = self._prompter.build_prompt(best.words)
        prompted_tree = recognizer.create_token_tree(recognizer.get_encoded_speech(denoised_analysis), prompt)
        searches = [
            (tree, _remove_empty(search.decode_hypotheses(tree, signal.speech.duration_seconds)))
            for search, tree, signal in (
                (self._wide_search, recognizer.get_token_tree(analysis), analysis),
                (self._wide_search, recognizer.get_token_tree(denoised_analysis), denoised_analysis),
                (self._beam_search, prompted_tree, denoised_analysis),
            )
        ]
        return pool_hypotheses(searches, recognizer.end_token)

    def _search_hypotheses(self, analysis: ClipAnalysis, draft_paths: Sequence[Tokens] = ()) -> tuple[Hypothesis, ...]:
        tree = self._recognizer.get_token_tree(analysis)
        # The search mostly repeats that of the utterance's previous clip, so one decoder pass replaces many.
        if progress := (analysis.clip.utterance_cache or {}).get(self):
            tree.restore_snapshot(progress.snapshot)
            draft_paths = draft_paths or progress.draft_paths
        tree.expand_paths(draft_paths)
        hypotheses = self._beam_search.decode_hypotheses(tree, analysis.speech.duration_seconds)
        # Recorded now, because the later searches visit many paths that would be poor drafts.
        analysis.get_or_compute(self._beam_search, lambda: tuple(tree.visited_paths))
        return _remove_empty(hypotheses)

    def _compute_speech_features(self, analysis: ClipAnalysis, hypothesis: Hypothesis) -> list[float]:
        initial_log_probs = self._recognizer.get_token_tree(analysis).get_initial_log_probs()
        no_speech_log_prob = float(initial_log_probs[self._recognizer.no_speech_token])
        return compute_speech_features(analysis.speech, no_speech_log_prob, hypothesis)

    def _get_denoised_analysis(self, analysis: ClipAnalysis) -> ClipAnalysis | None:
        """Return None if the clip is already clean, or silent without its noise."""

        def denoise_clip() -> ClipAnalysis | None:
            samples = self._denoiser.enhance_audio(analysis.clip.samples)
            cache = analysis.clip.utterance_cache
            denoised_cache = None if cache is None else cache.setdefault(self._denoiser, {})
            denoised = ClipAnalysis(AudioClip(samples, utterance_cache=denoised_cache))
            return None if samples is analysis.clip.samples or denoised.speech.is_silent else denoised

        return analysis.get_or_compute(self._denoiser, denoise_clip)


def pool_hypotheses(searches: list[tuple[TokenTree, tuple[Hypothesis, ...]]], end_token: int) -> tuple[Hypothesis, ...]:
    """Rank the best hypotheses of all `searches` by their mean log-probability over all the trees."""
    pool = {
        hypothesis.words: hypothesis
        for _, hypotheses in searches
        for hypothesis in hypotheses[:_RESCORED_HYPOTHESIS_COUNT]
    }
    log_prob_sums = dict.fromkeys(pool, 0.0)
    for tree, hypotheses in searches:
        log_probs = {hypothesis.words: hypothesis.decoder_log_prob for hypothesis in hypotheses}
        tree.expand_paths(hypothesis.tokens for hypothesis in pool.values())
        for words, hypothesis in pool.items():
            forced_log_prob = tree.score_tokens((*hypothesis.tokens, end_token))
            log_prob_sums[words] += max(forced_log_prob, log_probs.get(words, forced_log_prob))
    rescored = (replace(pool[words], decoder_log_prob=total / len(searches)) for words, total in log_prob_sums.items())
    return tuple(sorted(rescored, key=lambda hypothesis: -hypothesis.score))


def _remove_empty(hypotheses: list[Hypothesis]) -> tuple[Hypothesis, ...]:
    return tuple(hypothesis for hypothesis in hypotheses if hypothesis.words)


@cache
def _load_denoiser() -> Denoiser:
    return Denoiser(mix_back=DEFAULT_MIX_BACK)
