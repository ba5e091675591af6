"""Learns from the user's recordings: as text examples, or acoustically where the transcript would mislead."""

from collections import defaultdict

import numpy as np

from rasa_audio_intent.asr.transcriber import load_transcriber
from rasa_audio_intent.audio.analysis import ClipAnalysis
from rasa_audio_intent.audio.clip import AudioClip
from rasa_audio_intent.classification.bank import ExampleBank
from rasa_audio_intent.classification.methods.base import MethodParameters
from rasa_audio_intent.classification.methods.encoder_based import NeighborSearch
from rasa_audio_intent.encoders.base import AudioEncoder
from rasa_audio_intent.options import Options
from rasa_audio_intent.runtime.concurrency import track_progress
from rasa_audio_intent.text.examples import Example
from rasa_audio_intent.text.spoken_form import Words, to_spoken_words
from rasa_audio_intent.text.vocabulary import Vocabulary
from rasa_audio_intent.training.corpus import Corpus

# Shape (recordings, 2): the index of a misrecognized recording in `ExampleBank.all_examples`, and that of the example
# that equals its transcript, or -1 if the transcript is empty.
MISRECOGNIZED_ARRAY = "misrecognized_recordings"
# Clips of different words rarely reach this cosine similarity, even with the same speaker and noise.
_MIN_RECORDING_SIMILARITY = 0.75


def transcribe_recordings(corpus: Corpus, vocabulary: Vocabulary, options: Options) -> MethodParameters:
    """The examples are each recording's ASR hypothesis, then the reference texts that are known.

    The recognizer repeats its errors with callers, so an incorrect hypothesis is a useful example, unless it is an
    example of another intent. Such a recording is left to `RecordingMatcher`, as is one with no hypothesis.
    """
    if not (recorded_clips := [clip for clip in corpus.source_clips if clip.is_recorded]):
        return MethodParameters({}, ())
    transcriber = load_transcriber(vocabulary, options)
    indices_by_words: dict[Words, list[int]] = defaultdict(list)
    for index, example in enumerate(vocabulary.examples):
        indices_by_words[to_spoken_words(example.text, options.language_code)].append(index)
    transcribed_examples, index_pairs = [], []
    for clip in track_progress(recorded_clips, "Transcribing recordings"):
        reference = corpus.examples[clip.example_index]
        text = transcriber.transcribe_clip(ClipAnalysis(AudioClip(clip.read_samples()))).text
        indices = indices_by_words[to_spoken_words(text, options.language_code)] if text else [-1]
        if not text or (indices and all(vocabulary.examples[index].intent != reference.intent for index in indices)):
            index_pairs.append((clip.example_index, indices[0]))
            text = reference.text
        transcribed_examples.append(Example(text, reference.intent))
    return MethodParameters(
        {MISRECOGNIZED_ARRAY: np.array(index_pairs, np.int32)} if index_pairs else {},
        (*transcribed_examples, *(example for example in corpus.recorded_examples if example.text)),
    )


class RecordingMatcher:
    """Recognizes a clip that sounds like a misrecognized recording and has the same incorrect transcript."""

    def __init__(self, bank: ExampleBank, encoder: AudioEncoder) -> None:
        self._neighbor_search = NeighborSearch(bank, encoder)
        self._examples = bank.all_examples
        self._language_code = bank.options.language_code
        self._words_by_recording = {
            recording_index: to_spoken_words(bank.examples[index].text, self._language_code) if index >= 0 else ()
            for recording_index, index in bank.method_arrays[MISRECOGNIZED_ARRAY].tolist()
        }

    def find_intent(self, analysis: ClipAnalysis, text: str) -> str | None:
        """`text` is the transcript of the clip. The recording must be its nearest neighbor in the whole bank."""
        similarities = self._neighbor_search.score_clip(analysis).example_similarities
        index = int(similarities.argmax())
        has_same_transcript = self._words_by_recording.get(index) == to_spoken_words(text, self._language_code)
        is_match = has_same_transcript and similarities[index] >= _MIN_RECORDING_SIMILARITY
        return self._examples[index].intent if is_match else None
