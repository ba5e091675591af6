"""Transcribes a clip: beam search, speech detection, entity correction and conversion to written form."""

from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

from rasa_audio_intent.asr.beam_search import Hypothesis
from rasa_audio_intent.asr.clip_decoder import ClipDecoder
from rasa_audio_intent.asr.entity_correction import EntityCorrector
from rasa_audio_intent.asr.language_model import NgramLanguageModel
from rasa_audio_intent.asr.leading_negation import promote_lone_negation, restore_leading_negation
from rasa_audio_intent.asr.recognizer import load_recognizer
from rasa_audio_intent.asr.token_tree import TokenTree
from rasa_audio_intent.asr.value_search import ValueSearch, ValueSearchConfig, compute_margins
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.options import Options
from rasa_audio_intent.text.dialogue_context import EMPTY_CONTEXT, DialogueContext
from rasa_audio_intent.text.values.base import ValueState
from rasa_audio_intent.text.values.finder import ValueFinder
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.text.written_form import WrittenFormatter

_loaded_transcribers: "WeakValueDictionary[tuple[Vocabulary, Options], Transcriber]" = WeakValueDictionary()


# A value whose margin over its best competitor is below this is withheld.
MIN_VALUE_CONFIDENCE = 0.6
_MAX_ALTERNATIVE_COUNT = 3
_ALTERNATIVE_MARGIN_NATS = 4.0
_FIRST_PASS_MARGIN_NATS = 12.0


@dataclass(frozen=True)
class TranscriptValue:
    start: int  # character offset in `Transcript.text`
    end: int
    state: ValueState
    is_expected: bool  # it has the format that the bot asked for
    confidence: float  # its probability less that of its best competitor

    @property
    def is_reliable(self) -> bool:
        return self.state.is_valid and self.confidence >= MIN_VALUE_CONFIDENCE


@dataclass(frozen=True)
class Transcript:
    text: str = ""  # empty if the clip has no speech
    hypotheses: tuple[Hypothesis, ...] = ()  # by descending score; empty if the clip has no speech
    values: tuple[TranscriptValue, ...] = ()
    alternative_texts: tuple[str, ...] = ()  # the most probable first

    @property
    def reliable_answer(self) -> TranscriptValue | None:
        """The last reliable value in the format that the bot asked for."""
        return next((value for value in reversed(self.values) if value.is_expected and value.is_reliable), None)


def load_transcriber(vocabulary: Vocabulary, options: Options) -> "Transcriber":
    """Return a shared instance, so that the transcriber and classifier components decode each clip only once."""
    key = (vocabulary, options)
    transcriber = _loaded_transcribers.get(key)
    if transcriber is None or transcriber.recognizer is not load_recognizer(options):
        transcriber = _loaded_transcribers[key] = Transcriber(vocabulary, options)
    return transcriber


class Transcriber:
    def __init__(self, vocabulary: Vocabulary, options: Options) -> None:
        self.recognizer = load_recognizer(options)
        language_model = NgramLanguageModel(vocabulary, options.language_code)
        self._formatter = WrittenFormatter(vocabulary, options.language_code)
        example_texts = [example.text for example in vocabulary.list_delexicalized_examples()]
        self.clip_decoder = ClipDecoder(self.recognizer, language_model, example_texts, options.language_code)
        self._is_english = options.language_code == "en"
        self._value_finder = ValueFinder(vocabulary)
        self._value_search = ValueSearch(self.recognizer, self._value_finder, ValueSearchConfig())
        self._entity_corrector = EntityCorrector(self.recognizer, language_model, vocabulary, options.language_code)

    def transcribe_clip(self, analysis: ClipAnalysis, context: DialogueContext = EMPTY_CONTEXT) -> Transcript:
        return analysis.get_or_compute((self, context), lambda: self._compute_transcript(analysis, context))

    def _compute_transcript(self, analysis: ClipAnalysis, context: DialogueContext) -> Transcript:
        decoded_clip = self.clip_decoder.decode_clip(analysis)
        if not decoded_clip.has_speech:
            return Transcript()
        tree = self.recognizer.get_token_tree(self.clip_decoder.get_decoded_analysis(analysis))
        hypotheses = decoded_clip.hypotheses
        if self._is_english:
            best, *alternatives = promote_lone_negation(hypotheses)
            hypotheses = (restore_leading_negation(self.recognizer, tree, best), *alternatives)
        transcript = self._add_text(Transcript("", hypotheses), tree, context)
        self.clip_decoder.save_progress(analysis, hypotheses[0].tokens)
        return transcript

    def _add_text(self, transcript: Transcript, tree: TokenTree, context: DialogueContext) -> Transcript:
        """Return `transcript` with the text, the values and the alternatives that its hypotheses lead to."""
        expected_formats = self._value_finder.get_expected_formats(context)
        # The value search ignores the first pass's penalties, so it must not get the truncated hypotheses.
        min_score = transcript.hypotheses[0].score - _FIRST_PASS_MARGIN_NATS
        first_pass_paths = [hypothesis.tokens for hypothesis in transcript.hypotheses if hypothesis.score > min_score]
        candidates = self._value_search.decode_candidates(tree, first_pass_paths, expected_formats)
        margins = compute_margins(candidates) if candidates else {}
        best_path, *other_paths = dict.fromkeys(
            result.tokens
            for results in (candidates, transcript.hypotheses)
            for result in results
            if result.score > results[0].score - _ALTERNATIVE_MARGIN_NATS
        )

        def format_text(decoded_text: str) -> tuple[str, tuple[TranscriptValue, ...]]:
            decoded_text = self._formatter.repair_transcript(decoded_text)
            values = self._value_finder.find_values(decoded_text, expected_formats)
            text, spans = self._formatter.format_with_values(decoded_text, [value.match for value in values])
            return text, tuple(
                TranscriptValue(*span, value.match.state, value.is_expected, margins.get(value.match.written_form, 0.0))
                for value, span in zip(values, spans)
            )

        text, values = format_text(self._entity_corrector.correct_entities(tree, best_path, context))
        other_texts = (
            format_text(self.recognizer.decode_tokens(path))[0] for path in other_paths[:_MAX_ALTERNATIVE_COUNT]
        )
        alternative_texts = tuple(
            other_text for other_text in dict.fromkeys(other_texts) if other_text not in (text, "")
        )
        return replace(transcript, text=text, values=values, alternative_texts=alternative_texts)
